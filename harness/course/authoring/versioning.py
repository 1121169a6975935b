"""Give a changed course a new version, and keep the last one for the students who have it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from harness.course.authoring.cells import put_back, sections
from harness.course.authoring.source import Course
from harness.notebook.ipynb import Cell, Document, dumped, read_file, read_or_empty
from harness.notebook.outline import EARLIER, FIRST, PACKAGE, Notebook, Task, age, tasks_in
from harness.system.text import digest

OUTLINE = Path("harness/lessons/outline.json")
KEPT = EARLIER.relative_to(PACKAGE.parent)
ONLY_FOR_STUDENTS = ("given", "edition")  # of our entries in a notebook's metadata

# What a version fixes. For each notebook: its tasks with their points, and its extra tasks.
Marks = dict[str, tuple[list[tuple[str, int]], list[tuple[str, int]]]]


def marks_of(notebooks: Iterable[Notebook]) -> Marks:
    def pairs(tasks: tuple[Task, ...]) -> list[tuple[str, int]]:
        return [(task.id, task.points) for task in tasks]

    return {each.stem: (pairs(each.tasks), pairs(each.deeper)) for each in notebooks}


def kept_marks(root: Path) -> dict[str, Marks]:
    found: dict[str, Marks] = {}
    for path in sorted((root / KEPT).glob("*/notebooks/**/*.ipynb")):
        version = path.relative_to(root / KEPT).parts[0]
        found.setdefault(version, {})[path.stem] = tasks_in(path)
    return found


def name_for(marks: Marks, known: dict[str, Marks]) -> str:
    """The name that these tasks and points had before, or else the next number and their hash.

    The hash keeps two instructors' courses apart, and both from a later version of ours.
    """
    names = sorted(known, key=age)
    new = f"{1 - age(names[0])[0]}-{digest(json.dumps(marks, sort_keys=True), 4)}"
    return next((name for name in names if known[name] == marks), new)


def keep(root: Path, last: tuple[Notebook, ...], worked: dict[Path, Document]) -> dict[Path, bytes]:
    """The files that let the last version still be graded, and updated from.

    Its solutions may have been edited since. So any task that it lacked is taken out, and any
    cell that has been deleted is taken from the students' copy.
    """
    files = {}
    for notebook in last:
        path = root / "notebooks" / notebook.path
        if not (released := read_or_empty(path)).course:
            raise ValueError(
                f"notebooks/{notebook.path.as_posix()} is missing or damaged, so version"
                f" {notebook.course} cannot be kept. Restore it, or undo your change to the tasks"
                " and points, release, and then make the change again."
            )
        if released.course != notebook.course:  # A release that was cut short has kept it already.
            continue
        solved = worked.get(notebook.path, released).cells
        had = {task.id for task in notebook.with_extras}
        added = [span for task, span in sections(solved).items() if task not in had]
        cells = [cell for at, cell in enumerate(solved) if not any(at in span for span in added)]
        gone = {cell.id for cell in released.cells} - {cell.id for cell in cells}
        cells = put_back(cells, released.cells, gone)
        ours = released.metadata["half_sentence"]
        ours = {key: ours[key] for key in ours if key not in ONLY_FOR_STUDENTS}
        folder = KEPT / notebook.course
        files[folder / "solutions" / notebook.path] = dumped(
            released.with_cells(cells, {"half_sentence": ours})
        )
        files[folder / "notebooks" / notebook.path] = path.read_bytes()
    return files


def with_dropped(course: Course, last: tuple[Notebook, ...], known: dict[str, Marks]) -> Course:
    """Each notebook also lists the tasks that only an earlier version has."""
    had = {each.stem: each.dropped + each.with_extras for each in last}

    def dropped(stem: str) -> Iterator[Task]:
        kept_in = {
            task: version
            for version in sorted(known, key=age, reverse=True)  # So that the newest stays.
            for tasks in known[version].get(stem, ())
            for task, _ in tasks
        }
        for task in had.get(stem, ()):
            if task.id in kept_in and task.id not in course.wording:
                yield replace(task, kept_in=kept_in[task.id])

    notebooks = (replace(each, dropped=tuple(dropped(each.stem))) for each in course.notebooks)
    return replace(course, notebooks=tuple(notebooks))


def dropped_cells(
    root: Path, last: tuple[Notebook, ...], notebook: Notebook
) -> dict[str, Sequence[Cell]]:
    """For each task that is back in this notebook, the worked cells of a version that had it."""
    listed = {task.id for task in notebook.with_extras}
    dropped = (task for each in last if each.path == notebook.path for task in each.dropped)
    return {
        task.id: read_file(root / KEPT / task.kept_in / "solutions" / notebook.path).cells
        for task in dropped
        if task.id in listed and task.kept_in != FIRST  # Its cells need another setup cell.
    }


def outline(course: Course, version: str) -> bytes:
    """What notebook/outline.py and lessons/plan.py read."""
    slots = {s.task: (minute, minute + s.minutes) for minute, _, s in course.steps() if s.task}
    notebooks = [{k: v for k, v in asdict(n).items() if k != "course"} for n in course.notebooks]
    fields = {"format": 1, "made_by": "release, from course.toml", "course": version}
    fields |= {"notebooks": notebooks, "slots": slots, "when_late": course.when_late()}
    return (json.dumps(fields, indent=1, ensure_ascii=False) + "\n").encode()
