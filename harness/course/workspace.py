"""The student's working folder. Nothing here overwrites or deletes their work."""

import itertools
import os
import sys
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from harness.course.invocation import COMMAND, WORKSHOP
from harness.course.server import restart_kernel
from harness.lessons.progress import JOURNALS, WorkingCopy
from harness.notebook.folder import NOTEBOOK, on_disk
from harness.notebook.ipynb import loose_digest
from harness.notebook.outline import NOTEBOOKS, OLD_COPIES, Notebook, file_of, is_the_kits, material
from harness.system.files import replacing, write_whole
from harness.system.text import digest, quoted

# Any Python can run it, since a terminal's `python` need not be the workshop's.
LAUNCHER = """\
# It runs the workshop's commands on this folder, from JupyterLab's terminal. For example:
#     python workshop.py hand-in --student YOUR_ID
import sys

PYTHON = {python!a}

if __name__ == "__main__":
    del sys.path[0]  # A file in this folder may have a library's name.
    import os, signal, subprocess

    if not os.path.exists(PYTHON):
        sys.exit("The workshop has moved. Start it again as you did at first, then try again.")
    script = '"%s"' % sys.argv[0] if " " in sys.argv[0] else sys.argv[0]
    os.environ["HALF_SENTENCE_COMMAND"] = "python " + script
    os.environ["HALF_SENTENCE_WORK"] = os.path.dirname(os.path.abspath(__file__))
    signal.signal(signal.SIGINT, lambda *_: None)  # The command itself answers Ctrl-C.
    sys.exit(subprocess.call([PYTHON, "-P", "-m", "harness"] + sys.argv[1:]))
"""


def files_under(folder: Path) -> list[Path]:
    """Every file's relative path, less what editors and systems leave behind."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(
        name for name in names if not any(part.startswith((".", "__")) for part in name.parts)
    )


def write_all(files: dict[Path, bytes]) -> None:
    """Write every file, or leave all as they were.

    Each is drafted before any takes its place, so a full disk stops us early. They take their
    places in order: put a copy before the file that it saves, and a kill loses nothing either.
    """
    before = {path: path.read_bytes() for path in files if path.exists()}
    new_folders = {each for path in files for each in path.parents if not each.exists()}
    try:
        with ExitStack() as drafts:
            for path, data in reversed(files.items()):
                drafts.enter_context(replacing(path)).write_bytes(data)
    except BaseException:
        with suppress(OSError):  # If a file cannot be put back, its copy stays.
            for path, data in reversed(files.items()):
                if path.is_file() and path.read_bytes() == data:
                    write_whole(path, before[path]) if path in before else path.unlink()
            for each in filter(Path.is_dir, sorted(new_folders, reverse=True)):
                each.rmdir()
            print("Nothing was changed.", flush=True)
        raise


def missing(folder: Path) -> dict[Path, bytes]:
    """The course's files that `folder` lacks, by the paths that they would have."""
    source = material("notebooks")
    names = files_under(source)
    if not names:
        raise FileNotFoundError(f"There are no notebooks in {source}. Get a new copy of the kit.")
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder to work in.")
    lacking = (name for name in names if not os.path.lexists(on_disk(folder / name)))
    return {folder / name: (source / name).read_bytes() for name in lacking}


def fill(folder: Path) -> None:
    """Copy in whatever is missing from `folder`."""
    write_all(missing(folder))


def other_files(folder: Path) -> dict[Path, bytes]:
    """Our files in `folder` besides notebooks, such as the glossary, with the kit's bytes."""
    source = material("notebooks")
    names = (name for name in files_under(source) if not name.match(NOTEBOOK))
    paths = {name: on_disk(folder / name) for name in names}
    return {path: (source / name).read_bytes() for name, path in paths.items() if path.is_file()}


def receipt(folder: Path, data: bytes) -> Path:
    """An empty file, which says that we gave the folder these bytes. It needs no version."""
    return folder / JOURNALS / "given" / digest(data, 16)


def keep_receipts(folder: Path) -> None:
    """So that `update` can tell a file that we gave from one that the student has edited."""
    with suppress(OSError):
        for path, ours in other_files(folder).items():
            if path.read_bytes() == ours and not is_the_kits(folder):
                write_whole(receipt(folder, ours), b"")


def keep_launcher(folder: Path) -> bool:
    """Make `python workshop.py` work in the folder. False if the name is taken, or it cannot.

    The first line holds a digest of the rest, so a file that anyone has edited is left alone.
    """

    def signed(body: str) -> str:
        return f"# The Half-Sentence Workshop wrote this file ({loose_digest(body)}).\n{body}"

    path, wanted = folder / WORKSHOP.name, signed(LAUNCHER.format(python=sys.executable))
    if is_the_kits(folder):
        return False
    with suppress(OSError, UnicodeError):
        found = path.read_text(encoding="utf-8") if os.path.lexists(path) else signed("")
        if found != wanted and found == signed(found.partition("\n")[2]):
            write_whole(path, wanted.encode("utf-8"))
            return True
        return found == wanted
    return False


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise NotADirectoryError(
            f"There is no folder {folder}. `{COMMAND} start {quoted(folder)}` makes it."
        )


def fresh(notebook: str, folder: Path) -> int:
    """Replace one notebook with its untouched version, and move the old one aside."""
    found = _find(notebook)
    target = on_disk(folder / found.path)
    require_folder(folder)
    untouched = file_of(found, "notebooks").read_bytes()
    if target.is_file() and target.read_bytes() == untouched:
        print(f"{target} is already a fresh copy.")
        return 0
    kept = {old_copy(folder, found.stem): target.read_bytes()} if target.exists() else {}
    write_all(kept | {target: untouched})
    with suppress(OSError):  # What it holds does not count for an untouched notebook.
        WorkingCopy(found, folder).forget()
    for copy in kept:
        print(f"Your old copy is now {copy}. It is no longer scored, so copy any answers across.")
    print(f"{target} is a fresh copy.")
    # The old kernel would let a check pass on an answer that is no longer in the notebook.
    also = "" if restart_kernel(folder, target) else ", and restart its kernel"
    print(f"If it is open in JupyterLab, choose File > Reload Notebook from Disk{also}.")
    return 0


def old_copy(folder: Path, stem: str, taken: Collection[Path] = ()) -> Path:
    """A free name in old/, for a notebook that is about to be replaced."""
    slots = (folder / OLD_COPIES / f"{stem}-{n}.ipynb" for n in itertools.count(1))
    return next(slot for slot in slots if not (slot in taken or os.path.lexists(slot)))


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
