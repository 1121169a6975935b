"""How far a student is through the course.

The saved notebooks are the record: they move with the student, and `fresh` replaces them. The
journal adds what they do not show, which is work not saved yet and outputs that were cleared.
A check in the journal counts only while the notebook is unchanged, or holds the same answer.
"""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic, TypeVar

from harness.lessons.checking.report import Report
from harness.notebook.folder import notebook_folder, on_disk
from harness.notebook.ipynb import MIME, Cell, Document, Json, loose_digest, read_or_empty, stamp_of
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
    is_the_kits,
    notebook_of,
    versions,
)
from harness.system.files import write_whole

JOURNALS = (
    ".progress"  # A file for each notebook, so two that run at once never write the same one.
)
JOURNAL_VERSION = 1


def is_grading() -> bool:
    """True in `grade`, `check` and `hand-in`, and under nbgrader's Validate and autograde."""
    return "NBGRADER_EXECUTION" in os.environ


def working_folder() -> Path:
    """The notebook's folder, or for the extras the one above."""
    folder = notebook_folder()
    return folder.parent if folder.name in {each.folder for each in EXTRAS} else folder


@dataclass(frozen=True)
class Entry:
    result: str  # a check's state, or a choice's id
    stamp: str  # the notebook file's, at that moment
    answer: str = ""  # the digest of the cell that defined what was checked


_unwritten: dict[Path, dict[str, Any]] = {}  # These are kept for as long as the kernel runs.
Kept = TypeVar("Kept")


class Journal(Generic[Kept]):
    """Named dataclasses, in one file of a working folder. `read` makes an entry from its JSON.

    A newer kit's file is left alone. So is a damaged one, if it is the `only_record`.
    """

    def __init__(
        self, folder: Path, name: str, read: Callable[[Json], Kept], *, only_record: bool = False
    ) -> None:
        self.path = folder / JOURNALS / f"{name}.json"
        self._folder, self._read, self._only_record = folder, read, only_record

    def entries(self) -> dict[str, Kept]:
        return (self.stored() or {}) | _unwritten.get(self.path, {})

    def note(self, name: str, entry: Kept, *, write: bool = True) -> None:
        _unwritten.setdefault(self.path, {})[name] = entry
        if not write or is_the_kits(self._folder) or (stored := self.stored()) is None:
            return
        entries = {key: vars(each) for key, each in (stored | _unwritten[self.path]).items()}
        with suppress(OSError):
            text = json.dumps({"version": JOURNAL_VERSION, "entries": entries})
            write_whole(self.path, text.encode("utf-8"))
            del _unwritten[self.path]

    @property
    def is_written(self) -> bool:
        return self.path not in _unwritten

    def stored(self) -> dict[str, Kept] | None:
        """None, if the file is to be left alone."""
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] > JOURNAL_VERSION:
                return None
            return {name: self._read(each) for name, each in stored["entries"].items()}
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None if self._only_record and os.path.lexists(self.path) else {}


class WorkingCopy:
    """A student's copy of a notebook: its file, and the journal of its checks and prediction."""

    def __init__(self, notebook: Notebook, folder: Path | None = None) -> None:
        folder = folder or working_folder()
        self._file = on_disk(folder / notebook.path)
        self._journal = Journal(folder, notebook.stem, _entry)

    def saved(self) -> Document:
        """As it was last saved. One that cannot be read has no cells."""
        return read_or_empty(self._file)

    def stamp(self) -> str:
        return stamp_of(self._file)

    def journal(self) -> dict[str, Entry]:
        return self._journal.entries()

    def note(self, name: str, entry: Entry) -> None:
        # With no notebook here, this is not a student's working folder.
        self._journal.note(name, entry, write=bool(entry.stamp))

    def forget(self) -> None:
        self._journal.path.unlink(missing_ok=True)


def _entry(stored: Json) -> Entry:
    return Entry(str(stored["result"]), str(stored["stamp"]), str(stored["answer"]))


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


def after_check(report: Report, cells_run: Sequence[str]) -> Progress:
    """Note this check, and return the whole course as it now stands."""
    task = TASKS[report.task]
    if report.state != "not_defined":  # A check run too early says nothing about the answer.
        defining = (cell for cell in reversed(cells_run) if task.defines in names(cell).defines)
        copy, answer = WorkingCopy(notebook_of(task)), next(map(loose_digest, defining), "")
        copy.note(task.id, Entry(report.state, copy.stamp(), answer))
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


def _standing(folder: Path, notebook: Notebook) -> Standing:
    copy = WorkingCopy(notebook, folder)
    saved, stamp = copy.saved(), copy.stamp()
    texts, in_the_file = {loose_digest(cell.source) for cell in saved.cells}, _results(saved)
    passed, unsaved = dict(in_the_file), False
    for name, entry in copy.journal().items():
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
    for check in saved_records(sorted(saved.cells, key=lambda cell: cell.id in CHECKED_TASK), MIME):
        if check.get("state") != "not_defined":
            results[str(check.get("task"))] = check.get("passed") is True
    return results


def saved_records(cells: Iterable[Cell], mime: str) -> list[Json]:
    """Those of a newer kit are passed over."""
    return [each for cell in cells for each in cell.records(mime) if each.get("version") == 1]
