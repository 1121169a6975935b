"""Where a consumer's coroutines run.

A sweep is written once, as a coroutine. `assert_safe_to_stop_async` awaits it. The other entries
step it by hand with `without_a_loop`: there it never waits, since OwnLoop blocks until it is done.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextvars import copy_context
from typing import Any, TypeVar

from harness.testing.background import running_loop

T = TypeVar("T")


def without_a_loop(steps: Coroutine[Any, Any, T]) -> T:
    try:
        steps.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    steps.close()
    raise RuntimeError("This needs the event loop, which the consumer is blocking.")


class OwnLoop:
    """One event loop for all the runs, so that a consumer may keep its client.

    If the caller is already in a loop, as a notebook's cell is, this one runs on another thread.
    Neither the loop nor the thread is made until there is something to await.
    """

    def __init__(self) -> None:
        self._runner: asyncio.Runner | None = None
        self._thread: futures.ThreadPoolExecutor | None = None
        self._context = copy_context()
        self._task: asyncio.Task[Any] | None = None

    def run(self, steps: Coroutine[Any, Any, T]) -> T:
        async def remembered() -> T:
            self._task = asyncio.current_task()
            return await steps

        runner = self._runner = self._runner or asyncio.Runner(loop_factory=asyncio.new_event_loop)
        return self._where_no_loop_runs(lambda: runner.run(remembered(), context=self._context))

    def close(self) -> None:
        if self._task and not self._task.done():  # The user interrupted it.
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        if self._runner:
            self._where_no_loop_runs(self._runner.close)
        if self._thread:
            self._thread.shutdown()

    def _where_no_loop_runs(self, job: Callable[[], T]) -> T:
        if not running_loop():
            return job()
        self._thread = self._thread or futures.ThreadPoolExecutor(1)
        future = self._thread.submit(job)
        while not future.done():  # In short waits: an interrupt cannot end one on Windows.
            futures.wait([future], 0.1)
        return future.result()
