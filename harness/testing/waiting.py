"""Wait for a run, and for what it left running. If it takes too long, say where it was."""

import asyncio
import os
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from itertools import takewhile
from pathlib import Path
from traceback import FrameSummary
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

_armed = threading.Lock()  # There is one alarm, and two sweeps can share an event loop.
T = TypeVar("T")
TIMEOUT = 60.0  # seconds for one run, unless the user says otherwise
PATIENCE = 5.0  # Seconds. What the uncut run leaves busy for so long is a service that never ends.
POLL = 0.0005
TIME_TO_WAKE = 0.1  # for a pool's worker, if we cannot see whether it has been given a job
OURS = ("harness.testing", "harness.endpoint.practice")
HOOKS = ("harness.testing.fence.hooks", "harness.testing.fence.process")  # called by the app
PLUMBING = ("threading", "concurrent.futures")
_QUEUE_GETS = (queue.Queue.get.__code__, asyncio.Queue.get.__code__)

Stack = list[FrameType]  # outermost first
_TESTING = str(Path(__file__).parent)
_PACKAGE = str(Path(__file__).parents[1]) + os.sep
# Not from sysconfig, whose paths in a browser are not those in a traceback.
_STANDARD = str(Path(queue.__file__).parent)
_INSTALLED = {"site-packages", "dist-packages"}
SHOWN = 4  # of the user's calls


class TooLong(BaseException):
    """Not an Exception, so that the consumer's own `except Exception` lets it through."""


class Deadline:
    """One run's time limit. Once it has been passed, `place` holds the run's last few calls."""

    def __init__(self, seconds: float) -> None:
        self.place: list[str] | None = None
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def note(self, stack: Stack) -> None:
        if self.place is None:
            self.place = where(traceback.extract_stack(frame, 1)[0] for frame in stack)

    def call(self, function: Callable[[], object], *, here: bool) -> object:
        """Call a function that may never return. With `here`, it must stay on this thread."""
        if sys.platform == "emscripten":
            return function()
        if _can_interrupt():
            with self.alarm():
                return function()
        return self._with_a_watchdog(function) if here else self._on_another_thread(function)

    @contextmanager
    def alarm(self, grace: float = 0.0) -> Iterator[None]:
        """Raise TooLong in whatever this thread is running, where a signal can do that."""
        left = self.left
        if not _can_interrupt() or _armed.locked() or _another_alarm_rings_within(left):
            yield
            return

        def ring(number: int, frame: FrameType | None) -> None:
            self.note(_thread_stack(frame))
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

    def _with_a_watchdog(self, function: Callable[[], object]) -> object:
        """This ends a loop, but not a call that waits for ever."""
        ended, caller = threading.Event(), threading.get_ident()

        def watch() -> None:
            while not ended.wait(max(self.left, 0.5)):
                self._interrupt(caller)

        threading.Thread(target=watch, daemon=True).start()
        try:
            return function()
        finally:
            ended.set()

    def _on_another_thread(self, function: Callable[[], object]) -> object:
        future = futures.Future[object]()

        def work() -> None:
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(error)

        # Not a pool's thread: Python would wait for that one as it exits.
        thread = threading.Thread(target=copy_context().run, args=(work,), daemon=True)
        thread.start()
        while thread.is_alive() and (left := self.left):
            thread.join(min(left, 0.1))  # In short waits: Ctrl-C cannot end one on Windows.
        if thread.is_alive():
            # This thread too. Python 3.11 cannot run traced code while such an error is on its way,
            # and a thread that waits for ever would never take it.
            self._interrupt(thread.ident or 0, threading.get_ident())
            raise TooLong
        return future.result()

    def _interrupt(self, *threads: int) -> None:
        import ctypes

        self.note(_thread_stack(sys._current_frames().get(threads[0])))
        raise_in, error = ctypes.pythonapi.PyThreadState_SetAsyncExc, ctypes.py_object(TooLong)
        for thread in threads:
            raise_in(ctypes.c_ulong(thread), error)


