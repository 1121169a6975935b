"""How far a student is through the course, and what they predicted.

The saved notebooks are the record: they move with the student, and `fresh` replaces them. The
journal adds what they do not show, which is work not saved yet and outputs that were cleared.
A check in the journal counts only while the notebook is unchanged, or holds the same answer.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from harness.lessons import journal
from harness.lessons.checking.report import Report
from harness.lessons.journal import Entry
from harness.lessons.predictions import PREDICTS, QUESTIONS, choice_id
from harness.notebook.filenames import notebook_folder, on_disk
from harness.notebook.ipynb import (
    CHOICE_MIME,
    MIME,
    Cell,
    Document,
    Json,
    loose_digest,
    read_or_empty,
    stamp_of,
)
from harness.notebook.names import names
from harness.notebook.outline import (
    CHECKED_TASK,
    EXTRAS,
    GRADED,
    NOTEBOOKS,
    TASKS,
    VERSION,
    Notebook,
    Task,
    notebook_of,
    versions,
)


@dataclass(frozen=True)
class Standing:
    notebook: Notebook  # with the tasks and points of the version that the student has
    earlier: tuple[Notebook, ...]  # the versions that it was updated from
    found: bool  # Its file is in the working folder.
    passed: frozenset[str]
    unsaved: bool  # A task passed with an answer that the file does not hold.

    @property
    def counted(self) -> Notebook:
        """The version on which it earns the greatest share, as in grading."""
        return max(
            (self.notebook, *self.earlier),
            key=lambda each: (self._earns(each) / max(each.points, 1), self._earns(each)),
        )

    @property
    def points(self) -> int:
        return self._earns(self.counted)

    @property
    def is_finished(self) -> bool:
        """A task that an update added is not needed, once the earlier ones have all passed."""
        return all(task.id in self.passed for task in self.counted.tasks)

    @property
    def left(self) -> list[Task]:
        return [task for task in self.notebook.tasks if task.id not in self.passed]

    def _earns(self, version: Notebook) -> int:
        return sum(task.points for task in version.tasks if task.id in self.passed)


@dataclass(frozen=True)
class Progress:
    report: Report | None  # of this kernel's latest check
    here: Standing | None  # its notebook
    course: tuple[Standing, ...]  # the graded notebooks; none, if no notebook's file was found

    @property
    def next(self) -> Standing | None:
        """The first unfinished notebook: this one, then later ones, then earlier ones."""
        start = self.course.index(self.here) if self.here in self.course else 0
        order = (self.here, *self.course[start:], *self.course[:start])
        return next((each for each in order if each and not each.is_finished and each.left), None)

    @property
    def following(self) -> Standing | None:
        """Once this notebook is finished, the one after it, whatever has been done there."""
        pairs = pairwise(self.course)
        return next((b for a, b in pairs if a == self.here and a.is_finished and b.found), None)


def is_grading() -> bool:
    """True in `grade`, `check` and `hand-in`, and under nbgrader's Validate and autograde."""
    return "NBGRADER_EXECUTION" in os.environ


def after_check(report: Report, cells_run: Sequence[str]) -> Progress:
    """Note this check, and return the whole course as it now stands."""
    folder, task = working_folder(), TASKS[report.task]
    notebook = notebook_of(task)
    if report.state != "not_defined":  # A check run too early says nothing about the answer.
        defining = (cell for cell in reversed(cells_run) if task.defines in names(cell).defines)
        answer = next(map(loose_digest, defining), "")
        entry = Entry(report.state, _stamp(folder, notebook), answer)
        journal.add(folder, notebook, task.id, entry)
    return so_far(report)


def so_far(report: Report | None = None) -> Progress:
    folder = working_folder()
    here = [notebook_of(TASKS[report.task])] if report else []
    standings = {each: _standing(folder, each) for each in {*GRADED, *here}}
    found = any(each.found for each in standings.values())
    course = tuple(standings[each] for each in GRADED) if found else ()
    return Progress(report, standings[here[0]] if here else None, course)


