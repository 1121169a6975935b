"""What every dialect is written from."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

MODEL = "practice-½"  # So that every stream has a multi-byte character to be cut inside.
CREATED = 1_700_000_000
OVERLOADED = "The practice endpoint is overloaded, on purpose."

Json = dict[str, Any]
End = Literal["complete", "length", "error", "failed", "cut"]

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
# Some SDKs end a line at the first three, and UTF-8 cannot hold half a surrogate pair.
_NEEDS_ESCAPE = re.compile(r"[\x85\u2028\u2029\ud800-\udfff]")


@dataclass(frozen=True)
class Form:
    """What a request asked for, so far as that changes the reply's bytes."""

    dialect: str
    streamed: bool = True
    usage: bool = False  # openai-chat's last chunk, which has no choices
    generate: bool = False  # Ollama's /api/generate, not /api/chat


@dataclass(frozen=True)
class Part:
    """A reply's text, or one tool call's arguments, in the pieces that it streams in."""

    pieces: tuple[str, ...]
    tool: str | None = None

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    def as_object(self) -> Json | None:
        """The arguments, for dialects that send them whole or not at all."""
        try:
            value = json.loads(self.text)
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None


def text_of(parts: list[Part]) -> str:
    return "".join(part.text for part in parts if part.tool is None)


def tokens(parts: list[Part]) -> int:
    return sum(len(part.pieces) for part in parts)


def encode(value: Json) -> bytes:
    text = _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", _encode(value))
    return text.encode("utf-8")


def data(value: Json) -> bytes:
    return b"data: %b\n\n" % encode(value)


def named(value: Json) -> bytes:
    return b"event: %b\n%b" % (value["type"].encode("ascii"), data(value))