def _another_alarm_rings_within(seconds: float) -> bool:
    return 0 < signal.getitimer(signal.ITIMER_REAL)[0] < seconds


def _can_interrupt() -> bool:
    has_alarm = sys.platform not in ("win32", "emscripten")
    return has_alarm and threading.current_thread() is threading.main_thread()


class Job(NamedTuple):
    name: str
    code: CodeType | None = None


class Services:
    """Work that even the uncut run leaves running. No run waits for it again.

    Any other work began because of a stop, so it is waited for until the run's time is up.
    """

    def __init__(self) -> None:
        self.known: set[Job] = set()

    def wait_for(self, jobs: set[Job], since: float, *, is_uncut: bool) -> set[Job]:
        """Those of `jobs` that are worth more waiting. The wait began at the time `since`."""
        if is_uncut and time.monotonic() - since > PATIENCE:
            self.known |= jobs
        return jobs - self.known


class Background:
    """The work that a run left to other tasks, threads and timers. Wait for it, to see its writes.

    That is each one that the run started, and each worker that was waiting for a queue when the
    run began. Such a worker never ends, so it is done when its queue is empty again.
    """

    def __init__(self) -> None:
        self.services = Services()
        self.unfinished: set[Job] = set()  # when `pauses` ended
        self._unrelated: set[object] = set()

    def begin(self) -> None:
        """Call this before a run, in its event loop if it has one."""
        self._unrelated = {worker for worker, stack in _workers() if not _waits_for_work(stack)}
        self._unrelated.update(timer for timer, _ in _loop_timers())

    def pauses(self, deadline: Deadline, *, is_uncut: bool) -> Iterator[float]:
        """Seconds to sleep, for as long as the run's work goes on."""
        since, looked_twice = time.monotonic(), False
        # A timer that is due in time is no service, although one that it sets again may be.
        timers = [each for each in threading.enumerate() if isinstance(each, threading.Timer)]
        timers = [t for t in timers if t not in self._unrelated and t.interval < deadline.left]
        while True:
            if is_uncut and any(timer.is_alive() for timer in timers):
                since = time.monotonic()
            workers = {each: stack for each, stack in _workers() if each not in self._unrelated}
            stacks = workers.values()
            jobs = {job for each in workers.items() if (job := _job(*each))}
            jobs.update(job for timer, job in _loop_timers() if timer not in self._unrelated)
            self.unfinished = self.services.wait_for(jobs, since, is_uncut=is_uncut)
            # A worker that was just handed a job looks idle until it wakes.
            if not self.unfinished and (looked_twice or not any(map(_waits_for_work, stacks))):
                return
            if not (is_uncut or deadline.left):
                return
            looked_twice = not self.unfinished
            is_blind = any(_in_a_pool(stack) and _pool_is_idle(stack) is None for stack in stacks)
            yield TIME_TO_WAKE if is_blind else max(POLL, (time.monotonic() - since) / 50)


def _workers() -> Iterator[tuple[object, Stack]]:
    frames = sys._current_frames()
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            yield thread, _thread_stack(frames.get(thread.ident or 0))
    if running_loop():
        yield from ((task, task_stack(task)) for task in asyncio.all_tasks())


def _loop_timers() -> Iterator[tuple[object, Job]]:
    """What `call_later` was given, unless a library did that, as one does to close idle sockets."""
    for timer in getattr(running_loop(), "_scheduled", ()):  # Only these private names show it.
        if not timer.cancelled():
            job = _job_of(timer._callback)
            if not job.code or is_users(job.code.co_filename):
                yield timer, job


