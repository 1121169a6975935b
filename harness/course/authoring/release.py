"""`release`: write all that follows from course.toml and solutions/, and say what that changed."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.course.authoring import libraries, notebooks, tables, versioning
from harness.course.authoring.cells import GIVEN, sections
from harness.course.authoring.conflicts import REGION
from harness.course.authoring.slides import PREDICT, SOURCE, deck, read_slides, run_sheet
from harness.course.authoring.source import COURSE, Course, heading, read_course
from harness.course.authoring.tables import Facts
from harness.course.authoring.versioning import KEPT, OUTLINE
from harness.course.invocation import COMMAND
from harness.course.workspace import files_under
from harness.lessons.predictions import PREDICTS
from harness.notebook.ipynb import Cell, Document, dumped
from harness.notebook.names import names
from harness.notebook.outline import PACKAGE, Notebook, notebooks_in
from harness.system.files import write_whole

PAGES = ("*.md", "docs/**/*.md", SOURCE.as_posix())
GUIDE, SYLLABUS = Path("docs/teaching.md"), Path("syllabus.md")
OVERRUN = 2  # minutes by which a block's estimate may pass its plan, with no remark


def release(*, check: bool = False, root: Path = PACKAGE.parent) -> int:
    """With `check`, only say what differs."""
    if check and (material := root / "harness" / "material").is_dir():
        root = material  # An installed package has only its notebooks.
        files, remarks = _notebooks_folder(root, _for_students(_read_solutions(root))), list[str]()
    else:
        files, remarks = _draft(in_a_clone(root))
    old = {Path("notebooks", name) for name in files_under(root / "notebooks")}
    changed = [name for name, data in files.items() if _contents(root / name) != data]
    stale = sorted(old - files.keys())
    for name in changed + stale:
        if check:
            kind = "stale" if name in stale else "differs" if (root / name).exists() else "missing"
        elif name in stale:
            (root / name).unlink()
            kind = "removed"
        else:
            write_whole(root / name, files[name])
            kind = "wrote"
        if check or not name.is_relative_to(KEPT):
            print(f"{kind:8}{name.as_posix()}")
    if check and changed + stale:
        print(f"These do not match {COURSE} and solutions/. Run: {COMMAND} release")
        return 1
    print("Released." if changed + stale else "Everything is up to date.", *remarks, sep="\n")
    return 0


def in_a_clone(root: Path) -> Path:
    if not (root / COURSE).is_file():
        raise ValueError(f"There is no {COURSE} in {root}. Change the course in a git clone.")
    return root


def _contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _draft(root: Path) -> tuple[dict[Path, bytes], list[str]]:
    """The files of a release, and what to tell the instructor.

    The files are in an order that a second run can finish, if this one is cut short.
    """
    course, solutions = read_course(root), _read_solutions(root)
    last = notebooks_in(json.loads((root / OUTLINE).read_bytes()))
    _check_the_notebooks(course, last, solutions)
    before, marks = last[0].course, versioning.marks_of(course.notebooks)
    versions = versioning.kept_marks(root) | {before: versioning.marks_of(last)}
    version = before if marks == versions[before] else versioning.name_for(marks, versions)
    course = versioning.with_dropped(course, last, versions)
    titles = {heading(a): heading(b) for a in last for b in course.notebooks if a.path == b.path}

    solved = {}
    for notebook in course.notebooks:
        with _about(notebook.path):
            dropped = versioning.dropped_cells(root, last, notebook)
            old = solutions[notebook.path]
            solved[notebook.path] = notebooks.in_line(
                old, notebook, course, version, dropped, titles
            )
    lacking = libraries.check_the_tasks(root, course, solved)
    students = _for_students(solved)
    files = versioning.keep(root, last, solutions) if version != before else {}
    files |= _notebooks_folder(root, students)
    edited = (name for name in solved if solved[name].raw != solutions[name].raw)
    files |= {"solutions" / name: dumped(solved[name].raw) for name in edited}

    names = sorted(path.relative_to(root) for pattern in PAGES for path in root.glob(pattern))
    old_pages = {name: _text_of(root, name) for name in (*names, SOURCE, GUIDE)}
    slides = read_slides(old_pages[SOURCE], course)
    facts = Facts(course, version, versions | {version: marks}, solved, students, slides)
    pages = {
        name: tables.filled(notebooks.relinked(page, titles), name.as_posix(), facts)
        for name, page in old_pages.items()
    }
    files |= {name: page.encode() for name, page in pages.items() if page != old_pages[name]}
    slides = read_slides(pages[SOURCE], course)  # Now with their tables.
    files[Path("slides/deck.html")] = deck(course, slides, root / "slides").encode()
    files[Path("slides/run-sheet.html")] = run_sheet(pages[GUIDE]).encode()
    files[OUTLINE] = versioning.outline(course, version)
    said = _remarks(replace(facts, slides=slides), last, solutions, pages)
    return files, [*said, *lacking]


def _check_the_notebooks(
    course: Course, last: tuple[Notebook, ...], solutions: dict[Path, Document]
) -> None:
    blocks = [each.stem for each in last if not each.folder]
    if [each.stem for each in course.graded] != blocks:
        raise ValueError(
            f"The blocks of {COURSE} must be {', '.join(blocks)}, in that order, because every"
            " version is graded on those. A new notebook goes in solutions/extras/, as a [[part]]."
        )
    listed = {each.path for each in course.notebooks}
    for name in sorted(listed - solutions.keys()):
        raise ValueError(f"{COURSE} lists {name.stem}, and solutions/{name.as_posix()} is missing.")
    for name in sorted(solutions.keys() - listed):
        raise ValueError(
            f"{COURSE} does not list solutions/{name.as_posix()}. Give it a [[part]], or move the"
            " file out of solutions/."
        )


@contextmanager
def _about(name: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(
            f"Cannot release solutions/{name.as_posix()}, so nothing was written: {error}"
        ) from error


def _read_solutions(root: Path) -> dict[Path, Document]:
    solutions = {}
    for name in files_under(root / "solutions"):
        if name.suffix.lower() == ".ipynb":
            with _about(name):
                solutions[name] = notebooks.read(root / "solutions" / name)
    return solutions


def _for_students(solutions: dict[Path, Document]) -> dict[Path, Document]:
    students = {}
    for name, notebook in solutions.items():
        with _about(name):
            students[name] = notebooks.for_students(notebook, name.name)
    return students


def _notebooks_folder(root: Path, students: dict[Path, Document]) -> dict[Path, bytes]:
    """The students' notebooks, and a copy of every other file in solutions/."""
    source = root / "solutions"
    return {
        "notebooks" / name: dumped(students[name].raw)
        if name in students
        else (source / name).read_bytes()
        for name in files_under(source)
    }


