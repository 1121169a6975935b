"""From the sheet that an LMS exported to one that it can import, and a zip of feedback pages.

To add an LMS:

1. Its sheet. Copy blackboard.py, or brightspace.py if the sheet lacks the id that the download has.
   List the new `System` in SYSTEMS, in roster.py.
2. The names in its download. Add a function to uploads/lms_names.py, and list it in `identify`,
   before `_canvas`. The `source` that it gives must be one of the new System's `sources`.
   A student's own file name follows the LMS's part, and may hold any character.
3. Add it to the two tables in docs/grading.md, and test it as tests/grading/ tests the others.

A results folder remembers how each name was read, so try each change with a new --out.

sheet.py        a file's cells, and what each LMS's own file must make of them
roster.py       whose sheet is it, and which column gets the marks?
matching.py     which row is each student's?
history.py      the marks and the files that we wrote before
write_back.py   which rows get a mark? Write the sheet and the zip
"""
