"""Makes the students' notebooks from the solutions, with nbgrader's own converter.

The repository is flat and nbgrader wants a course, so the work happens in a temporary one.
"""

import json
import logging
import tempfile
from pathlib import Path
from typing import Any

from nbgrader.converters import GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from nbgrader.preprocessors import ClearSolutions
from traitlets.config import Config

from harness.course.authoring.cells import Json, text
from harness.notebook.answers import REPAIR, before_repair
from harness.notebook.ipynb import exact_digest

STUB = "# YOUR CODE HERE\nraise NotImplementedError"
ASSIGNMENT = "workshop"
# A save in JupyterLab adds these: one names the author's Python, the other holds outputs.
SESSION = ("language_info", "widgets")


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


def for_students(worked: Json, name: str) -> Json:
    """Raises a ValueError if nbgrader refuses the notebook."""
    metadata = {key: value for key, value in worked["metadata"].items() if key not in SESSION}
    notebook = worked | {"metadata": metadata}
    config = Config({"ClearSolutions": {"code_stub": {"python": STUB}}})
    config.SaveCells.enabled = False  # Only grading needs the gradebook.
    silent = logging.Logger("release", logging.CRITICAL)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as course:
        folder = Path(course, "source", ASSIGNMENT)
        folder.mkdir(parents=True)
        (folder / name).write_text(json.dumps(notebook), encoding="utf-8")
        layout = CourseDirectory(root=course, assignment_id=ASSIGNMENT, log=silent)
        converter = _Converter(layout, config=config, log=silent, no_database=True)
        steps = converter.preprocessors
        converter.preprocessors = [_Starters if step is ClearSolutions else step for step in steps]
        converter.start()
        if converter.failure:
            raise ValueError(f"nbgrader says: {str(converter.failure).splitlines()[0]}")
        students: Json = json.loads(Path(course, "release", ASSIGNMENT, name).read_bytes())
    for cell in students["cells"]:
        if cell["cell_type"] == "code":  # nbgrader guards only a task's cells, which need the rest.
            cell["metadata"]["deletable"] = False
    # By these, `update` tells a later change of ours from what the student wrote.
    students["metadata"].setdefault("half_sentence", {}).update(
        given={cell["id"]: text(cell) for cell in students["cells"]},
        edition=exact_digest(json.dumps(students["cells"], sort_keys=True)),
    )
    return students
