"""Blackboard's Grade Center download. Its headers are translated, but their order is fixed."""

import re

from harness.grading.publish.lms import sheet
from harness.grading.publish.lms.sheet import NUMBER, Column, Export, Row, System, Table

# `Quiz [Total Pts: 100 Score] |1344236`. A total has `up to 100`.
HEADER = re.compile(
    rf"(?P<title>.*) \[[^][:]+: ?(?P<total>[^][\d]*)(?P<points>{NUMBER}) ?(?P<shown>[^][]*)\]"
    r"( ?\|(?P<id>\w+))?"
)
NOT_POINTS = {"percentage", "letter", "text", "complete/incomplete"}
FIRST_COLUMNS = ("Last Name", "First Name", "Username", "Student ID")


def read(table: Table) -> Export | None:
    marks = sheet.columns(table, HEADER)
    last, first, user, id = map(table.find, FIRST_COLUMNS)
    if user is None and marks and marks[0][0] >= len(FIRST_COLUMNS):
        last, first, user, id = range(len(FIRST_COLUMNS))
    if user is None or not marks:
        return None
    rows = [
        Row(
            line,
            name=sheet.full_name(line, first, last),
            id=line.cell(user),
            logins=sheet.logins([line.cell(user), line.cell(id)]),
            is_student=not line.cell(user).casefold().endswith("_previewuser"),
        )
        for line in table.lines
        if line.cell(user)
    ]
    columns = [
        Column(index, m[0], m["title"], m["points"], _unfit(m), m["id"] or "")
        for index, m in marks
        if not m["total"]
    ]
    return Export(rows, columns, table.headed(last, first, user, id))


def _unfit(header: re.Match[str]) -> str:
    if not header["id"]:
        return "has lost its id, so Blackboard would make a new column. Download the sheet again"
    if header["shown"].casefold() in NOT_POINTS:
        return "does not show points. Set its Primary Display to Score, and download it again"
    return ""


BLACKBOARD = System(
    name="Blackboard",
    sources=("blackboard",),
    read=read,
    import_steps="In the **Full Grade Center**, choose **Work Offline**, then **Upload**, and give"
    " it the sheet. In Ultra, choose **Upload Gradebook**.",
    mark=r"-?\d[^()]*",  # Words are a status, such as `Needs Grading`, in any language.
)
