"""A student's marks as they stand: what the checks found, and what people entered since."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal
from functools import cached_property
from typing import Literal, NamedTuple

from harness.grading.notes import STATUSES, Note, Status, flag
from harness.grading.scoring.results import NotebookResult, StudentResult, TaskResult
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.notebook.outline import Notebook, Task, graded
from harness.system.text import digest

Credit = Literal["full marks", "partial credit", "no marks", "not attempted", "not graded"]


def rounded(points: float) -> float:
    """To 2 decimals, with a half going up. `round` takes 0.125 down, and 2.675 too."""
    hundredths = Decimal(f"{points:.9f}").scaleb(2).to_integral_value(ROUND_HALF_UP)
    return float(hundredths.scaleb(-2)) or 0.0  # Never -0.


def written(points: float) -> str:
    """As every page, note and sheet shows it: 7, 6.5 or 3.33."""
    return f"{rounded(points):.2f}".rstrip("0").rstrip(".")


class TaskPlace(NamedTuple):
    """Where in the gradebook a person entered something."""

    course: str
    stem: str
    task: str


@dataclass(frozen=True)
class Manual:
    score: float | None = None
    extra: float = 0.0
    stale: bool = False  # Another answer has come since any of this was entered.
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
    def earned(self) -> float | None:
        """A manual mark overrides the automatic one. Extra credit is not included."""
        if self.manual.score is not None:
            return self.manual.score
        return self.automatic if self.result else None

    @cached_property
    def score(self) -> float | None:
        return _total([self.earned, self.manual.extra or None])

    @property
    def extra(self) -> float:
        """Extra credit, with whatever a manual mark gives above the task's points."""
        above = max(0.0, (self.manual.score or 0) - self.task.points)
        return rounded(self.manual.extra + above) if above else self.manual.extra

    @property
    def credit(self) -> Credit:
        """Extra credit is apart from this: it does not make a wrong answer right."""
        if self.earned is None:
            return "not graded"
        if self.earned >= self.task.points:
            return "full marks"
        if self.earned > 0:
            return "partial credit"
        return "not attempted" if self.outcome == "not attempted" else "no marks"

    @property
    def outcome(self) -> str:
        if self.result is None:
            return "not graded"
        if (code := self.result.misconception) in MISCONCEPTIONS:
            return f"failed ({MISCONCEPTIONS[code].name.replace('`', '')})"
        if self.result.step and self.result.state == "not_defined":
            return "its cell has an error"
        return self.result.state.replace("_", " ")

    @property
    def notes(self) -> list[Note]:
        manual, said = self.manual, []
        if self.result and self.result.state not in ("passed", "stopped"):
            said.append(self.outcome)
        if manual.score is not None:
            said.append(f"manual mark {written(manual.score)}")
        if manual.extra:
            said.append(f"extra credit {written(manual.extra)}")
        if manual.comment:
            said.append(f"comment: {manual.comment}")
        return [*(Note(f"{self.task.id}: {text}", "graded") for text in said), *self.changed]

    @property
    def changed(self) -> list[Note]:
        """The flag for a stale entry, if any. Only the gradebook can clear it."""
        if not self.manual.stale:
            return []
        look = "Read the student's attempts, and this task in formgrader."
        if self.manual.score is not None:
            what = "manual mark"
            step = "Your mark still counts. Change it, or press **Resolve** to keep it."
        else:  # formgrader shows Resolve only beside a manual mark.
            what = "extra credit" if self.manual.extra else "comment"
            step = (
                "Change your comment or extra credit if it no longer fits."
                " Then clear the flag with `--reviewed`."
            )
        note = flag(
            f"{self.task.id}: the answer has changed since its {what}",
            student=f"Your instructor's {what} may be for another of your answers."
            " Ask them to look at the newest one.",
            instructor=f"{look} {step}",
        )
        return [note]


