"""Rebuild a student's notebook on our reference copy.

The result has every reference cell, in its place and as we wrote it, except for the answers.
Any other cell of the student's stays after the reference cell that it followed. If they edited
one of our cells, their version is added as such a cell, so an import added to it still counts.
What follows the key points is `optional`, with whatever they wrote there: it changes no mark.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from harness.grading.notes import Note
from harness.notebook.answers import REGION
from harness.notebook.ipynb import Cell, Document
from harness.notebook.names import names, needed_by, same_code
from harness.notebook.outline import LIVE_CELL, VERSION, Notebook, Task
from harness.notebook.recognise import SETUP_CELL, Reference

CHECK_IMPORT = "from harness.classroom import check"
CHECK_CALL = re.compile(rf"^(check\(.*\)\s*|{CHECK_IMPORT} *)?(#.*)?$", re.MULTILINE)
LIVE_CALL = re.compile(r"^[^#\n]*\bgo_live\s*\(", re.MULTILINE)
Role = Literal["text", "given", "demo", "optional", "answer", "check", "own"]


@dataclass(frozen=True)
class Placed:
    role: Role
    source: str
    reference_id: str = ""  # The id of the reference cell in this place, if there is one.
    by_student: bool = False
    at: int = field(default=-1, repr=False)  # If it is, its index in their file.


@dataclass(frozen=True)
class RebuiltNotebook:
    reference: Reference = field(repr=False)
    cells: tuple[Placed, ...]
    notes: tuple[Note, ...]
    saved_passes: tuple[str, ...] = ()  # The tasks that this version's checks had passed.

    @property
    def notebook(self) -> Notebook:
        return self.reference.notebook

    def index(self, cell_id: str) -> int:
        return next(at for at, cell in enumerate(self.cells) if cell.reference_id == cell_id)

    def definitions(self, task: Task) -> list[int]:
        """Where the student's own code defines this task's answer."""
        return [
            at
            for at, cell in enumerate(self.cells)
            if cell.by_student
            and cell.role != "text"
            and task.defines in names(cell.source).defines
        ]

    def needs(self, task: Task, given: Collection[str] = ()) -> set[str]:
        """The names that this task's answer depends on, if the check supplies those `given`."""
        code = (cell.source for cell in self.cells if cell.role != "text")
        return needed_by(task.defines, code, given)


def rebuild(document: Document, reference: Reference) -> RebuiltNotebook:
    cells = document.cells
    matches = [reference.match(cell) for cell in cells]
    notes: list[Note] = []
    answers = {
        task.id: _find_answer(
            task, cells, matches, reference, [] if task.id in reference.added else notes
        )
        for task in reference.notebook.tasks
    }
    notes += _damage(cells, matches, reference) + _copied(cells, answers, reference)

    following: dict[str, list[Placed]] = defaultdict(list)
    leading: dict[str, list[Placed]] = defaultdict(list)
    anchor, ids = SETUP_CELL, list(reference.released)
    for at, (cell, match) in enumerate(zip(cells, matches, strict=True)):
        own = None if at in answers.values() else _own_part(cell, at, match, reference)
        answer_at = answers.get(match)
        if own and (
            _role(match, reference) == "check" or (answer_at is not None and at < answer_at)
        ):
            leading[match].append(own)
            continue
        if match and ids.index(match) >= ids.index(SETUP_CELL):  # Nothing runs before the setup.
            anchor = match
        if own and own.role == "own" and _is_optional(anchor, reference):
            answers_a_task = any(
                t.defines in names(own.source).defines for t in reference.notebook.tasks
            )
            own = own if answers_a_task else replace(own, role="optional")
        following[anchor] += [own] if own else []

    placed = []
    for cell_id, cell in reference.released.items():
        ours = Placed(_role(cell_id, reference), cell.source, cell_id)
        if (answer_at := answers.get(cell_id)) is not None:
            ours = replace(ours, source=cells[answer_at].source, by_student=True, at=answer_at)
        placed += [*leading[cell_id], ours, *following[cell_id]]
    saved = document.saved_passes if reference.notebook.course == VERSION else ()
    return RebuiltNotebook(reference, tuple(placed), tuple(notes), tuple(sorted(saved)))


