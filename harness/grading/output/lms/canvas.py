"""Canvas's gradebook export. Its own headers are in English, whatever the user's language."""

import re

from harness.grading.output.lms import exports
from harness.grading.output.lms.exports import Column, Export, Row, System
from harness.grading.output.lms.table import Table
from harness.grading.parcels import Parcel

ASSIGNMENT = re.compile(r"(?P<title>.*) \(\d+\)", re.DOTALL)
TOTAL = re.compile(r"(Current|Final|Override) (Score|Points|Grade)")  # Its import drops these.
LOGINS = ("ID", "SIS User ID", "SIS Login ID", "Integration ID")


def read(table: Table) -> Export | None:
    last, id = table.find("Student", "LastName"), table.find("ID")
    if last is None or id is None:
        return None
    possible = [each for each in table.lines if each.cell(last).casefold() == "points possible"]
    first, known_by = table.find("FirstName"), [table.find(header) for header in LOGINS]
    rows = [
        Row(
            line,
            exports.full_name(line, first, last),
            line.cell(id),
            exports.logins(map(line.cell, known_by)),
        )
        for line in table.lines
        if any(map(line.cell, known_by))
    ]
    columns = [
        Column(index, match[0], match["title"], possible[0].cell(index) if possible else "")
        for index, match in exports.columns(table, ASSIGNMENT)
        if not TOTAL.search(match[0])
    ]
    return Export(rows, columns)


def page_name(parcels: list[Parcel]) -> str:
    """Canvas takes the first two numbers as the user and one of their latest attachments.

    So the name before them must have no number of its own, as the group `mon_1` has.
    """
    found = []
    for each in parcels:
        ids = rf"(?:^|_){re.escape(each.who.id)}(?:_LATE)?_(\d+)_"
        if match := re.search(ids, each.entry):
            found.append((int(match[1]), each.who))
    if not found:  # A quiz, a link or a text.
        return ""
    attachment, who = max(found)
    name = re.sub(r"[\s_/\\]", "", who.name)
    before = "student" if name in ("", "anon") or name.isdigit() else name
    return f"{before}_" * (who.source == "canvas") + f"{who.id}_{attachment}_feedback.html"


CANVAS = System(
    "Canvas",
    ("canvas", "canvas_anonymous"),
    read,
    "In **Grades**, choose **Import**, and give it the sheet. Read the changes that Canvas lists"
    " before you save: it also undoes any mark that was entered since the export.",
    "On the assignment's page, choose **Re-Upload Submissions**, and give it the zip.",
    page_name,
)
