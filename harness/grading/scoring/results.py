"""What scoring found. A student's record is a `StudentResult`, as JSON."""

from dataclasses import dataclass, field, replace
from typing import Any

from harness.grading.notes import Note, flag
from harness.grading.uploads.submissions import Submission
from harness.notebook import outline
from harness.notebook.outline import versions

NOT_CHECKED = "not_checked"  # The task's own files have a fault.


@dataclass(frozen=True)
class TaskResult:
    task: str
    state: str  # One of a check's states, "stopped" or NOT_CHECKED.
    text: str  # The diagnosis.
    answer: str = ""  # The student's code.
    misconception: str | None = None
    once_passed: str = ""  # When this same answer passed, if it no longer does.
    step: str = ""  # The student's next step, in Markdown, if the check's own hint does not fit.

    @property
    def passed(self) -> bool:
        return self.state == "passed"


@dataclass(frozen=True)
class ShownCell:
    """A cell of the rebuilt notebook, for people to read."""

    reference_id: str  # The reference cell's id, if any.
    kind: str
    source: str = ""  # Only if the student wrote it.
    output: str = ""


@dataclass(frozen=True)
class NotebookResult:
    stem: str
    tasks: list[TaskResult] = field(default_factory=list)  # Empty, if it could not be graded.
    code_notes: list[Note] = field(default_factory=list)  # On what is in the notebook.
    cells: list[ShownCell] = field(default_factory=list)
    file_notes: list[Note] = field(default_factory=list)  # On the file that it came in.
    file: str = ""
    fingerprint: str = ""  # A hash of all that decided the result. Empty if it must be run again.
    course: str = outline.VERSION  # The version whose tasks and points it is marked on.
    updated_to: str = ""  # If `update` took it on to a later version, whose cells it now has.
    uncounted: list[TaskResult] = field(default_factory=list)  # That later version's other tasks.
    when: str = ""  # When it was last handed in, in ISO format, if an LMS or a manifest says.
    kept_as: str = ""  # The path of our copy of the file, from the results folder.
    attempt: str = ""  # A hash of the student's code, by which a later run knows it again.
    others: list["NotebookResult"] = field(default_factory=list)  # Attempts that do not count.

    @property
    def attempts(self) -> list["NotebookResult"]:
        """Every attempt that was run, the oldest first. This one counts."""
        every = [self, *self.others] if self.file else []
        return sorted(every, key=lambda each: (each.when, each.file, each.kept_as))

    @property
    def notebook(self) -> outline.Notebook:
        return versions()[self.course][self.stem]

    @property
    def all_notes(self) -> list[Note]:
        passed = {task.task for task in self.tasks if task.passed}
        lowered = dict.fromkeys(
            flag(
                f"{task.task} passed {task.once_passed}, but fails the current check",
                student="The check has been corrected since. Mend the answer, and hand in again.",
                instructor="To keep the old mark, enter it by hand in formgrader.",
            )
            for each in (self, *self.others)
            for task in each.tasks
            if task.once_passed and task.task not in passed and task.state != NOT_CHECKED
        )
        return [*self.file_notes, *lowered, *self.code_notes]

    @property
    def has_full_marks(self) -> bool:
        return bool(self.tasks) and all(task.passed for task in self.tasks)

    @property
    def points(self) -> int:
        passed = {task.task for task in self.tasks if task.passed}
        return sum(task.points for task in self.notebook.tasks if task.id in passed)

    @property
    def standing(self) -> tuple[float, int]:
        """For choosing the best. The share comes first, since versions may differ in total."""
        return self.points / max(self.notebook.points, 1), self.points

    def without_text(self) -> "NotebookResult":
        tasks = [replace(task, text="", answer="") for task in self.tasks]
        others = [each.without_text() for each in self.others]
        return replace(self, cells=[], uncounted=[], tasks=tasks, others=others)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "NotebookResult":
        kinds = {"tasks": TaskResult, "uncounted": TaskResult, "cells": ShownCell}
        kinds |= {"code_notes": Note, "file_notes": Note}
        lists: dict[str, Any] = {
            name: [kind(**each) for each in fields[name]] for name, kind in kinds.items()
        }
        lists["others"] = list(map(cls.from_json, fields["others"]))
        return cls(**fields | lists)


@dataclass(frozen=True)
class StudentResult:
    id: str
    name: str
    folder: str  # The id, made safe for a file name and for formgrader's pages.
    hand_in_id: str
    notebooks: list[NotebookResult]
    notes: list[Note]
    submissions: list[Submission] = field(default_factory=list)  # All that they have handed in.
    reviewed: list[str] = field(default_factory=list)  # The flags that `--reviewed` has cleared.
    fingerprint: str = ""  # A hash of all that decided it. Empty if it must be graded again.

    @property
    def tasks(self) -> dict[str, TaskResult]:
        return {task.task: task for notebook in self.notebooks for task in notebook.tasks}

    @property
    def answers(self) -> set[tuple[str, str]]:
        """Each task's id, with every answer to it in any attempt."""
        attempts = (each for result in self.notebooks for each in result.attempts)
        return {(task.task, task.answer) for each in attempts for task in each.tasks if task.answer}

    def changed_since(self, earlier: "StudentResult | None") -> set[str]:
        """The tasks in which another answer counts now, or a new one has come and does not."""
        if earlier is None:
            return set(self.tasks)
        counted = {(task.task, task.answer) for task in self.tasks.values()}
        counted -= {(task.task, task.answer) for task in earlier.tasks.values()}
        return {task for task, _ in counted | (self.answers - earlier.answers)}

    def without_text(self) -> "StudentResult":
        """The same result without cells or diagnoses, so that a whole class fits in memory."""
        return replace(self, notebooks=[each.without_text() for each in self.notebooks])

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "StudentResult":
        parts: dict[str, Any] = {
            "notebooks": list(map(NotebookResult.from_json, fields["notebooks"])),
            "notes": [Note(**note) for note in fields["notes"]],
            "submissions": list(map(Submission.from_json, fields["submissions"])),
        }
        return cls(**fields | parts)
