"""What a results folder has written for the LMS. Only that may be replaced without a review."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness.grading.records.results_folder import read_json, write_json
from harness.system.files import write_whole
from harness.system.text import digest

FOLDER = "lms"  # In the results folder.
MARKS = f"{FOLDER}/.marks.json"
WRITTEN = ".written"  # The hash of each file that we wrote.
VERSION = 1


@dataclass
class History:
    # Our marks that the LMS may hold, the oldest first, by `System.place` and then `Row.key`.
    written: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    # What the last run said was in the way of each student's mark, and what a review has allowed.
    # A review ends with the thing that it allowed, so it covers no later mark.
    shown: dict[str, list[str]] = field(default_factory=dict)
    allowed: dict[str, list[str]] = field(default_factory=dict)

    def allow(self, students: Iterable[str]) -> None:
        """Accept what the last run showed of these students, who are named by their folders."""
        self.allowed |= {each: self.shown[each] for each in self.shown.keys() & students}

    def save(self, out: Path) -> None:
        write_json(out / MARKS, asdict(self), VERSION)

    @classmethod
    def load(cls, out: Path) -> "History":
        if not (out / MARKS).exists():
            return cls()
        remedy = "Restore it, or delete it and review the marks that are then listed."
        return read_json(out / MARKS, lambda fields: cls(**fields), VERSION, if_damaged=remedy)


def ours(folder: Path) -> set[Path]:
    """The files that are just as we wrote them."""
    earlier, present = _hashes(folder), (path for path in folder.glob("[!.]*") if path.is_file())
    return {path for path in present if digest(path.read_bytes()) in earlier}


def replace_ours(folder: Path, files: Mapping[str, bytes]) -> dict[str, str]:
    """Write these, but never over a file that a person put there. Return the name that each got.

    An earlier run's files go, or they might be imported.
    """
    record, earlier, old = folder / WRITTEN, _hashes(folder), ours(folder)
    hashes = list(map(digest, files.values()))
    write_whole(record, "\n".join([*earlier, *hashes]).encode())  # In case this run stops half way.
    names = {}
    for name, data in files.items():
        path = folder / name
        while path.exists() and not any(map(path.samefile, old)):
            path = path.with_name(f"new-{path.name}")
        write_whole(path, data)
        names[name] = path.name
    for path in old:
        if not any(path.samefile(folder / name) for name in names.values()):
            path.unlink()
    write_whole(record, "\n".join(hashes).encode())
    return names


def _hashes(folder: Path) -> list[str]:
    path = folder / WRITTEN
    return path.read_text("ascii", "replace").split() if path.exists() else []
