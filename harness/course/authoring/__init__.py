"""An instructor's own course: `release` and `new-task`.

`release` takes these steps, and writes nothing unless all of them succeed:

1. conflicts.py stops at an unfinished merge. source.py reads course.toml, and each task's .toml.
2. versioning.py names the course, and keeps the last version if its tasks or points differ.
3. worked.py writes the headings and points into solutions/. dropping.py takes tasks out.
4. libraries.py tries each task, and what it imports. starters.py makes the students' notebooks.
5. tables.py fills in the manual's tables, with the minutes that estimates.py expects.
6. slides.py reads the slides, and deck.py makes the deck and the printed run sheet.
"""
