"""The course's notebooks, tasks and points, in each version that this kit can mark.

`release` writes the current version to outline.json, together with the notebooks. So an edit to
course.toml that has not been released changes no mark, and a mistake in one stops no check.
An earlier version is a folder in earlier/, where `release` kept its notebooks/ and solutions/.
"""

import json
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from harness.notebook.ipynb import Document, read_file

PACKAGE = Path(__file__).resolve().parent.parent  # the folder harness/
EARLIER = PACKAGE / "grading" / "earlier"  # Each earlier version's notebooks/ and solutions/.
RELEASED = json.loads((PACKAGE / "lessons" / "outline.json").read_bytes())
VERSION: str = RELEASED["course"]  # of the course: it fixes the tasks and their points
FIRST = "1"  # Its notebooks, hand-ins and results name no version.
OLD_COPIES = "old"  # Where `update` and `fresh` keep the files that they replace.


@dataclass(frozen=True)
class Task:
    id: str  # also the nbgrader id of its answer cell
    points: int
    defines: str  # the name that the answer cell must define
    kept_in: str = ""  # If it has been dropped: the last version that had it.

    @property
    def check_id(self) -> str:
        """The nbgrader id of the cell that checks this task."""
        return f"{self.id}_check"


@dataclass(frozen=True)
class Notebook:
    stem: str
    title: str
    minutes: int
    tasks: tuple[Task, ...]
    folder: str = ""
    deeper: tuple[Task, ...] = ()  # The extra tasks at its end, which carry no marks.
    dropped: tuple[Task, ...] = ()  # Students who began an earlier version still have these.
    course: str = VERSION  # Grading also knows earlier ones: see `versions`.

    @property
    def path(self) -> Path:
        """Where it lies under solutions/, notebooks/ and a working folder."""
        return Path(self.folder, f"{self.stem}.ipynb")

    @property
    def with_extras(self) -> tuple[Task, ...]:
        """Its tasks, and then its extra tasks."""
        return self.tasks + self.deeper

    @property
    def points(self) -> int:
        return sum(task.points for task in self.tasks)


def notebooks_in(released: dict[str, Any]) -> tuple[Notebook, ...]:
    def notebook(fields: dict[str, Any]) -> Notebook:
        lists = ("tasks", "deeper", "dropped")
        tasks = {name: tuple(Task(**task) for task in fields[name]) for name in lists}
        return Notebook(**dict(fields, **tasks), course=released["course"])

    return tuple(map(notebook, released["notebooks"]))


NOTEBOOKS = notebooks_in(RELEASED)
GRADED = tuple(notebook for notebook in NOTEBOOKS if not notebook.folder)
EXTRAS = tuple(notebook for notebook in NOTEBOOKS if notebook.folder)
_HOMES = {task: each for each in NOTEBOOKS for task in each.with_extras + each.dropped}
TASKS = {task.id: task for task in _HOMES}
TASK_OF = {task.defines: task for task in TASKS.values()}  # by the name that its answer defines
CHECKED_TASK = {task.check_id: task.id for task in TASKS.values()}

LIVE_CELL = "live"  # The id and the tag of the one cell that may reach a network.


def notebook_of(task: Task) -> Notebook:
    return _HOMES[TASKS[task.id]]


def file_of(notebook: Notebook, kind: str) -> Path:
    """Its copy in `notebooks` or in `solutions`."""
    folder = material(kind) if notebook.course == VERSION else EARLIER / notebook.course / kind
    return folder / notebook.path


def read_ours(notebook: Notebook, kind: str) -> Document:
    """What that copy holds."""
    return read_file(file_of(notebook, kind))


def material(name: str) -> Path:
    """`solutions`, `notebooks` or `requirements.txt`: inside a wheel, or beside a checkout."""
    bundled = PACKAGE / "material" / name
    return bundled if bundled.exists() else PACKAGE.parent / name


def is_the_kits(folder: Path) -> bool:
    """Whether this folder holds the kit's own notebooks, where no student's files may be left."""
    return folder.resolve() in map(material, ("solutions", "notebooks"))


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
    for cell in read_file(path).cells:
        if cell.id.endswith("_check"):
            points = int(cell.metadata.get("nbgrader", {}).get("points", 0))
            found = deeper if "optional" in cell.tags else tasks
            found.append((cell.id.removesuffix("_check"), points))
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
