"""Tell a transport fault from a bug, for the exceptions of the usual clients.

Only what is listed here is a fault. Anything else is raised to the caller, since retrying a bug
would hide it. Classes are named, not imported, so that no SDK needs to be installed.
"""

from collections.abc import Mapping
from typing import NamedTuple

from harness.endpoint.client.calls import StatusError, retry_after
from harness.jobs.decisions import outcome_of_status

STATUS = "status"  # The exception's HTTP status decides.
# A package, and what its exception classes mean. The most specific class wins; None is a bug.
HTTPX = {
    "HTTPStatusError": STATUS,
    "TransportError": "cut",
    "DecodingError": "cut",
    "UnsupportedProtocol": None,
    "LocalProtocolError": None,
}
OPENAI = {
    "APIStatusError": STATUS,
    "APIConnectionError": "cut",
    "APIResponseValidationError": None,
    "APIError": "error",
    "LengthFinishReasonError": "length",
    "ContentFilterFinishReasonError": "filtered",
}
KNOWN: Mapping[str, Mapping[str, str | None]] = {
    "builtins": {"ConnectionError": "cut", "TimeoutError": "cut"},
    "httpx2": HTTPX,
    "httpx": HTTPX,
    "openai": OPENAI,
    "anthropic": OPENAI,
    "google": {"APIError": STATUS},
    "ollama": {"ResponseError": STATUS},
    "requests": {
        "HTTPError": STATUS,
        "ConnectionError": "cut",
        "Timeout": "cut",
        "ChunkedEncodingError": "cut",
    },
}


class TransportFailure(NamedTuple):
    outcome: str
    detail: str
    retry_after: float | None = None


def failure_of(error: BaseException) -> TransportFailure | None:
    """What the exception means for the attempt, or None if the exception is a bug."""
    meaning, detail = _meaning(error), str(error) or type(error).__name__
    if isinstance(error, StatusError):
        return TransportFailure(outcome_of_status(error.status), detail, error.retry_after)
    if meaning is None:
        return None
    if meaning != STATUS:
        wraps = type(error).__name__ == "APIConnectionError" and error.__cause__
        return None if wraps and _meaning(wraps) is None else TransportFailure(meaning, detail)
    response = getattr(error, "response", None)
    # Gemini's `code` comes first: an error inside its stream has one, under a response of 200.
    places = [(error, "status_code"), (error, "code"), (response, "status_code")]
    found = (getattr(owner, name, None) for owner, name in places)
    status = next((code for code in found if isinstance(code, int)), 0)
    outcome = outcome_of_status(status) if status >= 300 else "error"
    return TransportFailure(outcome, detail, retry_after(getattr(response, "headers", None) or {}))


def _meaning(error: BaseException) -> str | None:
    for kind in type(error).__mro__:
        meanings = KNOWN.get(kind.__module__.partition(".")[0], {})
        if kind.__name__ in meanings:
            return meanings[kind.__name__]
    return None
