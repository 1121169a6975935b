"""Who handed in nothing. A 0 is advised only if no upload could be theirs."""

from collections.abc import Collection
from typing import NamedTuple

from harness.grading.publish.lms.matching import Match
from harness.grading.publish.lms.roster import Roster

WRONG_SHEET = "No upload matches any row. Is this the right assignment's sheet?"
TEAMS = (
    "This seems to be group work. Each mark will go to a whole group, and we cannot tell who"
    " handed in nothing. Give no mark to an empty row: it could replace its group's. These uploads"
    " are not under their student's name, which could also mean that the name has changed"
)
NOT_DOWNLOADED = "The LMS has work from these that is not among the uploads. Download them again"
LATER = "Grade the work when it comes"


class Absence(NamedTuple):
    names: list[str]
    step: str
    warnings: dict[str, list[str]]


def find(roster: Roster, matches: Collection[Match]) -> Absence:
    claimed = {row for each in matches for row in each.rows}
    if matches and not claimed:
        return Absence([], "", {WRONG_SHEET: []})
    if teams := [
        f"{each.team}, as {row.label}" for each in matches for row in each.rows if each.team
    ]:
        return Absence([], "", {TEAMS: teams})
    rows = [
        row
        for row in roster.export.rows
        if row.is_student and not (row in claimed or roster.mark_in(row) or roster.why_closed(row))
    ]
    # A cell that is no mark may be a status, such as `Needs Grading`.
    waiting = [row for row in rows if row.has_work or row.line.cell(roster.column.index).strip("-")]
    if not all(each.rows for each in matches):
        step = "First find whose the uploads that fill no row are. They may be from these students."
    elif any(each.is_a_groups for each in matches):
        step = f"This is group work, so check that each is in the right group. {LATER}."
    else:
        step = f"{LATER}, or enter a 0 in the LMS."
    warnings = {NOT_DOWNLOADED: [row.label for row in waiting]} if waiting else {}
    return Absence([row.label for row in rows if row not in waiting], step, warnings)
