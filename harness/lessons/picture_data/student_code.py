"""What every picture does with a student's code: check it, run it, and read its gate's verdict."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.lessons.checking.runner import Outcome, Runner, WrongShape
from harness.lessons.missing_cell_advice import what_is_needed
from harness.system.text import clip

GateClass = Callable[[list[str]], Any]  # Called with the required fields, it gives a new gate.


class Skipped(Exception):
    """There is nothing to draw yet. The message says what to do first."""


class PictureRunner(Runner):
    """Raises Skipped, where a Runner would note the same crash at every cut."""

    def __init__(self) -> None:
        super().__init__()
        self._own_errors: set[str] = set()  # Each is looked into only once: that reads files.

    def run(self, action: Callable[[], Any]) -> Outcome:
        outcome = super().run(action)
        if outcome.out_of_memory:  # What the code keeps between calls could double at each cut.
            raise Skipped(f"Your code cannot be drawn. {outcome.error}")
        if outcome.raised is not None and outcome.error not in self._own_errors:
            if advice := what_is_needed(outcome.raised):
                raise Skipped(advice)
            self._own_errors.add(outcome.error)
        return outcome


def as_json(value: Any, *, sort_keys: bool = False) -> str | None:
    """JSON text, which tells 1 from true where == does not. None if the value is not JSON."""
    try:
        return json.dumps(value, ensure_ascii=False, sort_keys=sort_keys)
    except (TypeError, ValueError, RecursionError):
        return None


@dataclass(frozen=True)
class Answer:
    """What finish() returned, copied as text before the gate can change it."""

    ok: bool
    pair: str
    why: str
    value: Any
    document: str  # the value, to be shown
    canonical: str | None  # the value, to be compared


def read_answer(result: Any) -> Answer:
    if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[0], str)):
        raise WrongShape(f"finish() returned {clip(repr(result))}, not a pair such as ('ok', doc).")
    status, value = result
    return Answer(
        ok=status == "ok",
        pair=clip(repr((status, value))),
        why=clip(str(getattr(result, "why", ""))),
        value=value,
        document=as_json(value) or clip(repr(value)),
        canonical=as_json(value, sort_keys=True),
    )


def require_callable(name: str, value: object, wanted: str) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be {wanted}, not a {type(value).__name__} object")


def name_of(code: object) -> str:
    name = str(getattr(getattr(code, "func", code), "__name__", "<"))
    return "your code" if name.startswith("<") else name
