"""How an attempt can end, and what to do next. The retry runner and `inspect` both follow it.

Ask whether the same request could do better. After a transport fault it could, so `retry` sends
it again, from scratch. After a cap it would be capped again, so `shrink` asks for less. And when
a person, a policy or the provider has said no, asking again is wrong: `stop`.

For a provider's error, the status alone misleads: an empty quota is a 429, like a rate limit, and
an error inside a stream has no status at all. So the error's own words are read too. An unknown
error is retried.
"""

import math
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from harness.system.text import parsed
from harness.wire.events import Reply
from harness.wire.fields import Json, error_object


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


# An outcome, and the codes and types of error that mean it. The first that matches counts.
LASTING = {
    "no_quota": (
        "insufficient_quota",
        "billing_error",
        "billing_hard_limit_reached",
        "billing_not_active",
        "402",
    ),
    "prompt_too_long": (
        "context_length_exceeded",
        "exceed_context_size_error",
        "request_too_large",
        "413",
    ),
    "rejected": (
        "invalid_request_error",
        "authentication_error",
        "permission_error",
        "not_found_error",
        "invalid_api_key",
        "model_not_found",
        "invalid_prompt",
        "content_filter",
        "data_residency_mismatch",
        "invalid_argument",
        "failed_precondition",
        "unauthenticated",
        "permission_denied",
        "not_found",
        *("400", "401", "403", "404", "422"),
    ),
}
REJECTED_INPUT = re.compile(r"policy|image")  # Responses has a code for each such fault.
# These outweigh a lasting type: Groq calls a model's bad tool call an invalid request.
PASSING = (
    "tool_use_failed",
    "json_validate_failed",
    "rate_limit_exceeded",
    "server_error",
    "failed_to_download_image",
)
# Many servers say this only in the message.
TOO_LONG = re.compile(
    r"maximum context length|(prompt|input) is too long|request too large"
    r"|exceeds the (maximum number of tokens|(available )?context)",
    re.I,
)


class Trouble(NamedTuple):
    outcome: str  # a key of DECISIONS
    retry_after: float | None = None  # the seconds that the server asks for
    detail: str = ""  # in words


def trouble(status: int, headers: Mapping[str, Any], body: object) -> Trouble:
    """Of an HTTP error, or an error event under a status of 200. `body` is raw or parsed."""
    if isinstance(body, bytes):
        body = body.decode("utf-8", "replace")
    if isinstance(body, str):
        body = parsed(body) or body
    error, in_stream = error_object(body), 200 <= status < 300
    outcome = _lasting(error)
    if outcome is None or (outcome == "rejected" and not in_stream):
        outcome = "error" if in_stream else _of_status(status)
    outcome = {402: "no_quota", 413: "prompt_too_long"}.get(status, outcome)
    # As in the openai and anthropic SDKs, this header has the last word on an HTTP error.
    told = None if in_stream else _named(headers).get("x-should-retry")
    if told == "true" and DECISIONS[outcome].action != "retry":
        outcome = "told_to_retry"
    elif told == "false" and DECISIONS[outcome].action == "retry":
        outcome = "rejected"
    waits = (retry_after(headers), *map(_retry_delay, _listed(error, "details")))
    return Trouble(outcome, max((wait for wait in waits if wait is not None), default=None))


def trouble_in_reply(reply: Reply) -> Trouble:
    """Of a reply that is not complete."""
    found = trouble(200, {}, reply.error) if reply.error else Trouble(reply.ending.value)
    return found._replace(detail=reply.why)


def _of_status(status: int) -> str:
    if status in (408, 409, 429):
        return f"http_{status}"
    return "http_5xx" if status >= 500 else "http_other"


def _lasting(error: Json) -> str | None:
    values = (error.get(key) for key in ("code", "type", "status"))
    labels = [str(value).lower() for value in values if isinstance(value, str | int)]
    quotas = (
        each for detail in _listed(error, "details") for each in _listed(detail, "violations")
    )
    if any("PerDay" in str(quota.get("quotaId")) for quota in quotas):
        return "no_quota"  # Gemini asks for a short wait even then.
    if isinstance(message := error.get("message"), str) and TOO_LONG.search(message):
        return "prompt_too_long"
    if any(label in PASSING for label in labels):
        return None
    found = (outcome for outcome, known in LASTING.items() if set(labels) & set(known))
    return next(found, "rejected" if any(map(REJECTED_INPUT.search, labels)) else None)


def _listed(parent: Json, key: str) -> Iterator[Json]:
    items = parent.get(key)
    return (item for item in (items if isinstance(items, list) else ()) if isinstance(item, dict))


def _retry_delay(detail: Json) -> float | None:
    """Gemini sends no Retry-After. Its wait is in the error's body, as text such as "37s"."""
    delay = detail.get("retryDelay")
    return _seconds(delay.removesuffix("s")) if isinstance(delay, str) else None


def retry_after(headers: Mapping[str, Any]) -> float | None:
    """The seconds that a server asks for, as a number or as an HTTP date. Nonsense is None."""
    from email.utils import parsedate_to_datetime

    named = _named(headers)
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if (number := _seconds(named.get(name, ""))) is not None:
            return number / per_second
    try:
        when = parsedate_to_datetime(named["retry-after"])
    except (KeyError, ValueError, OverflowError):
        return None
    return max((when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0.0)


def _named(headers: Mapping[str, Any]) -> dict[str, str]:
    return {name.lower(): str(value) for name, value in headers.items()}


def _seconds(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return max(number, 0.0) if math.isfinite(number) else None
