"""Read a stream, in any form that a user has it in, as events; and close it afterwards."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from inspect import isgenerator
from itertools import chain
from typing import Any, Protocol, Self

from harness.endpoint.client.calls import StatusError, retry_after
from harness.jobs.transport import failure_of
from harness.verdict import Ending
from harness.wire import ReplyReader
from harness.wire.events import CallPiece, Event, Reply, Text
from harness.wire.recording import Recording


class _Response(Protocol):
    def iter_bytes(self) -> Iterator[bytes]: ...


Source = bytes | Recording | Reply | Iterable[Any] | _Response | AbstractContextManager[Any]
"""A body, whole or in pieces; an httpx2 response, or an SDK stream that holds one; a Recording;
a Reply; events; or pieces of text, and then an Ending to say how they ended."""


class Upstream:
    """One stream. Leaving the `with` block closes it, however much was read."""

    def __init__(self, source: Source) -> None:
        self._source: Any = source
        self._closing = ExitStack()
        self._broke: str | None = None  # the transport fault that ended the stream, if any
        self.interrupted = False

    def __enter__(self) -> Self:
        if hasattr(self._source, "__enter__"):
            self._source = self._closing.enter_context(self._source)
        elif hasattr(self._source, "close"):
            self._closing.callback(self._source.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def events(self) -> Iterator[Event]:
        """Text and CallPiece as they arrive, and always a Reply last.

        A fault before the first piece is raised. After it, the stream just ends there, so that
        a finish reason that did arrive still counts.
        """
        pieces, dialect = self._pieces()
        first = next(pieces, b"")
        rest = chain([first], self._until_broken(pieces))
        if isinstance(first, bytes | bytearray):
            yield from self._read_body(rest, ReplyReader(dialect))
        else:
            yield from self._read_pieces(rest)

    def interrupt(self) -> None:
        """From another thread, wake a read that is waiting for bytes."""
        # Stop must not fail. Whatever happens here, the reading thread closes the stream too.
        with suppress(Exception):
            if (response := self._response()) is not None:
                self.interrupted = True
                _hang_up(response)
            elif hasattr(self._source, "close") and not isgenerator(self._source):
                self.interrupted = True  # Only the thread that runs a generator can close it.
                self._source.close()

    def _response(self) -> Any:
        held = (getattr(self._source, name, None) for name in ("response", "http_response"))
        return next((it for it in (*held, self._source) if hasattr(it, "iter_bytes")), None)

    def _pieces(self) -> tuple[Iterator[Any], str | None]:
        source = self._source
        if isinstance(source, Recording):
            _require_success(source.status, source.headers)
            return _recorded(source), source.dialect
        if (response := self._response()) is not None:
            _require_success(response.status_code, response.headers)
            return response.iter_bytes(), None
        if isinstance(source, bytes | bytearray | str | Reply):
            return iter([source]), None
        pieces = iter(source)
        if pieces is not source and hasattr(pieces, "close"):
            self._closing.callback(pieces.close)
        return pieces, None

    def _until_broken(self, pieces: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from pieces
        except Exception as error:
            failure = failure_of(error)
            if failure is None or failure.outcome != "cut":
                raise
            self._broke = failure.detail

    def _read_body(self, chunks: Iterable[bytes], reader: ReplyReader) -> Iterator[Event]:
        for chunk in chunks:
            yield from reader.feed(chunk)
            if reader.failed:
                break
        yield from reader.close(stopped=self._broke)

    def _read_pieces(self, pieces: Iterable[Any]) -> Iterator[Event]:
        text: list[str] = []
        ending = None
        for piece in pieces:
            match piece:
                case Reply():
                    if piece.text and not text:
                        yield Text(piece.text)
                    yield piece
                    return
                case Ending():  # Before str, since an Ending is one.
                    ending = piece
                    break
                case object(ending=Ending()):  # Such as moderation's Stopped.
                    ending = piece.ending
                    break
                case str(new) | Text(new):
                    if new:
                        text.append(new)
                        yield Text(new)
                case CallPiece():
                    yield piece
                case _:
                    kind = type(piece).__name__
                    raise TypeError(f"a stream holds bytes, or else text and events, not {kind}")
        ending = ending or (Ending.cut if self._broke else Ending.unknown)
        yield Reply("".join(text), ending, [], why=self._broke or "")


def _recorded(recording: Recording) -> Iterator[bytes]:
    yield from (chunk.data for chunk in recording.chunks)
    if recording.stopped:
        raise ConnectionError(recording.stopped)


def _require_success(status: int, headers: Mapping[str, str]) -> None:
    if not 200 <= status < 300:
        raise StatusError(status, retry_after(headers))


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
