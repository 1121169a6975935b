"""A Stop button that any thread may press."""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from threading import Event, RLock


class StopButton:
    """Once pressed it stays pressed, and ends every run that was given it."""

    def __init__(self) -> None:
        self._pressed = Event()
        self._lock = RLock()
        self._listeners: list[Callable[[], object]] = []

    @property
    def pressed(self) -> bool:
        return self._pressed.is_set()

    def press(self) -> None:
        with self._lock:  # Held throughout, so that no listener is called after it has left.
            self._pressed.set()
            while self._listeners:
                self._listeners.pop()()

    def _wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds  # In short waits: Ctrl-C cannot end one on Windows.
        while not self.pressed and (left := end - time.monotonic()) > 0:
            self._pressed.wait(min(left, 0.1))

    async def _wait_async(self, seconds: float) -> None:
        import asyncio

        async with self._ending_awaits():
            await asyncio.sleep(seconds)

    @asynccontextmanager
    async def _ending_awaits(self) -> AsyncIterator[None]:
        """If Stop is pressed, cancel what the block awaits, and go on after the block."""
        import asyncio

        loop, limit, inside = asyncio.get_running_loop(), asyncio.timeout(None), True

        def expire() -> None:
            if inside:
                limit.reschedule(0)

        try:
            async with limit:
                with self._calling(lambda: loop.call_soon_threadsafe(expire)):
                    yield
        except TimeoutError:
            if not limit.expired():
                raise
        finally:
            inside = False

    @contextmanager
    def _calling(self, listener: Callable[[], object]) -> Iterator[None]:
        """Call the listener if Stop is pressed inside the block, or was pressed before it."""
        with self._lock:
            if self.pressed:
                listener()
            else:
                self._listeners.append(listener)
        try:
            yield
        finally:
            with self._lock:
                if listener in self._listeners:
                    self._listeners.remove(listener)