class Reviews(NamedTuple):
    """The flags that `--reviewed` has cleared for one student.

    The same words can be said of new work: a second upload may be as damaged as the first. So a
    flag's key also has a hash of the files that it is about, and new files bring the flag back.
    """

    cleared: Sequence[str]
    uploads: str  # A hash of all that the student has handed in.

    def key(self, note: Note, about: str = "") -> str:
        return f"{note.text} [{_hash([about]) if about else self.uploads}]"

    def applied(self, note: Note, key: str) -> Note:
        if not note.is_flag or key not in self.cleared:
            return note
        return replace(note, text=f"{note.text} (reviewed)", status="graded", instructor="")


@dataclass(frozen=True)
class NotebookMark:
    notebook: Notebook
    result: NotebookResult
    tasks: list[TaskMark]
    elsewhere: Mapping[TaskPlace, Manual]  # Entered on another version, or on a task with no marks.
    reviews: Reviews

    @cached_property
    def score(self) -> float | None:
        return _total(task.score for task in self.tasks)

    @cached_property
    def keyed(self) -> list[tuple[Note, str]]:
        """Each note before any review, with the key under which a review of it is stored."""
        result, found = self.result, []
        for note in (*result.all_notes, *self._elsewhere()):
            of_its_code = note in result.code_notes and result.kept_as
            key = self.reviews.key(note, result.kept_as if of_its_code else "")
            if self._is_settled_by_hand(note):
                note = Note(f"{note.text} (marked by hand)", "repaired")
            found.append((note, f"{result.stem}: {key}"))
        return found

    @property
    def notes(self) -> list[Note]:
        return [self.reviews.applied(note, key) for note, key in self.keyed]

    def _is_settled_by_hand(self, note: Note) -> bool:
        """A flag that says why marks were lost ends when each such task has a manual mark.

        Those are the flags on the notebook's code, or on its file if that could not be graded.
        A manual mark says nothing of other attempts, or of whose work this is.
        """
        result = self.result
        lost = [task.manual for task in self.tasks if not task.automatic]
        return (
            note.is_flag
            and not note.withholds
            and bool(lost)
            and all(each.score is not None and not each.stale for each in lost)
            and note in result.all_notes
            and not (result.tasks and note in result.file_notes)
        )

    def _elsewhere(self) -> Iterable[Note]:
        for place, manual in self.elsewhere.items():
            if manual.score is not None or manual.extra:
                yield flag(
                    f"the manual mark {written((manual.score or 0) + manual.extra)} for"
                    f" {place.task} was given on version {place.course} of the course, and does"
                    f" not count on version {self.notebook.course}",
                    student="This notebook is now marked on other tasks or points."
                    " Ask your instructor whether it needs a new manual mark.",
                    instructor="formgrader has an assignment for each version. Mark the notebook"
                    " in the one that counts, if it needs that, and empty the mark and the extra"
                    " credit in the other.",
                )

    @property
    def other_comments(self) -> list[tuple[str, str]]:
        """Each comment that belongs to none of `tasks`, after the id of the task that it is on."""
        return [(at.task, each.comment) for at, each in self.elsewhere.items() if each.comment]


