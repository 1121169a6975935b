"""How an attempt can end, and what to do next. The retry runner and `inspect` both follow it.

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
        "http_409": Decision("retry", "The request conflicted with another one."),
        "http_429": Decision("retry", "The server is limiting requests."),
        "http_5xx": Decision("retry", "The server failed."),
        "told_to_retry": Decision("retry", "The server sent x-should-retry: true."),
        "sdk_retried": Decision("retry", "The SDK tried again by itself, and did not say why."),
        "length": Decision("shrink", "A token cap stopped the reply."),
        "prompt_too_long": Decision("shrink", "The request is larger than the model takes."),
        "no_terminator": Decision("shrink", "The reply ended without its terminator."),
        "too_large": Decision("shrink", "The reply is larger than the gate allows."),
        "aborted": Decision("stop", "Stop was pressed."),
        "refused": Decision("stop", "The model refused."),
        "filtered": Decision("stop", "A content filter stopped the reply."),
        "paused": Decision("stop", "The provider paused the turn, to be continued."),
        "unknown": Decision("stop", "Neither a finish reason nor a terminator proves the end."),
        "invalid": Decision("stop", "The reply finished, but the gate refused it."),
        "no_quota": Decision("stop", "The account's quota or credit is used up."),
        "rejected": Decision("stop", "The error, or x-should-retry: false, rules out a retry."),
        "http_other": Decision("stop", "The server rejected the request, as with another 4xx."),
    }
)
