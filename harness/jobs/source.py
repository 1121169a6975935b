"""Read a stream as events, in whichever form a user has it, and close it afterwards."""

import sys
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Generator,
    Iterable,
    Iterator,
)
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    contextmanager,
    suppress,
)
from inspect import isawaitable
from typing import Any, Protocol, Self

from harness.endpoint.client.calls import ERROR_BYTES, status_error
from harness.jobs.sync_async import awaited, let_a_cancel_in, refuse
from harness.jobs.transport import failure_of
from harness.system.text import parsed
from harness.verdict import Ending
from harness.wire import ReplyReader
from harness.wire.dialects import cap_in
from harness.wire.events import CallPiece, Event, Reply, Text
from harness.wire.reader import cap_of
from harness.wire.recording import Recording


class _Response(Protocol):
    def iter_bytes(self) -> Iterator[bytes]: ...


Source = bytes | Recording | Reply | Iterable[Any] | _Response | AbstractContextManager[Any]
"""A body, whole or in pieces; an HTTP response, or an SDK's stream; a Recording; a Reply; events;
or pieces of text, and then an Ending to say how they ended."""
AsyncSource = Source | AsyncIterable[Any] | AbstractAsyncContextManager[Any] | Awaitable[Any]


class _Reading:
    """Pieces in, events out, and a Reply last. The first piece says which form they all have."""

    def __init__(self, source: Any, cap: int | None) -> None:
        recorded = isinstance(source, Recording)
        self._head = source if recorded else _response_in(source)
        self._status = _status_of(self._head) or 200
        self._error_body = None if 200 <= self._status < 300 else bytearray()
        dialect = source.dialect if recorded else None
        self._reader = ReplyReader(dialect, max_tokens=_cap_for(source) or cap)
        self._is_body: bool | None = None  # None until the first piece
        self._text: list[str] = []
        self._end: Reply | Ending | None = None
        self._broke: str | None = None  # the transport fault that ended the stream

    @property
    def done(self) -> bool:
        """No later piece could change how it ends."""
        if self._error_body is not None:
            return len(self._error_body) >= ERROR_BYTES
        return self._end is not None or self._reader.failed

    def feed(self, piece: Any) -> list[Event]:
        if self._error_body is not None:
            self._error_body += piece[:ERROR_BYTES]
            return []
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

    @contextmanager
    def until_broken(self) -> Iterator[None]:
        """A fault before the first piece is raised. After it, the stream just ends there, so that
        a finish reason or a status that did arrive still counts."""
        try:
            yield
        except Exception as error:
            if self._error_body is not None:
                return
            failure = failure_of(error)
            if self._is_body is None or not failure or failure.outcome != "cut":
                raise
            self._broke = failure.detail

    def close(self) -> list[Event]:
        if self._error_body is not None:
            raise status_error(self._status, self._head.headers, bytes(self._error_body))
        if self._is_body is not False:
            return self._reader.close(stopped=self._broke)
        if isinstance(self._end, Reply):
            return [self._end]
        ending = self._end or (Ending.cut if self._broke else Ending.unknown)
        return [Reply("".join(self._text), ending, [], why=self._broke or "")]


class Upstream:
    """One stream. Leaving the `with` block closes it, however much was read.

    `cap` is the request's limit on tokens, for a source that does not know it.
    """

    def __init__(self, source: Source, remedy: str, cap: int | None = None) -> None:
        if _is_async(source):
            refuse(source, remedy)
        self._source: Any = source
        self._cap = cap
        self._closing = ExitStack()
        self.interrupted = False
        self.tries_before = 0

    def __enter__(self) -> Self:
        self._source = _open(self._source, self._closing)
        self.tries_before = tries_before(self._source)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def events(self) -> Iterator[Event]:
        """Text and CallPiece as they arrive, and always a Reply last."""
        reading = _Reading(self._source, self._cap)
        with reading.until_broken():
            for piece in _pieces(self._source, self._closing):
                yield from reading.feed(piece)
                if reading.done:
                    break
        yield from reading.close()

    def interrupt(self) -> None:
        """From another thread, wake a read that is waiting for bytes."""
        # Stop must not fail. Whatever happens here, the reading thread closes the stream too.
        with suppress(Exception):
            if hasattr(response := _response_in(self._source), "extensions"):
                self.interrupted = True
                _hang_up(response)
            elif hasattr(self._source, "close") and not isinstance(self._source, Generator):
                self.interrupted = True  # Only the thread that runs a generator can close it.
                self._source.close()


