"""The results folder, laid out as a standard nbgrader course.

An nbgrader assignment has one list of tasks, so each version of the course that the class used
is an assignment of its own. A student's notebook is in the one that it is marked on.

formgrader writes a notebook's Markdown, outputs and metadata, and a student's id, into its pages
as HTML. So what goes here is built from plain text alone, under an id that is safe anywhere.
"""

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness.grading.scoring.results import NotebookResult, Shown, StudentResult
from harness.notebook.outline import FIRST, file_of, graded, known, versions
from harness.system.files import write_whole

ASSIGNMENT = "workshop"
COURSE = "half-sentence"
MAIN_FILE = "course.json"  # Says which version ASSIGNMENT is.
LOCK = ".lock"
LMS = "lms"
FOLDERS = ("source", "release", "submitted", "autograded", "feedback", "records", "attempts", LMS)
# No such kernel exists. So nothing runs our copy of a student's notebook unasked, not even an
# nbgrader that has not read this folder's settings.
NO_KERNEL = {"name": "not-sandboxed", "display_name": "None", "language": "python"}
SAFE_ID = re.compile(r"\w([\w .@-]*\w)?")
LONGEST_FOLDER = 50
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Assignments:
    main: str  # The version that the folder was first used for.

    def name(self, course: str) -> str:
        return ASSIGNMENT if course == self.main else f"{ASSIGNMENT}-v{course}"


def assignments(out: Path, choose_main: Callable[[], str]) -> Assignments:
    path = out / MAIN_FILE
    if not path.exists():
        main = FIRST if (out / "gradebook.db").exists() else choose_main()
        write_whole(path, json.dumps({"version": 1, "course": main}).encode("utf-8"))
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] > 1:
            raise ValueError("a newer half-sentence wrote it, so upgrade this one")
        return Assignments(known(str(fields["course"])))
    except (KeyError, TypeError, json.JSONDecodeError):
        raise ValueError(f"{path} is damaged. Restore it, or use a new --out.") from None
    except ValueError as error:
        raise ValueError(f"{path} cannot be used: {error}.") from None


def add_assignment(out: Path, course: str, name: str) -> None:
    for ours, theirs in (("solutions", "source"), ("notebooks", "release")):
        for notebook in graded(course):
            write_whole(out / theirs / name / notebook.path, file_of(notebook, ours).read_bytes())


def refuse_two_gradebooks(out: Path) -> None:
    """Manual marks are kept nowhere else, and we cannot tell which of two has the newer ones."""
    if copy := min(out.glob("gradebook?*.db"), default=None):
        raise ValueError(
            f"{copy} may be a copy of gradebook.db, as a folder that is synced can leave. Keep the"
            f" one with your manual marks as gradebook.db, and move the other out of {out}."
        )


def saved(out: Path) -> Iterator[StudentResult]:
    """Every student that any run has graded here, one at a time."""
    for path in sorted((out / "records").glob("[!.]*.json")):
        student = StudentResult.load(path)
        if not (own := record(out, student.folder)).exists() or not own.samefile(path):
            raise ValueError(
                f"{path} is a copy of {own.name}, as a folder that is synced can leave. Keep the"
                f" newer of the two as {own.name}, and move the other out of records/. Then grade"
                " all of that student's uploads again."
            )
        yield student


def record(out: Path, folder: str) -> Path:
    return out / "records" / f"{folder}.json"


def page(out: Path, folder: str) -> Path:
    return out / "feedback" / f"{folder}.html"


def load(out: Path, folder: str) -> StudentResult | None:
    path = record(out, folder)
    return StudentResult.load(path) if path.exists() else None


def name_folders(students: Iterable[str], in_use: Iterable[str], out: Path) -> dict[str, str]:
    """A folder for each new student. No two differ only in case.

    A student who was dropped and has come back gets their old one, with any manual marks.
    """
    folders: dict[str, str] = {}
    taken = {folder.casefold() for folder in in_use}
    left = {path.name.casefold(): path.name for path in out.glob("autograded/*")}
    for student in sorted(students):
        folder = student
        # To `re`, the vowel signs of a script such as Devanagari are no part of a word.
        letters = "".join(c for c in student if not unicodedata.category(c).startswith("M"))
        if (
            not SAFE_ID.fullmatch(letters)
            or len(student) > LONGEST_FOLDER
            or WINDOWS_DEVICE.fullmatch(folder)
            or folder.casefold() in taken
            or left.get(folder.casefold(), folder) != folder
        ):
            digest = hashlib.sha256(student.encode("utf-8")).hexdigest()[:8]
            folder = re.sub(r"\W+", "_", student)[:40].strip("_") + f"_{digest}"
        while folder.casefold() in taken:  # A record can outlive the id that it was named for.
            folder += "_"
        folders[student] = folder
        taken.add(folder.casefold())
    return folders


def save(out: Path, student: StudentResult, assigned: Assignments) -> None:
    for result in student.notebooks:
        for step, outputs in (("submitted", False), ("autograded", True)):
            folder = out / step / student.folder / assigned.name(result.course)
            data = json.dumps(_notebook(result, outputs), indent=1).encode("utf-8")
            write_whole(folder / f"{result.stem}.ipynb", data)
    student.save(record(out, student.folder))


def withdraw(out: Path, folder: str, assignment: str, stem: str) -> None:
    """Remove our copies of a notebook, and the folders that this leaves empty."""
    for step in ("submitted", "autograded"):
        (out / step / folder / assignment / f"{stem}.ipynb").unlink(missing_ok=True)
        with suppress(OSError):  # It holds other notebooks.
            (out / step / folder / assignment).rmdir()
            (out / step / folder).rmdir()


@cache
def _released(stem: str, course: str) -> dict[str, Any]:
    path = file_of(versions()[course][stem], "notebooks")
    notebook: dict[str, Any] = json.loads(path.read_bytes())
    return notebook


def _notebook(result: NotebookResult, outputs: bool) -> dict[str, Any]:
    """The notebook for formgrader. If it could not be graded, a blank one to mark by hand."""
    released = _released(result.stem, result.course)
    ours = {cell["id"]: cell for cell in released["cells"]}
    if result.updated_to:  # The later version's cells, with the points of the one that counts.
        for cell in _released(result.stem, result.updated_to)["cells"]:
            marked = ours.get(cell["id"], {"metadata": {}})
            ours[cell["id"]] = cell | {"metadata": marked["metadata"]}
    shown = result.cells or [Shown(cell_id, "") for cell_id in ours]
    if notes := [f"Note: {note.text}." for note in result.all_notes]:
        shown = [Shown("", "text", "\n".join(notes)), *shown]
    cells = []
    for number, each in enumerate(shown):
        cell = dict(ours.get(each.official) or _own_cell(each, f"added-{number}"))
        if cell["cell_type"] == "code":
            cell["source"] = each.source or cell["source"]
            printed = {"output_type": "stream", "name": "stdout", "text": each.output}
            cell["outputs"] = [printed] if outputs and each.output else []
        cells.append(cell)
    return released | {"cells": cells, "metadata": released["metadata"] | {"kernelspec": NO_KERNEL}}


def _own_cell(shown: Shown, cell_id: str) -> dict[str, Any]:
    cell = {"id": cell_id, "metadata": {}, "source": shown.source}
    if shown.kind == "code":
        return cell | {"cell_type": "code", "execution_count": None}
    # On one line, so that no blank line can end the block and return to Markdown.
    text = re.sub(r"[^\w .,:]", lambda found: f"&#{ord(found[0])};", shown.source)
    return cell | {"cell_type": "markdown", "source": f"<pre>{text}</pre>"}
