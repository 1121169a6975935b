"""An LMS's sheet: first its cells, as a `Table`, and then what we need from them, as an `Export`.

A `System` is all that we must know of one LMS. Its own file defines it.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from harness.grading.uploads.submissions import Submission

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", ":": "colon", "|": "bar"}
NUMBER = r"\d+(?:[.,]\d+)*"
CLOSED = {
    "EX": "The student is excused",
    "EXEMPT": "The student is excused",
    "N/A": "The assignment is not open to this student",
}


@dataclass(frozen=True)
class Line:
    number: int  # As an editor counts.
    cells: tuple[str, ...]  # Without quotes, or spaces at either end.

    def cell(self, index: int | None) -> str:
        return self.cells[index] if index is not None and index < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    text: str
    encoding: str
    separator: str
    header: Line
    lines: list[Line]  # Those below the header that are not empty.

    def find(self, *headers: str) -> int | None:
        """The first column that has one of these headers, in any case."""
        wanted = {each.casefold() for each in headers}
        found = (i for i, cell in enumerate(self.header.cells) if cell.casefold() in wanted)
        return next(found, None)

    def headed(self, *indices: int | None) -> dict[str, int | None]:
        """Those of these columns that exist, by their headers."""
        return {self.header.cell(index): index for index in indices if index is not None}

    def written(self, rows: Iterable[Sequence[str]], separator: str) -> bytes:
        """A file with this one's quotes and line ends. Only a file with tabs stays in UTF-16."""
        text, is_quoted = io.StringIO(), f'"{self.header.cell(0)}"' in self.text
        csv.writer(
            text,
            delimiter=separator,
            lineterminator="\r\n" if "\r" in self.text else "\n",
            quoting=csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL,
        ).writerows(rows)
        is_kept = separator == "\t" or self.encoding == "utf-8-sig"
        return text.getvalue().encode(self.encoding if is_kept else "utf-8")


def decode(data: bytes) -> tuple[str, str]:
    """The text and its encoding. JSON's rule suits a sheet too: UTF-8, unless it is marked."""
    encoding = json.detect_encoding(data)
    text = data.decode(encoding, "replace")
    if text.encode(encoding) != data or "\0" in text:
        raise ValueError(
            "it is not text in UTF-8, or in Windows' UTF-16. Download it again as CSV, and do not"
            " save it from a spreadsheet, except as CSV UTF-8"
        )
    return text, encoding


def lines(text: str, separator: str) -> Iterator[Line]:
    """Every line that is not empty."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # A cell may hold an essay.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    number = 1
    try:
        for cells in reader:
            if any(stripped := tuple(cell.strip() for cell in cells)):
                yield Line(number, stripped)
            number = reader.line_num + 1
    except csv.Error:
        raise ValueError(f"line {number} has a quotation mark that is out of place") from None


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
    sources: tuple[str, ...]  # Each `Identity.source` of its downloads.
    read: Callable[[Table], Export | None]  # None, if the sheet is not this system's.
    import_steps: str  # In Markdown, as is the next.
    upload_feedback: str = ""
    # From a student's uploads, the names in the zip that would reach them. The best is first.
    page_names: Callable[[list[Submission]], list[str]] | None = None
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
