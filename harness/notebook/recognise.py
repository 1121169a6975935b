"""The kit's own notebooks, and how to tell which of them a file is, and in which version."""

import re
from dataclasses import dataclass, replace
from functools import cache

from harness.notebook.ipynb import Cell, Document
from harness.notebook.names import names
from harness.notebook.outline import VERSION, Notebook, file_of, known, read_ours, versions

SETUP_CELL = "setup"


@dataclass(frozen=True)
class Reference:
    """One notebook as we hand it out, and as we solved it."""

    notebook: Notebook
    released: dict[str, Cell]  # By id, in order.
    solved: dict[str, Cell]
    by_text: dict[str, str]  # Ids, for cells that have lost theirs.
    added: frozenset[str] = frozenset()  # Cells of a dropped task, which no updated file has.
    edition: str = ""  # That of the released notebook.

    def match(self, cell: Cell) -> str:
        """The id of the reference cell that this is, or was copied from."""
        for label in (cell.grade_id, cell.id):
            if label in self.released:
                return label
        return self.by_text.get(cell.source.strip(), "")


@cache
def reference(notebook: Notebook) -> Reference:
    handed_out, worked = read_ours(notebook, "notebooks"), read_ours(notebook, "solutions")
    released, solved = handed_out.cells, worked.cells
    return Reference(
        notebook,
        {cell.id: cell for cell in released},
        {cell.id: cell for cell in solved},
        {cell.source.strip(): cell.id for cell in (*solved, *released) if cell.source.strip()},
        edition=handed_out.edition,
    )


def references(document: Document, notebook: Notebook) -> list[Reference]:
    """The ways to mark a file: on its own version, and on each that it was updated from."""
    kit = reference(notebook)
    earlier = (
        each[notebook.stem]
        for course, each in versions().items()
        if course in document.updated_from and course != notebook.course and notebook.stem in each
    )
    return [kit, *(_with_tasks_of(reference(each), kit) for each in earlier)]


def _with_tasks_of(old: Reference, kit: Reference) -> Reference:
    """The cells of `kit`, with the tasks, points and hidden tests of `old`."""
    marked = {task.id for task in old.notebook.tasks}
    ids = [cell_id for task in old.notebook.tasks for cell_id in (task.id, task.check_id)]
    others = (task for task in kit.notebook.with_extras if task.id not in marked)
    return Reference(
        replace(old.notebook, deeper=tuple(others)),
        kit.released | {each: old.released[each] for each in ids if each not in kit.released},
        kit.solved | {each: old.solved[each] for each in ids},
        kit.by_text,
        frozenset(ids) - kit.released.keys(),
    )


def _every_notebook() -> list[Notebook]:
    every = (notebook for each in versions().values() for notebook in each.values())
    return [notebook for notebook in every if file_of(notebook, "notebooks").is_file()]


def recognise(document: Document) -> Notebook | None:
    """Which notebook this is, in which version, judged by its cells and the answers it defines.

    Two versions can have the same cells in other words. Then the metadata decides, or, if that
    is lost, the wording. Raises a ValueError if the metadata names a version that we lack.
    """
    if document.course:
        known(document.course)
    code = (cell for cell in document.cells if cell.kind == "code")
    defined = {name for cell in code for name in names(cell.source).defines}
    texts = {cell.source.strip() for cell in document.cells}
    given = dict(document.given).keys() & {cell.id for cell in document.cells}

    every = _every_notebook()
    shared = {
        n: len(set(map(reference(n).match, document.cells)) - {"", SETUP_CELL}) for n in every
    }
    answers = {n: sum(task.defines in defined for task in n.with_extras) for n in every}

    def as_a_notebook(each: Notebook) -> tuple[int, int, bool]:
        return answers[each] + shared[each], answers[each], each.stem == document.claims

    def as_a_version(each: Notebook) -> tuple[int, bool, int, int, int]:
        kit = reference(each)
        claimed, worded = each.course == document.course, len(texts & kit.by_text.keys())
        # The version that it names may have lost cells since, in a change of wording.
        lost = len(given - kit.released.keys()) if claimed else 0
        return shared[each] + lost, claimed, answers[each], worded, -len(kit.released)

    best = max(every, key=as_a_notebook)
    if not answers[best] + shared[best]:
        return None
    return max((each for each in every if each.stem == best.stem), key=as_a_version)


def guess(file_name: str, data: bytes) -> Notebook | None:
    """Which notebook an unusable file was meant to be. It is given in the current version."""

    def traces(notebook: Notebook) -> tuple[int, bool]:
        ids = reference(notebook).released.keys() - {SETUP_CELL}
        return len(ids & found), notebook.stem in file_name.lower()

    found = {label.decode("ascii") for label in re.findall(rb'id": ?"([-\w]{1,64})"', data)}
    best = max(_every_notebook(), key=traces)
    return versions()[VERSION][best.stem] if any(traces(best)) else None
