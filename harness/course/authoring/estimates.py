"""How long a notebook should take in a taught room. The rates are a judgement, not a measurement.

docs/teaching.md lists them.
"""

import difflib
import re

from harness.course.authoring.cells import is_answer, is_optional
from harness.notebook.ipynb import Cell, Document

WORD, LINE_READ, LINE_WRITTEN, RUN, PREDICTION = 1 / 150, 1 / 8, 1.0, 0.25, 0.75
DECISION, TALK, HAND_IN = 0.8, 2, 3
IMPORTS = re.compile(r"(?m)^(from \S+ )?import (\([^)]*\)|.*)$")


def minutes(students: Document, worked: Document, *, optional: bool = False) -> float:
    """For its main cells, or for its optional ones."""
    pairs = zip(students.cells, worked.cells, strict=True)
    return TALK + sum(_for_a_cell(*pair) for pair in pairs if is_optional(pair[0]) == optional)


def _for_a_cell(cell: Cell, solved: Cell) -> float:
    if not (given := _lines(cell)):
        return WORD * sum(any(map(str.isalnum, word)) for word in cell.prose.split())
    changes = difflib.ndiff(given, _lines(solved)) if is_answer(cell) else ()
    written = sum(line[0] == "+" for line in changes)
    asked = cell.code.count("predict(")
    thinking = PREDICTION * asked + DECISION * is_answer(cell)
    return RUN + LINE_READ * len(given) + LINE_WRITTEN * written + thinking


def _lines(cell: Cell) -> list[str]:
    lines = (line.strip() for line in IMPORTS.sub("", cell.code).splitlines())
    return [line for line in lines if line and not line.startswith(("#", "raise NotImplemented"))]
