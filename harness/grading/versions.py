"""The versions of the course that this kit can mark, and each one's tasks and points.

The current version is in the outline. An earlier one is a folder in earlier/, named after it,
with a copy of its notebooks/ and solutions/. Its tasks and points are read from those notebooks.
"""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from harness.lessons.outline import (
    CHECKED_TASK,
    GRADED,
    NOTEBOOKS,
    TASKS,
    VERSION,
    Notebook,
    Task,
    material,
)

EARLIER = Path(__file__).resolve().parent / "earlier"
FIRST = "1"  # Its notebooks, hand-ins and results name no version.
OLD_COPIES = "old"  # Where `update` and `fresh` keep the files that they replace.


@cache
def versions() -> dict[str, dict[str, Notebook]]:
    """Each version's notebooks, by stem. The current version is first, and then the newest."""
    names = (path.parent.name for path in EARLIER.glob("*/notebooks"))
    found = {VERSION: {notebook.stem: notebook for notebook in NOTEBOOKS}}
    for course in sorted(set(names) - {VERSION}, key=lambda name: (len(name), name), reverse=True):
        kept = (replace(notebook, course=course) for notebook in NOTEBOOKS)
        found[course] = {n.stem: _with_tasks(n) for n in kept if file_of(n, "notebooks").is_file()}
    return found


def file_of(notebook: Notebook, kind: str) -> Path:
    """Its copy in `notebooks` or in `solutions`."""
    folder = material(kind) if notebook.course == VERSION else EARLIER / notebook.course / kind
    return folder / notebook.path


def _with_tasks(notebook: Notebook) -> Notebook:
    tasks, deeper = list[Task](), list[Task]()
    for cell in json.loads(file_of(notebook, "notebooks").read_bytes())["cells"]:
        if cell["id"] in CHECKED_TASK:
            points = int(cell["metadata"].get("nbgrader", {}).get("points", 0))
            optional = "optional" in cell["metadata"].get("tags", ())
            (deeper if optional else tasks).append(
                replace(TASKS[CHECKED_TASK[cell["id"]]], points=points)
            )
    return replace(notebook, tasks=tuple(tasks), deeper=tuple(deeper))


def graded(course: str) -> list[Notebook]:
    return [versions()[course][notebook.stem] for notebook in GRADED]


def known(course: str) -> str:
    """Raises a ValueError for any other version, in words that follow a file's name."""
    if course not in versions():
        raise ValueError(
            f"it is from version {course[:40]!r} of the course, and this kit has only"
            f" {' and '.join(reversed(versions()))}. Use the kit that it came from, or a newer one"
        )
    return course
