"""Each student's feedback, and the class report. Both are one file, with no script in it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.grading.publish import drawing, summary
from harness.grading.publish.problems import argument, problems
from harness.grading.publish.returned import Returned
from harness.grading.publish.summary import versions_used
from harness.grading.records.marks import Credit, StudentMark, written
from harness.grading.scoring.results import TaskResult
from harness.lessons.misconceptions import HINTS, MISCONCEPTIONS
from harness.notebook.outline import VERSION
from harness.system.files import write_whole

__all__ = ["body", "versions_used", "write_feedback", "write_report"]

# The sign and the CSS class of each.
CREDITS: dict[Credit, tuple[str, str]] = {
    "full marks": ("✓", "full"),
    "partial credit": ("◐", "partial"),
    "no marks": ("✗", "none"),
    "not attempted": ("○", "untried"),
    "not graded": ("–", "ungraded"),
}


def _first_hint(result: TaskResult) -> str:
    known = MISCONCEPTIONS.get(result.misconception or "")
    return known.hint if known else HINTS[result.task][0]


TEMPLATES = Environment(
    loader=PackageLoader("harness.grading.publish"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(current=VERSION, credits=CREDITS)
TEMPLATES.filters.update(
    points=lambda score: "–" if score is None else written(score),
    counted=lambda number, noun: f"{number} {noun}{'s' * (number != 1)}",
    markdown=drawing.markdown,
    phrase=drawing.phrase,
    diagnosis=drawing.diagnosis,
    first_hint=_first_hint,
    argument=argument,
)


def write_feedback(path: Path, marked: StudentMark) -> None:
    """Work that may be two people's gets a page of its own kind, which is given none of it."""
    student = marked.student
    if marked.withheld:
        steps = [n.student for n in marked.notes if n.withholds and n.status == "needs_review"]
        _write(path, "withheld.html", id=student.id, steps=dict.fromkeys(steps))
        return
    # Even after a review, a note on whose work this is may name the other person.
    notes = {note: on for note, on in marked.placed.items() if not note.withholds}
    to_do = {n: on for n, on in notes.items() if n.student or n.status == "needs_review" or not on}
    sections = {}  # Each notebook that has something to show, with the rest of its notes.
    for each in marked.notebooks:
        rest = [note for note, on in notes.items() if each.notebook in on and note not in to_do]
        commented = each.other_comments or any(task.manual.comment for task in each.tasks)
        if rest or commented or each.result.file or each.score is not None:
            sections[each.notebook] = rest
    _write(path, "feedback.html", marked=marked, student=student, to_do=to_do, sections=sections)


def write_report(
    path: Path,
    marks: list[StudentMark],
    unsandboxed: str,
    strays: list[str],
    *,
    returned: Returned | None = None,
    orphans: Sequence[str] = (),
) -> None:
    marks = sorted(marks, key=lambda each: (each.student.name or each.student.id).casefold())
    tallies = summary.tallies(marks)
    columns = defaultdict(list)  # What each task is out of, in any version.
    for tally in tallies:
        columns[tally.task.id].append(tally.task.points)
    _write(
        path,
        "report.html",
        marks=marks,
        by_id={each.student.id: each for each in marks},
        median=summary.median(marks),
        used=versions_used(marks),
        statuses=Counter(each.status for each in marks),
        problems=problems(marks, returned.blocked if returned else ()),
        columns=columns,
        tallies=tallies,
        misconceptions=summary.misconceptions(marks),
        behind=[m for m in marks if m.score is not None and m.score < m.max_score / 2],
        resubmitted=[m for m in marks if any(each.result.others for each in m.notebooks)],
        unsandboxed=unsandboxed,
        strays=strays,
        returned=returned,
        orphans=orphans,
    )


def body(page: bytes) -> str:
    """What one of our pages shows, to be put inside something else."""
    return page.decode("utf-8").partition("<main>")[2].rpartition("</main>")[0]


def _write(path: Path, template: str, **values: object) -> None:
    write_whole(path, TEMPLATES.get_template(template).render(values).encode("utf-8", "replace"))
