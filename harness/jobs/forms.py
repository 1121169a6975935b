"""The forms in which a user may have a stream, and how its pieces become events. No I/O."""

from collections.abc import AsyncIterable, Awaitable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, suppress
from inspect import isawaitable
from typing import Any, Protocol

from harness.system.text import parsed
from harness.verdict import Ending
from harness.wire import ReplyReader
from harness.wire.caps import cap_in
from harness.wire.events import CallPiece, Event, Reply, Text
from harness.wire.reader import cap_of
from harness.wire.recording import Recording


class _Response(Protocol):
    def iter_bytes(self) -> Iterator[bytes]: ...


Source = bytes | Recording | Reply | Iterable[Any] | _Response | AbstractContextManager[Any]
"""A body, whole or in pieces; an HTTP response, or an SDK's stream; a Recording; a Reply; events;
or pieces of text, and then an Ending to say how they ended."""
AsyncSource = Source | AsyncIterable[Any] | AbstractAsyncContextManager[Any] | Awaitable[Any]


def response_in(source: Any) -> Any:
    """The HTTP response that a source is or holds, or None. OpenAI's helpers hide theirs."""
    held = (getattr(source, name, None) for name in ("response", "http_response", "_response"))
    return next((it for it in (*held, source) if status_of(it) is not None), None)


def status_of(response: Any) -> int | None:
    found = (getattr(response, name, None) for name in ("status_code", "status"))
    has_headers = hasattr(getattr(response, "headers", None), "items")
    return next((code for code in found if isinstance(code, int) and has_headers), None)


def is_async(source: Any) -> bool:
    """Whether it can be read only from async code."""
    source = getattr(response_in(source), "stream", source)  # An httpx response has both forms.
    has = {name for name in ("iter", "enter", "aiter", "aenter") if hasattr(source, f"__{name}__")}
    return isawaitable(source) or (bool(has) and has <= {"aiter", "aenter"})


def cap_for(source: Any) -> int | None:
    """The token cap of the request behind a source, where that can be found."""
    if isinstance(source, Recording):
        return cap_in(source.request)
    with suppress(AttributeError, RuntimeError):  # httpx does not keep a body that it streamed.
        request = response_in(source).request
        sent = request.body if hasattr(request, "body") else request.content
        return cap_in(parsed(sent)) if isinstance(sent, bytes | str) else None
    return cap_of(source)


def tries_before(source_or_error: Any) -> int:
    """The attempts that an SDK made by itself, before the one behind this stream or exception.
    The openai and anthropic SDKs count them in a header of the request."""
    with suppress(AttributeError, RuntimeError, KeyError, TypeError, ValueError):
        request = (response_in(source_or_error) or source_or_error).request
        return int(request.headers["x-stainless-retry-count"])
    return 0


class Decoder:
    """Pieces in, events out, and a Reply last. The first piece says which form they all have."""

    def __init__(self, dialect: str | None, cap: int | None) -> None:
        self._reader = ReplyReader(dialect, max_tokens=cap)
        self._is_body: bool | None = None
        self._text: list[str] = []
        self._end: Reply | Ending | None = None

    @property
    def began(self) -> bool:
        return self._is_body is not None

    @property
    def done(self) -> bool:
        """No later piece could change the Reply."""
        return self._end is not None or self._reader.failed

    def feed(self, piece: Any) -> list[Event]:
        if type(piece).__module__.startswith(("google.genai.", "ollama.")):  # They hide the bytes.
            piece = piece.model_dump_json(by_alias=True, exclude_none=True).encode() + b"\n"
        if self._is_body is None:
            self._is_body = isinstance(piece, bytes | bytearray)
        if self._is_body:
            return self._reader.feed(piece)
        match piece:
            case Reply():
                self._end = piece
                return [Text(piece.text)] if piece.text and not self._text else []
            case Ending():  # Before str, since an Ending is one.
                self._end = piece
            case object(ending=Ending()):  # Such as moderation's Stopped.
                self._end = piece.ending
            case str(new) | Text(new):
                if new:
                    self._text.append(new)
                    return [Text(new)]
            case CallPiece():
                return [piece]
            case _:
                kind = type(piece).__name__
                raise TypeError(f"a stream holds bytes, or else text and events, not {kind}")
        return []

    def close(self, broke: str | None) -> list[Event]:
        """`broke` is the transport fault that ended the stream, if any."""
        if self._is_body is not False:
            return self._reader.close(stopped=broke)
        if isinstance(self._end, Reply):
            return [self._end]
        ending = self._end or (Ending.cut if broke else Ending.unknown)
        return [Reply("".join(self._text), ending, [], why=broke or "")]
