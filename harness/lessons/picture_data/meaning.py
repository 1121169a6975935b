"""What a payload or a recorded reply really holds, worked out without the student's code."""

import json
from contextlib import suppress
from dataclasses import dataclass

from harness.document import Refusal, parse
from harness.lessons.picture_data.student_code import as_json
from harness.system.text import is_cut_short
from harness.wire import CallPiece, Recording, Reply, ReplyReader, Text


def whole_documents(payload: str | bytes) -> set[str | None] | None:
    """The canonical JSON of what may rightly be committed, or None if we cannot tell.

    The set is empty for a payload that is itself cut short.
    """
    data = payload.encode("utf-8", "surrogatepass") if isinstance(payload, str) else payload
    text = data.decode("utf-8-sig", "surrogateescape").strip()
    body, _, last_line = text.rpartition("\n")
    with suppress(Refusal):
        return {as_json(parse(text), sort_keys=True)}
    with suppress(Refusal):
        if lines := [parse(line) for line in text.split("\n") if line.strip()]:
            return {as_json(lines, sort_keys=True)}  # one document on each line
    if not last_line.lstrip().startswith("{"):  # Then it may be a terminator.
        with suppress(Refusal):
            return {as_json(parse(body), sort_keys=True)}
    return set() if _is_cut_document(text) or _is_cut_document(body) else None


def has_cut_json(reply: Reply) -> bool:
    """Whether its text, or a tool call's arguments, stop in the middle of a JSON document."""
    texts = [reply.text, *(call.arguments for call in reply.tool_calls)]
    return any(whole_documents(text) == set() for text in texts)


def _is_cut_document(text: str) -> bool:
    if text.startswith(("```", "~~~")):
        text = text.partition("\n")[2].rstrip("`~ \r\n")
    return bool(text) and is_cut_short(text)


def whole_row(payload: str | bytes) -> tuple[object, object]:
    """The one row that a transfer stands for."""
    for canonical in whole_documents(payload) or ():
        doc = json.loads(canonical or "null")
        if isinstance(doc, dict) and {"to", "amount"} <= doc.keys():
            return doc["to"], doc["amount"]
    raise ValueError('the payload must be a whole JSON object with the fields "to" and "amount"')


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
    """Where the reply was really split: into network reads, and into pieces of text."""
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