async def async_events(
    source: AsyncSource, closing: AsyncExitStack, cap: int | None = None
) -> tuple[AsyncIterator[Event], int]:
    """Open a stream. Give its events and its `tries_before`, as `Upstream` does.

    `closing` will close it.
    """
    opened = await awaited(source)
    if not _is_async(opened):
        opened = _open(opened, closing)
    elif hasattr(opened, "__aenter__"):
        opened = await closing.enter_async_context(opened)
    else:
        _close_later(opened, closing)
        _close_later(_response_in(opened), closing)  # An SDK's raw response has no way to close.
    pieces = _async_pieces(opened, closing)
    events = _read(pieces, _Reading(opened, cap))
    closing.push_async_callback(pieces.aclose)
    closing.push_async_callback(events.aclose)
    return events, tries_before(opened)


async def _read(pieces: AsyncIterator[Any], reading: _Reading) -> AsyncGenerator[Event, None]:
    with reading.until_broken():
        async for piece in pieces:
            for event in reading.feed(piece):
                yield event
            if reading.done:
                break
    for event in reading.close():
        yield event


def _open(source: Any, closing: ExitStack | AsyncExitStack) -> Any:
    if hasattr(source, "__enter__"):
        return closing.enter_context(source)
    if hasattr(source, "close"):
        closing.callback(source.close)
    return source


def _close_later(thing: Any, closing: AsyncExitStack) -> None:
    if close := getattr(thing, "aclose", None) or getattr(thing, "close", None):
        closing.push_async_callback(lambda: awaited(close()))


def _pieces(source: Any, closing: ExitStack | AsyncExitStack) -> Iterator[Any]:
    if isinstance(source, Recording):
        return _recorded(source)
    if hasattr(response := _response_in(source), "iter_bytes"):
        source = response.iter_bytes()
    elif isinstance(source, bytes | bytearray | str | Reply):
        return iter([source])
    pieces: Iterator[Any] = iter(source)
    if pieces is not source and hasattr(pieces, "close"):
        closing.callback(pieces.close)
    return pieces


async def _async_pieces(source: Any, closing: AsyncExitStack) -> AsyncGenerator[Any, None]:
    if not _is_async(source):
        for piece in _pieces(source, closing):
            yield piece
            await let_a_cancel_in()
        return
    if hasattr(response := _response_in(source), "aiter_bytes"):
        source = response.aiter_bytes()
    elif hasattr(getattr(response, "content", None), "iter_any"):  # aiohttp
        source = response.content.iter_any()
    pieces = aiter(source)
    try:
        async for piece in pieces:
            yield piece
    finally:
        if hasattr(pieces, "aclose"):
            await pieces.aclose()


def _recorded(recording: Recording) -> Iterator[bytes]:
    yield from (chunk.data for chunk in recording.chunks)
    if recording.stopped:
        raise ConnectionError(recording.stopped)


def _hang_up(response: Any) -> None:
    import socket

    # A thread that is reading a socket is woken by shutting it down, or on Windows by closing it.
    # Under HTTP/2 other requests share the socket, so there only the response is closed.
    network = response.extensions.get("network_stream")
    if network is None or response.http_version == "HTTP/2":
        response.close()
    elif not response.is_closed:
        network.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
        if sys.platform == "win32":
            network.close()


def _response_in(source: Any) -> Any:
    """The HTTP response that a source is or holds, or None. OpenAI's helpers hide theirs."""
    held = (getattr(source, name, None) for name in ("response", "http_response", "_response"))
    return next((it for it in (*held, source) if _status_of(it) is not None), None)


def _status_of(response: Any) -> int | None:
    found = (getattr(response, name, None) for name in ("status_code", "status"))
    has_headers = hasattr(getattr(response, "headers", None), "items")
    return next((code for code in found if isinstance(code, int) and has_headers), None)


def _is_async(source: Any) -> bool:
    """Whether it can be read only from async code."""
    source = getattr(_response_in(source), "stream", source)  # An httpx response has both forms.
    has = {name for name in ("iter", "enter", "aiter", "aenter") if hasattr(source, f"__{name}__")}
    return isawaitable(source) or (bool(has) and has <= {"aiter", "aenter"})


def _cap_for(source: Any) -> int | None:
    """The token cap of the request behind a source, where that can be found."""
    if isinstance(source, Recording):
        return cap_in(source.request)
    with suppress(AttributeError, RuntimeError):  # httpx does not keep a body that it streamed.
        request = _response_in(source).request
        sent = request.body if hasattr(request, "body") else request.content
        return cap_in(parsed(sent)) if isinstance(sent, bytes | str) else None
    return cap_of(source)


def tries_before(source_or_error: Any) -> int:
    """The attempts that an SDK made by itself, before the one behind this stream or exception.
    The openai and anthropic SDKs count them in a header of the request."""
    with suppress(AttributeError, RuntimeError, KeyError, TypeError, ValueError):
        request = (_response_in(source_or_error) or source_or_error).request
        return int(request.headers["x-stainless-retry-count"])
    return 0
