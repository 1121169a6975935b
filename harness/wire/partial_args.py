"""Build a call's arguments from Gemini's `partialArgs`: values, each with a JSON path.

A path is `$`, then steps such as `.name`, `[0]` and `['a name']`. Text can come in several pieces
under one path.
"""

import json
import re
from typing import Any

from harness.system.text import parsed
from harness.wire.fields import BadStream, Json, excerpt, field
from harness.wire.pieces import Pieces

STEP = re.compile(r"""\.([^.\[]++)|\[(\d{1,9})\]|\[('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\]""")
MAX_STEPS = 100


class PartialArguments:
    def __init__(self) -> None:
        self._root: Json = {}
        self._open: set[tuple[str | int, ...]] = set()  # paths whose text will continue

    @property
    def awaits_more(self) -> bool:
        return bool(self._open)

    def as_json(self) -> str:
        return json.dumps(self._root, ensure_ascii=False, separators=(",", ":"), default=_text)

    def update(self, whole: Json) -> None:
        self._root.update(whole)

    def add(self, piece: Json) -> None:
        path = field(piece, "jsonPath", str)
        steps = _steps(path)
        values = [piece[key] for key in ("numberValue", "boolValue") if piece.get(key) is not None]
        if piece.get("stringValue") is not None or not (values or "nullValue" in piece):
            text = self._place(path, steps, Pieces())
            if more := field(piece, "stringValue", str):
                text.add(more)
        else:
            self._place(path, steps, values[0] if values else None)
        (self._open.add if field(piece, "willContinue", bool) else self._open.discard)(steps)

    def _place(self, path: str, steps: tuple[str | int, ...], value: Any) -> Any:
        """Put the value at its path, unless one is there. Return what is there now."""
        node: Any = self._root
        for step, after in zip(steps, [*steps[1:], None], strict=True):
            new = value if after is None else [] if isinstance(after, int) else {}
            if isinstance(step, str) and isinstance(node, dict):
                node = node.setdefault(step, new)
            elif isinstance(step, int) and isinstance(node, list) and step <= len(node):
                node += [new] * (step == len(node))
                node = node[step]
            else:
                raise _unreadable(path, "does not fit the arguments so far")
        if type(node) is not type(value) or not (isinstance(node, Pieces) or node == value):
            raise _unreadable(path, "has two values")
        return node


def _text(pieces: Pieces) -> str:
    pieces.release()
    return str(pieces)


def _steps(path: str) -> tuple[str | int, ...]:
    rest = path.removeprefix("$") if path.startswith("$") else f".{path}"
    steps: list[str | int] = []
    at = 0
    while len(steps) < MAX_STEPS and (step := STEP.match(rest, at)):
        name, index, quoted = step.groups()
        steps.append(name or (int(index) if index else _unquoted(quoted, path)))
        at = step.end()
    if not steps or at < len(rest):
        raise _unreadable(path, f"is not a path of up to {MAX_STEPS} steps")
    return tuple(steps)


def _unquoted(quoted: str, path: str) -> str:
    """A path's strings are JSON's, except that they may be in single quotes."""
    inner = re.sub(r"""\\.|\"""", lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), quoted[1:-1])
    if not isinstance(name := parsed(f'"{inner}"'), str):
        raise _unreadable(path, "has a name that cannot be read")
    return name


def _unreadable(path: str, what: str) -> BadStream:
    return BadStream(f"A tool call is unreadable: {excerpt(path)} {what}.")
