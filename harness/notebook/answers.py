"""A task's worked solution and its starter, read from the notebook that is their one source.

A starter has a blank where the solution has a region. A cell tagged `repair` starts as code
that runs and is wrong: each region becomes the lines in it that begin with `# was:`, if any.
"""

import difflib
import re
from dataclasses import replace

from harness.notebook.ipynb import Cell
from harness.notebook.names import same_code
from harness.notebook.outline import VERSION, Notebook, Task, notebook_of, read_ours

REPAIR = "repair"
REGION = re.compile(r"(?ms)^ *### BEGIN SOLUTION\n(.*?)^ *### END SOLUTION$\n?")
WAS = re.compile(r"(?m)^( *)# was: ?(.*)\n")


def is_starter(source: str, starter: Cell) -> bool:
    """Whether an answer is still the code that was given to repair. Comments do not count.

    A blank needs no such rule: the check meets its NotImplementedError.
    """
    return REPAIR in starter.tags and same_code(source, starter.source)


def starter_of(task: Task, course: str = VERSION) -> Cell:
    """The task's cell as that version hands it out."""
    notebook = worked_in(task) if course == VERSION else replace(notebook_of(task), course=course)
    return {cell.id: cell for cell in read_ours(notebook, "notebooks").cells}[task.id]


def solved_cells(notebook: Notebook) -> dict[str, str]:
    """The code of each cell of the worked notebook, by the cell's id."""
    return read_ours(notebook, "solutions").code


def worked_in(task: Task) -> Notebook:
    """The task's notebook, in the last version of the course that had the task."""
    return replace(notebook_of(task), course=task.kept_in or VERSION)


def worked_cell(task: Task) -> str:
    return solved_cells(worked_in(task))[task.id]


def solution_source(task: Task) -> str:
    return as_solved(worked_cell(task))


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
