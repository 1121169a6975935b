"""The course as it was last released: its notebooks, their minutes, and each task's points.

`release` writes outline.json from course.toml, together with the notebooks. So an edit that has
not been released changes no mark, and a mistake in one stops no student's check.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parent.parent  # the folder harness/
EARLIER = PACKAGE / "grading" / "earlier"  # Each earlier version's notebooks/ and solutions/.
RELEASED = json.loads((PACKAGE / "lessons" / "outline.json").read_bytes())
VERSION: str = RELEASED["course"]  # of the course: it fixes the tasks and their points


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
    course: str = VERSION  # Grading also knows earlier versions: see versions.py.

    @property
    def path(self) -> Path:
        """Where it lies under solutions/, notebooks/ and a working folder."""
        return Path(self.folder, f"{self.stem}.ipynb")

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
_HOMES = {task: each for each in NOTEBOOKS for task in each.tasks + each.deeper + each.dropped}
TASKS = {task.id: task for task in _HOMES}
CHECKED_TASK = {task.check_id: task.id for task in TASKS.values()}

LIVE_CELL = "live"  # The id and the tag of the one cell that may reach a network.


def notebook_of(task: Task) -> Notebook:
    return _HOMES[TASKS[task.id]]


def file_of(notebook: Notebook, kind: str) -> Path:
    """Its copy in `notebooks` or in `solutions`."""
    folder = material(kind) if notebook.course == VERSION else EARLIER / notebook.course / kind
    return folder / notebook.path


def material(name: str) -> Path:
    """`solutions`, `notebooks` or `requirements.txt`: inside a wheel, or beside a checkout."""
    bundled = PACKAGE / "material" / name
    return bundled if bundled.exists() else PACKAGE.parent / name


def is_the_kits(folder: Path) -> bool:
    """Whether this folder holds the kit's own notebooks, where no student's files may be left."""
    return folder.resolve() in map(material, ("solutions", "notebooks"))
