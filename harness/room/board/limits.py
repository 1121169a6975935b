"""What the server allows. docs/room.md states each of these."""

import sys
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream

STUDENTS = 2_000
BODY_BYTES = HEADER_BYTES = 16 * 1024
SECONDS_TO_SEND = 10
CONNECTIONS = 450 if sys.platform == "win32" else 4_000  # Python on Windows can watch only 512.
REMEMBERED = 10_000  # addresses or students, by each Rate


@dataclass
class Rate:
    """Allows each sender `at_once` requests, and then `each_second`."""

    at_once: int
    each_second: float
    _paid_until: OrderedDict[str, float] = field(default_factory=OrderedDict)

    def is_used_up(self, sender: str) -> bool:
        owed = (self._paid_until.get(sender, 0) - time.monotonic()) * self.each_second
        return owed > self.at_once - 1

    def admits(self, sender: str) -> bool:
        if self.is_used_up(sender):
            return False
        start = max(self._paid_until.pop(sender, 0), time.monotonic())
        self._paid_until[sender] = start + 1 / self.each_second
        if len(self._paid_until) > REMEMBERED:
            self._paid_until.popitem(last=False)
        return True


@dataclass
class Rates:
    """A student who has joined has a rate of their own, so nobody else can use it up."""

    student: Rate = field(default_factory=lambda: Rate(100, 20))
    strangers: Rate = field(default_factory=lambda: Rate(2_000, 50))  # from one address
    wrong_links: Rate = field(default_factory=lambda: Rate(2_000, 5))  # the same


class LimitedServer(HTTPServer):
    """At the limit, a new connection closes the oldest. So idle ones cannot keep a class out."""

    def initialize(self, application: Any) -> None:  # type: ignore[override]
        super().initialize(
            application,
            no_keep_alive=True,
            max_body_size=BODY_BYTES,
            max_header_size=HEADER_BYTES,
            idle_connection_timeout=SECONDS_TO_SEND,
            body_timeout=SECONDS_TO_SEND,
        )
        self._open = dict[IOStream, None]()
        _allow_open_files(2 * CONNECTIONS + 100)  # Each may be sending a file of the site.

    def handle_stream(self, stream: IOStream, address: Any) -> None:
        if len(self._open) >= CONNECTIONS:
            oldest = next(iter(self._open))
            del self._open[oldest]
            oldest.close()
        self._open[stream] = None
        super().handle_stream(stream, address)

    def on_close(self, server_conn: Any) -> None:
        self._open.pop(server_conn.stream, None)
        super().on_close(server_conn)


def _allow_open_files(wanted: int) -> None:
    """macOS allows a program 256 unless it asks for more."""
    if sys.platform != "win32":
        import resource

        now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            allowed = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(now, allowed), most))