def _job(worker: object, stack: Stack) -> Job | None:
    """The function that a worker was given, or None if the worker is idle or serves a sweep."""
    if not stack or _waits_for_work(stack):
        return None
    callers = takewhile(lambda name: not name.startswith(HOOKS), map(_module_of, stack))
    if any(name.startswith(OURS) for name in callers):
        return None
    if isinstance(worker, threading.Timer):
        return _job_of(worker.function)
    given = (frame for frame in stack if not _module_of(frame).startswith(PLUMBING))
    code = next(given, stack[-1]).f_code
    return Job(code.co_qualname, code)


def _job_of(function: Any) -> Job:
    function = getattr(function, "func", function)  # of a partial
    name = getattr(function, "__qualname__", type(function).__name__)
    return Job(name, getattr(function, "__code__", None))


def _waits_for_work(stack: Stack) -> bool:
    if _in_a_pool(stack):
        return _pool_is_idle(stack) is not False
    getting = (frame.f_locals.get("self") for frame in stack[-2:] if frame.f_code in _QUEUE_GETS)
    return any(waited_for is not None and waited_for.empty() for waited_for in getting)


def _in_a_pool(stack: Stack) -> bool:
    """Whether it is a ThreadPoolExecutor's worker, between two jobs."""
    return list(map(_module_of, stack[-2:])) == ["threading", "concurrent.futures.thread"]


def _pool_is_idle(stack: Stack) -> bool | None:
    """Only the pool's private names show this. None means that this Python has other ones."""
    names = stack[-1].f_locals
    try:
        # From 3.13, a job skips the queue on its way to a sleeping worker. The pool counts it.
        pool = names["executor_reference"]()
        is_called = pool is not None and not pool._idle_semaphore._value
        return not is_called and names.get("work_item") is None and names["work_queue"].empty()
    except (KeyError, AttributeError, TypeError):
        return None


def result_of(future: futures.Future[T]) -> T:
    """In short waits: Ctrl-C cannot end one on Windows."""
    while not future.done():
        futures.wait([future], 0.1)
    return future.result()


def _thread_stack(frame: FrameType | None) -> Stack:
    stack = []
    while frame:
        stack.append(frame)
        frame = frame.f_back
    return stack[::-1]


def task_stack(task: asyncio.Task[Any]) -> Stack:
    """`Task.get_stack` gives only the outermost coroutine of a task that is waiting."""
    stack = []
    step: Any = task.get_coro()
    while frame := getattr(step, "cr_frame", None):
        stack.append(frame)
        step = step.cr_await
    return stack


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def where(frames: Iterable[FrameSummary]) -> list[str]:
    """The consumer's last few calls, and the library call that it was in. Outermost first."""
    calls = list(frames)
    # What comes before the sweep's own first call of the consumer is the test that started it.
    start = max((n for n, call in enumerate(calls) if _calls_consumer(call)), default=-1)
    calls = [call for call in calls[start + 1 :] if not call.filename.startswith(_TESTING)]
    own = [call for call in calls if is_users(call.filename)][-SHOWN:]
    if calls and not is_users(calls[-1].filename):
        own.append(calls[-1])
    return [f"{_place(call)}: {call.line}" if call.line else _place(call) for call in own]


def users_line(error: BaseException) -> str:
    """The innermost line of the user's own code that it came through, if there is one."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_users(file := frame.f_code.co_filename):
            return _place(FrameSummary(file, line, frame.f_code.co_name, lookup_line=False))
    return ""


def _calls_consumer(call: FrameSummary) -> bool:
    files = __file__, os.path.join(_TESTING, "run_function.py")
    return call.filename in files and call.name != "trace"  # That one runs inside the consumer.


@cache
def is_users(filename: str) -> bool:
    is_installed = any(name in filename for name in _INSTALLED)
    return not (is_installed or filename.startswith((_PACKAGE, _STANDARD, "<frozen")))


def _place(call: FrameSummary) -> str:
    file = Path(call.filename)
    in_a_cell = file.stem.isdigit() or file.name.startswith("<ipython")
    return f"{'a cell' if in_a_cell else file.name}, line {call.lineno}, in {call.name}"
