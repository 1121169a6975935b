"""Compare what runs committed, and work out what one run added to a store."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from harness.system.text import parsed


def same(one: Any, other: Any) -> bool:
    """`==`, except that objects with no `==` of their own are compared by their attributes."""
    if one is other:
        return True
    kind = type(one)
    if kind is type(other) and kind in (list, tuple):
        return len(one) == len(other) and all(map(same, one, other))
    by_identity = not any("__eq__" in vars(base) for base in kind.__mro__[:-1])
    if by_identity and kind is type(other) and hasattr(one, "__dict__"):
        one, other = vars(one), vars(other)
    try:
        return bool(one == other)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"Commits are compared with ==, and a {kind.__name__} cannot be ({error}). "
            "Give plain data, such as a dict or a list."
        ) from None


def snapshot(value: Any) -> Any:
    """A copy. The consumer may reuse one list in every run, and that always equals itself."""
    try:
        return copy.deepcopy(value)
    except (TypeError, copy.Error):  # such as a list of sqlite3.Row
        return copy.copy(value) if isinstance(value, list | dict) else value


def added(before: Any, after: Any) -> Any:
    """What a run added to a list or a text, or else the new state, or None if nothing changed."""
    can_grow = type(before) is type(after) and isinstance(after, list | tuple | str | bytes)
    if can_grow and same(after[: len(before)], before):
        return after[len(before) :] or None
    return None if same(before, after) else after


def rows_of(written: Any) -> list[Any]:
    """A list's items count one by one, and any other value whole."""
    if written is None:
        return []
    return written if isinstance(written, list) and written else [written]


def without(rows: list[Any], others: list[Any]) -> list[Any]:
    """The rows that are left when each of `others` takes away one equal row."""
    left = list(rows)
    for other in others:
        found = next((index for index, row in enumerate(left) if same(row, other)), None)
        if found is not None:
            del left[found]
    return left


def same_rows(one: Any, other: Any) -> bool:
    """Whether two runs wrote the same, in any order."""
    ours, theirs = rows_of(one), rows_of(other)
    return len(ours) == len(theirs) and not without(ours, theirs)


def leaves(value: Any, path: tuple[object, ...] = ()) -> Iterator[tuple[object, object]]:
    """Each part of a value that is not empty, with the keys that lead to it."""
    if isinstance(value, str) and isinstance(inner := parsed(value), dict | list):
        value = inner
    elif isinstance(getattr(value, "__dict__", None), dict):
        value = vars(value)
    has_parts = isinstance(value, dict | Sequence) and not isinstance(value, str | bytes)
    if has_parts and len(path) < 8:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, (*path, key))
    elif value is not None and not (isinstance(value, str | bytes) and not value.strip()):
        yield path, value
