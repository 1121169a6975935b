"""Read and write a worked notebook as plain JSON, and find a task's cells in it."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import nbformat

from harness.notebook.names import parsed

Json = dict[str, Any]

REGIONS = ("SOLUTION", "HIDDEN TESTS")
TASK_HEADING = re.compile(r"(?m)^(#+) Task: `(\w+)`.*")
HEADING = re.compile(r"(?m)^#+ ")
FENCED = re.compile(r"(?ms)^```.*?^```")


def read(path: Path) -> Json:
    """The notebook, refused if nbgrader would give it random ids or leak part of an answer."""
    try:
        notebook: Json = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error}).") from error
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise ValueError("it is JSON, but not a notebook.")
    for number, cell in enumerate(notebook["cells"], 1):
        if not isinstance(cell, dict) or not isinstance(cell.get("id"), str):
            raise ValueError(f"cell {number} has no id. Saving it in JupyterLab adds one.")
    for cell_id, count in Counter(cell["id"] for cell in notebook["cells"]).items():
        if count > 1:
            raise ValueError(f"{count} cells have the id {cell_id!r}.")
    try:
        nbformat.validate(notebook, version=4)
    except nbformat.ValidationError as error:
        raise ValueError(f"it is not a valid notebook: {error.message}") from error
    for number, cell in enumerate(notebook["cells"], 1):
        if fault := _fault(cell):
            raise ValueError(f"cell {number}, {cell['id']!r} {fault}.")
    return notebook


def _fault(cell: Json) -> str:
    for region in REGIONS:
        begins, ends = text(cell).count(f"BEGIN {region}"), text(cell).count(f"END {region}")
        if begins != ends:
            return f"has {begins} BEGIN {region} and {ends} END {region}"
    if "BEGIN SOLUTION" in text(cell) and not is_answer(cell):
        return "has solution markers, and is no task's answer cell. `new-task` makes one"
    return "" if parsed(code(cell)) else "is not valid Python. Run it to see why"


def dumped(notebook: Json) -> bytes:
    """As Jupyter saves it."""
    return (json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n").encode()


def text(cell: Json) -> str:
    return "".join(cell["source"])


def prose(cell: Json) -> str:
    return text(cell) if cell["cell_type"] == "markdown" else ""


def code(cell: Json) -> str:
    return text(cell) if cell["cell_type"] == "code" else ""


def with_text(cell: Json, source: str) -> Json:
    return cell if source == text(cell) else cell | {"source": source.splitlines(keepends=True)}


def is_answer(cell: Json) -> bool:
    return bool(cell["metadata"].get("nbgrader", {}).get("solution"))


def is_optional(cell: Json) -> bool:
    return "optional" in cell["metadata"].get("tags", ())


def new_cell(kind: str, cell_id: str, source: str, **metadata: object) -> Json:
    cell = {"cell_type": kind, "id": cell_id, "metadata": metadata, "source": []}
    unrun: Json = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return with_text(cell | unrun, source)


def sections(cells: list[Json]) -> dict[str, range]:
    """Each task's cells: from the one with its heading, past its check, to the next heading."""
    ids, found = [cell["id"] for cell in cells], {}
    headed = [at for at, cell in enumerate(cells) if HEADING.search(FENCED.sub("", prose(cell)))]
    for start, cell in enumerate(cells):
        if heading := TASK_HEADING.search(prose(cell)):
            check = f"{heading[2]}_check"
            last = ids.index(check) if check in ids else start
            found[heading[2]] = range(start, next((at for at in headed if at > last), len(cells)))
    return found
