"""An instructor's own course: `release`, in release.py, and `new-task`, in scaffold.py.

`release` takes these steps. It needs no network, and writes nothing unless all of them succeed.

1. conflicts.py stops at an unfinished merge. source.py reads course.toml, and each task's .toml.
2. versioning.py names the course, and keeps the last version if its tasks or points differ.
3. notebooks.py brings solutions/ into line, and makes the students' copies. cells.py moves tasks.
4. libraries.py tries each task, and what it imports.
5. tables.py fills in the manual's tables, and estimates each notebook's minutes.
6. slides.py makes the deck and the printed run sheet.
"""
