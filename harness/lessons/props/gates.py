"""Gates that checks give to a student's code. They behave, and are named, like the student's."""

import json
from contextlib import suppress
from typing import Any

from harness.gate import SyntaxGate

Pair = tuple[Any, ...]


class StreamGate:
    """A right answer to notebook 2."""

    def __init__(self, required: list[str]) -> None:
        self.required = required
        self.pieces: list[str] = []

    def feed(self, piece: str) -> None:
        self.pieces.append(piece)

    def finish(self) -> Pair:
        return self.judge("".join(self.pieces))

    def judge(self, text: str) -> Pair:
        gate = SyntaxGate(self.required)
        gate.feed(text)
        return tuple(gate.finish())


class Eager(StreamGate):
    """Says ok to anything, even to nothing."""

    def judge(self, text: str) -> Pair:
        return "ok", text


class Mute(StreamGate):
    """Never says ok."""

    def judge(self, text: str) -> Pair:
        return "partial", len(text)


class Lenient(StreamGate):
    """Notebook 1's parser, behind a check for the fields."""

    def judge(self, text: str) -> Pair:
        import jiter

        with suppress(ValueError):
            return super().judge(json.dumps(jiter.from_json(text.encode(), partial_mode=True)))
        return "partial", len(text)


class Brace(StreamGate):
    """Says ok whenever the text ends in a closing brace."""

    def judge(self, text: str) -> Pair:
        return ("ok", text) if text.endswith("}") else ("partial", len(text))


class Forgetful(StreamGate):
    """Keeps only the last piece."""

    def feed(self, piece: str) -> None:
        self.pieces = [piece]


class Fragile(StreamGate):
    """Raises on text that does not parse."""

    def judge(self, text: str) -> Pair:
        return "ok", json.loads(text)


class OnceGate:
    """A right answer to notebook 4's first task, with the attributes that its starter has."""

    def __init__(self, required: list[str]) -> None:
        self.inner = SyntaxGate(required)
        self.aborted = False
        self.committed: Pair | None = None

    def feed(self, piece: str) -> None:
        if self.committed:
            raise RuntimeError("feed after commit")
        if not self.aborted:
            self.inner.feed(piece)

    def abort(self) -> Pair:
        self.aborted = not self.committed
        return self.committed or ("aborted", 0)

    def finish(self) -> Pair:
        if self.aborted:
            return "aborted", 0
        if self.committed:
            raise RuntimeError("finish after commit")
        verdict = self.inner.finish()
        if verdict.ok:
            self.committed = verdict
        return verdict


BROKEN = (Eager, Mute, Lenient, Brace, Forgetful, Fragile)
GATES = {"sound": StreamGate} | {gate.__name__.lower(): gate for gate in BROKEN}


def practice_gate(name: str) -> type[StreamGate]:
    """A gate class to try a sweep on: "sound", or one that is broken in the way its name says."""
    if name not in GATES:
        raise ValueError(f"{name!r} is not a practice gate: use one of {', '.join(GATES)}")
    return GATES[name]
