"""What the model says in a sweep: the user's payload, or else a reply written from the request."""

import codecs
import re
from dataclasses import replace
from functools import cache

from harness.endpoint.practice.asked import has_result
from harness.endpoint.practice.script import Payload, Script
from harness.endpoint.practice.written import reply_for
from harness.verdict import Ending
from harness.wire.fields import Json

# What gives JSON its shape: a key, an escape, a literal or an exponent. Or else any character.
_SHAPE_OR_CHARACTER = re.compile(
    r'"(?:[^"\\\n]|\\.){0,200}"\s*:|\\u[0-9a-fA-F]{4}|\\.|\b(?:true|false|null)\b|(?<=\d)[eE]|(.)'
)


class Conversation:
    """One reply for each model call of the uncut run, for code that makes several.

        Conversation(ToolCall("pay", '{"amount": 12500}'), "Paid.")

    A turn is any payload, a ToolCall, or a list of ToolCalls that are made at once.
    """

    def __init__(self, *turns: Payload) -> None:
        if not turns:
            raise ValueError("A Conversation needs at least one turn.")
        self.turns = turns

    def __repr__(self) -> str:
        return f"Conversation({', '.join(map(repr, self.turns))})"


class Replies:
    """The script for each request. A payload that is not a Conversation answers every one, except
    that a tool's result gets a written reply, so that an agent comes to its end."""

    def __init__(self, payload: Payload | Conversation | None, tool: str | None) -> None:
        if isinstance(payload, Conversation) and tool is not None:
            raise ValueError("In a Conversation, give a ToolCall as the turn: leave out the tool.")
        turns = payload.turns if isinstance(payload, Conversation) else (payload,)
        self._given = [_finished(Script(turn, tool)) for turn in turns if turn is not None]
        self.tool, self.are_written = tool, payload is None
        self.turns = len(turns) if isinstance(payload, Conversation) else None
        self.dialects = {script.dialect for script in self._given}  # those of recordings
        # A Script keeps the bytes that it has written, so each is made once.
        self._written = cache(Script)
        self._with_ids = cache(_with_ids)
        self.variant = cache(_variant)

    def script(self, turn: int, dialect: str, body: Json, repeats: int = 0) -> Script:
        """`repeats` counts how often the turn's whole reply has been had already.

        A model gives each tool call a new id, in a later turn and when it is asked again.
        """
        if self.turns:
            script = self._given[turn]
        elif self.are_written or (self._given[0].parts[-1].tool and has_result(body)):
            reply = reply_for(dialect, body, self.tool)
            call = (reply, None) if isinstance(reply, str) else (reply.arguments, reply.name)
            script = self._written(*call)
        else:
            script = self._given[0]
        is_as_given = script.dialect or not (turn or repeats)
        return script if is_as_given else self._with_ids(script, f"call_{turn}_{repeats}")


def _with_ids(script: Script, stem: str) -> Script:
    parts = enumerate(script.parts)
    return Script.of([replace(part, id=part.id or f"{stem}_{index}") for index, part in parts])


def _variant(script: Script, *, other_text: bool) -> Script:
    """What a failed attempt streams. It has other ids, and other text of the same shape."""
    parts = [replace(part, id=f"lost_{index}") for index, part in enumerate(script.parts)]
    if other_text:
        parts = [replace(part, pieces=varied(part.pieces)) for part in parts]
    return Script.of(parts)


def varied(pieces: tuple[str, ...]) -> tuple[str, ...]:
    """Other letters and digits, in pieces of the same sizes. JSON keeps its keys, and is valid."""
    text = _SHAPE_OR_CHARACTER.sub(lambda m: _other(m[1]) if m[1] else m[0], "".join(pieces))
    characters = iter(text)
    return tuple("".join(next(characters) for _ in piece) for piece in pieces)


def _other(character: str) -> str:
    """A far character, not the next one: with that, row 1 of a list would become its row 2."""
    if character in "0123456789":
        return str((int(character) + 4) % 9 + 1)  # Never 0, which may not start a number.
    if character.isascii():
        return codecs.encode(character, "rot13")
    neighbour = chr(ord(character) ^ 1)  # It has as many bytes.
    return neighbour if neighbour.isprintable() and character.isprintable() else character


def _finished(script: Script) -> Script:
    if script.ending not in (Ending.complete, Ending.unknown):
        raise ValueError(
            f"The recording's ending is '{script.ending}', and a sweep needs a finished reply to "
            "stop. The `inspect` command says why."
        )
    return script
