"""A task's worked solution and its starter, read from the notebook that is their one source.

A starter has a blank where the solution has a region. A cell tagged `repair` starts as code
that runs and is wrong: each region becomes the lines in it that begin with `# was:`, if any.
"""

import difflib
import json
import re
from dataclasses import replace
from typing import Any

from harness.notebook.outline import VERSION, Notebook, Task, file_of, notebook_of

REPAIR = "repair"
REGION = re.compile(r"(?ms)^ *### BEGIN SOLUTION\n(.*?)^ *### END SOLUTION$\n?")
WAS = re.compile(r"(?m)^( *)# was: ?(.*)\n")


def solved_cells(notebook: Notebook) -> dict[str, str]:
    """The text of each cell of the worked notebook, by the cell's id."""
    return {name: "".join(cell["source"]) for name, cell in _cells(notebook).items()}


def worked_in(task: Task) -> Notebook:
    """The task's notebook, in the last version of the course that had the task."""
    return replace(notebook_of(task), course=task.kept_in or VERSION)


def worked_cell(task: Task) -> str:
    return solved_cells(worked_in(task))[task.id]


def solution_source(task: Task) -> str:
    return as_solved(worked_cell(task))


def starter_source(task: Task, course: str = VERSION) -> str | None:
    """The code that this version gives to repair. None if the task has blanks instead."""
    notebook = worked_in(task) if course == VERSION else replace(notebook_of(task), course=course)
    cell = _cells(notebook)[task.id]
    is_repair = REPAIR in cell["metadata"].get("tags", [])
    return before_repair("".join(cell["source"])) if is_repair else None


def as_solved(source: str) -> str:
    """The worked answer, without its markers or the code that it replaced."""
    return REGION.sub(lambda region: WAS.sub("", region[1]), source).rstrip("\n")


def before_repair(source: str) -> str:
    def old_lines(region: re.Match[str]) -> str:
        return "".join(f"{indent}{line}".rstrip() + "\n" for indent, line in WAS.findall(region[1]))

    return REGION.sub(old_lines, source).rstrip("\n")


def new_lines(source: str) -> list[str]:
    """The lines of the worked answer that the student's cell lacks."""
    changes = difflib.ndiff(before_repair(source).splitlines(), as_solved(source).splitlines())
    return [change[2:] for change in changes if change.startswith("+")]


def _cells(notebook: Notebook) -> dict[str, Any]:
    cells = json.loads(file_of(notebook, "solutions").read_bytes())["cells"]
    return {cell["id"]: cell for cell in cells}
