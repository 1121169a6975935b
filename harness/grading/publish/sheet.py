"""grades.csv and roster.csv, written for spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.grading.records.marks import StudentMark, written
from harness.notebook.outline import GRADED
from harness.system.files import write_whole
from harness.system.text import escaped

# Where a formula could begin. In much of Europe, Excel starts a new cell at a semicolon.
FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")
LONGEST_CELL = 30_000  # Excel holds 32,767 characters, and spills the rest into a new row.


def write_grades(path: Path, marks: list[StudentMark]) -> None:
    header = ["student", "status", "score", "max_score", *(each.stem for each in GRADED)]
    rows = (
        [
            *(each.student.id, each.status, each.score, each.max_score),
            *(notebook.score for notebook in each.notebooks),
            each.student.name,
            "; ".join(note.text for note in each.notes),
        ]
        for each in marks
    )
    _write(path, [[*header, "name", "notes"], *rows])


def write_roster(path: Path, marks: list[StudentMark]) -> None:
    students = (each.student for each in marks)
    rows = ([s.id, s.name, s.hand_in_id, f"feedback/{s.folder}.html"] for s in students)
    _write(path, [["student", "name", "hand_in_id", "feedback"], *rows])


def _write(path: Path, rows: Iterable[Sequence[str | float | None]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    write_whole(path, text.getvalue().encode("utf-8-sig"))  # Without the mark, Excel guesses.


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        one_line = escaped(re.sub(r"[\t\r\n]+", " ", value), keep_layout=True)
        return FORMULA.sub(r"\1'", one_line)[:LONGEST_CELL]
    return "" if value is None else written(value)
