"""What `release` tells the instructor: the new totals, and what it cannot mend for them."""

import re
from collections.abc import Iterator
from pathlib import Path

from harness.course.authoring.cells import Json, code, prose, sections
from harness.course.authoring.conflicts import REGION
from harness.course.authoring.dropping import GIVEN
from harness.course.authoring.slides import PREDICT, SOURCE
from harness.course.authoring.source import COURSE, heading
from harness.course.authoring.tables import Facts
from harness.course.authoring.versioning import KEPT
from harness.notebook.names import names
from harness.notebook.outline import Notebook

GUIDE, SYLLABUS = Path("docs/teaching.md"), Path("syllabus.md")
PREDICTION = re.compile(r"""\bpredict\(["'](\w+)""")
OVERRUN = 2  # minutes by which a block's estimate may pass its plan, with no remark


def remarks(
    facts: Facts,
    last: tuple[Notebook, ...],
    before_release: dict[Path, Json],
    pages: dict[Path, str],
) -> Iterator[str]:
    """`before_release` has the worked notebooks as they were read."""
    course, before = facts.course, last[0].course
    yield f"Version {facts.version} has {course.points} points, and takes {course.minutes} minutes."
    if facts.version != before:
        yield (
            f"The course has changed, so version {before} is kept in"
            f" {(KEPT / before).as_posix()}/. Its notebooks are still graded, and `update` brings"
            " them up to this version."
        )
    for notebook in course.graded:
        if (estimate := facts.estimate(notebook)) > notebook.minutes + OVERRUN:
            plan = f"{heading(notebook)} has {notebook.minutes} minutes"
            yield f"{plan}, and needs about {estimate:.0f}."
    for slide in (slide for group in facts.slides.values() for slide in group if slide.is_plain):
        yield f"No slide in {SOURCE.as_posix()} is titled {slide.name}, so it has a plain one."

    had = {task.id for notebook in last for task in notebook.tasks + notebook.deeper}
    gone, dropped = {}, sorted(had - course.wording.keys())  # Words, and how to find them.
    for task in dropped:
        lost, kept = _cells_of(task, facts, before_release)
        unused = _only_called_in(lost, facts)
        asked = [name for cell in lost for name in PREDICTION.findall(code(cell))]
        parts = {
            "the cells": [cell["id"] for cell in lost],
            "the slides": [repr(slide.name) for slide in facts.slides.get(task, ())],
            "the prediction": asked,
            "the notebooks' only use of": unused,
        }
        yield f"You dropped {task}. These go with it:"
        yield from (f"  {what} {', '.join(items)}" for what, items in parts.items() if items)
        if kept:
            yield f"  These cells stay, as given code: {', '.join(kept)}"
        gone[task] = rf'[`"]{task}[`"]|task {task}\b'
        gone |= {name: rf"`{name}\b" for name in unused}
        gone |= {PREDICT + name: rf"{PREDICT}{name}\b" for name in asked}
    if dropped:
        yield (
            "Read the words around that: the notebook's first cell and key points, the nearby"
            " slides, and the syllabus's objectives."
        )
    for notebook in (each for each in last if each.path not in facts.worked):
        gone[notebook.path.name] = re.escape(notebook.path.name)
    minutes = sum(notebook.minutes for notebook in last if not notebook.folder)
    if minutes != course.minutes:
        gone[f"{minutes} minutes"] = rf"\b{minutes} minutes"
    for words, pattern in gone.items():
        if places := [place for place, text in _prose(facts, pages) if re.search(pattern, text)]:
            yield f'These still say "{words}": {"; ".join(places)}.'


def _cells_of(task: str, facts: Facts, before: dict[Path, Json]) -> tuple[list[Json], list[str]]:
    """The cells that went with a dropped task, and the ids of the code cells that stay."""
    for path, notebook in before.items():
        if section := sections(notebook["cells"]).get(task):
            old = notebook["cells"][section.start : section.stop]
            now = {cell["id"] for cell in facts.worked[path]["cells"]}
            ids = (
                form
                for cell in old
                if code(cell)
                for form in (cell["id"], GIVEN.format(cell["id"]))
            )
            return [cell for cell in old if cell["id"] not in now], [n for n in ids if n in now]
    return [], []


def _only_called_in(lost: list[Json], facts: Facts) -> list[str]:
    """What a notebook imports for these cells, and no graded notebook now uses."""
    graded = (facts.worked[each.path]["cells"] for each in facts.course.graded)
    rest = [names(code(cell)) for cells in graded for cell in cells]
    used = {name for cell in lost for name in re.findall(r"(\w+)\(", code(cell))}
    offered = {name for each in rest for name in each.imports} - {"check", "predict"}
    return sorted(used & offered - {name for each in rest for name in each.uses})


def _prose(facts: Facts, pages: dict[Path, str]) -> Iterator[tuple[str, str]]:
    """Each text that is written by hand and that a class sees, after the name of its place."""
    for name, notebook in facts.worked.items():
        for number, cell in enumerate(notebook["cells"], 1):
            yield f"solutions/{name.as_posix()}, cell {number}", prose(cell)
    dropped = {task.id for notebook in facts.course.notebooks for task in notebook.dropped}
    for slide in (s for name, group in facts.slides.items() if name not in dropped for s in group):
        yield f"the slide {slide.name!r}", f"{slide.name} {slide.body} {slide.notes}"
    for _, _, step in facts.course.steps():
        yield f"the step {step.first_slide!r} in {COURSE}", f"{step.do} {step.point}"
    for name in (SYLLABUS, GUIDE):
        yield name.as_posix(), REGION.sub("", pages.get(name, ""))
