"""The pages: each student's feedback, and the class's report. Their layout is in templates/.

A page is one file. No text in it can run a script, or make it fetch anything.
"""

import itertools
import re
import shlex
import statistics
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from harness.grading.notes import Note
from harness.grading.records.marks import Credit, StudentMark, TaskMark, written
from harness.grading.scoring.results import TaskResult
from harness.lessons.misconceptions import HINTS, MISCONCEPTIONS, Misconception
from harness.notebook.outline import VERSION, Notebook, Task, graded, versions
from harness.system.text import counted

# The sign and the CSS class of each.
CREDITS: dict[Credit, tuple[str, str]] = {
    "full marks": ("✓", "full"),
    "partial credit": ("◐", "partial"),
    "no marks": ("✗", "none"),
    "not attempted": ("○", "untried"),
    "not graded": ("–", "ungraded"),
}
COMMONEST = 5
# For a flag that has no advice of its own.
LOOK = "Read the student's page. If a mark is wrong, enter the right one in formgrader."
LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
EVIDENCE = "    "  # How far a diagnosis indents its code and values.
PLAIN = re.compile(r"\w[\w.@-]*")
# Inside double quotes, these still have a meaning to sh, cmd or PowerShell.
SPECIAL = re.compile(r'["“”„$`\\!%\x00-\x1f]')


@dataclass
class Returned:
    """What went back into an LMS, for the report and the terminal to tell."""

    system: str  # Such as "Canvas".
    column: str  # The header of the column that was filled.
    points: float  # What that column is out of.
    sheet: str = ""  # Its path from the results folder, or nothing if it would have no rows.
    feedback: str = ""  # The zip's, likewise.
    filled: int = 0  # Rows.
    unchanged: int = 0  # Rows that have our mark already.
    absent: list[str] = field(default_factory=list)  # Each with a name and an id.
    if_absent: str = ""  # What to do about them.
    # Why a mark was left out, by the student's id. `--reviewed` ends the last two.
    unmatched: dict[str, str] = field(default_factory=dict)  # No row can take it.
    flagged: dict[str, list[str]] = field(default_factory=dict)  # It may be wrong.
    blocked: dict[str, list[str]] = field(default_factory=dict)  # It would replace another.
    steps: list[str] = field(default_factory=list)  # How to import it, in Markdown.
    # Plain text, and whom it is about. If that is nobody, the text has its full stop.
    warnings: dict[str, list[str]] = field(default_factory=dict)


class Tally(NamedTuple):
    task: Task
    only_in: list[str]  # The versions that have it, unless all in use do.
    mean: float | None
    credits: Counter[Credit]


@dataclass
class Problem:
    """Notes that ask the same of the instructor are one problem."""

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


def feedback(marked: StudentMark) -> bytes:
    """Work that may be two people's gets a page of its own kind, which is given none of it."""
    student = marked.student
    if marked.withheld:
        steps = [n.student for n in marked.notes if n.withholds and n.is_flag]
        return _render("withheld.html", id=student.id, steps=dict.fromkeys(steps))
    # Even after a review, a note on whose work this is may name the other person.
    notes = {note: on for note, on in marked.placed.items() if not note.withholds}
    to_do = {n: on for n, on in notes.items() if n.student or n.is_flag or not on}
    sections = {}  # Each notebook that has something to show, with the rest of its notes.
    for each in marked.notebooks:
        rest = [note for note, on in notes.items() if each.notebook in on and note not in to_do]
        commented = each.other_comments or any(task.manual.comment for task in each.tasks)
        if rest or commented or each.result.file or each.score is not None:
            sections[each.notebook] = rest
    return _render("feedback.html", marked=marked, student=student, to_do=to_do, sections=sections)


def body(page: bytes) -> str:
    """What one of our pages shows, to be put inside something else."""
    return page.decode("utf-8").partition("<main>")[2].rpartition("</main>")[0]


def report(
    marks: list[StudentMark],
    unsandboxed: str,
    strays: list[str],
    *,
    returned: Returned | None = None,
    orphans: Sequence[str] = (),
) -> bytes:
    marks = sorted(marks, key=lambda each: (each.student.name or each.student.id).casefold())
    tallies = _tallies(marks)
    columns = defaultdict(list)  # What each task is out of, in any version.
    for tally in tallies:
        columns[tally.task.id].append(tally.task.points)
    return _render(
        "report.html",
        marks=marks,
        by_id={each.student.id: each for each in marks},
        median=_median(marks),
        used=versions_used(marks),
        statuses=Counter(each.status for each in marks),
        problems=_problems(marks, returned.blocked if returned else ()),
        columns=columns,
        tallies=tallies,
        misconceptions=_misconceptions(marks),
        behind=[m for m in marks if m.score is not None and m.score < m.max_score / 2],
        resubmitted=[m for m in marks if any(each.result.others for each in m.notebooks)],
        unsandboxed=unsandboxed,
        strays=strays,
        returned=returned,
        orphans=orphans,
    )


def versions_used(marks: Sequence[StudentMark]) -> dict[str, int]:
    """How many students are marked on each version, wholly or in part. The newest is first."""
    counts = Counter(course for each in marks for course in each.courses)
    return {course: counts[course] for course in versions() if counts[course]}


