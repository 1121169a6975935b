"""A student's marks as they stand: what the checks found, and what people entered since."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from harness.grading.results import (
    STATUSES,
    Note,
    NotebookResult,
    Status,
    StudentResult,
    TaskResult,
)
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.outline import GRADED, Notebook, Task

MAX_SCORE = sum(notebook.points for notebook in GRADED)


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
    def score(self) -> float | None:
        score = self.manual.score
        if score is None and self.result:
            score = self.result.points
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

    @property
    def score(self) -> float | None:
        return _total([task.score for task in self.tasks])

    @property
    def notes(self) -> list[Note]:
        """A notebook needs no more review once each task that did not pass has a manual mark."""
        notes = [*self.result.remarks, *self.result.notes]
        lost = [task for task in self.tasks if not (task.result and task.result.passed)]
        if all(task.manual.score is not None for task in lost) and any(
            task.manual.score is not None for task in self.tasks
        ):
            return [replace(note, status="repaired") for note in notes]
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
    def notes(self) -> list[Note]:
        """What needs a person comes first. A note that several notebooks share is said once."""
        stems: dict[Note, list[str]] = {}
        for notebook in self.notebooks:
            for note in notebook.notes:
                stems.setdefault(note, []).append(notebook.notebook.stem)
        notes = [
            *self.student.notes,
            *(Note(f"{', '.join(each)}: {note.text}", note.status) for note, each in stems.items()),
            *(note for task in self.tasks for note in task.notes),
        ]
        return sorted(notes, key=lambda note: -STATUSES.index(note.status))

    @property
    def status(self) -> Status:
        return next((note.status for note in self.notes), "graded")


def _total(scores: list[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return sum(known) if known else None


def mark(student: StudentResult, manual: Mapping[tuple[str, str], Manual]) -> StudentMark:
    results = {result.stem: result for result in student.notebooks}
    found = student.tasks
    notebooks = [
        NotebookMark(
            notebook,
            results[notebook.stem],
            [
                TaskMark(task, found.get(task.id), manual.get((student.folder, task.id), Manual()))
                for task in notebook.tasks
            ],
        )
        for notebook in GRADED
    ]
    return StudentMark(student, notebooks)


def without_text(marked: StudentMark) -> StudentMark:
    """The same marks without cells or diagnoses, so that a whole class fits in memory."""
    slim = [
        replace(each, cells=[], tasks=[replace(task, text="", answer="") for task in each.tasks])
        for each in marked.student.notebooks
    ]
    manual = {(marked.student.folder, task.task.id): task.manual for task in marked.tasks}
    return mark(replace(marked.student, notebooks=slim), manual)
