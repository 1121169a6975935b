"""The ways a reply can go wrong, and how they are spelled: `cut`, `cap@12`, `reset@300b`, `429`."""

import re
from dataclasses import dataclass

KINDS = {
    "ok": "the whole reply",
    "cut": "the body ends cleanly, too soon",
    "reset": "the connection breaks",
    "stall": "nothing more arrives, and the connection stays open",
    "cap": "a token cap ends the reply",
    "cap-closed": "a token cap ends the reply, with the document's braces closed",
    "error": "an error event arrives under HTTP 200",
    "failed": "a response.failed event arrives (in other dialects, an error event)",
    "filter": "a content filter ends the reply",
    "filter-closed": "the same, with the document's braces closed",
    "refusal": "a refusal ends the reply, and the finish reason says so",
    "refusal-closed": "the same, with the document's braces closed",
    "refusal-stop": "a refusal comes in place of the reply, with the usual finish reason",
    "unknown": "the reply ends with a finish reason that nobody knows",
    "unknown-closed": "the same, with the document's braces closed",
    "cap-hidden": "a token cap ends the reply, with the usual finish reason",
    "split": "the whole reply, with every event split over several reads",
}
CLOSED = "-closed"  # After a kind, it means the same ending, on a shortened document that parses.
DISCONNECTS = ("cut", "reset", "stall")  # These can fall on any byte; the rest are events.
SPELLING = (
    "Add @N to stop after N characters of the payload (the default is halfway), or, for cut, "
    "reset and stall, @Nb to stop after N bytes of the body. split@Nb sends two reads, with N "
    "bytes in the first. An HTTP status such as 429 or 502 is a fault too, and 429@S sets "
    "Retry-After to S seconds."
)
_FAULT = re.compile(r"([a-z-]+|[45][0-9][0-9])(?:@([0-9]{1,9})(b)?)?")


@dataclass(frozen=True)
class Fault:
    kind: str  # one of KINDS, or an HTTP status
    at: int | None = None
    in_bytes: bool = False

    def __str__(self) -> str:
        return self.kind if self.at is None else f"{self.kind}@{self.at}{'b' * self.in_bytes}"


OK = Fault("ok")


def parse_fault(text: str | int) -> Fault:
    if match := _FAULT.fullmatch(str(text).strip().lower()):
        kind, at, unit = match.groups()
        in_characters = not (at and kind in ("ok", "split"))
        placed_well = kind in (*DISCONNECTS, "split") if unit else in_characters
        if placed_well and (kind in KINDS or kind.isdigit()):
            return Fault(kind, int(at) if at else None, bool(unit))
    raise ValueError(f"{text!r:.60} is not a fault: use one of {', '.join(KINDS)}. {SPELLING}")
