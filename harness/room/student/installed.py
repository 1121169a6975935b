"""The storage and the sender of an installed kit: files in `.progress/room/`, and a thread."""

import atexit
import json
import threading
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from harness.room.student.attendance import RETRY, TIMEOUT, Attendance
from harness.system.files import write_whole

if TYPE_CHECKING:
    import httpx2

HEAD_START = 0.05  # seconds for the cell to end, since Python runs one thread at a time


class FileStorage:
    """One file for each key, so that two notebooks seldom write the same one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: str) -> str | None:
        with suppress(OSError):
            return (self._folder / f"{key}.json").read_text(encoding="utf-8")
        return None

    def put(self, key: str, text: str | None) -> None:
        if text is None:
            (self._folder / f"{key}.json").unlink(missing_ok=True)
        else:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)  # A hub has other users.
            write_whole(self._folder / f"{key}.json", text.encode("utf-8"))


class ThreadSender:
    """It starts when it is first woken, so a student who never joins has none."""

    def __init__(self, attendance: Attendance) -> None:
        self._attendance = attendance
        self._changed = threading.Condition()
        self._woken = self._tried = 0  # how many wakes there were, and how many had their try
        self._thread = threading.Thread(target=self._run, name="room", daemon=True)

    def wake(self) -> None:
        with self._changed:
            if not self._woken:
                self._thread.start()
                atexit.register(self.wait, 1.0)
            self._woken += 1
            self._changed.notify_all()

    def wait(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._tried == self._woken, seconds)

    def _run(self) -> None:
        while True:
            threading.Event().wait(HEAD_START)
            woken = self._woken
            pause: float | None = RETRY
            with suppress(Exception):  # A traceback would land in some cell's output.
                pause = self._send()
            with self._changed:
                self._tried = woken
                self._changed.notify_all()
                if pause is None:
                    rest = self._attendance.rest()
                    self._changed.wait_for(lambda: self._tried < self._woken, rest)
            threading.Event().wait(pause or 0)

    def _send(self) -> float | None:
        if not (outgoing := self._attendance.next_message()):
            return None
        membership, message = outgoing
        reply = b""
        with suppress(Exception):  # Whatever the cause, there was no answer.
            client = _client(membership.link.startswith("https:"))
            reply = client.post(membership.link, content=json.dumps(asdict(message))).content
        return self._attendance.answered(membership, message, reply)


@cache
def _client(https: bool) -> "httpx2.Client":
    """A room on plain HTTP is on this network, where a company's proxy cannot reach it."""
    # httpx2, or the light install's httpx. Slow, and needless for a student who never joins.
    httpx = import_module("harness.endpoint.client.connection").httpx
    client: httpx2.Client = httpx.Client(trust_env=https, timeout=TIMEOUT)
    return client
