"""The parts of the manual and the slides that `release` writes.

Each stands between `<!-- release: NAME -->` and `<!-- /release -->`, in any page.
"""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.course.authoring.cells import is_answer, is_optional
from harness.course.authoring.conflicts import REGION
from harness.course.authoring.slides import Slide
from harness.course.authoring.source import Course, PlanPart, PlanStep, heading, number
from harness.course.authoring.versioning import Marks
from harness.notebook.answers import new_lines
from harness.notebook.ipynb import Cell, Document
from harness.notebook.outline import Notebook, age
from harness.system.text import counted

# Minutes in a taught room. They are a judgement, not a measurement. docs/teaching.md lists them.
WORD, LINE_READ, LINE_WRITTEN, RUN, PREDICTION = 1 / 150, 1 / 8, 1.0, 0.25, 0.75
DECISION, TALK, HAND_IN = 0.8, 2, 3
IMPORTS = re.compile(r"(?m)^(from \S+ )?import (\([^)]*\)|.*)$")


@dataclass(frozen=True)
class Facts:
    course: Course
    version: str
    versions: dict[str, Marks]
    worked: dict[Path, Document]  # by the notebook's path, as is the next
    students: dict[Path, Document]
    slides: dict[str, list[Slide]]

    def estimate(self, notebook: Notebook, *, optional: bool = False) -> float:
        """The minutes that its main cells should take, or its optional ones."""
        pairs = zip(
            self.students[notebook.path].cells, self.worked[notebook.path].cells, strict=True
        )
        work = sum(
            _minutes(cell, solved) for cell, solved in pairs if is_optional(cell) == optional
        )
        return TALK + work + HAND_IN * (notebook == self.course.graded[-1] and not optional)


def _minutes(cell: Cell, solved: Cell) -> float:
    if not (given := _lines(cell)):
        return WORD * sum(any(map(str.isalnum, word)) for word in cell.prose.split())
    changes = difflib.ndiff(given, _lines(solved)) if is_answer(cell) else ()
    written = sum(line[0] == "+" for line in changes)
    asked = cell.code.count("predict(")
    thinking = PREDICTION * asked + DECISION * is_answer(cell)
    return RUN + LINE_READ * len(given) + LINE_WRITTEN * written + thinking


def _lines(cell: Cell) -> list[str]:
    lines = (line.strip() for line in IMPORTS.sub("", cell.code).splitlines())
    return [line for line in lines if line and not line.startswith(("#", "raise NotImplemented"))]


def filled(page: str, name: str, facts: Facts) -> str:
    """`name` is the page's path from the top of the kit, with forward slashes."""

    def region(old: re.Match[str]) -> str:
        if old[1] not in TABLES:
            raise ValueError(f"{name} asks for {old[1]!r}. `release` writes: {', '.join(TABLES)}.")
        if "<!-- release:" in old[2]:  # The words between the two would be lost.
            raise ValueError(f"In {name}, {old[1]!r} has lost its `<!-- /release -->`.")
        new = TABLES[old[1]](facts).replace(
            "](notebooks/", f"]({'../' * name.count('/')}notebooks/"
        )
        return f"<!-- release: {old[1]} -->\n\n{new}\n\n<!-- /release -->"

    return REGION.sub(region, page)


def _table(columns: str, rows: Iterable[Iterable[object]]) -> str:
    """A column whose name ends in a colon holds numbers."""

    def line(cells: Iterable[object]) -> str:
        texts = (str(cell).replace("|", r"\|").replace("<", r"\<") for cell in cells)
        return "| " + " | ".join(texts) + " |"

    names = columns.split(", ")
    rule = "|" + "|".join("--:" if name.endswith(":") else ":--" for name in names) + "|"
    return "\n".join([line(name.rstrip(":") for name in names), rule, *map(line, rows)])


def _link(notebook: Notebook) -> str:
    return f"[{heading(notebook)}](notebooks/{notebook.path.as_posix()})"


def _blocks(facts: Facts) -> str:
    course = facts.course
    rows = ((course.span(n), _link(n), course.question(n), n.points) for n in course.graded)
    return _table("Minutes, Notebook, Question, Points:", rows)


def _tasks(facts: Facts) -> str:
    course, rows, lines = facts.course, [], 0
    for notebook in course.graded:
        answers = {cell.id: cell.source for cell in facts.worked[notebook.path].cells}
        for task in notebook.tasks:
            rows.append(
                (f"`{task.id}`", number(notebook), task.points, course.wording[task.id].summary)
            )
            lines += len(new_lines(answers[task.id]))
    totals = (
        f"There are {len(rows)} tasks, worth {course.points} points. You write about {lines} lines."
    )
    return f"{totals}\n\n{_table('Task, Notebook:, Points:, What you do', rows)}"


def _half_day(facts: Facts) -> str:
    course = facts.course
    first = (course.clock(0), course.minutes, "The graded notebooks, and the hand-in")
    rows = [(course.clock(at), part.minutes, _name_of(part, course)) for at, part in _parts(course)]
    end = course.clock(course.minutes + sum(part.minutes for part in course.plan.parts))
    return _table("Clock, Minutes:, Part", [first, *rows, (end, "", "End")])


