"""From the sheet that an LMS exported to one that it can import, and a zip of feedback pages.

To add an LMS:

1. Its sheet: copy brightspace.py, and list the new `System` in SYSTEMS, in roster.py.
2. The names in its download, if they hold an id: add a function to uploads/lms_names.py.

sheet.py        a file's cells, and what each LMS's own file must make of them
roster.py       whose sheet is it, and which column gets the marks?
matching.py     which row is each student's?
history.py      the marks and the files that we wrote before
write_back.py   which rows get a mark? Write the sheet and the zip
"""
