"""What a run did to a file: the items that it added, or else the whole of what it left."""

import json
from dataclasses import dataclass, field
from typing import Any

OPAQUE = "wrote bytes that differ in each run"


@dataclass(frozen=True, repr=False)
class Change:
    """One thing that a run did."""

    where: str  # such as "notes.txt" or "app.db: messages"
    value: Any
    destroys: bool = False  # It changed or removed something that was there.
    how: str = ""  # "created" or "removed", where the value alone does not say
    # What was there and what took its place. They may differ only by a time.
    replaced: tuple[Any, Any] | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        how = self.how or ("changed to" if self.destroys else "added")
        value = "" if self.how and self.value is None else f" {self.value!r}"
        where = self.where if self.where.isprintable() else repr(self.where)
        return f"{where}: {how}{value}"


def file_changes(name: str, old: bytes, new: bytes) -> list[Change]:
    if old == new:
        return []
    before, after = document(old), document(new)
    if after is not None and not old.strip():
        # One object on a line of its own is the start of JSON Lines.
        is_line = new.endswith(b"\n") and new.count(b"\n") == 1 and isinstance(after, dict)
        before = None if is_line or name.endswith(".jsonl") else type(after)()
    if before is None or after is None:
        if new.startswith(old):
            return [Change(name, line) for line in _lines(new[len(old) :])]
        before, after = _lines(old), _lines(new)
        if not (after and all(isinstance(line, dict | list) for line in before + after)):
            return [Change(name, _text(new), True, replaced=(_text(old), _text(new)))]
    added: list[Change] = []
    rest = _take_added(before, after, name, ": ", added)
    return added if rest == before else [Change(name, after, True, replaced=(before, rest)), *added]


def _take_added(old: Any, new: Any, where: str, joint: str, added: list[Change]) -> Any:
    """Move the keys and items that only `new` has to `added`, and return the rest of `new`.

    The rest equals `old` unless something was lost or altered. A new list or object is added empty
    and then filled, so that a history gives the same changes however far it has grown.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        rest = {}
        for key, part in new.items():
            inner = f"{where}{joint}{key}"
            if key in old:
                rest[key] = _take_added(old[key], part, inner, ".", added)
            elif isinstance(part, dict | list):
                added.append(Change(inner, None, how="created"))
                _take_added(type(part)(), part, inner, ".", added)
            else:
                added.append(Change(inner, part))
        return rest
    if isinstance(old, list) and isinstance(new, list):
        kept, others = 0, []
        for item in new:
            if kept < len(old) and item == old[kept]:
                kept += 1
            else:
                others.append(item)
        if kept < len(old):  # Some item is not as it was. It may only have grown.
            pairs = enumerate(zip(old, new, strict=False))
            others = new[len(old) :]
            old = [_take_added(a, b, f"{where}[{n}]", ".", added) for n, (a, b) in pairs]
        added += (Change(where, item) for item in others)
        return old
    return new


def document(data: str | bytes) -> Any:
    """The JSON object or list that `data` holds, or None."""
    try:
        value = json.loads(data, parse_constant=str)  # NaN would not equal itself.
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _text(data: bytes) -> str | bytes:
    try:
        return data if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return data


def _lines(data: bytes) -> list[Any]:
    """Each line, as JSON if it is that. Binary data is one piece."""
    if isinstance(_text(data), bytes):
        return [data]
    return [document(line) or line.decode() for line in data.splitlines()]
