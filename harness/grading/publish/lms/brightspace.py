"""Brightspace's grade export. It lacks the user number that is in the names of downloads."""

import re

from harness.grading.publish.lms import sheet
from harness.grading.publish.lms.sheet import NUMBER, Column, Export, Row, System, Table
from harness.grading.uploads.submissions import Submission

# `Quiz Points Grade <Numeric MaxPoints:100 Weight:10>`
HEADER = re.compile(
    rf"(?P<title>.*) Points Grade( <(?P<kind>\w+) MaxPoints:(?P<points>{NUMBER}).*>)?",
    re.IGNORECASE,
)
KEYS = ("OrgDefinedId", "Username")
END = "End-of-Line Indicator"


def read(table: Table) -> Export | None:
    marks = sheet.columns(table, HEADER)
    if table.find(*KEYS) is None or (not marks and table.find(END) is None):
        return None
    first, last = table.find("First Name"), table.find("Last Name")
    known_by = [table.find(header) for header in (*KEYS, "Email")]
    rows = [
        Row(line, sheet.full_name(line, first, last), "", logins)
        for line in table.lines
        if (logins := sheet.logins(line.cell(index).removeprefix("#") for index in known_by))
    ]
    columns = [Column(i, m[0], m["title"], m["points"] or "", _unfit(m)) for i, m in marks]
    before = table.headed(*map(table.find, KEYS), last, first)
    return Export(rows, columns, before, table.headed(table.find(END)))


def _unfit(header: re.Match[str]) -> str:
    is_numeric = (header["kind"] or "numeric").casefold() == "numeric"
    return "" if is_numeric else "is not a Numeric grade item. Make one, and export the sheet again"


def page_names(submissions: list[Submission]) -> list[str]:
    """The folder of the latest submission. Some sites give no folders, and add the file's name."""
    latest = max(submissions, key=lambda each: (each.when, each.entry))
    own_name = next((file.uploaded_as for file in latest.files), "")
    folder = re.sub(r"[/\\]", " ", latest.entry.removesuffix(f" - {own_name}"))
    return [f"{folder}/feedback.html"]


BRIGHTSPACE = System(
    "Brightspace",
    ("brightspace",),
    read,
    "In **Grades**, choose **Enter Grades**, then **Import**, and give it the sheet. This also"
    " publishes the feedback of a linked assignment.",
    "Among the assignment's submissions, choose **Add Feedback Files**, and give it the zip."
    " The pages arrive as drafts.",
    page_names,
)
