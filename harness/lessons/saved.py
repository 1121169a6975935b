"""What a student's notebook file says of their work. One that cannot be read says nothing."""

import json
import re
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from harness.lessons.predictions import Question
from harness.notebook.filenames import on_disk
from harness.notebook.outline import CHECKED_TASK, VERSION
from harness.notebook.read import MIME, exact_digest
from harness.notebook.versions import FIRST

CHOICE_MIME = "application/vnd.half-sentence.choice+json"
PREDICTS = re.compile(r"""predict\(["'](\w+)""")


@dataclass(frozen=True)
class Saved:
    stamp: str = ""  # It changes whenever the file is written. It is empty if there is no file.
    course: str = VERSION
    updated_from: tuple[str, ...] = ()  # the versions that it was in before
    untouched: bool = False  # Jupyter has never saved it.
    cells: frozenset[str] = frozenset()  # the digest of each cell's text
    passed: dict[str, bool] = field(default_factory=dict)  # by task: its outputs, or else `update`
    asks: frozenset[str] = frozenset()  # the names of its predictions
    choices: tuple[str, ...] = ()  # the ids of the choices that its outputs show


def digest(text: str) -> str:
    """The same for two texts that differ only in the whitespace between words."""
    return sha256(" ".join(text.split()).encode("utf-8", "replace")).hexdigest()[:16]


def choice_id(question: Question, chosen: int) -> str:
    """Made from the words, so that a choice is never applied to a question that has changed."""
    return digest(f"{question.text} {question.choices[chosen].text}")


def choice_record(question: Question, chosen: int) -> dict[str, object]:
    """Saved in the notebook under CHOICE_MIME."""
    return {"version": 1, "choice": choice_id(question, chosen)}


def read_saved(path: Path) -> Saved:
    path = on_disk(path)
    try:
        status = path.stat()
    except OSError:
        return Saved()
    return _read(path, f"{status.st_mtime_ns} {status.st_size}")


@lru_cache(maxsize=16)
def _read(path: Path, stamp: str) -> Saved:
    try:
        notebook = json.loads(path.read_bytes())
        metadata, cells = notebook["metadata"], notebook["cells"]
        ours = metadata.get("half_sentence", {"course": VERSION})
        # A task's own check cell comes last, so that it outweighs a check in any other cell.
        ordered = sorted(cells, key=lambda cell: cell.get("id") in CHECKED_TASK)
        checks = [each for each in _records(ordered, MIME) if each["state"] != "not_defined"]
        sources = ["".join(cell["source"]) for cell in cells]
        held = set(map(exact_digest, sources))
        before = ours.get("passed_before_update", {})
        kept = {task: True for task in before if before[task] in held}
        return Saved(
            stamp,
            course=str(ours.get("course", FIRST)),
            updated_from=tuple(map(str, ours.get("updated_from", ()))),
            untouched="language_info" not in metadata,
            cells=frozenset(map(digest, sources)),
            passed=kept | {check["task"]: check["passed"] is True for check in checks},
            asks=frozenset(PREDICTS.findall("\n".join(sources))),
            choices=tuple(str(each["choice"]) for each in _records(cells, CHOICE_MIME)),
        )
    except Exception:  # The file may hold anything at all.
        return Saved(stamp)


def _records(cells: list[Any], mime: str) -> list[Any]:
    bundles = (output.get("data", {}) for cell in cells for output in cell.get("outputs", ()))
    return [each[mime] for each in bundles if mime in each and each[mime]["version"] == 1]
