"""Where a recorded reply was really split: into network reads, and into pieces of text."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.wire import CallPiece, Recording, Reply, Text, read_events


@dataclass(frozen=True)
class Piece:
    text: str
    read: int  # the index of the read that completed it
    tool: int | None = None  # its place in reply.tool_calls, if it is a piece of arguments


@dataclass(frozen=True)
class Chunks:
    pieces: tuple[Piece, ...]
    reads: tuple[int, ...]  # their sizes in bytes
    reply: Reply


def split(recording: Recording) -> Chunks:
    if not isinstance(recording, Recording):
        raise TypeError(
            f"expected a Recording, not a {type(recording).__name__}: try Recording.load(path)"
        )
    reply, read = recording.reply(), 0

    def arriving() -> Iterator[bytes]:
        nonlocal read
        for index, chunk in enumerate(recording.chunks):
            read = index
            yield chunk.data

    pieces = []
    if reply.text or reply.tool_calls:  # An error page has an ending, but no events to read.
        for event in read_events(arriving(), recording.dialect):
            if isinstance(event, Text):
                pieces.append(Piece(event.text, read))
            elif isinstance(event, CallPiece) and event.arguments:
                pieces.append(Piece(event.arguments, read, event.index))
    return Chunks(tuple(pieces), tuple(len(chunk.data) for chunk in recording.chunks), reply)
