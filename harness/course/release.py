"""Makes the students' notebooks from the solutions, with nbgrader's own converter.

The repository is flat and nbgrader wants a course, so the work happens in a temporary one.
"""

import json
import logging
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import ClearSolutions
from traitlets.config import Config

from harness.course.workspace import files_under
from harness.jobs.files import write_whole
from harness.lessons.answers import REPAIR, before_repair
from harness.lessons.outline import material

STUB = "# YOUR CODE HERE\nraise NotImplementedError"
ASSIGNMENT = "workshop"
REGIONS = ("SOLUTION", "HIDDEN TESTS")
# A save in JupyterLab adds these: one names the author's Python, the other holds outputs.
SESSION_METADATA = ("language_info", "widgets")


def release(*, check: bool = False, root: Path | None = None) -> int:
    """Rebuild notebooks/ from solutions/ under `root`, or with `check` only report drift."""
    root = root or material("solutions").parent
    if root.name == "material" and root.parent.name == "harness" and not check:
        raise ValueError("This copy is installed as a package. Run `release` in a git clone.")
    wanted = generate(root / "solutions")
    target = root / "notebooks"
    found = {name: (target / name).read_bytes() for name in files_under(target)}
    drift = sorted(name for name in wanted | found if wanted.get(name) != found.get(name))
    for name in drift:
        shown = f"notebooks/{name.as_posix()}"
        if check:
            kind = "missing" if name not in found else "differs" if name in wanted else "stale"
            print(f"{kind:8}{shown}")
        elif name in wanted:
            write_whole(target / name, wanted[name])
            print(f"wrote   {shown}")
        else:
            (target / name).unlink()
            print(f"removed {shown}")
    if check and drift:
        print("notebooks/ does not match solutions/. Run: python workshop.py release")
        return 1
    print(f"notebooks/ matches solutions/ ({len(wanted)} files).")
    return 0


def generate(solutions: Path) -> dict[Path, bytes]:
    """The students' version of each file under `solutions`, by its relative path."""
    names = files_under(solutions)
    if not any(name.suffix == ".ipynb" for name in names):
        raise ValueError(f"There are no notebooks in {solutions}.")
    released = {}
    for name in names:
        source = solutions / name
        try:
            released[name] = _convert(source) if name.suffix == ".ipynb" else source.read_bytes()
        except ValueError as error:
            raise ValueError(
                f"Cannot release solutions/{name.as_posix()}, so nothing was written: {error}"
            ) from error
    return released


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


def _convert(source: Path) -> bytes:
    notebook = _read(source)
    config = Config({"ClearSolutions": {"code_stub": {"python": STUB}}})
    config.SaveCells.enabled = False  # Only grading needs the gradebook.
    silent = logging.Logger("release", logging.CRITICAL)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as course:
        folder = Path(course, "source", ASSIGNMENT)
        folder.mkdir(parents=True)
        (folder / source.name).write_text(json.dumps(notebook), encoding="utf-8")
        layout = CourseDirectory(root=course, assignment_id=ASSIGNMENT, log=silent)
        converter = _Converter(layout, config=config, log=silent, no_database=True)
        steps = converter.preprocessors
        converter.preprocessors = [_Starters if step is ClearSolutions else step for step in steps]
        converter.start()
        if converter.failure:
            raise ValueError(f"nbgrader says: {str(converter.failure).splitlines()[0]}")
        # Reading as text turns the line ends that Windows wrote into LF.
        return Path(course, "release", ASSIGNMENT, source.name).read_text("utf-8").encode("utf-8")


def _read(source: Path) -> dict[str, Any]:
    """The notebook, refused if nbgrader would give it random ids or leak part of an answer."""
    try:
        notebook: dict[str, Any] = json.loads(source.read_bytes())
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
    for cell in notebook["cells"]:
        text = "".join(cell["source"])
        for region in REGIONS:
            begins, ends = text.count(f"BEGIN {region}"), text.count(f"END {region}")
            if begins != ends:
                raise ValueError(
                    f"cell {cell['id']!r} has {begins} BEGIN {region} and {ends} END {region}."
                )
    for key in SESSION_METADATA:
        notebook["metadata"].pop(key, None)
    return notebook
