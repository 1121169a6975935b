"""What every dialect is read into."""

from dataclasses import dataclass, field
from typing import Any

from harness.verdict import Ending


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call as it arrived. `arguments` is raw JSON text, and may be cut short."""

    name: str
    arguments: str
    id: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    """All that a body said. It is also the last event of every stream."""

    text: str
    ending: Ending
    tool_calls: list[ToolCall]
    reason: str | None = None  # the provider's own word, such as "max_tokens"
    why: str = ""  # the ending in prose, with the provider's message after an error
    dialect: str | None = None  # None if the body stopped before it could be told
    output_tokens: int | None = None
    # The provider's error object, if it sent one.
    error: dict[str, Any] | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Text:
    """The next piece of the reply's text; never empty."""

    text: str


@dataclass(frozen=True, slots=True)
class CallPiece:
    """The next piece of the arguments of `Reply.tool_calls[index]`; it may be empty."""

    index: int
    name: str
    arguments: str


Event = Text | CallPiece | Reply
