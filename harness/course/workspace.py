"""The student's working folder. Nothing here overwrites or deletes their work."""

import itertools
import os
from collections.abc import Collection
from pathlib import Path

from harness.course.invocation import COMMAND, quoted
from harness.jobs.files import move, write_whole
from harness.lessons import journal
from harness.lessons.filenames import on_disk
from harness.lessons.outline import NOTEBOOKS, Notebook, material
from harness.lessons.versions import OLD_COPIES


def files_under(folder: Path) -> list[Path]:
    """Every file's relative path, less what editors and systems leave behind."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(
        name for name in names if not any(part.startswith((".", "__")) for part in name.parts)
    )


def fill(folder: Path, *, skip: Collection[Path] = ()) -> list[Path]:
    """Copy in whatever is missing from `folder`, and return those files' relative paths."""
    source = material("notebooks")
    names = files_under(source)
    if not names:
        raise FileNotFoundError(f"There are no notebooks in {source}. Get a new copy of the kit.")
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder to work in.")
    wanted = (name for name in names if name not in skip)
    missing = [name for name in wanted if not os.path.lexists(on_disk(folder / name))]
    for name in missing:
        write_whole(folder / name, (source / name).read_bytes())  # The kit's may be read-only.
    return missing


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise NotADirectoryError(
            f"There is no folder {folder}. `{COMMAND} start {quoted(folder)}` makes it."
        )


def fresh(notebook: str, folder: Path) -> int:
    """Replace one notebook with its untouched version, and move the old one aside."""
    found = _find(notebook)
    name = found.path
    source, target = material("notebooks") / name, on_disk(folder / name)
    require_folder(folder)
    untouched = source.read_bytes()
    if target.is_file() and target.read_bytes() == untouched:
        print(f"{target} is already a fresh copy.")
        return 0
    if target.exists():
        kept = move(target, old_copy(folder, name.stem))
        print(f"Your old copy is now {kept}. It is no longer scored, so copy any answers across.")
    write_whole(target, untouched)
    journal.forget(folder, found)
    print(f"{target} is a fresh copy.")
    print("If it is open in JupyterLab, choose File > Reload Notebook from Disk.")
    return 0


def old_copy(folder: Path, stem: str) -> Path:
    """A free name in old/, for a notebook that is about to be replaced."""
    (folder / OLD_COPIES).mkdir(exist_ok=True)
    slots = (folder / OLD_COPIES / f"{stem}-{n}.ipynb" for n in itertools.count(1))
    return next(slot for slot in slots if not os.path.lexists(slot))


def _find(typed: str) -> Notebook:
    """The notebook that a number, a name, a path or one part of a name means."""
    word = Path(typed.strip()).name.lower().removesuffix(".ipynb").replace(" ", "_")
    if word.isdecimal():
        found = [each for each in NOTEBOOKS if each.stem.startswith(f"{int(word):02}_")]
    else:
        exact = [each for each in NOTEBOOKS if each.stem == word]
        found = exact or [each for each in NOTEBOOKS if word and word in each.stem]
    if len(found) != 1:
        problem = "More than one notebook matches" if found else "No notebook matches"
        choices = ", ".join(each.stem for each in found or NOTEBOOKS)
        raise ValueError(f"{problem} {typed!r}. Give the number or the name of one of: {choices}.")
    return found[0]
