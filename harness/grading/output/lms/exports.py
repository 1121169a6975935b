"""What we need from any LMS's sheet, and what we must know of each LMS."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harness.grading.output.lms.table import Line, Table
from harness.grading.parcels import Parcel, Source

NUMBER = r"\d+(?:[.,]\d+)*"


@dataclass(frozen=True)
class Row:
    line: Line
    name: str
    id: str  # As in the names of the LMS's downloads. Empty if the sheet lacks it.
    logins: frozenset[str]  # Every id, login or e-mail address that a student might type.
    groups: frozenset[str] = frozenset()  # Cells that may be the name of this student's group.
    locked: bool = False

    @property
    def label(self) -> str:
        return self.name or self.id or min(self.logins, default=f"line {self.line.number}")


@dataclass(frozen=True)
class Column:
    index: int
    header: str
    title: str
    points: str = ""  # As the sheet writes them, if it does.
    unfit: str = ""  # Why it cannot take a mark, and what to do.


@dataclass(frozen=True)
class Export:
    rows: list[Row]
    columns: list[Column]  # Those for marks, without totals.


@dataclass(frozen=True)
class System:
    name: str
    sources: tuple[Source, ...]  # The uploads that are its own.
    read: Callable[[Table], Export | None]  # None, if the sheet is not this system's.
    import_marks: str  # In Markdown, as is the next.
    upload_feedback: str = ""
    page_name: Callable[[list[Parcel]], str] | None = None  # In the zip, from a student's uploads.
    allows_extra: bool = True  # Whether its import takes a mark above the column's points.


def logins(cells: Iterable[str]) -> frozenset[str]:
    return frozenset(cell.casefold() for cell in cells if cell)


def full_name(line: Line, first: int | None, last: int | None) -> str:
    return f"{line.cell(first)} {line.cell(last)}".strip()


def columns(table: Table, pattern: re.Pattern[str]) -> list[tuple[int, re.Match[str]]]:
    matches = enumerate(map(pattern.fullmatch, table.header.cells))
    return [(index, match) for index, match in matches if match]


def number(text: str) -> float | None:
    """With either decimal mark. `1,000` could be one or a thousand, so it is no number."""
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        return None
    match = re.fullmatch(r"(\d+|\d{1,3}(?:[.,]\d{3})+)(?:[.,](\d+))?", text)
    return float(f"{re.sub('[.,]', '', match[1])}.{match[2] or 0}") if match else None
