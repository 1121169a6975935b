"""A notebook file as a list of cells. Saved outputs earn nothing: only running the code does."""

import json
import re
from dataclasses import dataclass
from typing import Any

from harness.notebook.versions import FIRST
from harness.system.text import digest, is_cut_short

MIME = "application/vnd.half-sentence.check+json"  # A check's record, among a cell's outputs.
NOTEBOOK_CELLS = 1000
NOTEBOOK_CHARACTERS = 500_000  # Of code. Text cells and saved outputs do not count.
FORMAT_VERSION = 2  # Of our entry in a notebook's metadata.
MERGE_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


@dataclass(frozen=True)
class Cell:
    kind: str
    source: str
    id: str = ""
    grade_id: str = ""
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Document:
    cells: tuple[Cell, ...]
    claims: str = ""  # Which of our notebooks its metadata says that it is.
    course: str = ""  # And which version of the course.
    updated_from: tuple[str, ...] = ()  # The versions that it was in, before `update`.
    saved_passes: frozenset[str] = frozenset()  # The tasks whose saved check says "passed".
    passed_before_update: frozenset[str] = frozenset()  # Those whose answer is still the same.
    given: tuple[tuple[str, str], ...] = ()  # Each cell's id and text, as it was handed out.
    edition: str = ""  # A digest of those cells, which any change to them changes.


def exact_digest(source: str) -> str:
    """What `update` keeps of an answer that had passed, since it clears the outputs."""
    return digest(source.replace("\r\n", "\n").strip(), 16)


def read_notebook(data: bytes) -> Document:
    """Raises a ValueError that names the cause, in words that follow the file's name."""
    try:
        notebook = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(_why_unreadable(data, error)) from None
    cells = _part(notebook, "cells")
    if not isinstance(cells, list):
        raise ValueError("it is JSON, but not a notebook of format 4")
    if len(cells) > NOTEBOOK_CELLS:
        raise ValueError(f"it has more than {NOTEBOOK_CELLS} cells")
    ours = _part(notebook, "metadata", "half_sentence")
    if isinstance(version := _part(ours, "version"), int) and version > FORMAT_VERSION:
        raise ValueError("it comes from a newer half-sentence, so upgrade this one")
    read, course = tuple(map(_cell, cells)), _part(ours, "course")
    passed, given = _part(ours, "passed_before_update"), _part(ours, "given")
    document = Document(
        read,
        claims=_text(_part(ours, "notebook")),
        course=_text(str(course)) if course is not None else FIRST if version == 1 else "",
        updated_from=tuple(map(_text, _list(_part(ours, "updated_from")))),
        saved_passes=_saved_passes(cells),
        passed_before_update=frozenset(
            cell.id for cell in read if _part(passed, cell.id) == exact_digest(cell.source)
        ),
        given=tuple((i, _text(given[i])) for i in given) if isinstance(given, dict) else (),
        edition=_text(_part(ours, "edition")),
    )
    if sum(len(cell.source) for cell in read if cell.kind == "code") > NOTEBOOK_CHARACTERS:
        raise ValueError(f"its code cells hold more than {NOTEBOOK_CHARACTERS:,} characters")
    return document


def _why_unreadable(data: bytes, error: Exception) -> str:
    start = data[:200].decode("utf-8-sig", "replace").strip("\0 \t\r\n")
    if not start:
        return "it is empty"
    if MERGE_MARKER.search(data):
        return "it holds git's merge conflict markers"
    if isinstance(error, UnicodeDecodeError) and error.end < len(data):
        return "it is not UTF-8 text"
    if not start.startswith("{"):
        return "it is a web page or other text, not a notebook"
    if isinstance(error, RecursionError):
        return "it is nested too deeply to read, or is cut short"
    if is_cut_short(data):
        return "it is cut short (truncated)"
    return f"its JSON is damaged at line {getattr(error, 'lineno', 1)}"


def _saved_passes(cells: list[Any]) -> frozenset[str]:
    outputs = (output for cell in cells for output in _list(_part(cell, "outputs")))
    records = (_part(output, "data", MIME) for output in outputs)
    return frozenset(_text(_part(r, "task")) for r in records if _part(r, "passed") is True)


def _cell(cell: Any) -> Cell:
    return Cell(
        kind="code" if _part(cell, "cell_type") == "code" else "markdown",
        source=_text(_part(cell, "source")).replace("\r\n", "\n"),
        id=_text(_part(cell, "id") or _part(cell, "metadata", "id")),  # Colab uses the second.
        grade_id=_text(_part(cell, "metadata", "nbgrader", "grade_id")),
        tags=tuple(map(_text, _list(_part(cell, "metadata", "tags")))),
    )


def _part(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    lines = value if isinstance(value, list) else [value]
    text = "".join(line for line in lines if isinstance(line, str))
    return text.encode("utf-8", "replace").decode("utf-8")  # JSON allows half a surrogate pair.
