"""An LMS's sheet, read and ready to be filled."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from harness.grading.publish.lms import matching, reading
from harness.grading.publish.lms.exports import CLOSED, Column, Export, Row, System, number
from harness.grading.publish.lms.history import History
from harness.grading.publish.lms.table import SEPARATORS, Table
from harness.grading.records.marks import written
from harness.grading.scoring.results import StudentResult
from harness.grading.uploads.aliases import Listed
from harness.grading.uploads.submissions import Parcel


@dataclass(frozen=True)
class Roster:
    name: str  # The file's.
    system: System
    table: Table
    export: Export
    column: Column
    points: float

    def match(self, students: Iterable[StudentResult]) -> dict[str, matching.Match]:
        return matching.match(students, self.export.rows, self.system)

    def listed(self, parcel: Parcel) -> Listed:
        return matching.listed(parcel, self.export.rows, self.system)

    def names(self, students: Iterable[StudentResult]) -> dict[str, str]:
        """The sheet's name for each student who has one row. A group keeps its own."""
        sure = {id: m for id, m in self.match(students).items() if not m.doubt and m.by != "group"}
        return {id: row.name for id, each in sure.items() for row in each.rows if row.name}

    def mark_in(self, row: Row) -> str:
        cell = row.line.cell(self.column.index)
        found = re.search(self.system.mark, cell)
        return found[0] if found and cell.upper() not in CLOSED else ""

    def why_closed(self, row: Row) -> str:
        cell = row.line.cell(self.column.index)
        return "The mark is locked" if row.locked else CLOSED.get(cell.upper(), "")

    def sheet(self, values: Mapping[Row, float]) -> bytes:
        """Only these rows, and beside our column only those that the import needs."""
        before, after, decimal = self.export.before, self.export.after, self.decimal_mark
        rows = [
            [
                *map(row.line.cell, before.values()),
                written(values[row]).replace(".", decimal),
                *map(row.line.cell, after.values()),
            ]
            for row in self.export.rows
            if row in values
        ]
        header = [*before, self.column.import_as or self.column.header, *after]
        return self.table.written([header, *rows], self.separator)

    @property
    def separator(self) -> str:
        return self.table.separator if self.table.separator in self.system.separators else ","

    @property
    def sheet_name(self) -> str:
        is_same = self.separator == self.table.separator
        return self.name if is_same else f"{PurePath(self.name).stem}.csv"

    @property
    def how_to_import(self) -> str:
        asks = f" If it asks for the separator, that is a {SEPARATORS[self.separator]}."
        return self.system.import_marks + asks * (self.separator != ",")

    @property
    def decimal_mark(self) -> str:
        """That of the sheet's own marks. If it shows none, a point: Canvas and Moodle take that."""
        columns = self.export.columns
        cells = [row.line.cell(each.index) for each in columns for row in self.export.rows]
        # A header's points are not always in the user's language, so they come last.
        for cell in (*cells, self.column.points, *(each.points for each in columns)):
            if found := re.fullmatch(r"[\d.,]*\d([.,])(\d\d?|\d{4,})", cell):
                return found[1]
        return "."


def read_roster(data: bytes, name: str, column: str | None, past: History | None = None) -> Roster:
    try:
        system, table, export = reading.recognise(data)
        roster = Roster(name, system, table, export, *reading.choose(export.columns, column))
        if not column:
            _check_unused(roster, past or History())
        return roster
    except ValueError as error:
        end = "" if "\n" in str(error) else "."
        raise ValueError(f"{name} cannot be filled in: {error}{end}") from None


def _check_unused(roster: Roster, past: History) -> None:
    """A column that nobody named may be another assignment's, if it has marks that are not ours."""
    ours = past.written.get(roster.system.place(roster.column), {})
    for row in roster.export.rows:
        if (mark := roster.mark_in(row)) and number(mark) not in ours.get(row.key, ()):
            raise ValueError(
                f"its only column, {roster.column.header}, has marks already: {row.label} has"
                f" {mark}. If it is this assignment's, name it with --column. If not, export the"
                " right one"
            )
