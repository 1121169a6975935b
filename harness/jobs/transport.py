"""Tell a transport fault from a bug, for the exceptions of the usual clients.

Only what is listed here is a fault. Anything else is raised to the caller, since retrying a bug
would hide it. Classes are named, not imported, so that no SDK needs to be installed.
"""

from collections.abc import Mapping
from contextlib import suppress
from json import JSONDecodeError
from traceback import walk_tb
from typing import Any

from harness.endpoint.client.calls import StatusError, trouble_in
from harness.system.text import is_cut_short
from harness.wire.decisions import Trouble, trouble
from harness.wire.framing import OPENINGS

STATUS = "status"  # The exception's HTTP status and body decide.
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
    "APIError": STATUS,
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
        "ContentDecodingError": "cut",
    },
    "aiohttp": {
        "ClientResponseError": STATUS,
        "ContentTypeError": None,
        "ClientConnectionError": "cut",
        "ClientPayloadError": "cut",
    },
}
# These SDKs parse an event that the body's end has cut short, and raise their parser's error.
PARSING_SDKS = ("google.genai.", "ollama.", "openai.", "anthropic.")


def failure_of(error: BaseException) -> Trouble | None:
    """What the exception means for the attempt, or None if the exception is a bug."""
    meaning = _meaning(error)
    if isinstance(error, StatusError):
        found = trouble_in(error)
    elif meaning == STATUS:
        response = getattr(error, "response", None)
        headers = getattr(response, "headers", None) or getattr(error, "headers", None) or {}
        found = trouble(_status(error, response), headers, _body(error, response))
    elif meaning:
        wraps = type(error).__name__ == "APIConnectionError" and error.__cause__
        if wraps and _meaning(wraps) is None:
            return None
        found = Trouble(meaning)
    elif _is_half_an_event(error):
        return Trouble("cut", detail="The body stops inside an event.")
    else:
        return None
    return found._replace(detail=str(error) or type(error).__name__)


def _status(error: BaseException, response: Any) -> int:
    """200 for an error inside a stream, unless it has a status of its own, as Gemini's has."""
    places = [(error, "status_code"), (error, "status"), (error, "code"), (response, "status_code")]
    found = (getattr(owner, name, None) for owner, name in places)
    return next((code for code in found if isinstance(code, int) and 200 <= code < 600), 200)


def _body(error: BaseException, response: Any) -> object:
    for name in ("body", "details", "error"):  # openai and anthropic, google-genai, ollama
        if body := getattr(error, name, None):
            return body
    with suppress(AttributeError, RuntimeError, OSError):  # A streamed body may not have been read.
        return response.content
    return None


def _is_half_an_event(error: BaseException) -> bool:
    """The same error from the user's own `json.loads` is a bug, so look at who called it."""
    if type(error).__name__ == "UnknownApiResponseError" and error.__cause__:
        error = error.__cause__
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__)]
    callers = [name for name in modules if name.partition(".")[0] != "json"]
    if not (callers and callers[-1].startswith(PARSING_SDKS)):
        return False
    if isinstance(error, JSONDecodeError):
        start = error.doc.encode("utf-8", "replace")
        return is_cut_short(error.doc) or any(word.startswith(start) for word in OPENINGS)
    return isinstance(error, UnicodeDecodeError) and error.reason == "unexpected end of data"


def _meaning(error: BaseException) -> str | None:
    for kind in type(error).__mro__:
        meanings = KNOWN.get(kind.__module__.partition(".")[0], {})
        if kind.__name__ in meanings:
            return meanings[kind.__name__]
    return None
