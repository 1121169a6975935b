"""The class's problems, for the report. Notes that ask the same of the instructor are one."""

import re
import shlex
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from harness.grading.notes import Note
from harness.grading.records.marks import StudentMark
from harness.notebook.outline import Notebook

# For a flag that has no advice of its own, as those from the first release have none.
LOOK = "Read the student's page. If a mark is wrong, enter the right one in formgrader."
PLAIN = re.compile(r"\w[\w.@-]*")
# Inside double quotes, these still have a meaning to sh, cmd or PowerShell.
SPECIAL = re.compile(r'["“”„$`\\!%\x00-\x1f]')


@dataclass
class Problem:
    step: str  # In Markdown.
    is_flag: bool
    withholds: bool
    # Each thing that was said, of whom, and of which of their notebooks.
    cases: dict[str, list[tuple[StudentMark, list[Notebook]]]] = field(default_factory=dict)
    # The students' ids. `--reviewed` clears all of a student's flags, so those with more are apart.
    only_here: list[str] = field(default_factory=list)
    also_elsewhere: list[str] = field(default_factory=list)

    @property
    def students(self) -> int:
        return len(self.only_here) + len(self.also_elsewhere)


def problems(marks: Iterable[StudentMark], blocked: Collection[str] = ()) -> list[Problem]:
    """Those that hold back a page come first, and then the commonest.

    `blocked` has the students for whom a review would also replace a mark in the LMS.
    """
    found: dict[tuple[str, bool, bool], Problem] = {}
    for marked in marks:
        own = {}
        for note, notebooks in _for_the_instructor(marked):
            kind = (note.instructor or LOOK, note.status == "needs_review", note.withholds)
            own[kind] = found.setdefault(kind, Problem(*kind))
            own[kind].cases.setdefault(note.text, []).append((marked, notebooks))
        several = sum(each.is_flag for each in own.values()) > 1 or marked.student.id in blocked
        for each in own.values():
            (each.also_elsewhere if several else each.only_here).append(marked.student.id)
    return sorted(found.values(), key=lambda each: (not each.withholds, -each.students))


def _for_the_instructor(marked: StudentMark) -> list[tuple[Note, list[Notebook]]]:
    notes = [*marked.placed.items(), *((n, []) for task in marked.tasks for n in task.changed)]
    return [(note, on) for note, on in notes if note.instructor or note.status == "needs_review"]


def argument(id: str, platform: str = sys.platform) -> str:
    """An id, safe to paste into a command: a student may have typed anything for it.

    It is empty if no spelling is safe in both of Windows's shells.
    """
    if PLAIN.fullmatch(id):
        return id
    if not SPECIAL.search(id):
        return f'"{id}"'
    return "" if platform == "win32" else shlex.quote(id)
