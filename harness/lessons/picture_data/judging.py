"""What every picture needs, to judge a student's code: run it, and know what it should have said.

What a payload or a recorded reply really holds is worked out without the student's code.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from harness.document import Refusal, parse
from harness.lessons.checking.runner import Outcome, Runner, WrongShape
from harness.lessons.missing_cell_advice import what_is_needed
from harness.system.text import clip, is_cut_short
from harness.wire import Reply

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


def at_most(most: int, stream: Iterable[Any], who: str) -> list[Any]:
    """Its pieces. `who` is what a message calls the code that yields them."""
    pieces = list(islice(stream, most + 1))
    if len(pieces) > most:
        raise WrongShape(f"{who} seems to yield for ever, so it was stopped after {most} pieces.")
    return pieces


def require_callable(name: str, value: object, wanted: str) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be {wanted}, not a {type(value).__name__} object")


def name_of(code: object) -> str:
    name = str(getattr(getattr(code, "func", code), "__name__", "<"))
    return "your code" if name.startswith("<") else name


def whole_documents(payload: str | bytes) -> set[str | None] | None:
    """The canonical JSON of what may rightly be committed, or None if we cannot tell.

    The set is empty for a payload that is itself cut short.
    """
    data = payload.encode("utf-8", "surrogatepass") if isinstance(payload, str) else payload
    text = data.decode("utf-8-sig", "surrogateescape").strip()
    body, _, last_line = text.rpartition("\n")
    with suppress(Refusal):
        return {as_json(parse(text), sort_keys=True)}
    with suppress(Refusal):
        if lines := [parse(line) for line in text.split("\n") if line.strip()]:
            return {as_json(lines, sort_keys=True)}  # one document on each line
    if not last_line.lstrip().startswith("{"):  # Then it may be a terminator.
        with suppress(Refusal):
            return {as_json(parse(body), sort_keys=True)}
    return set() if _is_cut_document(text) or _is_cut_document(body) else None


def has_cut_json(reply: Reply) -> bool:
    """Whether its text, or a tool call's arguments, stop in the middle of a JSON document."""
    texts = [reply.text, *(call.arguments for call in reply.tool_calls)]
    return any(whole_documents(text) == set() for text in texts)


def _is_cut_document(text: str) -> bool:
    if text.startswith(("```", "~~~")):
        text = text.partition("\n")[2].rstrip("`~ \r\n")
    return bool(text) and is_cut_short(text)
