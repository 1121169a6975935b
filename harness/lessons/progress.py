"""How far a student is through the course, and what they predicted.

The saved notebooks are the record: they move with the student, and `fresh` replaces them. The
journal adds what they do not show, which is work not saved yet and outputs that were cleared.
A check in the journal counts only while the notebook is unchanged, or holds the same answer.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from harness.lessons import journal
from harness.lessons.checking.report import Report
from harness.lessons.journal import Entry
from harness.lessons.predictions import QUESTIONS
from harness.lessons.saved import Saved, choice_id, digest, read_saved
from harness.notebook.filenames import notebook_folder
from harness.notebook.outline import EXTRAS, GRADED, NOTEBOOKS, TASKS, Notebook, Task, notebook_of
from harness.notebook.versions import versions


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
        defines = re.compile(rf"(?m)^(def|class) +{task.defines}\b|^{task.defines} *=")
        answer = next((cell for cell in reversed(cells_run) if defines.search(cell)), None)
        stamp = read_saved(folder / notebook.path).stamp
        entry = Entry(report.state, stamp, digest(answer) if answer else "")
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
    notebook, saved = _asking(folder, name)
    made = list(saved.choices)
    entry = journal.read(folder, notebook).get(f"predict {name}")
    # Running a cell clears its output, so the file may lack a choice that was made in it.
    if entry and (entry.stamp == saved.stamp or not saved.untouched):
        made.insert(0, entry.result)
    ids = {choice_id(question, index): index for index in range(len(question.choices))}
    chosen = next((ids[choice] for choice in made if choice in ids), None)
    if chosen is not None and entry is None:  # The notebook came from another machine.
        keep_choice(name, chosen)
    return chosen


def keep_choice(name: str, chosen: int) -> None:
    if not is_grading():
        folder = working_folder()
        notebook, saved = _asking(folder, name)
        entry = Entry(choice_id(QUESTIONS[name], chosen), saved.stamp)
        journal.add(folder, notebook, f"predict {name}", entry)


def working_folder() -> Path:
    """The notebook's folder, or for the extras the one above."""
    folder = notebook_folder()
    return folder.parent if folder.name in {each.folder for each in EXTRAS} else folder


def _asking(folder: Path, name: str) -> tuple[Notebook, Saved]:
    """The notebook that asks this prediction. If no file does, the choice is never written."""
    files = ((notebook, read_saved(folder / notebook.path)) for notebook in NOTEBOOKS)
    return next((pair for pair in files if name in pair[1].asks), (GRADED[0], Saved()))


def _standing(folder: Path, notebook: Notebook) -> Standing:
    saved = read_saved(folder / notebook.path)
    passed, unsaved = dict(saved.passed), False
    for name, entry in journal.read(folder, notebook).items():
        if name in TASKS and (entry.answer in saved.cells or entry.stamp == saved.stamp):
            held = entry.answer in saved.cells or saved.passed.get(name)
            passed[name] = entry.result == "passed"
            unsaved |= passed[name] and not held
    done = frozenset(name for name in passed if passed[name])
    courses = (saved.course, *saved.updated_from)
    known = (versions().get(course, {}).get(notebook.stem) for course in courses)
    own, *earlier = [each for each in known if each] or [notebook]
    return Standing(own, tuple(earlier), bool(saved.stamp), done, unsaved)
