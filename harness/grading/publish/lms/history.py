"""What a results folder has written for the LMS. Only that may be replaced without a review."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.grading.publish.lms import folder, reading
from harness.grading.publish.lms.exports import number
from harness.grading.records import versioned

FILE = ".marks.json"
VERSION = 1


@dataclass
class History:
    # Our marks that the LMS may hold, the oldest first, by `System.place` and then `Row.key`.
    written: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    # What the last run said was in the way of each student's mark, and what a review has allowed.
    # A review ends with the thing that it allowed, so it covers no later mark.
    shown: dict[str, list[str]] = field(default_factory=dict)
    allowed: dict[str, list[str]] = field(default_factory=dict)

    def save(self, lms: Path) -> None:
        versioned.save(lms / FILE, self, VERSION)


def load(lms: Path, export: Path | None = None) -> History:
    """`export` is the sheet that the last run was given, for a folder that has no history yet."""
    if not (path := lms / FILE).exists():
        return _from_filled_sheet(lms, export) if export and export.is_file() else History()
    remedy = "Restore it, or delete it and review the marks that are then listed."
    return versioned.load(path, History, VERSION, if_damaged=remedy)


def allow(lms: Path, students: Iterable[str]) -> None:
    """Accept what the last run showed of these students, who are named by their folders."""
    history = load(lms)
    if reviewed := history.shown.keys() & students:
        history.allowed |= {each: history.shown[each] for each in reviewed}
        history.save(lms)


def _from_filled_sheet(lms: Path, export: Path) -> History:
    """Our marks are the cells in which the filled sheet differs from the export."""
    history = History()
    for path in folder.ours(lms):
        with suppress(ValueError):  # The zip is no sheet.
            for (place, key), cell in _cells(path).items() - _cells(export).items():
                if (value := number(cell)) is not None:
                    history.written.setdefault(place, {})[key] = [value]
    return history


def _cells(path: Path) -> dict[tuple[str, str], str]:
    system, _, export = reading.recognise(path.read_bytes())
    return {
        (system.place(column), row.key): row.line.cell(column.index)
        for column in export.columns
        for row in export.rows
    }