def _half_day_slides(facts: Facts) -> str:
    course, rows = facts.course, []
    for at, part in _parts(course):
        if part.notebook:
            notebook = course.notebook(part.notebook)
            minutes = facts.estimate(notebook, optional=not notebook.folder)
            minutes += LINE_WRITTEN * part.lines
            slides = [slide for n in (part.slide, *part.tasks) for slide in facts.slides.get(n, ())]
            name = _name_of(part, course)
            rows.append((course.clock(at), name, _names(slides), part.minutes, round(minutes)))
    return _table("Clock, Part, Slides, Minutes:, Estimate:", rows)


def _parts(course: Course) -> Iterator[tuple[int, PlanPart]]:
    minute = course.minutes
    for part in course.plan.parts:
        yield minute, part
        minute += part.minutes


def _name_of(part: PlanPart, course: Course) -> str:
    if not part.notebook:
        return part.title
    notebook = course.notebook(part.notebook)
    return _link(notebook) if notebook.folder else f"Notebook {number(notebook)}: {part.title}"


def _names(slides: list[Slide]) -> str:
    return "; ".join(f"Predict ({each.answer})" if each.answer else each.name for each in slides)


def _run_sheet(facts: Facts) -> str:
    course, rows, opened = facts.course, [], set[Notebook]()
    for minute, notebook, step in course.steps():
        clock, (do, point, mistake) = course.clock(minute), _advice(step, course)
        if notebook not in opened:
            clock, do = f"**{clock}**", f"**{heading(notebook)}.** {do}"
        opened.add(notebook)
        do = f"{do} **Never drop this.**" if step.keep else do
        rows.append((clock, _names(facts.slides[step.first_slide]), do.strip(), point, mistake))
    rows.append((f"**{course.clock(course.minutes)}**", "", "End.", "", ""))
    return _table("Clock, Slides, Do, The point to make, Mistake to expect", rows)


def _advice(step: PlanStep, course: Course) -> tuple[str, str, str]:
    if not step.task:
        return step.do, step.point, ""
    wording = course.wording[step.task]
    mistake = wording.likeliest.name if wording.likeliest else ""
    return f"Task `{step.task}`. {step.do}".strip(), step.point or wording.point, mistake


def _when_late(facts: Facts) -> str:
    steps = "\n".join(
        f"{n}. {advice} This saves about {counted(saves, 'minute')}."
        for n, (_, advice, saves) in enumerate(facts.course.when_late(), 1)
    )
    return steps or "Any task that you choose. None has `saves` in `course.toml`."


def _estimates(facts: Facts) -> str:
    course = facts.course
    minutes = {notebook: facts.estimate(notebook) for notebook in course.graded}
    rows = [(heading(each), each.minutes, round(minutes[each])) for each in minutes]
    total = ("In all, before rounding", course.minutes, round(sum(minutes.values())))
    return _table("Block, Minutes:, Estimate:", [*rows, total])


def _wrong_answers(facts: Facts) -> str:
    tasks = (task.id for notebook in facts.course.graded for task in notebook.tasks)
    mistakes = ((task, facts.course.wording[task].likeliest) for task in tasks)
    rows = ((f"`{task}`", each.name, each.reteach) for task, each in mistakes if each)
    return _table("Task, The check says, Tell the room", rows)


def _versions(facts: Facts) -> str:
    rows = []
    for name in sorted(facts.versions, key=age):
        marked = (facts.versions[name][each.stem][0] for each in facts.course.graded)
        tasks = (", ".join(f"`{task}` {points}" for task, points in each) for each in marked)
        rows.append((name + ", the current one" * (name == facts.version), *tasks))
    columns = (f"Notebook {number(each)}" for each in facts.course.graded)
    return _table(", ".join(["Version", *columns]), rows)


def _extra_tasks(facts: Facts) -> str:
    course = facts.course
    tasks = ((each, task.id) for each in course.graded for task in each.deeper)
    rows = ((f"`{task}`", number(each), course.wording[task].summary) for each, task in tasks)
    return _table("Extra, Notebook:, What you do", rows)


def _go_deeper(facts: Facts) -> str:
    """The parts of the half day that are a block's optional cells."""
    parts = {part.notebook: part.title for part in facts.course.plan.parts}
    rows = ((number(each), parts[each.stem]) for each in facts.course.graded if each.stem in parts)
    return _table('Notebook, Under "Go deeper" at its end', rows)


def _extras(facts: Facts) -> str:
    extras = (each for each in facts.course.notebooks if each.folder)
    return _table(
        "In `extras/`, Its question", ((n.title, facts.course.question(n)) for n in extras)
    )


TABLES: dict[str, Callable[[Facts], str]] = {
    "blocks": _blocks,
    "tasks": _tasks,
    "half day": _half_day,
    "half day slides": _half_day_slides,
    "run sheet": _run_sheet,
    "when late": _when_late,
    "estimates": _estimates,
    "wrong answers": _wrong_answers,
    "versions": _versions,
    "extra tasks": _extra_tasks,
    "go deeper": _go_deeper,
    "extras": _extras,
}
