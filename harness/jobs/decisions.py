"""How an attempt can end, and what the runner does next.

Ask whether the same request could do better. After a transport fault it could, so `retry` sends
it again, from scratch. After a cap it would be capped again, so `shrink` asks for less. And when
a person, a policy or the provider has said no, asking again is wrong: `stop`.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple


class Decision(NamedTuple):
    action: Literal["commit", "retry", "shrink", "stop"]
    meaning: str


DECISIONS: Mapping[str, Decision] = MappingProxyType(
    {
        "ok": Decision("commit", "The gate accepted the document."),
        "cut": Decision("retry", "The connection failed, or the stream stopped before its end."),
        "error": Decision("retry", "The provider reported an error inside the stream."),
        "http_408": Decision("retry", "The server timed out."),
        "http_429": Decision("retry", "The server is limiting requests."),
        "http_5xx": Decision("retry", "The server failed."),
        "length": Decision("shrink", "A token cap stopped the reply."),
        "no_terminator": Decision("shrink", "The reply ended without its terminator."),
        "too_large": Decision("shrink", "The reply is larger than the gate allows."),
        "aborted": Decision("stop", "Stop was pressed."),
        "refused": Decision("stop", "The model refused."),
        "filtered": Decision("stop", "A content filter stopped the reply."),
        "paused": Decision("stop", "The provider paused the turn, to be continued."),
        "unknown": Decision("stop", "Neither a finish reason nor a terminator proves the end."),
        "invalid": Decision("stop", "The reply finished, but the gate refused it."),
        "http_other": Decision("stop", "The server rejected the request, as with another 4xx."),
    }
)


def outcome_of_status(status: int) -> str:
    if status in (408, 429):
        return f"http_{status}"
    return "http_5xx" if status >= 500 else "http_other"
