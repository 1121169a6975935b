"""Marks go back into the sheet that an LMS exported, with a zip of feedback pages beside it.

table.py      the file's cells, and how to change one
canvas.py, moodle.py, blackboard.py, brightspace.py
              each LMS's sheet, as the rows and columns of exports.py, and its names for feedback
reading.py    whose sheet is it, and which column gets the marks? The answer is in a roster.py
matching.py   which row is each student's?
filling.py    what goes in each row?
feedback.py   the zip
folder.py     where both are written
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.grading.output.lms import feedback, filling
from harness.grading.output.lms.folder import replace_ours
from harness.grading.output.lms.roster import Roster, read_roster
from harness.grading.output.lms.table import SEPARATORS
from harness.grading.output.marks import StudentMark
from harness.grading.output.returned import Returned

__all__ = ["Roster", "read_roster", "write_back"]

ZIP = "feedback.zip"


def write_back(
    folder: Path, roster: Roster, marks: Sequence[StudentMark], pages: Mapping[str, Path]
) -> Returned:
    system, table = roster.system, roster.table
    filled = filling.fill(roster, marks)
    packed, unsent = feedback.pack(system, marks, pages)
    sheet = table.filled(roster.column.index, {r.line: v for r, v in filled.values.items()})
    names = replace_ours(folder, {roster.name: sheet} | ({ZIP: packed} if packed else {}))
    warnings = [*filled.warnings, *unsent]
    warnings += [
        f"{folder.name}/{name} is a file of yours, and is untouched. Use {new}."
        for name, new in names.items()
        if name != new
    ]
    if table.header.number > 1:
        warnings.append(f"Delete the lines above line {table.header.number} before you import.")
    steps = [system.import_marks]
    if table.separator != ",":
        steps[0] += f" If it asks for the separator, that is a {SEPARATORS[table.separator]}."
    return Returned(
        system=system.name,
        column=roster.column.header,
        points=roster.points,
        sheet=f"{folder.name}/{names[roster.name]}",
        feedback=f"{folder.name}/{names[ZIP]}" if packed else "",
        filled=len(filled.values),
        absent=filled.absent,
        unmatched=filled.unmatched,
        steps=[*steps, system.upload_feedback] if packed else steps,
        warnings=warnings,
    )