def passed_so_far() -> set[str]:
    return {task for each in NOTEBOOKS for task in _standing(working_folder(), each).passed}


def earlier_choice(name: str) -> int | None:
    """The index of the choice that the student made for a prediction, if they have made one."""
    if is_grading():
        return None
    folder, question = working_folder(), QUESTIONS[name]
    notebook, stamp = _asking(folder, name)
    saved = _saved(folder, notebook)
    made = [str(record.get("choice")) for record in _records(saved.cells, CHOICE_MIME)]
    entry = journal.read(folder, notebook).get(f"predict {name}")
    # Running a cell clears its output, so the file may lack a choice that was made in it. But a
    # file that Jupyter has never saved is a fresh copy.
    if entry and (entry.stamp == stamp or "language_info" in saved.metadata):
        made.insert(0, entry.result)
    ids = {choice_id(question, index): index for index in range(len(question.choices))}
    chosen = next((ids[choice] for choice in made if choice in ids), None)
    if chosen is not None and entry is None:  # The notebook came from another machine.
        keep_choice(name, chosen)
    return chosen


def keep_choice(name: str, chosen: int) -> None:
    if not is_grading():
        folder = working_folder()
        notebook, stamp = _asking(folder, name)
        entry = Entry(choice_id(QUESTIONS[name], chosen), stamp)
        journal.add(folder, notebook, f"predict {name}", entry)


def working_folder() -> Path:
    """The notebook's folder, or for the extras the one above."""
    folder = notebook_folder()
    return folder.parent if folder.name in {each.folder for each in EXTRAS} else folder


def saved_notebook(notebook: Notebook) -> Document:
    """The student's copy, as it was last saved. One that cannot be read has no cells."""
    return _saved(working_folder(), notebook)


def _saved(folder: Path, notebook: Notebook) -> Document:
    return read_or_empty(on_disk(folder / notebook.path))


def _stamp(folder: Path, notebook: Notebook) -> str:
    return stamp_of(on_disk(folder / notebook.path))


def _asking(folder: Path, name: str) -> tuple[Notebook, str]:
    """The notebook whose file asks this prediction, and its stamp."""
    for notebook in NOTEBOOKS:
        if name in PREDICTS.findall("\n".join(_saved(folder, notebook).code.values())):
            return notebook, _stamp(folder, notebook)
    return GRADED[0], ""  # With no stamp, the choice is kept only while this kernel runs.


def _standing(folder: Path, notebook: Notebook) -> Standing:
    saved, stamp = _saved(folder, notebook), _stamp(folder, notebook)
    texts, in_the_file = {loose_digest(cell.source) for cell in saved.cells}, _results(saved)
    passed, unsaved = dict(in_the_file), False
    for name, entry in journal.read(folder, notebook).items():
        if name in TASKS and (entry.answer in texts or entry.stamp == stamp):
            passed[name] = entry.result == "passed"
            unsaved |= passed[name] and not (entry.answer in texts or in_the_file.get(name))
    done = frozenset(name for name in passed if passed[name])
    courses = (saved.course or VERSION, *saved.updated_from)
    known = (versions().get(course, {}).get(notebook.stem) for course in courses)
    own, *earlier = [each for each in known if each] or [notebook]
    return Standing(own, tuple(earlier), bool(stamp), done, unsaved)


def _results(saved: Document) -> dict[str, bool]:
    """Whether each task passed, by the file's outputs, or else by what `update` noted."""
    results = dict.fromkeys(saved.passed_before_update, True)
    # A task's own check cell comes last, so that it outweighs a check in any other cell.
    for check in _records(sorted(saved.cells, key=lambda cell: cell.id in CHECKED_TASK), MIME):
        if check.get("state") != "not_defined":
            results[str(check.get("task"))] = check.get("passed") is True
    return results


def _records(cells: Iterable[Cell], mime: str) -> list[Json]:
    """Those of a newer kit are passed over."""
    return [each for cell in cells for each in cell.records(mime) if each.get("version") == 1]
