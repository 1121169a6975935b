"""`fresh`, `update` and `hand-in` for the browser edition's Workshop menu. See menu.js.

A command runs on a copy of the browser's files, in a scratch folder. The page then stores what
changed. Files come and go by path, in the form in which JupyterLite stores them.
"""

import base64
import io
import json
import os
import re
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness.course.invocation import COMMAND
from harness.course.packing import own_id, pack
from harness.course.update import reminder, update
from harness.course.workspace import fill, fresh
from harness.grading.limits import COPIES
from harness.grading.scoring.attempts import NotebookAttempt, attempts
from harness.grading.scoring.copies import saved_work
from harness.notebook.outline import GRADED, NOTEBOOKS, Notebook, file_of

Stored = dict[str, Any]


def run(request: str) -> str:
    """Answer in JSON: what the command said, the files that it changed, and any download."""
    asked, said = json.loads(request), io.StringIO()
    with TemporaryDirectory() as scratch, redirect_stdout(said):
        folder = Path(scratch).resolve()
        for name, file in asked["files"].items():
            if file["type"] != "directory":
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(_data(file))
        fill(folder)  # The browser stores only what was saved. The rest comes from the site.
        before = _contents(folder)
        try:
            answer = COMMANDS[asked["command"]](asked["argument"], folder)
            after = _contents(folder)
        except ValueError as error:
            print(error)
            answer, after = {"failed": True}, before
    changed = [name for name in after if name not in before or after[name] != before[name]]
    # What is new comes first, so an old copy is safe before its notebook is replaced.
    changed.sort(key=lambda name: name in before)
    changes: list[tuple[str, Stored | None]] = [(n, _stored(n, after[n])) for n in changed]
    changes += [(name, None) for name in before if name not in after]
    return json.dumps(answer | {"said": _for_the_page(said.getvalue(), folder), "changes": changes})


def _hand_in(student: str, folder: Path) -> Stored:
    """Nothing is scored here. So every different attempt goes in, and `grade` counts the best."""
    student, work, chosen = own_id(student), saved_work([folder]), dict[str, NotebookAttempt]()
    for notebook in GRADED:
        found = list(islice(attempts(notebook, work).values(), COPIES))
        begun = {each.copy.file.name: each for each in found if each.copy.code}
        chosen |= begun or {each.copy.file.name: each for each in found[:1]}
        if not found:
            print(f"Warning: {notebook.stem} is not in the zip.")
        elif not begun:
            print(f"Warning: you have written nothing in {notebook.stem}.")
        elif len(begun) > 1:
            print(f"These are all in the zip, and the best one counts: {', '.join(begun)}")
        for note in sorted(work.unusable.get(notebook, ())):
            print(f"Warning: {note.text}.")
    extras = [each.path for each in NOTEBOOKS if each not in GRADED and _is_begun(each, folder)]
    packed = pack(student, folder, chosen, extras)
    print(*packed.notes, *packed.warnings, sep="\n")
    print(f"Your browser is downloading {packed.name}. Upload that file, or keep it as a copy.")
    return {"download": {"name": packed.name, "data": base64.b64encode(packed.data).decode()}}


def _is_begun(notebook: Notebook, folder: Path) -> bool:
    path = folder / notebook.path
    return path.is_file() and path.read_bytes() != file_of(notebook, "notebooks").read_bytes()


COMMANDS: dict[str, Callable[[str, Path], Stored]] = {
    "fresh": lambda notebook, folder: {"failed": bool(fresh(notebook, folder))},
    "update": lambda _, folder: {"failed": bool(update(folder))},
    "reminder": lambda _, folder: {"isBehind": bool(reminder(folder))},
    "hand-in": _hand_in,
}


def _for_the_page(said: str, folder: Path) -> list[str]:
    """The page has no terminal and no scratch folder, and it reloads open notebooks by itself."""
    said = re.sub(f"`{re.escape(COMMAND)} fresh .*?`", "Workshop > Start a Notebook Again", said)
    said = said.replace(f"{folder}{os.sep}", "").replace(str(folder), "Your work")
    return [line for line in said.splitlines() if line and "Reload Notebook" not in line]


def _contents(folder: Path) -> dict[str, bytes | None]:
    """A folder has no bytes, and comes before its files."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in sorted(folder.rglob("*"))
    }


def _data(file: Stored) -> bytes:
    if file["format"] == "base64":
        return base64.b64decode(file["content"])
    text: str = file["content"]
    if file["format"] == "json":  # As `release` writes it, so that `fresh` knows a fresh copy.
        text = json.dumps(text, indent=1, ensure_ascii=False) + "\n"
    return text.encode("utf-8", "backslashreplace")


def _stored(path: str, data: bytes | None) -> Stored:
    """It is `created` now, which tells each tab that another file has taken this name."""
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    file: Stored = {"name": Path(path).name, "path": path, "created": now, "last_modified": now}
    file |= {"writable": True, "mimetype": "", "size": len(data or b"")}
    if data is None:
        return file | {"type": "directory", "format": "json", "content": None}
    if path.endswith(".ipynb"):
        with suppress(ValueError):
            return file | {"type": "notebook", "format": "json", "content": json.loads(data)}
    return file | {"type": "file", "format": "base64", "content": base64.b64encode(data).decode()}
