"""Write the call that runs one stop again, in the caller's own names."""

from pathlib import Path
from types import FrameType
from typing import Any

LONGEST_LITERAL = 300


def call_start(caller: FrameType, function: str, given: dict[str, Any]) -> str:
    """The call up to its last argument, which is `only`. Options left at None are left out."""
    names = {**caller.f_globals, **caller.f_locals}
    written = {key: _as_source(value, key, names) for key, value in given.items()}
    call = [written.pop("consumer"), written.pop("payload")]
    written["dialect"] = f'"{given["dialect"]}"'
    call += [f"{key}={source}" for key, source in written.items() if given[key]]
    return f"{function}({', '.join(call)}, "


def _as_source(value: object, parameter: str, names: dict[str, object]) -> str:
    """A short literal, or else the value's name. A lambda gets the name of the parameter."""
    literal = repr(value) if isinstance(value, str | dict | list | int | float) else ""
    literal = f"Path({str(value)!r})" if isinstance(value, Path) else literal
    if literal and len(literal) <= LONGEST_LITERAL:
        return literal
    own, owner = getattr(value, "__name__", ""), getattr(value, "__self__", None)
    found = [name for name in (own, *names) if names.get(name) is value]
    found += [f"{name}.{own}" for name in names if owner is not None and names[name] is owner]
    if not found and parameter == "payload":
        literal = literal or (repr(value) if len(repr(value)) <= LONGEST_LITERAL else "")
    return found[0] if found else literal or (own if own.isidentifier() else parameter)
