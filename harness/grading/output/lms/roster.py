"""An LMS's sheet, read and ready to be filled."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from harness.grading.output.lms import matching, reading
from harness.grading.output.lms.exports import Column, Export, System
from harness.grading.output.lms.table import Table
from harness.grading.parcels import Parcel
from harness.grading.results import StudentResult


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

    def logins(self, parcel: Parcel) -> frozenset[str]:
        return matching.logins(parcel, self.export.rows, self.system)

    def names(self, students: Iterable[StudentResult]) -> dict[str, str]:
        """The sheet's name for each student who has one row. A group keeps its own."""
        sure = {id: m for id, m in self.match(students).items() if not m.doubt and m.by != "group"}
        return {id: row.name for id, each in sure.items() for row in each.rows if row.name}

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


def read_roster(data: bytes, name: str, column: str | None) -> Roster:
    try:
        system, table, export = reading.recognise(data)
        return Roster(name, system, table, export, *reading.choose(export.columns, column))
    except ValueError as error:
        end = "" if "\n" in str(error) else "."
        raise ValueError(f"{name} cannot be filled in: {error}{end}") from None
