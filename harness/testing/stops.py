"""Every way that one reply can stop, earliest first.

Earliest means the least of the payload delivered. Among stops that deliver as much, disconnects
come first, by byte, and then the caps and the errors.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from harness.endpoint.practice.faults import Fault, parse_fault
from harness.endpoint.practice.script import ENDS, Payload, Script
from harness.endpoint.practice.writer import Form
from harness.verdict import Ending
from harness.wire import CallPiece, ReplyReader, Text

MAX_EVERY_BYTE = 50_000
MAX_EVENTS = 5_000
STOPS = {
    "cut": "a clean end of the body",
    "reset": "a connection reset",
    "cap": "a token cap",
    "cap-closed": "a token cap that closed the braces",
    "error": "an error event",
    "failed": "a response.failed event",
}
_MULTI_BYTE = re.compile(rb"[\xc2-\xf4][\x80-\xbf]+")


def finished_reply(payload: Payload, tool: str | None) -> Script:
    script = Script(payload, tool)
    if script.ending not in (Ending.complete, Ending.unknown):
        raise ValueError(
            f"The recording's ending is '{script.ending}', and a sweep needs a finished reply to "
            "stop. `half-sentence inspect FILE` says why."
        )
    return script


def one_stop(only: str, script: Script) -> Fault:
    fault = parse_fault(only)
    if fault.kind not in STOPS:
        raise ValueError(f"only takes one of {', '.join(STOPS)}, not {only!r}.")
    return replace(fault, at=script.size // 2) if fault.at is None else fault


def plan(script: Script, form: Form, *, every_byte: bool) -> Iterator[Fault]:
    events = script.whole(form).events
    size = sum(map(len, events))
    if every_byte and size > MAX_EVERY_BYTE:
        raise ValueError(
            f"every_byte takes a body of {MAX_EVERY_BYTE:,} bytes at most, and this one has "
            f"{size:,}. Use a shorter payload."
        )
    if len(events) > MAX_EVENTS:
        raise ValueError(
            f"A sweep takes {MAX_EVENTS:,} events at most, and this reply has {len(events):,}. "
            "Use a shorter recording, or its text as the payload."
        )
    placed = []
    for delivered, offset in _disconnects(events, form, every_byte):
        # An SDK sleeps and tries again if a plain body breaks, so that gets one reset only.
        wanted = {"cut": offset < size, "reset": form.streamed or offset == size // 2}
        placed += [(delivered, Fault(kind, offset, True)) for kind in wanted if wanted[kind]]
    lengths = (len(piece) for part in script.parts for piece in part.pieces)
    between_pieces = list(accumulate(lengths, initial=0))
    if every_byte and form.streamed:  # No byte of the whole body splits a piece; these do.
        inside = sorted(set(range(script.size)) - set(between_pieces))
        placed += [(at, Fault("cut", at)) for at in inside]
    for at in range(script.size + 1) if every_byte else between_pieces:
        placed += [(at, Fault(kind, at)) for kind in ENDS]
    # Two stops can send the same bytes: `cap` and `cap-closed` do, in text that has no braces.
    seen = set()
    for _, fault in sorted(placed, key=lambda pair: pair[0]):
        response = script.respond(form, fault)
        if (mark := hash((response.events, response.then))) not in seen:
            seen.add(mark)
            yield fault


def _disconnects(
    events: tuple[bytes, ...], form: Form, every_byte: bool
) -> Iterator[tuple[int, int]]:
    """Each place to disconnect: how many characters have arrived by then, and its byte offset."""
    reader = ReplyReader(form.dialect)
    delivered = start = 0
    seen: set[bytes] = set()
    for event in events:
        for offset in range(len(event)) if every_byte else _weak_spots(event, seen):
            yield delivered, start + offset
        start += len(event)
        for piece in reader.feed(event):
            if isinstance(piece, Text | CallPiece):
                delivered += len(piece.text if isinstance(piece, Text) else piece.arguments)
    yield delivered, start


def _weak_spots(event: bytes, seen: set[bytes]) -> list[int]:
    """Where to cut an event: its start, middle and line end, and in a multi-byte character."""
    spots = {0, len(event) // 2, min(len(event.rstrip()), len(event) - 1)}
    new = [match for match in _MULTI_BYTE.finditer(event) if match[0] not in seen]
    for match in new[:1] + new[-1:]:
        seen.add(match[0])
        spots.update(range(match.start() + 1, match.end()))
    return sorted(spots)
