"""Wait for the work that a run left to other tasks and threads, so that its writes are seen.

That is each task or thread that the run started, and each worker that was waiting for a queue
when the run began. Such a worker never ends, so it is done when it waits for an empty queue again.
"""

import asyncio
import queue
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import thread as pools
from types import CodeType, FrameType
from typing import Any

PATIENCE = (
    3.0  # Seconds. Code that stays busy for so long is taken to be a service that never ends.
)
POLL = 0.0005
OURS = ("harness.testing", "harness.endpoint.practice")
PLUMBING = ("threading", "concurrent.futures")
_QUEUE_GETS = (queue.Queue.get.__code__, asyncio.Queue.get.__code__)

Stack = list[FrameType]  # outermost first


class Background:
    def __init__(self) -> None:
        self.endless: set[CodeType] = set()
        self._unrelated: set[object] = set()

    def begin(self) -> None:
        """Call this before a run, in its event loop if it has one."""
        self._unrelated = {worker for worker, stack in _workers() if not _waits_for_work(stack)}

    def pauses(self) -> Iterator[float]:
        """Seconds to sleep, for as long as the run's work goes on."""
        since: dict[CodeType, float] = {}
        give_up = time.monotonic() + 3 * PATIENCE
        looked_twice = False
        while (now := time.monotonic()) < give_up:
            stacks = [stack for worker, stack in _workers() if worker not in self._unrelated]
            jobs = {_job(stack) for stack in stacks if stack and not _waits_for_work(stack)}
            since = {job: since.get(job, now) for job in jobs - self.endless if job}
            self.endless.update(job for job in since if now - since[job] > PATIENCE)
            # A worker that was just handed a job looks idle until it wakes.
            if not since and (looked_twice or not any(map(_waits_for_work, stacks))):
                return
            looked_twice = not since
            yield POLL


def thread_stack(frame: FrameType | None) -> Stack:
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


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _workers() -> Iterator[tuple[object, Stack]]:
    frames = sys._current_frames()
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            yield thread, thread_stack(frames.get(thread.ident or 0))
    if running_loop():
        yield from ((task, task_stack(task)) for task in asyncio.all_tasks())


def _job(stack: Stack) -> CodeType | None:
    """The function that a worker was given, or None if the worker serves a sweep."""
    if any(module_of(frame).startswith(OURS) for frame in stack):
        return None
    given = (frame for frame in stack if not module_of(frame).startswith(PLUMBING))
    return next(given, stack[-1]).f_code


def _waits_for_work(stack: Stack) -> bool:
    if stack and stack[-1].f_code is pools._worker.__code__:
        names = stack[-1].f_locals
        # From 3.13, a job skips the queue on its way to a sleeping worker. The pool counts it.
        pool = names["executor_reference"]()
        is_called = pool is not None and not pool._idle_semaphore._value
        return not is_called and names.get("work_item") is None and names["work_queue"].empty()
    getting = (frame.f_locals.get("self") for frame in stack[-2:] if frame.f_code in _QUEUE_GETS)
    return any(waited_for is not None and waited_for.empty() for waited_for in getting)
