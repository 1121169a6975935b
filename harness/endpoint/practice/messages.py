"""A request and its response, as data. The server carries them, and so can a mock transport."""

import re
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, AnyStr

JSON_TYPE = {"Content-Type": "application/json"}
MULTI_BYTE = re.compile(rb"[\xc2-\xf4][\x80-\xbf]+")


@dataclass(frozen=True)
class Incoming:
    client: str
    method: str
    path: str  # without the query, which may hold a key
    headers: dict[str, str] = field(repr=False)  # with names in lower case
    body: bytes = field(repr=False)


@dataclass
class Silence:
    """A pause in a response. It lasts for `seconds`, unless `over` is set before that."""

    after: int | None  # how many events come first; None puts it before the status line
    seconds: float
    begin: Callable[[], object] = lambda: None
    over: threading.Event = field(default_factory=threading.Event)
    lasted: bool = False  # whether all the seconds went by

    def keep(self) -> None:
        self.begin()
        self.lasted = not self.over.wait(self.seconds)


@dataclass(frozen=True)
class Response:
    events: tuple[bytes, ...]  # each is one chunk of the body
    headers: dict[str, str] = field(default_factory=JSON_TYPE.copy)
    status: int = 200
    then: str = "cut"  # how the body ends: cleanly, or by "reset" or "stall"
    silence: Silence | None = None

    @property
    def body(self) -> bytes:
        return b"".join(self.events)


def first(pieces: tuple[AnyStr, ...], size: int) -> tuple[AnyStr, ...]:
    """The pieces that make up the first `size` characters or bytes; the last may be cut."""
    kept: list[AnyStr] = []
    for piece in pieces:
        if size <= 0:
            break
        kept.append(piece[:size])
        size -= len(piece)
    return tuple(kept)


def broken_up(events: Iterable[bytes]) -> tuple[bytes, ...]:
    """Split each event in its middle, in its line ends, and in each multi-byte character."""
    reads: list[bytes] = []
    for event in events:
        places = {0, len(event) // 2, *range(len(event.rstrip()), len(event) + 1)}
        places |= {match.start() + 1 for match in MULTI_BYTE.finditer(event)}
        reads += (event[start:end] for start, end in pairwise(sorted(places)))
    return tuple(reads)


def http_library(openai: Any) -> Any:
    """For a transport in process: the SDK is built on httpx or on httpx2, by its version."""
    return sys.modules[openai.DefaultHttpxClient.__mro__[1].__module__.partition(".")[0]]
