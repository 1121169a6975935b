"""A task's worked solution, read from the notebook that is its one source."""

import json

from harness.lessons.outline import Notebook, Task, material, notebook_of


def solved_cells(notebook: Notebook) -> dict[str, str]:
    """The text of each cell of the worked notebook, by the cell's id."""
    cells = json.loads((material("solutions") / notebook.path).read_bytes())["cells"]
    return {cell["id"]: "".join(cell["source"]) for cell in cells}


def solution_source(task: Task) -> str:
    source = solved_cells(notebook_of(task))[task.id]
    markers = ("### BEGIN SOLUTION", "### END SOLUTION")
    return "\n".join(line for line in source.splitlines() if line.strip() not in markers)
