"""`update`: bring a working folder up to date with the course, with the work kept."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.course import workspace
from harness.course.invocation import COMMAND
from harness.course.merging import is_current, merge
from harness.course.workspace import receipt
from harness.grading.limits import NOTEBOOK_BYTES
from harness.grading.uploads.files import from_file
from harness.notebook.folder import NOTEBOOK, on_disk
from harness.notebook.ipynb import Damaged, read_notebook
from harness.notebook.outline import NOTEBOOKS, VERSION, Notebook, file_of, versions
from harness.notebook.recognise import guess, recognise, reference
from harness.system.text import escaped, quoted


@dataclass(frozen=True)
class Found:
    path: Path
    notebook: Notebook | None  # In the file's own version. None, if it cannot be used.
    data: bytes = b""
    is_behind: bool = False
    problem: str = ""


def update(folder: Path) -> int:
    """Exit with 1 if a notebook had to be left alone. If a write fails, nothing is changed."""
    folder = folder.expanduser()
    workspace.require_folder(folder)
    found = list(_notebooks_in(folder))
    if not found:
        raise ValueError(f"No workshop notebook is in {folder}. Name the folder with your work.")
    files, said = dict[Path, bytes](), dict[Path, str]()
    for each in found:
        if not each.notebook:
            said[each.path] = f"left alone, because {each.problem}"
        elif each.is_behind:
            said[each.path] = _plan(each, each.notebook, folder, files)
    for path, ours, is_untouched in _changed_files(folder):
        said[path] = "left alone, since you may have edited it. To get ours, rename yours first"
        if is_untouched:
            files[path], said[path] = ours, "replaced, since you had not edited it"
    renamed = {folder / each.notebook.path for each in found if each.notebook}
    for path, data in workspace.missing(folder).items():
        if path not in renamed:
            files[path], said[path] = data, "added"
    workspace.write_all(files)
    workspace.keep_receipts(folder)

    for path, words in said.items():
        print(escaped(f"{path.relative_to(folder).as_posix()}: {words}."))
    left = any(not each.notebook for each in found)
    if files and not left:
        print(f"{folder} is now up to date, on version {VERSION} of the course.")
    elif not left:
        print(f"{folder} is already on version {VERSION} of the course. Nothing was changed.")
    if any(each.is_behind for each in found):
        print("If a notebook is open in JupyterLab, choose File > Reload Notebook from Disk.")
    return int(left)


def _plan(found: Found, old: Notebook, folder: Path, files: dict[Path, bytes]) -> str:
    """Add to `files` what updates one notebook, and return what to say of it."""
    new = versions()[VERSION][old.stem]
    merged = merge(found.data, reference(old), reference(new))
    if merged is None:
        files[found.path] = file_of(new, "notebooks").read_bytes()
        return "replaced, since you had written nothing in it"
    copy = workspace.old_copy(folder, found.path.stem, taken=files)
    files |= {copy: found.data, found.path: merged}
    kept = f"updated, with your work kept. The old file is {copy.relative_to(folder).as_posix()}"
    return ". ".join([kept, *_now_extras(old, new)])


def _now_extras(old: Notebook, new: Notebook) -> Iterator[str]:
    extras = {task.id for task in new.deeper}
    for task in (task.id for task in old.tasks if task.id in extras):
        yield f"The task {task} is now an extra, at the notebook's end. You keep its points"


def reminder(folder: Path) -> str:
    """One line to show if `update` would replace a file in the folder. Otherwise, nothing."""
    folder = folder.expanduser()
    behind = [each.is_behind for each in _notebooks_in(folder)]
    if not any(behind + [is_untouched for *_, is_untouched in _changed_files(folder)]):
        return ""
    return (
        "The course has changed since you got your notebooks."
        f" To update them and keep your work, run: {COMMAND} update {quoted(folder)}"
    )


def _changed_files(folder: Path) -> Iterator[tuple[Path, bytes, bool]]:
    """Where the kit has another glossary, say: the path, ours, and whether theirs is as given."""
    for path, ours in workspace.other_files(folder).items():
        with suppress(OSError):
            theirs = path.read_bytes()
            is_untouched = receipt(folder, theirs).exists()
            if theirs != ours and (is_untouched or not receipt(folder, ours).exists()):
                yield path, ours, is_untouched


def _notebooks_in(folder: Path) -> Iterator[Found]:
    """The workshop's notebooks, under any name. A scratch notebook with an answer is not one."""
    for place in sorted({notebook.folder for notebook in NOTEBOOKS}):
        for path in filter(Path.is_file, sorted((folder / place).glob(f"[!.]{NOTEBOOK}"))):
            data = b""
            try:
                data = from_file(path).read(NOTEBOOK_BYTES)
                document = read_notebook(data)
                notebook = recognise(document)
            except ValueError as error:
                if guess(path.name, data):
                    # A file that is merely too new, too large or locked still has its work.
                    remedy = _start_again(path, folder) if isinstance(error, Damaged) else ""
                    yield Found(path, None, problem=f"{error}{remedy}")
                continue
            if notebook:
                kit = reference(notebook)
                shared = set(map(kit.match, document.cells)) - {""}
                named = notebook.stem in (document.claims, path.stem)
                if named or len(shared) > len(kit.released) / 2:
                    yield Found(path, notebook, data, not is_current(document, kit))
            elif remedy := _start_again(path, folder):
                yield Found(path, None, problem=f"it holds none of the workshop's cells{remedy}")


def _start_again(path: Path, folder: Path) -> str:
    """Nothing for a copy under another name, since `fresh` would replace a different file."""
    if not any(path == on_disk(folder / each.path) for each in NOTEBOOKS):
        return ""
    return f". `{COMMAND} fresh {quoted(path.stem, folder)}` starts it again, and keeps your copy"
