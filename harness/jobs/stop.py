"""A Stop button that any thread may press."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
