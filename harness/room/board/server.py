"""The room's routes, and the limits on each sender.

| Path                  | GET                                | POST                     |
| /CODE                 | how to join                        | a student's message       |
| /board/KEY            | the helpers' view, with names      | the instructor's buttons |
| /board/KEY/timings    | how long each task took            |                          |
| /screen/ANOTHER_KEY   | the projector's view               |                          |
| /site/...             | the browser edition, if it's given |                          |
"""

import asyncio
import hmac
import mimetypes
import re
import sys
import time
import traceback
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

from pydantic import ConfigDict, RootModel, ValidationError
from tornado import web
from tornado.httpserver import HTTPServer
from tornado.iostream import IOStream

from harness.room import records
from harness.room.board.drawing import POLICY, Pages
from harness.room.records import Message
from harness.system.text import digest

GATHER = 0.02  # seconds. The messages that arrive in this time share one write to the disk.
NO_SUCH_ROOM = "No room has this link. Compare it with the one on the projector."
TOO_MANY = "The room has had too many requests. It will take more in a moment."
# What the server allows. docs/room.md states each of these.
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


class Body(RootModel[Message]):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class Handler(web.RequestHandler):
    def initialize(self, pages: Pages, rates: Rates) -> None:
        self.pages, self.file, self.room, self.rates = pages, pages.file, pages.file.room, rates
        self.address = str(self.request.remote_ip)

    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.set_header("Content-Security-Policy", POLICY)
        self.set_header("Referrer-Policy", "no-referrer")
        self.set_header("X-Content-Type-Options", "nosniff")

    def refuse(self, status: int, why: str, verdict: str = "not now", **more: object) -> NoReturn:
        self.set_status(status)
        if self.request.method == "POST":
            raise web.Finish({"room": verdict, "why": why, **more})
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        raise web.Finish(why)

    def require(self, given: str, key: str) -> None:
        if not hmac.compare_digest(given.encode(), key.encode()):
            if not self.rates.wrong_links.admits(self.address):
                self.refuse(429, TOO_MANY)
            self.refuse(404, NO_SUCH_ROOM, "refused")

    def log_exception(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        """Tornado's own would print the path, which holds a key."""
        if not isinstance(error, web.HTTPError):
            traceback.print_exception(error, file=sys.stderr)


class Unknown(Handler):
    def prepare(self) -> None:
        self.refuse(404, NO_SUCH_ROOM, "no such page")


class Join(Handler):
    def set_default_headers(self) -> None:
        super().set_default_headers()
        self.set_header("Access-Control-Allow-Origin", "*")  # for a browser edition elsewhere

    def admit(self, code: str, who: str = "") -> None:
        """An address that is guessing is refused even a right guess, unless it has joined."""
        if who in self.room.lesson.students:
            admitted = self.rates.student.admits(who)
        else:
            guessing = self.rates.wrong_links.is_used_up(self.address)
            admitted = not guessing and self.rates.strangers.admits(self.address)
        if not admitted:
            self.refuse(429, TOO_MANY)
        self.require(code.replace("-", "").lower(), self.room.links.code)

    def get(self, code: str) -> None:
        self.admit(code)
        self.finish(self.pages.page("join"))

    async def post(self, code: str) -> None:
        try:
            message = Body.model_validate_json(self.request.body).root
        except ValidationError:
            message = Message(0, "", "", 0, {})
        who = digest(message.token, 32)  # The file holds no token.
        self.admit(code, who)
        self.check(message, who)
        if message.name and self.room.lesson.is_over(self.pages.clock()):
            self.refuse(503, "The room is waiting for the instructor to begin a class.")
        if not self.room.take(who, message, self.pages.clock()):
            self.refuse(410, "That class has ended. Join the next in notebook 1.", "refused")
        await asyncio.sleep(GATHER)
        if who in self.room.unsaved:
            self.file.save()
        if self.file.failure:
            self.refuse(503, "The instructor's machine cannot save this yet.")
        student = self.room.lesson.students.get(who)
        more = {"waiting": student.is_waiting, "since": student.since} if student else {}
        self.finish({"room": "stored", **more})

    def check(self, message: Message, who: str) -> None:
        if message.version != records.VERSION or not re.fullmatch(r"[0-9a-f]{64}", message.token):
            self.refuse(400, "The room cannot read this. Use the instructor's kit.", "refused")
        if message.name and not 0 < len(records.tidy_name(message.name)) <= records.MAX_NAME:
            self.refuse(400, f"A name has 1 to {records.MAX_NAME} characters.", "refused")
        if ids := [key for key, record in message.records.items() if not record.is_known(key)]:
            self.refuse(400, "This course has no such task or result.", "unknown ids", ids=ids)
        students = self.room.lesson.students
        if message.name and who not in students and len(students) >= STUDENTS:
            self.refuse(403, "The room is full.", "refused")


class Board(Handler):
    def get(self, key: str, page: str = "helpers") -> None:
        self.require(key, self.room.links.screen if page == "screen" else self.room.links.board)
        self.finish(self.pages.page(page))

    def post(self, key: str, **_: str) -> None:
        """A press that cannot be saved still acts, and the board says that it is not saved."""
        self.require(key, self.room.links.board)
        try:
            self.room.press(self.get_body_argument("do", ""), self.pages.clock())
        except ValueError as error:
            self.refuse(400, str(error))
        self.file.save()
        self.pages.drawn.clear()
        self.finish({"room": "stored"})


class Site(web.StaticFileHandler):
    def parse_url_path(self, url_path: str) -> str:
        """The folder may also hold a `.git`, which is not for students."""
        if re.search(r"(^|[/\\])\.", url_path):
            raise web.HTTPError(404)
        return super().parse_url_path(url_path)

    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "no-cache")

    def log_exception(self, *_: Any) -> None:
        """A missing file, or a student who closed the tab, is no news to the instructor."""


def application(pages: Pages, prefix: str) -> web.Application:
    """A proxy may pass on the `prefix` of the public address, or take it off."""
    given, root = {"pages": pages, "rates": Rates()}, f"(?:{re.escape(prefix)})?"
    routes: list[Any] = [
        (rf"{root}/({records.CODE})", Join, given),
        (rf"{root}/(?P<page>screen)/(?P<key>\w+)", Board, given),
        (rf"{root}/board/(?P<key>\w+)", Board, given),
        (rf"{root}/board/(?P<key>\w+)/(?P<page>timings)", Board, given),
    ]
    if pages.site:
        # Windows' registry often has other types for these, and a browser then refuses them.
        for suffix in (".js", ".mjs"):
            mimetypes.add_type("text/javascript", suffix)
        mimetypes.add_type("application/wasm", ".wasm")
        files = {"path": str(pages.site.resolve()), "default_filename": "index.html"}
        routes.append((rf"{root}/site/(.*)", Site, files))
    return web.Application(
        routes,
        default_handler_class=Unknown,
        default_handler_args=given,
        compress_response=True,
        log_function=lambda _: None,
    )