def _text_of(root: Path, name: Path) -> str:
    try:
        return (root / name).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{name.as_posix()} is not in UTF-8. Save it as that.") from None


def _remarks(
    facts: Facts,
    last: tuple[Notebook, ...],
    before_release: dict[Path, Document],
    pages: dict[Path, str],
) -> Iterator[str]:
    """The new totals, and what we cannot mend. `before_release` has solutions/ as we read it."""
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

    had = {task.id for notebook in last for task in notebook.with_extras}
    gone, dropped = {}, sorted(had - course.wording.keys())  # Words, and how to find them.
    for task in dropped:
        lost, kept = _cells_of(task, facts, before_release)
        unused = _only_called_in(lost, facts)
        asked = [name for cell in lost for name in PREDICTS.findall(cell.code)]
        parts = {
            "the cells": [cell.id for cell in lost],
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


def _cells_of(
    task: str, facts: Facts, before: dict[Path, Document]
) -> tuple[list[Cell], list[str]]:
    """The cells that went with a dropped task, and the ids of the code cells that stay."""
    for path, notebook in before.items():
        if section := sections(notebook.cells).get(task):
            old = notebook.cells[section.start : section.stop]
            now = {cell.id for cell in facts.worked[path].cells}
            ids = (each for cell in old if cell.code for each in (cell.id, GIVEN.format(cell.id)))
            return [cell for cell in old if cell.id not in now], [n for n in ids if n in now]
    return [], []


def _only_called_in(lost: list[Cell], facts: Facts) -> list[str]:
    """What a notebook imports for these cells, and no graded notebook now uses."""
    graded = (facts.worked[each.path].cells for each in facts.course.graded)
    rest = [names(cell.code) for cells in graded for cell in cells]
    used = {name for cell in lost for name in re.findall(r"(\w+)\(", cell.code)}
    offered = {name for each in rest for name in each.imports} - {"check", "predict"}
    return sorted(used & offered - {name for each in rest for name in each.uses})


def _prose(facts: Facts, pages: dict[Path, str]) -> Iterator[tuple[str, str]]:
    """Each text that is written by hand and that a class sees, after the name of its place."""
    for name, notebook in facts.worked.items():
        for number, cell in enumerate(notebook.cells, 1):
            yield f"solutions/{name.as_posix()}, cell {number}", cell.prose
    dropped = facts.course.dropped
    for slide in (s for name, group in facts.slides.items() if name not in dropped for s in group):
        yield f"the slide {slide.name!r}", f"{slide.name} {slide.body} {slide.notes}"
    for _, _, step in facts.course.steps():
        yield f"the step {step.first_slide!r} in {COURSE}", f"{step.do} {step.point}"
    for name in (SYLLABUS, GUIDE):
        yield name.as_posix(), REGION.sub("", pages.get(name, ""))
