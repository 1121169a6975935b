"""A notebook file as a list of cells. Saved outputs are dropped: only running the code counts."""

import json
import re
from dataclasses import dataclass
from typing import Any

from harness.grading.limits import NOTEBOOK_CELLS, NOTEBOOK_CHARACTERS
from harness.wire.text import is_cut_short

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
    document = Document(tuple(map(_cell, cells)), _text(_part(ours, "notebook")))
    if sum(len(cell.source) for cell in document.cells) > NOTEBOOK_CHARACTERS:
        raise ValueError(f"its cells hold more than {NOTEBOOK_CHARACTERS:,} characters")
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


def _cell(cell: Any) -> Cell:
    tags = _part(cell, "metadata", "tags")
    return Cell(
        kind="code" if _part(cell, "cell_type") == "code" else "markdown",
        source=_text(_part(cell, "source")).replace("\r\n", "\n"),
        id=_text(_part(cell, "id") or _part(cell, "metadata", "id")),  # Colab uses the second.
        grade_id=_text(_part(cell, "metadata", "nbgrader", "grade_id")),
        tags=tuple(map(_text, tags)) if isinstance(tags, list) else (),
    )


def _part(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(value: Any) -> str:
    lines = value if isinstance(value, list) else [value]
    text = "".join(line for line in lines if isinstance(line, str))
    return text.encode("utf-8", "replace").decode("utf-8")  # JSON allows half a surrogate pair.
