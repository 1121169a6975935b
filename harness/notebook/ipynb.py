"""Read and write an .ipynb file. A student's file may hold anything, so no field is trusted."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.system.text import digest, is_cut_short

Json = dict[str, Any]

# What `check` and `predict` leave among a cell's outputs.
MIME = "application/vnd.half-sentence.check+json"
CHOICE_MIME = "application/vnd.half-sentence.choice+json"
NOTEBOOK_CELLS = 1000
NOTEBOOK_CHARACTERS = 500_000  # Of code. Text cells and saved outputs do not count.
FORMAT_VERSION = 2  # Of our entry in a notebook's metadata. Format 1 meant version 1 of the course.
NOTEBOOK_START = re.compile(rb'[^{]{0,64}\{.*"(cells|nbformat)"\s*:', re.DOTALL)
MERGE_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


class Damaged(ValueError):
    """The file is no notebook at all. One that is only too large or too new is not damaged."""


@dataclass(frozen=True)
class Cell:
    kind: str  # "code" or "markdown"
    source: str
    id: str = ""
    grade_id: str = ""
    tags: tuple[str, ...] = ()
    raw: Json = field(default_factory=dict, compare=False, repr=False)  # Copy it to change it.

    @property
    def code(self) -> str:
        return self.source if self.kind == "code" else ""

    @property
    def prose(self) -> str:
        return "" if self.kind == "code" else self.source

    @property
    def metadata(self) -> Json:
        return _dict(self.raw.get("metadata"))

    def saying(self, source: str) -> "Cell":
        """A copy with this text."""
        return self if source == self.source else read_cell(with_text(self.raw, source))

    def records(self, mime: str) -> list[Json]:
        """Its saved outputs of this type. They earn no marks: only running the code does."""
        found = (_part(output, "data", mime) for output in _list(self.raw.get("outputs")))
        return [record for record in found if isinstance(record, dict)]


@dataclass(frozen=True)
class Document:
    cells: tuple[Cell, ...]
    claims: str = ""  # Which of our notebooks its metadata says that it is.
    course: str = ""  # And which version of the course.
    updated_from: tuple[str, ...] = ()  # The versions that it was in, before `update`.
    passed_before_update: frozenset[str] = frozenset()  # Those whose answer is still the same.
    given: tuple[tuple[str, str], ...] = ()  # Each cell's id and text, as it was handed out.
    edition: str = ""  # A digest of those cells, which any change to them changes.
    raw: Json = field(default_factory=dict, compare=False, repr=False)  # Copy it to change it.

    @property
    def code(self) -> dict[str, str]:
        """The text of each code cell in order, by its id, or by its number if it has none."""
        cells = enumerate(self.cells, 1)
        return {cell.id or str(n): cell.source for n, cell in cells if cell.kind == "code"}

    @property
    def metadata(self) -> Json:
        return _dict(self.raw.get("metadata"))

    @property
    def saved_passes(self) -> frozenset[str]:
        """The tasks for which a saved check says "passed"."""
        records = (record for cell in self.cells for record in cell.records(MIME))
        return frozenset(_text(r.get("task")) for r in records if r.get("passed") is True)

    def with_cells(self, cells: Iterable[Cell], metadata: Json | None = None) -> Json:
        """Its JSON, with these cells in place of its own, and these entries in its metadata."""
        raw_cells = [cell.raw for cell in cells]
        return self.raw | {"cells": raw_cells, "metadata": self.metadata | (metadata or {})}


def read_notebook(data: bytes) -> Document:
    """Raises a ValueError that names the cause, in words that follow the file's name."""
    try:
        notebook = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Damaged(_why_unreadable(data, error)) from None
    raw_cells = _part(notebook, "cells")
    if not isinstance(raw_cells, list):
        raise Damaged("it is JSON, but not a notebook of format 4")
    if len(raw_cells) > NOTEBOOK_CELLS:
        raise ValueError(f"it has more than {NOTEBOOK_CELLS} cells")
    ours = _dict(_part(notebook, "metadata", "half_sentence"))
    if isinstance(version := ours.get("version"), int) and version > FORMAT_VERSION:
        raise ValueError("it comes from a newer half-sentence, so upgrade this one")
    cells, course = tuple(map(read_cell, raw_cells)), ours.get("course")
    if sum(len(cell.source) for cell in cells if cell.kind == "code") > NOTEBOOK_CHARACTERS:
        raise ValueError(f"its code cells hold more than {NOTEBOOK_CHARACTERS:,} characters")
    passed = _dict(ours.get("passed_before_update"))
    return Document(
        cells,
        claims=_text(ours.get("notebook")),
        course=_text(str(course)) if course is not None else "1" if version == 1 else "",
        updated_from=tuple(map(_text, _list(ours.get("updated_from")))),
        passed_before_update=frozenset(
            cell.id for cell in cells if passed.get(cell.id) == exact_digest(cell.source)
        ),
        given=tuple((name, _text(text)) for name, text in _dict(ours.get("given")).items()),
        edition=_text(ours.get("edition")),
        raw=notebook,
    )


