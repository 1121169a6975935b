"""From a worked notebook to the students' copy, in three steps: read, in_line and for_students.

Each raises a ValueError for a mistake, in words that follow the notebook's name.
"""

import json
import logging
import re
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import ClearSolutions
from traitlets.config import Config

from harness.course.authoring.cells import (
    TASK_HEADING,
    drop,
    grading,
    is_answer,
    is_optional,
    restore,
    sections,
)
from harness.course.authoring.source import COURSE, Course, heading, number
from harness.course.invocation import COMMAND
from harness.notebook.answers import REGION, REPAIR, before_repair, new_lines
from harness.notebook.ipynb import (
    FORMAT_VERSION,
    Cell,
    Document,
    dumped,
    exact_digest,
    read_cell,
    read_notebook,
)
from harness.notebook.names import names, parsed
from harness.notebook.outline import Notebook, Task
from harness.system.text import counted

TITLE = re.compile(r"\A# .*(\n\n\*\*\d+ minutes?\..*)?")
LINK = re.compile(r"\[([^][]*)\](?=\(\S*\.ipynb\))")
STUB = "# YOUR CODE HERE\nraise NotImplementedError"
ASSIGNMENT = "workshop"
# A save in JupyterLab adds these: one names the author's Python, the other holds outputs.
SESSION = ("language_info", "widgets")


