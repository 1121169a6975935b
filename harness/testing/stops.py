"""Every way that one reply can stop, earliest first.

Earliest means the least of the payload delivered. Among stops that deliver as much, disconnects
come first, by byte, and then the provider's own endings. Whole replies in awkward reads are last.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate

from harness.endpoint.practice.messages import MULTI_BYTE
from harness.endpoint.practice.script import CLOSED, OK, Fault, Script, has_fault, parse_fault
from harness.endpoint.practice.writer import Form
from harness.system.text import parsed
from harness.wire import CallPiece, Text
from harness.wire.reader import VerbatimReader

MAX_EVERY_BYTE = 50_000
MAX_EVENTS = 5_000
KINDS = {
    "cut": "an early end with no error",
    "reset": "a connection reset",
    "cancel": "a cancelled task",
    "stall": "a silence",
    "cap": "a token cap",
    "cap-closed": "a token cap that closed the braces",
    "cap-hidden": "a token cap, labelled as a finished tool call",
    "error": "an error event",
    "failed": "a response.failed event",
    "late-error": "an error event after the finish reason",
    "429": "HTTP 429, too many requests",
    "500": "HTTP 500, a server error",
    "503": "HTTP 503, an overloaded server",
    "filter": "a content filter",
    "filter-closed": "a content filter, with the braces closed",
    "refusal": "a refusal",
    "refusal-closed": "a refusal, with the braces closed",
    "refusal-stop": "a refusal that ends like any other reply",
    "unknown": "an unknown finish reason",
    "unknown-closed": "an unknown finish reason, with the braces closed",
    "split": "nothing: the whole reply came in small parts",
}
STATUSES = tuple(filter(str.isdigit, KINDS))
SILENCES = ("cancel", "stall")
EARLY_ENDINGS = ("filter", "refusal", "unknown")  # These are never tried on the whole payload.
# For a first look, with those that catch the commonest bugs first.
LIKELIEST = ("cap", "cut", "reset", "error", "429", "500", "filter", "refusal", "late-error")
_STOP = re.compile(r"(?:([1-9][0-9]{0,3}):)?([a-z0-9-]+)(@[^,]*)?(?:,(ok|cut@[0-9]+))?")


@dataclass(frozen=True)
class Stop:
    """One case of a sweep. It is spelled `cut@300b`, or in full `2:cut@300b,ok`."""

    fault: Fault
    turn: int = 0  # which request of the uncut run is stopped; spelled from 1
    retry: Fault | None = None  # what the second attempt meets, if not the same fault again
    delivered: int = field(default=0, compare=False)  # characters of the payload

    def __str__(self) -> str:
        turn = f"{self.turn + 1}:" if self.turn else ""
        return f"{turn}{self.fault}{f',{self.retry}' if self.retry else ''}"


def parse_stop(only: str) -> Stop:
    match = _STOP.fullmatch(str(only).strip().lower())
    if not match or match[2] not in KINDS:
        raise ValueError(f"only takes one of {', '.join(KINDS)}, not {only!r}.")
    turn, kind, place, retry = match.groups("")
    fault = replace(parse_fault(("cut" if kind == "cancel" else kind) + place), kind=kind)
    if kind in SILENCES and not fault.in_bytes:
        raise ValueError(f"only takes a {kind} with its byte, such as {kind}@300b, not {only!r}.")
    return Stop(fault, int(turn or 1) - 1, parse_fault(retry) if retry else None)


def located(stop: Stop, script: Script, form: Form) -> Stop:
    """A stop that the user typed, with its default place, and how much of the payload it sends."""
    kind, at = stop.fault.kind, stop.fault.at
    if not has_fault(form.dialect, kind):
        raise ValueError(f"{form.dialect} has no stop {kind}.")
    if kind in ("refusal-stop", *STATUSES):
        return stop
    if kind in ("split", "late-error"):
        return replace(stop, delivered=script.size)
    at = script.size // 2 if at is None else at
    delivered = min(at, script.size)
    if stop.fault.in_bytes:
        delivered = max(sent for sent, start in _event_starts(script, form) if start <= at)
    return replace(stop, fault=replace(stop.fault, at=at), delivered=delivered)


def plan(
    script: Script, form: Form, turn: int, *, every_byte: bool, stall: bool, cancel: bool
) -> list[Stop]:
    """Some of these send the same bytes: `without_twins` leaves those out."""
    events = script.whole(form).events
    _check_limits(events, every_byte)
    starts = _event_starts(script, form)
    placed = list(_disconnects(events, starts, form, every_byte))
    if every_byte and form.streamed:  # No byte of the whole body splits a piece; these do.
        inside = sorted(set(range(script.size)) - set(_between_pieces(script)))
        placed += [(at, Fault("cut", at)) for at in inside]
    if cancel:
        placed += [(sent, Fault("cancel", start, True)) for sent, start in starts]
    if stall:
        early = [pair for pair in starts if pair[0] < script.size] or starts[:1]
        few = sorted({early[0], early[len(early) // 2], early[-1]})
        placed += [(sent, Fault("stall", start, True)) for sent, start in few]
    placed += [
        pair for pair in _endings(script, every_byte) if has_fault(form.dialect, pair[1].kind)
    ]
    placed += [(0, Fault(status)) for status in STATUSES]
    placed += [(script.size, Fault("late-error"))] * form.streamed
    placed += [(script.size, fault) for fault in _splits(events, starts)]
    placed.sort(key=lambda pair: pair[0])
    return [Stop(fault, turn, delivered=delivered) for delivered, fault in placed]


def without_twins(stops: list[Stop], script: Script, form: Form) -> Iterator[Stop]:
    """Two stops can send the same bytes: `cap` and `cap-closed` do, in text that has no braces."""
    seen: set[int] = set()
    whole_but_capped = hash(script.respond(form, Fault("cap", script.size)).events)
    for stop in stops:
        fault = stop.fault
        mark = hash(fault if fault.in_bytes else script.respond(form, fault).events)
        if mark not in seen and (mark != whole_but_capped or fault.kind == "cap"):
            seen.add(mark)
            yield stop


def one_of_each_kind(stops: list[Stop], script: Script, form: Form) -> Iterator[Stop]:
    """For each kind, the stop that is the most likely to be taken for a finished reply: the last
    one that loses something. Where closed braces give a wrong document, it is that one."""
    closed = _fullest_wrong_document(script)
    place = closed or len(script.text.rstrip()) - 1
    chosen: dict[str, Stop] = {}
    for stop in stops:
        kind = stop.fault.kind.removesuffix(CLOSED)
        is_later = stop.delivered > chosen.setdefault(kind, stop).delivered
        is_better = is_later or (closed and kind != stop.fault.kind)
        # The last split has a pause, which no client can hide.
        if (is_better and stop.delivered <= place) or kind == "split":
            chosen[kind] = stop
    return without_twins(list(chosen.values()), script, form)


def likelihood(stop: Stop) -> int:
    """A key to sort by."""
    kind = stop.fault.kind.removesuffix(CLOSED)
    return LIKELIEST.index(kind) if kind in LIKELIEST else len(LIKELIEST)


def retries(stop: Stop, script: Script, form: Form) -> list[Fault]:
    """What to try on a second attempt. If the first failed after its finish reason, the second is
    also cut, so that a reason which was kept shows."""
    last_reset = Fault("reset", len(script.whole(form).body), True)
    had_its_reason = form.streamed and stop.fault in (Fault("late-error"), last_reset)
    places = reversed(_between_pieces(script)[:-1]) if had_its_reason else ()
    return [OK, *(Fault("cut", at) for at in places)]


def _check_limits(events: tuple[bytes, ...], every_byte: bool) -> None:
    if every_byte and (size := sum(map(len, events))) > MAX_EVERY_BYTE:
        raise ValueError(
            f"every_byte takes a body of {MAX_EVERY_BYTE:,} bytes at most, and this one has "
            f"{size:,}. Use a shorter payload."
        )
    if len(events) > MAX_EVENTS:
        raise ValueError(
            f"A sweep takes {MAX_EVENTS:,} events at most, and this reply has {len(events):,}. "
            "Use a shorter recording, or its text as the payload."
        )


def _event_starts(script: Script, form: Form) -> list[tuple[int, int]]:
    """At each event's start, and at the body's end: the characters sent so far, and the bytes."""
    reader = VerbatimReader(form.dialect)
    starts = [(0, 0)]
    for event in script.whole(form).events:
        pieces = [piece for piece in reader.feed(event) if isinstance(piece, Text | CallPiece)]
        size = sum(len(p.text if isinstance(p, Text) else p.arguments) for p in pieces)
        starts.append((starts[-1][0] + size, starts[-1][1] + len(event)))
    # Some dialects send a tool's arguments as an object, with other spacing than the payload's.
    end = starts[-1][0] or None
    starts = [(script.size if sent == end else min(sent, script.size), at) for sent, at in starts]
    return [*starts[:-1], (script.size, starts[-1][1])]


def _disconnects(
    events: tuple[bytes, ...], starts: list[tuple[int, int]], form: Form, every_byte: bool
) -> Iterator[tuple[int, Fault]]:
    size = starts[-1][1]
    seen: set[bytes] = set()
    for event, (sent, start) in zip(events, starts, strict=False):
        for offset in range(len(event)) if every_byte else _weak_spots(event, seen):
            yield sent, Fault("cut", start + offset, True)
            # An SDK sleeps and tries again if a plain body breaks, so that gets one reset only.
            if form.streamed or start + offset == size // 2:
                yield sent, Fault("reset", start + offset, True)
    if form.streamed:
        yield starts[-1][0], Fault("reset", size, True)


def _weak_spots(event: bytes, seen: set[bytes]) -> list[int]:
    """Where to cut an event: its start, middle and line end, and in a multi-byte character."""
    spots = {0, len(event) // 2, min(len(event.rstrip()), len(event) - 1)}
    new = [match for match in MULTI_BYTE.finditer(event) if match[0] not in seen]
    for match in new[:1] + new[-1:]:
        seen.add(match[0])
        spots.update(range(match.start() + 1, match.end()))
    return sorted(spots)


def _between_pieces(script: Script) -> list[int]:
    lengths = (len(piece) for part in script.parts for piece in part.pieces)
    return list(accumulate(lengths, initial=0))


def _endings(script: Script, every_byte: bool) -> Iterator[tuple[int, Fault]]:
    """The ways that a provider ends a reply itself, after each piece of the payload."""
    end = len(script.text.rstrip())
    for at in range(script.size + 1) if every_byte else _between_pieces(script):
        kinds = ["cap", "cap-closed", "error", "failed"]
        if 0 < at < end:
            kinds += EARLY_ENDINGS
            last = script.prefix(at)[-1]
            if last.tool and last.text.strip() and parsed(last.text) is None:
                kinds.append("cap-hidden")
        yield from ((at, Fault(kind, at)) for kind in kinds)
    if at := _fullest_wrong_document(script):
        yield from ((at, Fault(kind + CLOSED, at)) for kind in EARLY_ENDINGS)
    yield 0, Fault("refusal-stop")


def _fullest_wrong_document(script: Script) -> int:
    """Near the end, where closing the braces gives the longest document that is wrong. Or else 0.

    Code that checks the fields is the most likely to accept that one: 12500 becomes 1250.
    """
    end, sizes = len(script.text.rstrip("]} \t\r\n")), {0: 0}
    for at in range(max(end - 20, 1), end + 1):  # Only a few, since each parses the whole prefix.
        closed = script.prefix(at, close=True)
        got, whole = parsed(closed[-1].text), parsed(script.parts[len(closed) - 1].text)
        if closed != script.prefix(at) and whole is not None and got != whole:
            sizes[at] = sum(len(part.text) for part in closed)
    return max(sizes, key=lambda at: sizes[at])


def _splits(events: tuple[bytes, ...], starts: list[tuple[int, int]]) -> Iterator[Fault]:
    """Every event split at once, and then a few single splits with a pause, for clients that join
    all the bytes that are waiting: in the payload's last event, and in multi-byte characters."""
    yield Fault("split")
    last = next((n for n in range(len(events)) if starts[n + 1][0] == starts[-1][0]), 0)
    start, event = starts[last][1], events[last]
    places = {start + len(event) // 2, start + len(event) - 1}
    inside: dict[bytes, list[int]] = {}
    for match in MULTI_BYTE.finditer(b"".join(events)):
        inside.setdefault(match[0], []).append(match.start() + 1)
    # Some dialects send the text twice, in pieces and then whole, and code may read either.
    places.update(at for each in list(inside.values())[:2] for at in (each[0], each[-1]))
    yield from (Fault("split", at, True) for at in sorted(places))
