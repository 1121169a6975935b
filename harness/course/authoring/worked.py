"""Make a worked notebook say what course.toml says: its title, its tasks and their points."""

import re

from harness.course.authoring import dropping
from harness.course.authoring.cells import (
    TASK_HEADING,
    Json,
    code,
    is_optional,
    prose,
    sections,
    text,
    with_text,
)
from harness.course.authoring.source import COURSE, Course, counted, heading, number
from harness.course.invocation import COMMAND
from harness.notebook.answers import REGION, new_lines
from harness.notebook.ipynb import FORMAT_VERSION
from harness.notebook.names import names
from harness.notebook.outline import Notebook, Task

TITLE = re.compile(r"\A# .*(\n\n\*\*\d+ minutes?\..*)?")
LINK = re.compile(r"\[([^][]*)\](?=\(\S*\.ipynb\))")


def in_line(
    worked: Json,
    notebook: Notebook,
    course: Course,
    version: str,
    kept: dict[str, list[Json]],
    titles: dict[str, str],
) -> Json:
    """`kept` has the cells of each task that is back, and `titles` the new title for each old."""
    cells = _with_its_headings(_with_its_tasks(worked["cells"], notebook, kept), notebook, course)
    cells = [with_text(cell, relinked(text(cell), titles)) for cell in cells]
    ours = {"course": version, "notebook": notebook.stem, "version": FORMAT_VERSION}
    return worked | {"cells": cells, "metadata": worked["metadata"] | {"half_sentence": ours}}


def relinked(page: str, titles: dict[str, str]) -> str:
    """A link that gave a notebook's title gives its new one."""
    return LINK.sub(lambda link: f"[{titles.get(link[1], link[1])}]", page)


def _with_its_tasks(
    cells: list[Json], notebook: Notebook, kept: dict[str, list[Json]]
) -> list[Json]:
    listed = notebook.tasks + notebook.deeper
    wanted = [task.id for task in listed]
    for name in wanted:
        if name in kept and name not in sections(cells):
            cells = dropping.restore(cells, name, kept[name], wanted)
    # From the last one, so that no code is kept for a task that then goes too.
    for name in reversed(sections(cells)):
        if any(task.id == name for task in notebook.dropped):
            cells = dropping.drop(cells, name)
    found, by_id = list(sections(cells)), {cell["id"]: cell for cell in cells}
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
    for task in listed:
        _check_cells_of(task, by_id, task in notebook.deeper)
    return cells


def _check_cells_of(task: Task, cells: dict[str, Json], is_deeper: bool) -> None:
    for cell_id in (task.id, task.check_id):
        if cell_id not in cells:
            raise ValueError(
                f"the task {task.id} has no cell with the id {cell_id!r}. A cell that is copied"
                " and pasted gets a new id: undo that, and drag the cell instead."
            )
        if is_optional(cells[cell_id]) != is_deeper:
            need = "needs" if is_deeper else "is not an extra task's, so it must lose"
            raise ValueError(f"the cell {cell_id!r} {need} the tag `optional`.")
    if not REGION.search(text(cells[task.id])):
        raise ValueError(
            f"the cell {task.id!r} has no `### BEGIN SOLUTION`, so students would get the answer."
        )
    defining = [name for name in cells if task.defines in names(code(cells[name])).defines]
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


def _with_its_headings(cells: list[Json], notebook: Notebook, course: Course) -> list[Json]:
    by_id = {cell["id"]: cell for cell in cells}
    tasks = {task.id: task for task in notebook.tasks + notebook.deeper}
    question = f"{counted(notebook.minutes, 'minute')}. {course.question(notebook)}".strip()

    def task_heading(old: re.Match[str]) -> str:
        task = tasks[old[2]]
        lines = len(new_lines(text(by_id[task.id])))
        size = f"{'about ' * (lines > 1)}{counted(lines, 'line')}"
        points = f"{counted(task.points, 'point')}, " if task.points else ""
        return f"{old[1]} Task: `{task.id}` ({points}{size})"

    def rewritten(cell: Json) -> Json:
        if task := next((each for each in tasks.values() if each.check_id == cell["id"]), None):
            return _with_points(cell, None if task in notebook.deeper else task.points)
        if not prose(cell):
            return cell
        source = TASK_HEADING.sub(task_heading, prose(cell))
        if cell is cells[0]:
            source = TITLE.sub(lambda _: f"# {heading(notebook)}\n\n**{question}**", source)
        return with_text(cell, source)

    if not TITLE.match(prose(cells[0])):
        raise ValueError("its first cell must be text that begins with `# `, for the title.")
    return list(map(rewritten, cells))


def _with_points(check: Json, points: int | None) -> Json:
    """With None, nbgrader does not mark it."""
    metadata = {key: value for key, value in check["metadata"].items() if key != "nbgrader"}
    if points is not None:
        metadata["nbgrader"] = grading(check["id"], grade=True, locked=True, points=points)
    return check | {"metadata": metadata}


def grading(cell_id: str, **fields: object) -> Json:
    """nbgrader's metadata for a cell."""
    flags = dict.fromkeys(("grade", "locked", "solution", "task"), False)
    return {"grade_id": cell_id, "schema_version": 3, **flags, **fields}
