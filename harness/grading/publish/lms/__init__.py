"""From the sheet that an LMS exported to one that it can import, and a zip of feedback pages.

table.py      a file's cells, read and written
canvas.py, moodle.py, blackboard.py, brightspace.py
              each LMS's sheet, as the rows and columns of exports.py, and its names for feedback
reading.py    whose sheet is it, and which column gets the marks? The answer is in a roster.py
matching.py   which row is each student's?
filling.py    which rows get a mark? history.py has those that we wrote before
absence.py    who handed in nothing?
feedback.py   the zip
folder.py     where both are written
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.grading.publish.lms import absence, feedback, filling, history
from harness.grading.publish.lms.folder import replace_ours
from harness.grading.publish.lms.roster import Roster, read_roster
from harness.grading.publish.returned import Returned
from harness.grading.records.marks import StudentMark

__all__ = ["Roster", "read_roster", "write_back"]

ZIP = "feedback.zip"


def write_back(
    folder: Path, roster: Roster, marks: Sequence[StudentMark], pages: Mapping[str, Path]
) -> Returned:
    system, past = roster.system, history.load(folder)
    matches = roster.match(each.student for each in marks)
    filled = filling.fill(roster, marks, matches, past)
    absent = absence.find(roster, matches.values())
    packed, unsent = feedback.pack(system, marks, pages, filled.blocked)
    files, steps = {}, []
    if filled.values:
        files[roster.sheet_name] = roster.sheet(filled.values)
        steps.append(roster.how_to_import)
    if packed:
        files[ZIP] = packed
        steps.append(system.upload_feedback)
    past.save(folder)  # First, so that no sheet has a mark that we might forget.
    paths = {name: f"{folder.name}/{new}" for name, new in replace_ours(folder, files).items()}
    renamed: dict[str, list[str]] = {
        f"{folder.name}/{name} is a file of yours, and is untouched. Use {path}.": []
        for name, path in paths.items()
        if path != f"{folder.name}/{name}"
    }
    return Returned(
        system=system.name,
        column=roster.column.header,
        points=roster.points,
        sheet=paths.get(roster.sheet_name, ""),
        feedback=paths.get(ZIP, ""),
        filled=len(filled.values),
        unchanged=filled.unchanged,
        absent=absent.names,
        if_absent=absent.step,
        unmatched=filled.unmatched,
        flagged=filled.flagged,
        blocked=filled.blocked,
        steps=steps,
        warnings=absent.warnings | filled.warnings | unsent | renamed,
    )
