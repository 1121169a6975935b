"""A student's marks as they stand: what the checks found, and what people entered since."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from harness.grading.notes import STATUSES, Note, Status
from harness.grading.results import NotebookResult, StudentResult, TaskResult
from harness.grading.versions import graded
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.outline import Notebook, Task


class Place(NamedTuple):
    """Where in the gradebook a person entered something."""

    course: str
    stem: str
    task: str


@dataclass(frozen=True)
class Manual:
    score: float | None = None
    extra: float = 0.0
    stale: bool = False  # The answer has changed since it was marked.
    comment: str = ""


@dataclass(frozen=True)
class TaskMark:
    task: Task
    result: TaskResult | None  # None, if its notebook could not be graded.
    manual: Manual

    @property
    def automatic(self) -> int:
        return self.task.points if self.result and self.result.passed else 0

    @property
    def score(self) -> float | None:
        score = self.manual.score
        if score is None and self.result:
            score = self.automatic
        return None if score is None and not self.manual.extra else (score or 0) + self.manual.extra

    @property
    def outcome(self) -> str:
        if self.result is None:
            return "not graded"
        if (code := self.result.misconception) in MISCONCEPTIONS:
            return f"failed ({MISCONCEPTIONS[code].name})"
        return self.result.state.replace("_", " ")

    @property
    def notes(self) -> list[Note]:
        name, manual = self.task.id, self.manual
        remarks = {
            f"{name}: {self.outcome}": self.result
            and self.result.state not in ("passed", "stopped"),
            f"{name}: manual mark {manual.score or 0:g}": manual.score is not None,
            f"{name}: extra credit {manual.extra:g}": manual.extra,
            f"{name}: comment: {manual.comment}": manual.comment,
        }
        notes = [Note(text, "graded") for text, applies in remarks.items() if applies]
        stale = Note(f"{name}: the answer has changed since its manual mark", "needs_review")
        return [*notes, stale] if manual.stale else notes


@dataclass(frozen=True)
class NotebookMark:
    notebook: Notebook
    result: NotebookResult
    tasks: list[TaskMark]
    elsewhere: Mapping[Place, Manual]  # Entered on another version, or on a task with no marks.

    @property
    def score(self) -> float | None:
        return _total([task.score for task in self.tasks])

    @property
    def notes(self) -> list[Note]:
        """A notebook needs no more review once each task that did not pass has a manual mark."""
        notes = self.result.all_notes
        lost = [task for task in self.tasks if not (task.result and task.result.passed)]
        if all(task.manual.score is not None for task in lost) and any(
            task.manual.score is not None for task in self.tasks
        ):
            notes = [replace(n, status="repaired") if n.status != "graded" else n for n in notes]
        for place, manual in self.elsewhere.items():
            if manual.score is not None or manual.extra:
                text = (
                    f"the manual mark {(manual.score or 0) + manual.extra:g} for {place.task} was"
                    f" given on version {place.course} of the course, and does not count on"
                    f" version {self.notebook.course}"
                )
                notes.append(Note(text, "needs_review"))
            if manual.comment:
                notes.append(Note(f"{place.task}: comment: {manual.comment}", "graded"))
        return notes


@dataclass(frozen=True)
class StudentMark:
    student: StudentResult
    notebooks: list[NotebookMark]

    @property
    def tasks(self) -> list[TaskMark]:
        return [task for notebook in self.notebooks for task in notebook.tasks]

    @property
    def score(self) -> float | None:
        return _total([notebook.score for notebook in self.notebooks])

    @property
    def max_score(self) -> int:
        return sum(each.notebook.points for each in self.notebooks)

    @property
    def courses(self) -> list[str]:
        return sorted({each.notebook.course for each in self.notebooks})

    @property
    def own_notes(self) -> list[Note]:
        """Those that belong to no single notebook."""
        totals = {course: [each.points for each in graded(course)] for course in self.courses}
        if len(set(map(tuple, totals.values()))) == 1:
            return self.student.notes
        each = (f"version {c} has {' + '.join(map(str, points))}" for c, points in totals.items())
        text = f"it mixes versions of the course with different totals: {', and '.join(each)}"
        return [Note(text, "needs_review"), *self.student.notes]

    @property
    def notes(self) -> list[Note]:
        """What needs a person comes first. A note that several notebooks share is said once."""
        stems: dict[Note, list[str]] = {}
        for notebook in self.notebooks:
            for note in notebook.notes:
                stems.setdefault(note, []).append(notebook.notebook.stem)
        notes = [
            *self.own_notes,
            *(Note(f"{', '.join(each)}: {note.text}", note.status) for note, each in stems.items()),
            *(note for task in self.tasks for note in task.notes),
        ]
        return sorted(notes, key=lambda note: -STATUSES.index(note.status))

    @property
    def withheld(self) -> bool:
        """Whether the work may be two people's."""
        return any(note.withholds and note.status == "needs_review" for note in self.notes)

    @property
    def status(self) -> Status:
        return next((note.status for note in self.notes), "graded")


def _total(scores: list[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return sum(known) if known else None


def mark(student: StudentResult, manual: Mapping[Place, Manual]) -> StudentMark:
    """`manual` is what people entered for this student."""
    found, notebooks = student.tasks, []
    for result in student.notebooks:
        entered = {place: each for place, each in manual.items() if place.stem == result.stem}
        tasks = []
        for task in result.notebook.tasks:
            by_hand = entered.pop(Place(result.course, result.stem, task.id), Manual())
            tasks.append(TaskMark(task, found.get(task.id), by_hand))
        notebooks.append(NotebookMark(result.notebook, result, tasks, entered))
    return StudentMark(student, notebooks)


def without_text(student: StudentResult) -> StudentResult:
    """The same result without cells or diagnoses, so that a whole class fits in memory."""
    slim = [
        replace(
            each,
            cells=[],
            uncounted=[],
            tasks=[replace(task, text="", answer="") for task in each.tasks],
        )
        for each in student.notebooks
    ]
    return replace(student, notebooks=slim)
