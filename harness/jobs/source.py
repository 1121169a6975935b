"""Read a stream as events, from sync or from async code; and close it afterwards."""

import sys
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager, suppress
from typing import Any, Self

from harness.endpoint.client.status import ERROR_BYTES, status_error
from harness.jobs.forms import (
    AsyncSource,
    Decoder,
    Source,
    cap_for,
    is_async,
    response_in,
    status_of,
    tries_before,
)
from harness.jobs.steps import awaited, let_a_cancel_in, refuse
from harness.jobs.transport import failure_of
from harness.wire.events import Event, Reply
from harness.wire.recording import Recording


class _Reading:
    """What becomes of one stream's pieces, however they are fetched."""

    def __init__(self, source: Any, cap: int | None) -> None:
        recorded = isinstance(source, Recording)
        self._head = source if recorded else response_in(source)
        self._status = status_of(self._head) or 200
        self._decoder = Decoder(source.dialect if recorded else None, cap_for(source) or cap)
        self._error_body = None if 200 <= self._status < 300 else bytearray()
        self._broke: str | None = None

    @property
    def done(self) -> bool:
        return self._decoder.done or len(self._error_body or b"") >= ERROR_BYTES

    def feed(self, piece: Any) -> list[Event]:
        if self._error_body is None:
            return self._decoder.feed(piece)
        self._error_body += piece[:ERROR_BYTES]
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
            if not (self._decoder.began and failure and failure.outcome == "cut"):
                raise
            self._broke = failure.detail

    def close(self) -> list[Event]:
        if self._error_body is not None:
            raise status_error(self._status, self._head.headers, bytes(self._error_body))
        return self._decoder.close(self._broke)


class Upstream:
    """One stream. Leaving the `with` block closes it, however much was read.

    `cap` is the request's limit on tokens, for a source that does not know it.
    """

    def __init__(self, source: Source, remedy: str, cap: int | None = None) -> None:
        if is_async(source):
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
            if hasattr(response := response_in(self._source), "extensions"):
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
    if not is_async(opened):
        opened = _open(opened, closing)
    elif hasattr(opened, "__aenter__"):
        opened = await closing.enter_async_context(opened)
    else:
        _close_later(opened, closing)
        _close_later(response_in(opened), closing)  # An SDK's raw response has no way to close.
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
    if hasattr(response := response_in(source), "iter_bytes"):
        source = response.iter_bytes()
    elif isinstance(source, bytes | bytearray | str | Reply):
        return iter([source])
    pieces: Iterator[Any] = iter(source)
    if pieces is not source and hasattr(pieces, "close"):
        closing.callback(pieces.close)
    return pieces


async def _async_pieces(source: Any, closing: AsyncExitStack) -> AsyncGenerator[Any, None]:
    if not is_async(source):
        for piece in _pieces(source, closing):
            yield piece
            await let_a_cancel_in()
        return
    if hasattr(response := response_in(source), "aiter_bytes"):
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
