"""Whose sheet a file is, and which of its columns gets the marks."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from harness.grading.publish.lms import moodle
from harness.grading.publish.lms.blackboard import BLACKBOARD
from harness.grading.publish.lms.brightspace import BRIGHTSPACE
from harness.grading.publish.lms.canvas import CANVAS
from harness.grading.publish.lms.exports import NUMBER, Column, Export, Row, System, number
from harness.grading.publish.lms.table import SEPARATORS, Line, Table, decode, lines

# Moodle's come last, since they are known by their shape and not by a header.
SYSTEMS = (CANVAS, BRIGHTSPACE, BLACKBOARD, moodle.GRADEBOOK, moodle.WORKSHEET)
MOST_TITLE_LINES = 5
WITH_POINTS = re.compile(rf"(?P<name>.+)=\s*(?P<points>{NUMBER})\s*", re.DOTALL)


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
    raise ValueError(
        "it does not have the columns of a grade export from Canvas, Moodle, Blackboard or"
        " Brightspace. Download it again with a column of points, and change nothing in it"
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


def choose(columns: list[Column], wanted: str | None) -> tuple[Column, float]:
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
