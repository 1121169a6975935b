"""The shelf and the courier of the browser edition: the page's storage, and `fetch`.

On plain HTTP, a browser gives each notebook's Python its own empty disk. So the shelf is not in
files. Each kernel has a copy in memory, and tells the others of a change on a BroadcastChannel.
The page listens too, and keeps the lasting copy: see `keepRoomShelf` in course/site/extension.js.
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
    """Ask the page for the shelf as the kernel starts, so that it is here before any cell runs."""
    attendance()


@cache
def attendance() -> Attendance:
    return Attendance(Shared(), Fetch)


class Shared:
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


class Fetch:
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
        while outgoing := self._attendance.next_letter():
            seat, letter = outgoing
            reply = ""
            with suppress(Exception):
                body, signal = json.dumps(asdict(letter)), js.AbortSignal.timeout(TIMEOUT * 1000)
                response = await js.fetch(seat.link, method="POST", body=body, signal=signal)
                reply = await response.text()
            await asyncio.sleep(self._attendance.answered(seat, letter, reply.encode("utf-8")))
        if rest := self._attendance.rest():
            asyncio.get_running_loop().call_later(rest, self.wake)
