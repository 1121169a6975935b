"""What we need from any LMS's sheet, and what we must know of each LMS."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from harness.grading.publish.lms.table import SEPARATORS, Line, Table
from harness.grading.uploads.submissions import Parcel, Source

NUMBER = r"\d+(?:[.,]\d+)*"
CLOSED = {
    "EX": "The student is excused",
    "EXEMPT": "The student is excused",
    "N/A": "The assignment is not open to this student",
}


@dataclass(frozen=True)
class Row:
    line: Line
    name: str
    id: str  # As in the names of the LMS's downloads. Empty if the sheet lacks it.
    logins: frozenset[str]  # Every id, login or e-mail address that a student might type.
    groups: frozenset[str] = frozenset()  # Cells that may be the name of this student's group.
    locked: bool = False
    has_work: bool = False  # The sheet says that something was handed in.
    is_student: bool = True  # And not the account with which a teacher tries the course.
    key: str = ""  # What knows this row again in a later export: an id, a login, or else the name.

    @property
    def label(self) -> str:
        """No two rows have the same."""
        id = self.key if self.key != self.name else f"line {self.line.number}"
        return f"{self.name} ({id})" if self.name else id


@dataclass(frozen=True)
class Column:
    index: int
    header: str
    title: str
    points: str = ""  # As the sheet writes them, if it does.
    unfit: str = ""  # Why it cannot take a mark, and what to do.
    id: str = ""  # The LMS's own, which outlasts a change of title.
    import_as: str = ""  # The header to write, if the import would not take its own.
    may_be_total: bool = False  # So it is never offered, and is used only if asked for.


@dataclass(frozen=True)
class Export:
    rows: list[Row]
    columns: list[Column]  # Those for marks, without totals.
    # The columns that go back before ours and after it: each one's header, and where its cells are.
    before: dict[str, int | None]
    after: dict[str, int | None] = field(default_factory=dict)


@dataclass(frozen=True)
class System:
    name: str
    sources: tuple[Source, ...]  # The uploads that are its own.
    read: Callable[[Table], Export | None]  # None, if the sheet is not this system's.
    import_marks: str  # In Markdown, as is the next.
    upload_feedback: str = ""
    # From a student's uploads, the names in the zip that would reach them. The best is first.
    page_names: Callable[[list[Parcel]], list[str]] | None = None
    allows_extra: bool = True  # Whether its import takes a mark above the column's points.
    separators: Collection[str] = tuple(SEPARATORS)  # Those that its import takes.
    mark: str = r".*[^-].*"  # The pattern of a mark in a cell. A dash stands for none.
    # Whether an upload's name is a group's, if its import gives one member's mark to them all.
    is_team: Callable[[str, Row], bool] = lambda name, row: False

    def place(self, column: Column) -> str:
        """What knows a column again in a later export."""
        return f"{self.name} {column.id or column.title}"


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
