"""`update`: bring a working folder up to this version of the course, with the work kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.course.invocation import COMMAND, quoted
from harness.course.merging import merge
from harness.course.workspace import fill, old_copy, require_folder
from harness.grading.intake import uploads
from harness.grading.limits import NOTEBOOK_BYTES
from harness.grading.notebook.reading import read_notebook
from harness.grading.notebook.reference import guess, recognise, reference
from harness.jobs.files import write_whole
from harness.lessons.filenames import NOTEBOOK
from harness.lessons.outline import NOTEBOOKS, VERSION, Notebook, file_of
from harness.lessons.versions import versions
from harness.wire.text import escaped


@dataclass(frozen=True)
class Found:
    path: Path
    notebook: Notebook | None  # In the file's own version. None, if it cannot be used.
    data: bytes = b""
    problem: str = ""


def update(folder: Path) -> int:
    """Exit with 1 if a notebook had to be left alone."""
    folder = folder.expanduser()
    require_folder(folder)
    found = list(_notebooks_in(folder))
    if not found:
        raise ValueError(f"No workshop notebook is in {folder}. Name the folder with your work.")
    changed, left = 0, 0
    for each in found:
        if each.notebook and each.notebook.course == VERSION:
            continue
        try:
            if not each.notebook:
                raise ValueError(each.problem)
            said = _update_one(each, each.notebook, folder)
            changed += 1
        except (ValueError, OSError) as error:
            said = f"left alone, because {str(error).rstrip('.')}"
            left += 1
        print(escaped(f"{each.path.relative_to(folder).as_posix()}: {said}."))
    added = fill(folder, skip=[each.notebook.path for each in found if each.notebook])
    for name in added:
        print(f"{name.as_posix()}: added.")
    if left:
        print(f"To start a notebook again, run `{COMMAND} fresh NUMBER`. It keeps your copy.")
    elif changed or added:
        print(f"{folder} is now on version {VERSION} of the course.")
    else:
        print(f"{folder} is already on version {VERSION} of the course. Nothing was changed.")
    if changed:
        print("If a notebook is open in JupyterLab, choose File > Reload Notebook from Disk.")
    return int(left > 0)


def _update_one(found: Found, old: Notebook, folder: Path) -> str:
    new = versions()[VERSION][old.stem]
    merged = merge(found.data, reference(old), reference(new))
    if merged is None:
        write_whole(found.path, file_of(new, "notebooks").read_bytes())
        return "replaced, since you had written nothing in it"
    copy = old_copy(folder, found.path.stem)
    write_whole(copy, found.data)
    try:
        write_whole(found.path, merged)
    except OSError:
        copy.unlink()
        raise
    kept = f"updated, with your work kept. The old file is {copy.relative_to(folder).as_posix()}"
    return ". ".join([kept, *_now_extras(old, new)])


def _now_extras(old: Notebook, new: Notebook) -> Iterator[str]:
    extras = {task.id for task in new.deeper}
    for task in (task.id for task in old.tasks if task.id in extras):
        yield f"The task {task} is now an extra, at the notebook's end. You keep its points"


def reminder(folder: Path) -> str:
    """One line to show if the folder holds notebooks of an earlier version. Otherwise, nothing."""
    found = (each.notebook for each in _notebooks_in(folder.expanduser()))
    if not any(notebook and notebook.course != VERSION for notebook in found):
        return ""
    return (
        "Some of your notebooks are from an earlier version of the course."
        f" To update them and keep your work, run: {COMMAND} update {quoted(folder)}"
    )


def _notebooks_in(folder: Path) -> Iterator[Found]:
    """The workshop's notebooks, under any name. A scratch notebook with an answer is not one."""
    for place in sorted({notebook.folder for notebook in NOTEBOOKS}):
        for path in filter(Path.is_file, sorted((folder / place).glob(f"[!.]{NOTEBOOK}"))):
            data = b""
            try:
                data = uploads.from_file(path).read(NOTEBOOK_BYTES)
                document = read_notebook(data)
                notebook = recognise(document)
            except ValueError as error:
                if guess(path.name, data):
                    yield Found(path, None, problem=str(error))
                continue
            if notebook:
                kit = reference(notebook)
                shared = set(map(kit.match, document.cells)) - {""}
                named = notebook.stem in (document.claims, path.stem)
                if named or len(shared) > len(kit.released) / 2:
                    yield Found(path, notebook, data)
            elif any(path == folder / each.path for each in NOTEBOOKS):
                yield Found(path, None, problem="it holds none of the workshop's cells")