def _is_optional(cell_id: str, reference: Reference) -> bool:
    unmarked = (each for task in reference.notebook.deeper for each in (task.id, task.check_id))
    return "optional" in reference.released[cell_id].tags or cell_id in unmarked


def _role(cell_id: str, reference: Reference) -> Role:
    cell = reference.released.get(cell_id)
    if cell is None or cell.kind != "code" or cell_id == LIVE_CELL:
        return "text"
    if any(cell_id == task.id for task in reference.notebook.tasks):
        return "answer"
    if any(cell_id == task.check_id for task in reference.notebook.tasks):
        return "check"
    if any(cell_id == task.check_id for task in reference.notebook.deeper):
        return "text"
    if _is_optional(cell_id, reference):
        return "optional"
    return "demo" if "demo" in cell.tags else "given"


def _find_answer(
    task: Task, cells: tuple[Cell, ...], matches: list[str], reference: Reference, notes: list[Note]
) -> int | None:
    """The index of the task's answer, or None if it is blank. It is also noted in `matches`."""

    def defines(at: int) -> bool:
        return task.defines in names(cells[at].source).defines

    copies = [at for at, match in enumerate(matches) if match == task.id]
    if len(copies) > 1:
        notes.append(Note(f"the answer cell of {task.id} was there {len(copies)} times"))
    if not copies:
        unplaced = (at for at, cell in enumerate(cells) if cell.kind == "code" and not matches[at])
        if copies := [at for at in unplaced if defines(at)][:1]:
            matches[copies[0]] = task.id
            notes.append(Note(f"the answer to {task.id} was found by the name that it defines"))
        else:
            notes.append(Note(f"the answer cell of {task.id} was missing"))
    blank = ("", reference.released[task.id].source.strip())
    written = [at for at in copies if cells[at].source.strip() not in blank]
    answer = max(written, key=lambda at: (defines(at), at), default=None)
    if answer is not None and cells[answer].kind != "code":
        notes.append(Note(f"the answer to {task.id} had become a text cell, and was run as code"))
    return answer


def _own_part(cell: Cell, at: int, match: str, reference: Reference) -> Placed | None:
    """What the student wrote in a cell that is not an answer, if anything."""
    source = cell.source
    if source.strip() in reference.by_text:
        return None
    if _role(match, reference) == "check":
        source = CHECK_CALL.sub("", source).strip("\n")
    if not source.strip():
        return None
    live = LIVE_CELL in (match, cell.id, *cell.tags) or LIVE_CALL.search(source)
    return Placed("own" if cell.kind == "code" and not live else "text", source, "", True, at)


def _copied(
    cells: tuple[Cell, ...], answers: dict[str, int | None], reference: Reference
) -> list[Note]:
    """`show_solution` leaves out the markers, so an answer that has them came from the file."""
    sources = {task: cells[at].source for task, at in answers.items() if at is not None}
    marked = (task for task, source in sources.items() if REGION.search(source))
    if not any(same_code(sources[task], reference.solved[task].source) for task in marked):
        return []
    step = "The marks stand. If your course does not allow this, mark by hand in formgrader."
    return [Note("an answer is a copy from solutions/, markers and all", "graded", "", step)]


def _damage(cells: tuple[Cell, ...], matches: list[str], reference: Reference) -> list[Note]:
    """What was mended in the reference cells that a mark depends on."""
    notes = []
    for cell_id, ours in reference.released.items():
        role = _role(cell_id, reference)
        if cell_id in reference.added or (
            role not in ("answer", "check") and _is_optional(cell_id, reference)
        ):
            continue
        copies = [cell for cell, match in zip(cells, matches, strict=True) if match == cell_id]
        if role in ("given", "check") and not copies:
            notes.append(Note(f"the cell {cell_id} was missing, and was restored"))
        elif role == "check" and len(copies) > 1:
            notes.append(Note(f"the cell {cell_id} was there {len(copies)} times"))
        elif role == "check" and copies[0].source.strip() not in reference.by_text:
            notes.append(Note(f"the cell {cell_id} was edited, and the official one was run"))
        elif ours.grade_id and copies and not any(cell.grade_id for cell in copies):
            notes.append(Note("its cells had lost their grading metadata, which was restored"))
    return list(dict.fromkeys(notes))
