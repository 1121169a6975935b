"""The latest checks and the prediction of one notebook, kept in `.progress/` beside the notebooks.

Each notebook has its own file, so two notebooks that run at once never write the same one.
What cannot be written is kept for as long as the kernel runs.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from harness.notebook.outline import Notebook, is_the_kits
from harness.system.files import write_whole

FOLDER = ".progress"
VERSION = 1


@dataclass(frozen=True)
class Entry:
    result: str  # a check's state, or a choice's id
    stamp: str  # the notebook file's, at that moment
    answer: str = ""  # the digest of the cell that defined what was checked


_unwritten: dict[Path, dict[str, Entry]] = {}


def read(folder: Path, notebook: Notebook) -> dict[str, Entry]:
    path = _path(folder, notebook)
    return (_stored(path) or {}) | _unwritten.get(path, {})


def add(folder: Path, notebook: Notebook, name: str, entry: Entry) -> None:
    path = _path(folder, notebook)
    _unwritten.setdefault(path, {})[name] = entry
    # With no notebook here, or in the kit's own copies, this is not a student's working folder.
    if not entry.stamp or is_the_kits(folder):
        return
    if (stored := _stored(path)) is not None:
        entries = {name: asdict(each) for name, each in (stored | _unwritten[path]).items()}
        with suppress(OSError):
            write_whole(path, json.dumps({"version": VERSION, "entries": entries}).encode("utf-8"))
            del _unwritten[path]


def forget(folder: Path, notebook: Notebook) -> None:
    _path(folder, notebook).unlink(missing_ok=True)


def _path(folder: Path, notebook: Notebook) -> Path:
    return folder / FOLDER / f"{notebook.stem}.json"


def _stored(path: Path) -> dict[str, Entry] | None:
    """A missing or damaged file is empty. One from a newer kit is None, and is left alone."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] > VERSION:
            return None
        return {
            name: Entry(str(each["result"]), str(each["stamp"]), str(each["answer"]))
            for name, each in stored["entries"].items()
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
