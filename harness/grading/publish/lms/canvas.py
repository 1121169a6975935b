"""Canvas's gradebook export. Its own headers are in English, whatever the user's language."""

import re
import unicodedata
from pathlib import PurePosixPath

from harness.grading.publish.lms import sheet
from harness.grading.publish.lms.sheet import Column, Export, Row, System, Table
from harness.grading.uploads.submissions import Submission

ASSIGNMENT = re.compile(r"(?P<title>.*) \((?P<id>\d+)\)", re.DOTALL)
# The import drops any column with these words in its header. It finds the others by their ids,
# and changes no title, so ours goes back with the words in lower case.
RESERVED = re.compile(r"(Current|Final|Override) (Score|Points|Grade|Status)")
LOGINS = ("ID", "SIS User ID", "SIS Login ID", "Integration ID")
TEST_LOGIN = re.compile(r"[0-9a-f]{40}")  # The Test Student's name is translated. Its login is not.


def read(table: Table) -> Export | None:
    last, id = table.find("Student", "LastName"), table.find("ID")
    if last is None or id is None:
        return None
    possible = [each for each in table.lines if each.cell(last).casefold() == "points possible"]
    first, known_by = table.find("FirstName"), [table.find(header) for header in LOGINS]
    rows = [
        Row(
            line,
            sheet.full_name(line, first, last),
            line.cell(id).removesuffix(".0"),  # As pandas saves a column with a blank in it.
            sheet.logins(map(line.cell, known_by)),
            is_student=not _is_test_student(
                line.cell(last), line.cell(first), line.cell(known_by[2])
            ),
        )
        for line in table.lines
        if any(map(line.cell, known_by))
    ]
    columns = [
        Column(
            index,
            match[0],
            match["title"],
            possible[0].cell(index) if possible else "",
            id=match["id"],
            import_as=RESERVED.sub(lambda words: words[0].lower(), match[0]),
        )
        for index, match in sheet.columns(table, ASSIGNMENT)
        # A total may end in a year, as its grading period does, but it is out of no number.
        if not possible or re.search(r"\d", possible[0].cell(index))
    ]
    names = {"Student": last} if first is None else {"LastName": last, "FirstName": first}
    ids = {each: at for each in (*LOGINS, "Root Account") if (at := table.find(each)) is not None}
    if "SIS User ID" not in ids or "SIS Login ID" not in ids:  # The import takes no other mix.
        ids = {each: ids[each] for each in ("ID", "SIS Login ID") if each in ids}
    return Export(rows, columns, {**names, **ids, "Section": table.find("Section")})


def _is_test_student(last: str, first: str, login: str) -> bool:
    words = sorted(re.findall(r"\w+", f"{last} {first}".casefold()))
    return words == ["student", "test"] or bool(TEST_LOGIN.fullmatch(login))


def is_team(name: str, row: Row) -> bool:
    """An upload has the letters of its student's name, or else it has a group's name."""

    def letters(text: str) -> list[str]:
        return sorted(filter(str.isalnum, unicodedata.normalize("NFKC", text).lower()))

    own = letters(row.name)  # Older versions drop any that are not in ASCII.
    return bool(own) and letters(name) not in ([], own, list(filter(str.isascii, own)))


def page_names(submissions: list[Submission]) -> list[str]:
    """Canvas takes the first two numbers as the user and one of their latest attachments.

    So the name before them must have no number of its own, as the group `mon_1` has. The student
    sees the file under that attachment's name, so it has the attachment's type.
    """
    found = {}
    for each in submissions:
        who = each.who
        # A quiz, a link or a text has no such numbers.
        if match := re.search(rf"(?:^|_){re.escape(who.id)}(?:_LATE)?_(\d+)_", each.entry):
            name = re.sub(r"[\s_/\\]", "", who.name)
            before = "student" if name in ("", "anon") or name.isdigit() else name
            end = f"{who.id}_{match[1]}_feedback{PurePosixPath(each.entry).suffix.lower()}"
            found[int(match[1])] = f"{before}_" * (who.source == "canvas") + end
    return [found[attachment] for attachment in sorted(found, reverse=True)]


CANVAS = System(
    "Canvas",
    ("canvas", "canvas_anonymous"),
    read,
    "In **Grades**, choose **Import**, and give it the sheet. Read the changes that Canvas lists"
    " before you save: these rows replace any mark that was entered in them since the export.",
    "On the assignment's page, choose **Re-Upload Submissions**, and give it the zip.",
    page_names,
    separators=",;",
    is_team=is_team,
)
