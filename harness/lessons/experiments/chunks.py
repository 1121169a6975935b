"""Where a recorded reply was really split: into network reads, and into pieces of text."""

from dataclasses import dataclass

from harness.wire import CallPiece, Recording, Reply, ReplyReader, Text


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
    reply, reader, pieces = recording.reply(), ReplyReader(recording.dialect), []
    if reply.text or reply.tool_calls:  # An error page has an ending, but no events to read.
        reads = [reader.feed(chunk.data) for chunk in recording.chunks]
        reads[-1] += reader.close()
        for read, event in ((n, event) for n, events in enumerate(reads) for event in events):
            if isinstance(event, Text):
                pieces.append(Piece(event.text, read))
            elif isinstance(event, CallPiece) and event.arguments:
                pieces.append(Piece(event.arguments, read, event.index))
    return Chunks(tuple(pieces), tuple(len(chunk.data) for chunk in recording.chunks), reply)
