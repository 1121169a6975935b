"""End a run that takes too long, and say where it was."""

import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from types import FrameType

from harness.testing.background import Stack, thread_stack
from harness.testing.places import where

_armed = threading.Lock()  # There is one alarm, and two sweeps can share an event loop.


class TooLong(BaseException):
    """Not an Exception, so that the consumer's own `except Exception` lets it through."""


class Deadline:
    """One run's time limit. Once it has been passed, `place` holds the run's last few calls."""

    def __init__(self, seconds: float | None) -> None:
        self.place: list[str] | None = None
        self._end = None if seconds is None else time.monotonic() + seconds

    @property
    def left(self) -> float | None:
        return None if self._end is None else max(self._end - time.monotonic(), 0)

    def note(self, stack: Stack) -> None:
        if self.place is None:
            self.place = where(traceback.extract_stack(frame, 1)[0] for frame in stack)

    def call(self, function: Callable[[], object], *, here: bool) -> object:
        """Call a function that may never return. With `here`, it must stay on this thread."""
        if self._end is None or here or _can_interrupt() or sys.platform == "emscripten":
            with self.alarm():
                return function()
        return self._on_another_thread(function)

    @contextmanager
    def alarm(self, grace: float = 0.0) -> Iterator[None]:
        """Raise TooLong in whatever this thread is running, where a signal can do that."""
        if (left := self.left) is None or not _can_interrupt() or _armed.locked():
            yield
            return

        def ring(number: int, frame: FrameType | None) -> None:
            self.note(thread_stack(frame))
            raise TooLong

        _armed.acquire()
        handler, began = signal.signal(signal.SIGALRM, ring), time.monotonic()
        due, interval = signal.setitimer(signal.ITIMER_REAL, max(left + grace, 1e-3), 0.5)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL if handler is None else handler)
            _armed.release()
            if due:  # Someone else's alarm, such as pytest-timeout's.
                due = max(due - (time.monotonic() - began), 1e-3)
                signal.setitimer(signal.ITIMER_REAL, due, interval)

    def _on_another_thread(self, function: Callable[[], object]) -> object:
        returned: list[object] = []
        raised: list[BaseException] = []

        def work() -> None:
            try:
                returned.append(function())
            except BaseException as error:
                raised.append(error)

        thread = threading.Thread(target=copy_context().run, args=(work,), daemon=True)
        thread.start()
        while thread.is_alive() and (left := self.left):
            thread.join(min(left, 0.1))  # In short waits: Ctrl-C cannot end one on Windows.
        if thread.is_alive():
            import ctypes

            self.note(thread_stack(sys._current_frames().get(thread.ident or 0)))
            ident = ctypes.c_ulong(thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(TooLong))
            raise TooLong
        if raised:
            raise raised[0]
        return returned[0]


def _can_interrupt() -> bool:
    has_alarm = sys.platform not in ("win32", "emscripten")
    return has_alarm and threading.current_thread() is threading.main_thread()
