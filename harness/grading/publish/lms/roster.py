"""The sheet that `--roster` names: whose it is, which column gets the marks, and how to fill it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePath

from harness.grading.publish.lms import matching, moodle
from harness.grading.publish.lms.blackboard import BLACKBOARD
from harness.grading.publish.lms.brightspace import BRIGHTSPACE
from harness.grading.publish.lms.canvas import CANVAS
from harness.grading.publish.lms.history import History
from harness.grading.publish.lms.sheet import (
    CLOSED,
    NUMBER,
    SEPARATORS,
    Column,
    Export,
    Line,
    Row,
    System,
    Table,
    decode,
    lines,
    number,
)
from harness.grading.records.marks import written
from harness.grading.scoring.results import StudentResult
from harness.grading.uploads.assign import Listed
from harness.grading.uploads.submissions import Submission

# Moodle's come last, since they are known by their shape and not by a header.
SYSTEMS = (CANVAS, BRIGHTSPACE, BLACKBOARD, moodle.GRADEBOOK, moodle.WORKSHEET)
MOST_TITLE_LINES = 5
WITH_POINTS = re.compile(rf"(?P<name>.+)=\s*(?P<points>{NUMBER})\s*", re.DOTALL)


@dataclass(frozen=True)
class Roster:
    name: str  # The file's.
    data: bytes
    history: History
    system: System
    table: Table
    export: Export
    column: Column
    points: float

    def match(self, students: Iterable[StudentResult]) -> dict[str, matching.Match]:
        return matching.match(students, self.export.rows, self.system)

    def listed(self, submission: Submission) -> Listed:
        return matching.listed(submission, self.export.rows, self.system)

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
        return self.system.import_steps + asks * (self.separator != ",")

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
        system, table, export = recognise(data)
        roster = Roster(
            name, data, past or History(), system, table, export, *_choose(export.columns, column)
        )
        if not column:
            _check_unused(roster)
        return roster
    except ValueError as error:
        end = "" if "\n" in str(error) else "."
        raise ValueError(f"{name} cannot be filled in: {error}{end}") from None


def _check_unused(roster: Roster) -> None:
    """A column that nobody named may be another assignment's, if it has marks that are not ours."""
    ours = roster.history.written.get(roster.system.place(roster.column), {})
    for row in roster.export.rows:
        if (mark := roster.mark_in(row)) and number(mark) not in ours.get(row.key, ()):
            raise ValueError(
                f"its only column, {roster.column.header}, has marks already: {row.label} has"
                f" {mark}. If it is this assignment's, name it with --column. If not, export the"
                " right one"
            )


def recognise(data: bytes) -> tuple[System, Table, Export]:
    """The right separator and header line are those with which some LMS's sheet can be read."""
    text, encoding = decode(data)
    for separator in SEPARATORS:
        found: list[Line] = []
        with suppress(ValueError):  # It is no fault yet: the separator may be the wrong one.
            found.extend(lines(text, separator))
        for top, header in enumerate(found[: MOST_TITLE_LINES + 1]):
            table = Table(text, encoding, separator, header, found[top + 1 :])
            for system in SYSTEMS:
                if export := system.read(table):
                    _check(table, export)
                    return system, table, replace(export, rows=_keyed(export.rows))
    *others, last = sorted({system.name for system in SYSTEMS})
    raise ValueError(
        f"it does not have the columns of a grade export from {', '.join(others)} or {last}."
        " Download it again with a column of points, and change nothing in it"
    )


def _check(table: Table, export: Export) -> None:
    width = len(table.header.cells)
    for line in lines(table.text, table.separator):
        if line.number > table.header.number and len(line.cells) > width:
            raise ValueError(
                f"line {line.number} has {len(line.cells)} cells, and the header has {width}."
                " Download it again"
            )
    if not export.rows:
        raise ValueError("it lists no students")
    if not export.columns:
        raise ValueError(
            "it has no column of points. Make the assignment in the LMS, and export the sheet again"
        )


def _keyed(rows: list[Row]) -> list[Row]:
    uses = Counter(login for row in rows for login in row.logins)
    own = (min((each for each in row.logins if uses[each] == 1), default=row.name) for row in rows)
    return [replace(row, key=row.id or key) for row, key in zip(rows, own, strict=True)]


def _choose(columns: list[Column], wanted: str | None) -> tuple[Column, float]:
    """The column and its points. `wanted` is a header, a title or an id, and may end in =POINTS."""
    offered = [each for each in columns if not each.may_be_total] or columns
    found, stated = _named(columns, wanted) if wanted else offered, None
    if not found and (stated := WITH_POINTS.fullmatch(wanted or "")):
        found = _named(columns, stated["name"])
    if len(found) != 1:
        problem = (
            f"{len(found)} columns could take the marks" if found else f"no column is {wanted}"
        )
        headers = "".join(f"\n  {each.header}" for each in found or offered)
        raise ValueError(f"{problem}. Give --column one of these:{headers}")
    column = found[0]
    if column.unfit:
        raise ValueError(f"the column {column.header} {column.unfit}")
    points = number(column.points)
    if stated and points is None:
        column, points = replace(column, points=stated["points"]), number(stated["points"])
    elif stated and points != number(stated["points"]):
        raise ValueError(f"it says that {column.header} is out of {column.points}, not as you gave")
    if points is None:
        says = f"has {column.points} as" if column.points else "does not say"
        raise ValueError(
            f"it {says} what {column.header} is out of. Give the points after the column's name:"
            f' --column "{column.title}=20"'
        )
    if not points:
        raise ValueError(
            f"{column.header} is out of 0. Give it points in the LMS, and export again"
        )
    return column, points


def _named(columns: list[Column], name: str) -> list[Column]:
    def plain(text: str) -> str:
        return " ".join(text.casefold().split())

    wanted = plain(name)
    return (
        [each for each in columns if wanted == plain(each.header)]
        or [each for each in columns if wanted == plain(each.title)]
        or [each for each in columns if each.id and wanted == each.id]
    )