def _median(marks: Sequence[StudentMark]) -> tuple[float | None, int | None]:
    """And what it is out of. If students' maxima differ, that is None, and it is a percentage."""
    maxima = {each.max_score for each in marks}
    out_of = maxima.pop() if len(maxima) == 1 else None
    scores = [
        each.score if out_of else 100 * each.score / each.max_score
        for each in marks
        if each.score is not None
    ]
    return statistics.median(scores) if scores else None, out_of


def _tallies(marks: Sequence[StudentMark]) -> list[Tally]:
    """In the course's order. A task with other points is another task."""
    used = versions_used(marks)
    courses: dict[Task, list[str]] = defaultdict(list)
    for same_stem in zip(*map(graded, used), strict=True):
        for notebook in same_stem:
            for task in notebook.tasks:
                courses[task].append(notebook.course)
    given: dict[Task, list[TaskMark]] = defaultdict(list)
    for each in (each for marked in marks for each in marked.tasks):
        given[each.task].append(each)
    found = []
    for task in filter(given.get, courses):
        scores = [each.score for each in given[task] if each.score is not None]
        only_in = courses[task] if len(courses[task]) < len(used) else []
        mean = statistics.fmean(scores) if scores else None
        found.append(Tally(task, only_in, mean, Counter(each.credit for each in given[task])))
    return found


def _misconceptions(marks: Sequence[StudentMark]) -> list[tuple[Misconception, int, list[str]]]:
    """The commonest, each with how many students showed it, and in which tasks."""
    students: Counter[str] = Counter()
    where: dict[str, dict[str, None]] = defaultdict(dict)
    for each in marks:
        codes = {t.task.id: t.result.misconception for t in each.tasks if t.result}
        known = {task: code for task, code in codes.items() if code and code in MISCONCEPTIONS}
        students.update(list(dict.fromkeys(known.values())))
        for task, code in known.items():
            where[code][task] = None
    return [
        (MISCONCEPTIONS[code], count, list(where[code]))
        for code, count in students.most_common(COMMONEST)
    ]


def _problems(marks: Iterable[StudentMark], blocked: Collection[str] = ()) -> list[Problem]:
    """Those that hold back a page come first, and then the commonest.

    `blocked` has the students for whom a review would also replace a mark in the LMS.
    """
    found: dict[tuple[str, bool, bool], Problem] = {}
    for marked in marks:
        own = {}
        for note, notebooks in _for_the_instructor(marked):
            kind = (note.instructor or LOOK, note.is_flag, note.withholds)
            own[kind] = found.setdefault(kind, Problem(*kind))
            own[kind].cases.setdefault(note.text, []).append((marked, notebooks))
        several = sum(each.is_flag for each in own.values()) > 1 or marked.student.id in blocked
        for each in own.values():
            (each.also_elsewhere if several else each.only_here).append(marked.student.id)
    return sorted(found.values(), key=lambda each: (not each.withholds, -each.students))


def _for_the_instructor(marked: StudentMark) -> list[tuple[Note, list[Notebook]]]:
    notes = [*marked.placed.items(), *((n, []) for task in marked.tasks for n in task.changed)]
    return [(note, on) for note, on in notes if note.instructor or note.is_flag]


def _render(template: str, **values: object) -> bytes:
    return _templates().get_template(template).render(values).encode("utf-8", "replace")


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("harness.grading.publish"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(current=VERSION, credits=CREDITS)
    templates.filters.update(
        points=lambda score: "–" if score is None else written(score),
        counted=counted,
        markdown=markdown,
        phrase=phrase,
        diagnosis=diagnosis,
        first_hint=_first_hint,
        argument=argument,
    )
    return templates


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(LINK.match(url))


# A comment is typed in a small box, so its line breaks are meant. A picture becomes a link.
MARKDOWN = (
    _Markdown("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable("image")
)
ONLY_CODE = MarkdownIt("zero").enable("backticks")


@lru_cache(maxsize=1024)  # A class gets the same advice many times.
def markdown(text: str) -> Markup:
    return Markup(MARKDOWN.render(text))


@lru_cache(maxsize=1024)
def phrase(text: str) -> Markup:
    """Markdown with no paragraph around it."""
    return Markup(MARKDOWN.renderInline(text))


def diagnosis(text: str) -> Markup:
    """A check's report, as the notebook shows it: sentences that wrap, and code that does not.

    It can quote the student's values, so only backticks have a meaning in it.
    """
    parts = []
    for is_code, lines in itertools.groupby(text.split("\n"), lambda s: s.startswith(EVIDENCE)):
        if is_code:
            parts.append(Markup("<pre>{}</pre>").format(textwrap.dedent("\n".join(lines))))
        else:
            parts += [Markup(ONLY_CODE.render(line)) for line in lines]
    return Markup("\n").join(parts)


def _first_hint(result: TaskResult) -> str:
    known = MISCONCEPTIONS.get(result.misconception or "")
    return known.hint if known else HINTS[result.task][0]


def argument(id: str) -> str:
    """An id, safe to paste into a command: a student may have typed anything for it.

    It is empty if no spelling is safe in both of Windows's shells.
    """
    if PLAIN.fullmatch(id):
        return id
    if not SPECIAL.search(id):
        return f'"{id}"'
    return "" if sys.platform == "win32" else shlex.quote(id)
