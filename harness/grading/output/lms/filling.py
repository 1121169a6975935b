"""The value for each row of the sheet, and what the instructor should know before importing it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.grading.notes import listed
from harness.grading.output.lms.exports import Row, number
from harness.grading.output.lms.matching import Match
from harness.grading.output.lms.roster import Roster
from harness.grading.output.marks import StudentMark, rounded, written

CLOSED = {"EX": "The student is excused", "N/A": "The assignment is not open to this student"}
WARNINGS = {
    "review": "These marks are filled in, but still need review",
    "name": "The sheet lacks the ids that are in the download, so these were matched by name",
    "group": "These have their group's mark",
    "capped": "The LMS takes no mark above the column's points, so these were cut down to that",
    "extra": "These are above the column's points, and the LMS may cut them down",
    "replaced": "These had another mark in the sheet, which is replaced",
    "kept": "These got no mark from us, and keep what the sheet had",
}


@dataclass(frozen=True)
class Filling:
    values: dict[Row, str]
    absent: list[str]
    unmatched: dict[str, str]
    warnings: list[str]


def fill(roster: Roster, marks: Sequence[StudentMark]) -> Filling:
    matches = roster.match(each.student for each in marks)
    values, unmatched, decimal = {}, {}, roster.decimal_mark
    told: dict[str, list[str]] = defaultdict(list)
    for each in marks:
        found = matches[each.student.id]
        if why := _why_not(each, found):
            unmatched[each.student.id] = why
            continue
        earned = rounded((each.score or 0) * roster.points / each.max_score)
        value = earned if roster.system.allows_extra else min(earned, roster.points)
        for row in sorted(found.rows, key=lambda row: row.line.number):
            before = row.line.cell(roster.column.index)
            if closed := "The mark is locked" if row.locked else CLOSED.get(before.upper()):
                unmatched[each.student.id] = (
                    f"{closed}, says the row of {row.label}. To give the mark, change that in the"
                    " LMS, and export the sheet again."
                )
                continue
            values[row] = written(value).replace(".", decimal)
            facts = {
                "review": each.status == "needs_review",
                found.by: True,
                "capped": value < earned,
                "extra": value > rounded(roster.points),
                "replaced": _is_a_mark(before) and number(before) != value,
            }
            for kind in filter(facts.get, facts):
                told[kind].append(f"{row.label} ({before})" if kind == "replaced" else row.label)
    for row in roster.export.rows:
        if row not in values and _is_a_mark(before := row.line.cell(roster.column.index)):
            told["kept"].append(f"{row.label} ({before})")
    warnings = [f"{text}: {listed(told[kind])}." for kind, text in WARNINGS.items() if told[kind]]
    claimed = {row for each in matches.values() for row in each.rows}
    if marks and not claimed:
        warnings.insert(0, "No upload matches any row. Is this the right assignment's sheet?")
    elif not all(each.rows for each in matches.values()):
        warnings.append(
            "An upload that matches no row may be from someone who is listed as absent."
        )
    return Filling(values, _absent(roster.export.rows, claimed), unmatched, warnings)


def _why_not(mark: StudentMark, found: Match) -> str:
    if mark.withheld:
        return "This may be two people's work. Follow the step in its flag, and grade again."
    if mark.score is None and not found.doubt:
        return "Nothing in it could be graded. Ask for a new upload, or mark it in formgrader."
    return found.doubt


def _is_a_mark(cell: str) -> bool:
    """Not `-` or `Needs Grading`, which stand for none."""
    return bool(re.search(r"\d", cell)) or cell.upper() == "EX"


def _absent(rows: list[Row], claimed: set[Row]) -> list[str]:
    labels = Counter(row.label for row in rows)
    return [
        f"{row.label} (line {row.line.number})" if labels[row.label] > 1 else row.label
        for row in rows
        if row not in claimed
    ]
