"""What a dialect's writer is given, and what it must provide."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.system.text import parsed
from harness.wire.fields import Json

MODEL = "practice-½"  # So that every stream has a multi-byte character to be cut inside.
OVERLOADED = "The practice endpoint is overloaded, on purpose."
REFUSAL = ("I cannot help ", "with that.")
NEW_REASON = "a_reason_nobody_knows"

End = Literal[
    "complete", "length", "error", "failed", "cut", "filter", "refusal", "refusal-stop", "unknown"
]

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass(frozen=True)
class Form:
    """What a request asked for, so far as that changes the reply's bytes."""

    dialect: str
    streamed: bool = True
    variant: str = ""  # a value of its writer's `variants`
    usage: bool = False  # token counts, where a stream has them only on request
    cap: int | None = None  # It shortens no reply, but a count that equals it is a sign of a cap.
    extra_tokens: int = 0  # added to both counts, to show where a client keeps them


@dataclass(frozen=True)
class ReplyPart:
    """A reply's text, or one tool call's arguments, in the pieces that it streams in."""

    pieces: tuple[str, ...]
    tool: str | None = None
    id: str = ""  # the call's id, if it is not to be made from its position

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def as_object(self) -> Json | None:
        return value if isinstance(value := parsed(self.text), dict) else None


@dataclass(frozen=True)
class Outgoing:
    """A reply to write: its content, how it ends, and the form that was asked for."""

    parts: list[ReplyPart]
    end: End
    form: Form
    hides_cap: bool = False

    @property
    def has_reason(self) -> bool:
        """Whether the provider ends it in good order, with a finish reason of some kind."""
        return self.end not in ("error", "failed", "cut")

    @property
    def pieces(self) -> list[str]:
        """Those of the text, which comes before any tool call."""
        return [piece for part in self.parts if part.tool is None for piece in part.pieces]

    @property
    def calls(self) -> list[ReplyPart]:
        return [part for part in self.parts if part.tool is not None]

    @property
    def whole_calls(self) -> list[tuple[str | None, Json]]:
        """Each tool's name and arguments, for dialects that send a call whole or not at all."""
        return [(c.tool, value) for c in self.calls if (value := c.as_object()) is not None]

    @property
    def input_tokens(self) -> int:
        return 1 + self.form.extra_tokens

    @property
    def tokens(self) -> int:
        """One for each piece, except that a "finished" reply is at its cap only if it hides one."""
        count = sum(len(part.pieces) for part in self.parts) + self.form.extra_tokens
        if self.hides_cap:
            return self.form.cap or count
        return count - 1 if self.end == "complete" and count == self.form.cap else count


@dataclass(frozen=True)
class Writer:
    stream: Callable[[Outgoing], Iterator[bytes]]  # the events of a streamed reply
    plain: Callable[[Outgoing], Json]  # the one body of a reply that has a reason
    error: Callable[[int, str], Json]  # the body of an HTTP error, from its status and message
    # Whether a request, with this path and this body, asks for a stream.
    streams: Callable[[str, Json], object] = lambda path, body: body.get("stream")
    content_type: str = "text/event-stream"  # any other is taken to have one event on each line
    # The routes whose events have another shape, each with a key that only those events have.
    variants: Mapping[str, str] = field(default_factory=dict)
    # The faults that only some providers have, of those in script.OPTIONAL.
    faults: tuple[str, ...] = ()


def encode(value: Json) -> bytes:
    """Some SDKs end a line at these three characters, and UTF-8 cannot hold half a surrogate."""
    text = _encode(value).replace("\x85", r"\u0085")
    text = text.replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
    return text.encode("utf-8", "backslashreplace")


def data(value: Json) -> bytes:
    return b"data: %b\n\n" % encode(value)


def named(value: Json) -> bytes:
    return b"event: %b\n%b" % (value["type"].encode("ascii"), data(value))
