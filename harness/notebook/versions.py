"""The versions of the course that this kit can mark, and each one's tasks and points.

The current version is in the outline. An earlier one is a folder in earlier/, named after it,
where `release` kept its notebooks/ and solutions/. Its tasks and points are read from those.
"""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from harness.notebook.outline import (
    EARLIER,
    GRADED,
    NOTEBOOKS,
    TASKS,
    VERSION,
    Notebook,
    file_of,
)

FIRST = "1"  # Its notebooks, hand-ins and results name no version.
OLD_COPIES = "old"  # Where `update` and `fresh` keep the files that they replace.


def age(course: str) -> tuple[int, str]:
    """Sorts the newest first. `release` begins each name with the next number."""
    return -int(re.sub(r"\D.*", "", course) or 0), course


@cache
def versions() -> dict[str, dict[str, Notebook]]:
    """Each version's notebooks, by stem. The current version is first, and then the newest."""
    names = (path.parent.name for path in EARLIER.glob("*/notebooks"))
    found = {VERSION: {notebook.stem: notebook for notebook in NOTEBOOKS}}
    for course in sorted(set(names) - {VERSION}, key=age):
        kept = (replace(notebook, course=course) for notebook in NOTEBOOKS)
        found[course] = {n.stem: _with_tasks(n) for n in kept if file_of(n, "notebooks").is_file()}
    return found


def tasks_in(path: Path) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    """A released notebook's tasks with their points, and then those of its "Go deeper" part."""
    tasks, deeper = list[tuple[str, int]](), list[tuple[str, int]]()
    for cell in json.loads(path.read_bytes())["cells"]:
        if cell["id"].endswith("_check"):
            points = int(cell["metadata"].get("nbgrader", {}).get("points", 0))
            optional = "optional" in cell["metadata"].get("tags", ())
            (deeper if optional else tasks).append((cell["id"].removesuffix("_check"), points))
    return tasks, deeper


def _with_tasks(notebook: Notebook) -> Notebook:
    tasks, deeper = (
        tuple(replace(TASKS[task], points=points) for task, points in found if task in TASKS)
        for found in tasks_in(file_of(notebook, "notebooks"))
    )
    return replace(notebook, tasks=tasks, deeper=deeper)


def graded(course: str) -> list[Notebook]:
    return [versions()[course][notebook.stem] for notebook in GRADED]


def known(course: str) -> str:
    """Raises a ValueError for any other version, in words that follow a file's name."""
    if course not in versions():
        raise ValueError(
            f"it is from version {course[:40]!r} of the course, and this kit has only"
            f" {', '.join(reversed(versions()))}. Use the kit that it came from, or a newer one"
        )
    return course
