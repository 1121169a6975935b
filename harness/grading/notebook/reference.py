"""The kit's own notebooks, and how to tell which of them a file is."""

import re
from dataclasses import dataclass
from functools import cache

from harness.grading.notebook.names import names
from harness.grading.notebook.reading import Cell, Document, read_notebook
from harness.lessons.outline import NOTEBOOKS, Notebook, material

SETUP_CELL = "setup"


@dataclass(frozen=True)
class Reference:
    """One notebook as we hand it out, and as we solved it."""

    notebook: Notebook
    released: dict[str, Cell]  # By id, in order.
    solved: dict[str, Cell]
    by_text: dict[str, str]  # Ids, for cells that have lost theirs.

    def match(self, cell: Cell) -> str:
        """The id of the reference cell that this is, or was copied from."""
        for label in (cell.grade_id, cell.id):
            if label in self.released:
                return label
        return self.by_text.get(cell.source.strip(), "")


@cache
def reference(notebook: Notebook) -> Reference:
    released, solved = (
        read_notebook((material(folder) / notebook.path).read_bytes()).cells
        for folder in ("notebooks", "solutions")
    )
    return Reference(
        notebook,
        {cell.id: cell for cell in released},
        {cell.id: cell for cell in solved},
        {cell.source.strip(): cell.id for cell in (*solved, *released) if cell.source.strip()},
    )


def recognise(document: Document) -> Notebook | None:
    """Which notebook this is, judged by its cells and the answers that it defines."""
    code = (cell for cell in document.cells if cell.kind == "code")
    defined = {name for cell in code for name in names(cell.source).defines}

    def likeness(notebook: Notebook) -> tuple[int, int, bool]:
        shared = set(map(reference(notebook).match, document.cells)) - {"", SETUP_CELL}
        answers = sum(task.defines in defined for task in notebook.tasks)
        return answers + len(shared), answers, notebook.stem == document.claims

    best = max(NOTEBOOKS, key=likeness)
    return best if likeness(best)[0] else None


def guess(file_name: str, data: bytes) -> Notebook | None:
    """Which notebook an unusable file was meant to be."""

    def traces(notebook: Notebook) -> tuple[int, bool]:
        ids = reference(notebook).released.keys() - {SETUP_CELL}
        return len(ids & found), notebook.stem in file_name.lower()

    found = {label.decode("ascii") for label in re.findall(rb'id": ?"([-\w]{1,64})"', data)}
    best = max(NOTEBOOKS, key=traces)
    return best if any(traces(best)) else None
