"""`release`: write all that follows from course.toml and solutions/. It needs no network."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.course.authoring import cells, deck, libraries, tables, versioning, worked
from harness.course.authoring.cells import Json
from harness.course.authoring.remarks import GUIDE, remarks
from harness.course.authoring.slides import SOURCE, read_slides
from harness.course.authoring.source import COURSE, Course, heading, read_course
from harness.course.authoring.starters import for_students
from harness.course.authoring.versioning import KEPT, OUTLINE
from harness.course.invocation import COMMAND
from harness.course.workspace import files_under
from harness.notebook.outline import PACKAGE, Notebook, notebooks_in
from harness.system.files import write_whole

PAGES = ("*.md", "docs/**/*.md", SOURCE.as_posix())


@dataclass
class Draft:
    """The files of a release, in an order that a second run can finish if this one is cut short."""

    files: dict[Path, bytes]
    remarks: list[str] = field(default_factory=list)


def release(*, check: bool = False, root: Path = PACKAGE.parent) -> int:
    """With `check`, only say what differs."""
    if check and (material := root / "harness" / "material").is_dir():
        root = material  # An installed package has only its notebooks.
        draft = Draft(_notebooks_folder(root, _for_students(_read_solutions(root))))
    else:
        draft = _draft(in_a_clone(root))
    old = {Path("notebooks", name) for name in files_under(root / "notebooks")}
    changed = [name for name, data in draft.files.items() if _contents(root / name) != data]
    stale = sorted(old - draft.files.keys())
    for name in changed + stale:
        if check:
            kind = "stale" if name in stale else "differs" if (root / name).exists() else "missing"
        elif name in stale:
            (root / name).unlink()
            kind = "removed"
        else:
            write_whole(root / name, draft.files[name])
            kind = "wrote"
        if check or not name.is_relative_to(KEPT):
            print(f"{kind:8}{name.as_posix()}")
    if check and changed + stale:
        print(f"These do not match {COURSE} and solutions/. Run: {COMMAND} release")
        return 1
    print("Everything is up to date.", *draft.remarks, sep="\n")
    return 0


def in_a_clone(root: Path) -> Path:
    if not (root / COURSE).is_file():
        raise ValueError(f"There is no {COURSE} in {root}. Change the course in a git clone.")
    return root


def _contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _draft(root: Path) -> Draft:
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
            solved[notebook.path] = worked.in_line(old, notebook, course, version, dropped, titles)
    lacking = libraries.check_the_tasks(root, course, solved)
    students = _for_students(solved)
    files = versioning.keep(root, last, solutions) if version != before else {}
    files |= _notebooks_folder(root, students)
    files |= {"solutions" / n: cells.dumped(solved[n]) for n in solved if solved[n] != solutions[n]}

    names = sorted(path.relative_to(root) for pattern in PAGES for path in root.glob(pattern))
    old_pages = {name: _text_of(root, name) for name in (*names, SOURCE, GUIDE)}
    slides = read_slides(old_pages[SOURCE], course)
    facts = tables.Facts(course, version, versions | {version: marks}, solved, students, slides)
    pages = {
        name: tables.filled(worked.relinked(page, titles), name.as_posix(), facts)
        for name, page in old_pages.items()
    }
    files |= {name: page.encode() for name, page in pages.items() if page != old_pages[name]}
    slides = read_slides(pages[SOURCE], course)  # Now with their tables.
    files[Path("slides/deck.html")] = deck.deck(course, slides, root / "slides").encode()
    files[Path("slides/run-sheet.html")] = deck.run_sheet(pages[GUIDE]).encode()
    files[OUTLINE] = versioning.outline(course, version)
    said = remarks(replace(facts, slides=slides), last, solutions, pages)
    return Draft(files, [*said, *lacking])


def _check_the_notebooks(
    course: Course, last: tuple[Notebook, ...], solutions: dict[Path, Json]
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


def _read_solutions(root: Path) -> dict[Path, Json]:
    solutions = {}
    for name in files_under(root / "solutions"):
        if name.suffix.lower() == ".ipynb":
            with _about(name):
                solutions[name] = cells.read(root / "solutions" / name)
    return solutions


def _for_students(solutions: dict[Path, Json]) -> dict[Path, Json]:
    students = {}
    for name, notebook in solutions.items():
        with _about(name):
            students[name] = for_students(notebook, name.name)
    return students


def _notebooks_folder(root: Path, students: dict[Path, Json]) -> dict[Path, bytes]:
    """The students' notebooks, and a copy of every other file in solutions/."""
    source = root / "solutions"
    return {
        "notebooks" / name: cells.dumped(students[name])
        if name in students
        else (source / name).read_bytes()
        for name in files_under(source)
    }


def _text_of(root: Path, name: Path) -> str:
    try:
        return (root / name).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{name.as_posix()} is not in UTF-8. Save it as that.") from None