def read_cell(cell: Any) -> Cell:
    return Cell(
        kind="code" if _part(cell, "cell_type") == "code" else "markdown",
        source=_text(_part(cell, "source")).replace("\r\n", "\n"),
        id=_text(_part(cell, "id") or _part(cell, "metadata", "id")),  # Colab uses the second.
        grade_id=_text(_part(cell, "metadata", "nbgrader", "grade_id")),
        tags=tuple(map(_text, _list(_part(cell, "metadata", "tags")))),
        raw=_dict(cell),
    )


def looks_like_a_notebook(data: bytes) -> bool:
    """Whether it starts as one does. It may still be damaged."""
    return bool(NOTEBOOK_START.match(data))


def read_file(path: Path) -> Document:
    """The same for a file, which is read again only once it has changed."""
    return _read_file(path, stamp_of(path))


def read_or_empty(path: Path) -> Document:
    """A file that is missing or cannot be used has no cells."""
    with suppress(OSError, ValueError):
        return read_file(path)
    return Document(())


def stamp_of(path: Path) -> str:
    """It changes whenever the file is written. It is empty if there is no file."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_mtime_ns} {status.st_size}"
    return ""


@lru_cache(maxsize=64)
def _read_file(path: Path, stamp: str) -> Document:
    return read_notebook(path.read_bytes())


def dumped(notebook: Json) -> bytes:
    """The file, as Jupyter would save it."""
    text = json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True) + "\n"
    return text.encode("utf-8", "replace")


def new_notebook(cells: list[Json]) -> Json:
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}


def new_cell(kind: str, cell_id: str, source: str, **metadata: object) -> Json:
    unrun: Json = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return with_text({"cell_type": kind, "id": cell_id, "metadata": metadata, **unrun}, source)


def with_text(cell: Json, source: str) -> Json:
    return cell | {"source": source.splitlines(keepends=True)}


def with_run(cell: Json, source: str, printed: str) -> Json:
    """A code cell with this text, if any, and this output. Any other cell stays as it is."""
    if cell["cell_type"] != "code":
        return cell
    output = {"output_type": "stream", "name": "stdout", "text": printed}
    return cell | {"source": source or cell["source"], "outputs": [output] if printed else []}


def exact_digest(source: str) -> str:
    """What `update` keeps of an answer that had passed, since it clears the outputs."""
    return digest(source.replace("\r\n", "\n").strip(), 16)


def loose_digest(text: str) -> str:
    """The same for two texts that differ only in the whitespace between words."""
    return digest(" ".join(text.split()), 16)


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


def _part(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _dict(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    lines = value if isinstance(value, list) else [value]
    text = "".join(line for line in lines if isinstance(line, str))
    return text.encode("utf-8", "replace").decode("utf-8")  # JSON allows half a surrogate pair.
