"""A task's worked solution, read from the notebook that is its one source."""

import json

from harness.lessons.outline import NOTEBOOKS, Task, material


def solution_source(task: Task) -> str:
    notebook = next(notebook for notebook in NOTEBOOKS if task in notebook.tasks)
    cells = json.loads((material("solutions") / notebook.path).read_bytes())["cells"]
    source = "".join(next(cell["source"] for cell in cells if cell["id"] == task.id))
    markers = ("### BEGIN SOLUTION", "### END SOLUTION")
    return "\n".join(line for line in source.splitlines() if line.strip() not in markers)