def read(path: Path) -> Document:
    """The notebook, refused if nbgrader would give it random ids or leak part of an answer."""
    try:
        worked = read_notebook(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{error}.") from error
    for place, cell in enumerate(worked.cells, 1):
        if not isinstance(cell.raw.get("id"), str):
            raise ValueError(f"cell {place} has no id. Saving it in JupyterLab adds one.")
    for cell_id, count in Counter(cell.id for cell in worked.cells).items():
        if count > 1:
            raise ValueError(f"{count} cells have the id {cell_id!r}.")
    try:
        nbformat.validate(worked.raw, version=4)
    except nbformat.ValidationError as error:
        raise ValueError(f"it is not a valid notebook: {error.message}") from error
    for place, cell in enumerate(worked.cells, 1):
        if fault := _fault(cell):
            raise ValueError(f"cell {place}, {cell.id!r} {fault}.")
    return worked


def _fault(cell: Cell) -> str:
    for region in ("SOLUTION", "HIDDEN TESTS"):
        begins, ends = cell.source.count(f"BEGIN {region}"), cell.source.count(f"END {region}")
        if begins != ends:
            return f"has {begins} BEGIN {region} and {ends} END {region}"
    if "BEGIN SOLUTION" in cell.source and not is_answer(cell):
        return "has solution markers, and is no task's answer cell. `new-task` makes one"
    return "" if parsed(cell.code) else "is not valid Python. Run it to see why"


def in_line(
    worked: Document,
    notebook: Notebook,
    course: Course,
    version: str,
    kept: dict[str, Sequence[Cell]],
    titles: dict[str, str],
) -> Document:
    """Make it say what course.toml says: its title, its tasks and their points.

    `kept` has the cells of each task that is back, and `titles` the new title for each old one.
    """
    cells = _with_its_tasks(list(worked.cells), notebook, kept)
    cells = _with_its_headings(cells, notebook, course)
    cells = [cell.saying(relinked(cell.source, titles)) for cell in cells]
    ours = {"course": version, "notebook": notebook.stem, "version": FORMAT_VERSION}
    return read_notebook(dumped(worked.with_cells(cells, {"half_sentence": ours})))


def relinked(page: str, titles: dict[str, str]) -> str:
    """A link that gave a notebook's title gives its new one."""
    return LINK.sub(lambda link: f"[{titles.get(link[1], link[1])}]", page)


def _with_its_tasks(
    cells: list[Cell], notebook: Notebook, kept: dict[str, Sequence[Cell]]
) -> list[Cell]:
    wanted = [task.id for task in notebook.with_extras]
    for name in wanted:
        if name in kept and name not in sections(cells):
            cells = restore(cells, name, kept[name], wanted)
    # From the last one, so that no code is kept for a task that then goes too.
    for name in reversed(sections(cells)):
        if any(task.id == name for task in notebook.dropped):
            cells = drop(cells, name)
    found, by_id = list(sections(cells)), {cell.id: cell for cell in cells}
    for name in (task.id for task in notebook.tasks if not notebook.folder):
        if name not in found and name not in by_id:
            raise ValueError(
                f"{COURSE} lists {name}, and the notebook has no cells for it. Did an old tab save"
                " over them? Restore the file, or get new cells to rewrite, with:"
                f" {COMMAND} new-task {name} --notebook {number(notebook)}"
            )
    if found != wanted:
        raise ValueError(
            f"its `## Task:` headings name {', '.join(found) or 'no task'}, but {COURSE} lists"
            f" {', '.join(wanted) or 'no task'}. The two must agree, and be in the same order."
        )
    for task in notebook.with_extras:
        _check_cells_of(task, by_id, task in notebook.deeper)
    return cells


def _check_cells_of(task: Task, cells: dict[str, Cell], is_deeper: bool) -> None:
    for cell_id in (task.id, task.check_id):
        if cell_id not in cells:
            raise ValueError(
                f"the task {task.id} has no cell with the id {cell_id!r}. A cell that is copied"
                " and pasted gets a new id: undo that, and drag the cell instead."
            )
        if is_optional(cells[cell_id]) != is_deeper:
            need = "needs" if is_deeper else "is not an extra task's, so it must lose"
            raise ValueError(f"the cell {cell_id!r} {need} the tag `optional`.")
    if not REGION.search(cells[task.id].source):
        raise ValueError(
            f"the cell {task.id!r} has no `### BEGIN SOLUTION`, so students would get the answer."
        )
    defining = [name for name in cells if task.defines in names(cells[name].code).defines]
    if copies := [name for name in defining if name != task.id]:
        raise ValueError(
            f"the cell {copies[0]!r} also defines `{task.defines}`, so students would get the"
            f" answer. It belongs in the cell {task.id!r} alone."
        )
    if not defining:
        raise ValueError(
            f"the cell {task.id!r} does not define `{task.defines}`. If you renamed it, change"
            f" `defines` in {task.id}.toml too."
        )


def _with_its_headings(cells: list[Cell], notebook: Notebook, course: Course) -> list[Cell]:
    by_id = {cell.id: cell for cell in cells}
    tasks = {task.id: task for task in notebook.with_extras}
    question = f"{counted(notebook.minutes, 'minute')}. {course.question(notebook)}".strip()

    def task_heading(old: re.Match[str]) -> str:
        task = tasks[old[2]]
        lines = len(new_lines(by_id[task.id].source))
        size = f"{'about ' * (lines > 1)}{counted(lines, 'line')}"
        points = f"{counted(task.points, 'point')}, " if task.points else ""
        return f"{old[1]} Task: `{task.id}` ({points}{size})"

    def rewritten(cell: Cell) -> Cell:
        if task := next((each for each in tasks.values() if each.check_id == cell.id), None):
            return _with_points(cell, None if task in notebook.deeper else task.points)
        if not cell.prose:
            return cell
        source = TASK_HEADING.sub(task_heading, cell.prose)
        if cell is cells[0]:
            source = TITLE.sub(lambda _: f"# {heading(notebook)}\n\n**{question}**", source)
        return cell.saying(source)

    if not TITLE.match(cells[0].prose):
        raise ValueError("its first cell must be text that begins with `# `, for the title.")
    return list(map(rewritten, cells))


def _with_points(check: Cell, points: int | None) -> Cell:
    """With None, nbgrader does not mark it."""
    metadata = {key: value for key, value in check.metadata.items() if key != "nbgrader"}
    if points is not None:
        metadata["nbgrader"] = grading(check.id, grade=True, locked=True, points=points)
    return read_cell(check.raw | {"metadata": metadata})


def for_students(worked: Document, name: str) -> Document:
    """Take out the answers and the hidden tests, with nbgrader's own converter.

    The repository is flat and nbgrader wants a course, so the work happens in a temporary one.
    """
    metadata = {key: value for key, value in worked.metadata.items() if key not in SESSION}
    config = Config({"ClearSolutions": {"code_stub": {"python": STUB}}})
    config.SaveCells.enabled = False  # Only grading needs the gradebook.
    silent = logging.Logger("release", logging.CRITICAL)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as course:
        folder = Path(course, "source", ASSIGNMENT)
        folder.mkdir(parents=True)
        (folder / name).write_bytes(dumped(worked.raw | {"metadata": metadata}))
        layout = CourseDirectory(root=course, assignment_id=ASSIGNMENT, log=silent)
        converter = _Converter(layout, config=config, log=silent, no_database=True)
        steps = converter.preprocessors
        converter.preprocessors = [_Starters if step is ClearSolutions else step for step in steps]
        converter.start()
        if converter.failure:
            raise ValueError(f"nbgrader says: {str(converter.failure).splitlines()[0]}")
        students = read_notebook(Path(course, "release", ASSIGNMENT, name).read_bytes())
    for cell in students.cells:
        if cell.kind == "code":  # nbgrader guards only a task's cells, which need the rest.
            cell.metadata["deletable"] = False
    # By these, `update` tells a later change of ours from what the student wrote.
    students.metadata.setdefault("half_sentence", {}).update(
        given={cell.id: cell.source for cell in students.cells},
        edition=exact_digest(json.dumps([cell.raw for cell in students.cells], sort_keys=True)),
    )
    return read_notebook(dumped(students.raw))


class _Starters(ClearSolutions):  # type: ignore[misc]
    """nbgrader leaves a blank for each solution. A repair cell gets its faulty code instead."""

    def preprocess_cell(self, cell: Any, resources: Any, cell_index: int) -> tuple[Any, Any]:
        worked = cell.source
        cell, resources = super().preprocess_cell(cell, resources, cell_index)
        if REPAIR in cell.metadata.get("tags", []):
            cell.source = before_repair(worked)
        return cell, resources


class _Converter(GenerateAssignment):  # type: ignore[misc]
    """Keeps the cause of a failure, which nbgrader would only log."""

    failure: BaseException | None = None

    def convert_single_notebook(self, notebook_filename: str) -> None:
        try:
            super().convert_single_notebook(notebook_filename)
        except Exception as error:
            self.failure = error.__context__ or error
