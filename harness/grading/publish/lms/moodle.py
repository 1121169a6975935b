"""Moodle's two sheets: an assignment's grading worksheet, and the gradebook's export.

Every header is in the user's language, but the order of the columns is fixed.
"""

import re

from harness.grading.publish.lms import sheet
from harness.grading.publish.lms.sheet import Column, Export, Line, Row, System, Table
from harness.grading.uploads.submissions import Submission

PARTICIPANT = re.compile(r"(?P<word>\D+)(?P<id>\d+)")
NO = {"no", "non", "nein", "nee", "nej", "nei", "nie", "não", "нет"}
ITEM = re.compile(r"(?P<activity>[^:]+: )?(?P<title>.+) \((?P<shown>[^()]+)\)")
NOT_POINTS = {"percentage", "letter", "feedback"}
TIME = re.compile(r"-|.*\d{4}.*")
FOLDER = re.compile(r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_[a-z0-9]+(?P<end>_?).*")


def read_worksheet(table: Table) -> Export | None:
    """The columns are: identifier, name, other ids, status, group, grade, maximum, and the rest."""
    id = table.find("Identifier") or 0
    people = {line: m for line in table.lines if (m := PARTICIPANT.fullmatch(line.cell(id)))}
    if len({match["word"] for match in people.values()}) != 1:
        return None
    grade, most = table.find("Grade"), table.find("Maximum grade", "Scale")
    if grade is None or most is None:
        if (most := _maximum(table, list(people))) is None:
            return None
        if len(set(table.header.cells[:most])) < most:  # It is a title, above the header.
            return None
        grade = most - 1
    name = table.find("Full name")
    if name is None and grade > 2 and table.find("Status") != 1:  # Blind marking has no names.
        name = 1
    others = [index for index in range(grade) if index not in (id, name)]
    submitted, marked = _times(table, list(people), most)
    rows = [
        Row(
            line,
            line.cell(name),
            match["id"],
            _logins(line, others) | sheet.logins([match[0]]),
            frozenset(map(line.cell, others[-2:])),
            any(line.cell(index).casefold() in NO for index in (most + 1, most + 2)),
            has_work=line.cell(submitted) not in ("", "-"),
        )
        for line, match in people.items()
    ]
    header, points = table.header.cell(grade), {line.cell(most) for line in people}
    unfit = ""
    if most == table.find("Scale"):
        unfit = (
            "is marked on a scale. Set the assignment's grade type to Point, and download it again"
        )
    elif marked is None:
        unfit = "cannot be imported without Last modified (grade). Download the worksheet again"
    column = Column(grade, header, header, min(points) * (len(points) == 1), unfit)
    # The import leaves feedback comments alone only if the sheet has no column for them.
    return Export(rows, [column], table.headed(id, name), table.headed(marked))


def _times(table: Table, lines: list[Line], most: int) -> tuple[int | None, int | None]:
    """The columns that say when the submission last changed, if there is one, and the grade."""
    submitted = table.find("Last modified (submission)")
    marked = table.find("Last modified (grade)")
    if submitted is not None or marked is not None:
        return submitted, marked
    after = range(most + 1, len(table.header.cells))
    found = [i for i in after if all(TIME.fullmatch(line.cell(i)) for line in lines)]
    return (found[0], found[1]) if len(found) > 1 else (None, next(iter(found), None))


def _maximum(table: Table, lines: list[Line]) -> int | None:
    """The one column with the same number all the way down, after marks and before words."""

    def is_number(cell: str) -> bool:
        return bool(re.fullmatch(sheet.NUMBER, cell))

    found = [
        index
        for index in range(3, len(table.header.cells) - 2)
        if len({line.cell(index) for line in lines}) == 1
        and is_number(lines[0].cell(index))
        and all(is_number(line.cell(index - 1) or "0") for line in lines)
        and all(re.match(r"[^\W\d]", line.cell(index + 1)) for line in lines)
    ]
    return found[0] if len(found) == 1 else None


def _logins(line: Line, indices: list[int]) -> frozenset[str]:
    """Each site chooses these columns. A login or an id does not look like a town or a status."""
    cells = (cell for cell in map(line.cell, indices) if " " not in cell)
    return sheet.logins(cell for cell in cells if cell.islower() or re.search(r"[@\d]", cell))


def read_gradebook(table: Table) -> Export | None:
    """The columns are: first name, last name, ids, marks, and the time of the download."""
    items = sheet.columns(table, ITEM)
    after = range(items[-1][0] + 1, len(table.header.cells)) if items else ()
    times = (i for i in after if any(re.fullmatch(r"\d{10}", e.cell(i)) for e in table.lines))
    time = table.find("Last downloaded from this course") or next(times, None)
    if not items or not (time or any(m["shown"].casefold() == "real" for _, m in items)):
        return None
    ids = list(range(2, items[0][0]))
    rows = [
        Row(
            line,
            sheet.full_name(line, 0, 1),
            "",
            _logins(line, ids),
            is_student=any(map(line.cell, ids)),
        )
        for line in table.lines
    ]
    # Only an activity has its kind before its title. The rest are totals, or items made by hand.
    marks = [
        Column(index, m[0], m["title"], id=m[0], may_be_total=not m["activity"])
        for index, m in items
        if m["shown"].casefold() not in NOT_POINTS
    ]
    # With the time of the download, the import refuses to replace a newer mark.
    return Export(rows, marks, table.headed(0, 1, *ids), table.headed(time))


def page_names(submissions: list[Submission]) -> list[str]:
    """The number is the download's own: in group work, Moodle reads any number as a group's."""
    found = [match for each in submissions if (match := FOLDER.fullmatch(each.entry))]
    if not found:
        return []
    name = re.sub(r"[_/\\]", " ", found[-1]["name"])
    return [f"{name}_{found[-1]['id']}_assignsubmission_file{found[-1]['end']}/feedback.html"]


FEEDBACK = (
    "Turn on **Feedback files** in the assignment's settings. Then, among its submissions, choose"
    " **Upload multiple feedback files in a zip**, and give it the zip."
)
FRESH = (
    " Moodle keeps any mark that has changed since the download, so give `--roster` a fresh one"
    " before a second import."
)
WORKSHEET = System(
    "Moodle",
    ("moodle", "moodle_group"),
    read_worksheet,
    "Among the assignment's submissions, choose **Upload grading worksheet**, and give it the"
    " sheet. Moodle must be in the language in which you downloaded it." + FRESH,
    FEEDBACK,
    page_names,
    allows_extra=False,
)
GRADEBOOK = System(
    "Moodle",
    ("moodle", "moodle_group"),
    read_gradebook,
    "In **Grades**, choose **Import**, then **CSV file**, and give it the sheet. Identify users by"
    " their e-mail address, map the filled column to its grade item, and ignore the others."
    + FRESH,
    FEEDBACK,
    page_names,
    allows_extra=False,
)