@dataclass(frozen=True)
class StudentMark:
    student: StudentResult
    notebooks: list[NotebookMark]
    reviews: Reviews

    @property
    def tasks(self) -> list[TaskMark]:
        return [task for notebook in self.notebooks for task in notebook.tasks]

    @property
    def by_task(self) -> dict[str, TaskMark]:
        return {each.task.id: each for each in self.tasks}

    @cached_property
    def score(self) -> float | None:
        return _total(notebook.score for notebook in self.notebooks)

    @property
    def extra(self) -> float:
        """How much of the score is extra credit."""
        return _total(task.extra for task in self.tasks) or 0.0

    @property
    def max_score(self) -> int:
        return sum(each.notebook.points for each in self.notebooks)

    @property
    def courses(self) -> list[str]:
        return sorted({each.notebook.course for each in self.notebooks})

    @cached_property
    def _keyed(self) -> list[tuple[Note, str]]:
        return [(note, self.reviews.key(note)) for note in (*self._mixed(), *self.student.notes)]

    def _mixed(self) -> Iterable[Note]:
        totals = {course: [each.points for each in graded(course)] for course in self.courses}
        if len(set(map(tuple, totals.values()))) > 1:
            each = (f"version {c} has {' + '.join(map(str, s))}" for c, s in totals.items())
            yield flag(
                f"it mixes versions of the course with different totals: {', and '.join(each)}",
                student="Each notebook is marked out of its own version's total. Ask your"
                " instructor whether you need do anything.",
                instructor="Each notebook keeps its own points, so this student's maximum may"
                " differ from the class's. Accept that, or ask for notebooks of one version.",
            )

    @cached_property
    def placed(self) -> dict[Note, list[Notebook]]:
        """Each note once, with the notebooks that it is on. One on the whole hand-in has none."""
        found: dict[Note, list[Notebook]] = {
            self.reviews.applied(note, key): [] for note, key in self._keyed
        }
        for each in self.notebooks:
            for note in dict.fromkeys(each.notes):
                found.setdefault(note, []).append(each.notebook)
        return found

    @cached_property
    def notes(self) -> list[Note]:
        """Every note, with its place in its text. What needs a person comes first."""
        notes = [
            replace(note, text=f"{', '.join(each.stem for each in on)}: {note.text}")
            if on
            else note
            for note, on in self.placed.items()
        ]
        notes += [
            Note(f"{each.notebook.stem}: {task}: comment: {comment}", "graded")
            for each in self.notebooks
            for task, comment in each.other_comments
        ]
        notes += [note for task in self.tasks for note in task.notes]
        return sorted(notes, key=lambda note: -STATUSES.index(note.status))

    @property
    def flags(self) -> list[str]:
        """What `StudentResult.reviewed` must hold to clear every flag but those on stale entries.

        Flags that it has already cleared are among them.
        """
        keyed = [*self._keyed, *(pair for each in self.notebooks for pair in each.keyed)]
        return sorted({key for note, key in keyed if note.is_flag})

    @property
    def doubts(self) -> list[Note]:
        """The open flags that keep this mark out of an LMS's sheet."""
        return [note for note in self.notes if note.is_flag and not note.is_sure]

    @property
    def label(self) -> str:
        student = self.student
        return f"{student.name} ({student.id})" if student.name else student.id

    @property
    def withheld(self) -> bool:
        """Whether the work may be two people's."""
        return any(note.withholds and note.is_flag for note in self.notes)

    @property
    def status(self) -> Status:
        return next((note.status for note in self.notes), "graded")


def _total(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return rounded(sum(known)) if known else None


def _hash(parts: Iterable[str]) -> str:
    return digest(ascii(sorted(set(parts))), 12)


def mark(student: StudentResult, manual: Mapping[TaskPlace, Manual]) -> StudentMark:
    """`manual` is what people entered for this student.

    It is rounded here, before anything is added up, so that the parts shown make the total shown.
    """
    files = (file.digest or file.name for s in student.submissions for file in s.files)
    reviews = Reviews(student.reviewed, _hash(files))
    found, notebooks = student.tasks, []
    for result in student.notebooks:
        entered = {
            place: replace(each, score=_total([each.score]), extra=rounded(each.extra))
            for place, each in manual.items()
            if place.stem == result.stem
        }
        tasks = []
        for task in result.notebook.tasks:
            by_hand = entered.pop(TaskPlace(result.course, result.stem, task.id), Manual())
            tasks.append(TaskMark(task, found.get(task.id), by_hand))
        notebooks.append(NotebookMark(result.notebook, result, tasks, entered, reviews))
    return StudentMark(student, notebooks, reviews)
