"""The storage and the sender of the browser edition: the page's storage, and `fetch`.

On plain HTTP, a browser gives each notebook's Python its own empty disk. So no file is used.
Each kernel has a copy in memory, and tells the others of a change on a BroadcastChannel.
The page listens too, and keeps the lasting copy: see `keepRoomStorage` in course/site/extension.js.
"""

import asyncio
import json
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib import import_module
from typing import Any

from harness.room.student.attendance import TIMEOUT, Attendance

CHANNEL = "half-sentence room"


def load_ipython_extension(_: object) -> None:
    """Ask the page for what is stored as the kernel starts, so that no cell runs without it."""
    attendance()


@cache
def attendance() -> Attendance:
    return Attendance(SharedStorage(), FetchSender)


class SharedStorage:
    def __init__(self) -> None:
        self._texts: dict[str, str | None] = {}
        self._channel = import_module("js").BroadcastChannel.new(CHANNEL)
        self._channel.onmessage = self._hear
        self._channel.postMessage("null")  # The page answers with all that it has.

    def _hear(self, message: Any) -> None:
        self._texts |= json.loads(message.data) or {}

    def get(self, key: str) -> str | None:
        return self._texts.get(key)

    def put(self, key: str, text: str | None) -> None:
        self._texts[key] = text
        self._channel.postMessage(json.dumps({key: text}))


class FetchSender:
    def __init__(self, attendance: Attendance) -> None:
        self._attendance = attendance
        self._task: asyncio.Future[None] | None = None

    def wake(self) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.ensure_future(self._run())

    def wait(self, seconds: float) -> None:
        """Nothing is sent while a cell runs, so a wait would be in vain."""

    async def _run(self) -> None:
        js = import_module("js")
        while outgoing := self._attendance.next_message():
            membership, message = outgoing
            reply = ""
            with suppress(Exception):
                body, signal = json.dumps(asdict(message)), js.AbortSignal.timeout(TIMEOUT * 1000)
                response = await js.fetch(membership.link, method="POST", body=body, signal=signal)
                reply = await response.text()
            await asyncio.sleep(
                self._attendance.answered(membership, message, reply.encode("utf-8"))
            )
        if rest := self._attendance.rest():
            asyncio.get_running_loop().call_later(rest, self.wake)
