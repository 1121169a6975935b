"""Call the user's function for one session, and see what it committed.

A sweep is written once, as a coroutine. `assert_safe_to_stop_async` awaits it. The other entries
step it by hand with `without_a_loop`: there it never waits, since OwnLoop blocks until it is done.
"""

import asyncio
import inspect
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent import futures
from contextlib import suppress
from contextvars import copy_context
from types import FrameType
from typing import Any, Protocol, TypeVar

from harness.testing.model import HOLD, LONGEST_HOLD, Session
from harness.testing.redirect import Endpoint
from harness.testing.rule import Run, added, snapshot
from harness.testing.waiting import (
    TIMEOUT,
    Background,
    Deadline,
    Services,
    TooLong,
    is_users,
    result_of,
    running_loop,
    task_stack,
)
from harness.testing.watch import Watch

T = TypeVar("T")
REFUSALS = (Exception, SystemExit, asyncio.CancelledError, TooLong)
NO_ERRORS = (StopIteration, StopAsyncIteration, GeneratorExit, asyncio.CancelledError)
LONGEST_CATCH_UP = 0.5  # Seconds that a consumer gets to read what was sent, before a cancel.
GRACE = 1.0  # Seconds that a coroutine gets to end, once its time is up.


class ConsumerRunner(Protocol):
    is_async: bool  # known after the first run
    endpoints: list[Endpoint]
    watch: Watch | None
    services: Services

    async def run(self, session: Session) -> Run: ...

    async def run_traced(self, session: Session) -> Run: ...


class Unreadable(Exception):
    """`observe` could not be read while a request was waiting. The message says why."""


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
        return result_of(self._thread.submit(job))


async def pause(seconds: float, own_loop: OwnLoop | None) -> None:
    """Between runs. The caller's loop must go on meanwhile, and our own is not running."""
    if own_loop:
        time.sleep(seconds)
    else:
        await asyncio.sleep(seconds)


class FunctionRunner:
    """Runs coroutines on `own_loop`, or without one on the loop that awaits this runner."""

    def __init__(
        self,
        consumer: Callable[[], object],
        endpoint: Endpoint,
        own_loop: OwnLoop | None,
        observe: Callable[[], object] | None,
        watch: Watch | None,
        timeout: float | None,
        stall: float | None,
    ) -> None:
        self.is_async, self.endpoints, self.watch = False, [endpoint], watch
        self._background = Background()
        self.services = self._background.services
        self._consumer, self._endpoint, self._own_loop = consumer, endpoint, own_loop
        self._observe, self._timeout = observe, timeout or TIMEOUT + (stall or 0)
        # Another thread breaks code that is bound to this one, as an SQLite connection is.
        self._stays_here = timeout is None or not own_loop
        self._catch_up = LONGEST_CATCH_UP
        self._while_held: Callable[[], Coroutine[Any, Any, None]] | None = None

    async def look(self) -> Any:
        seen = self._observe() if self._observe else None
        return snapshot(
            await self._on_the_loop(_awaited(seen)) if inspect.isawaitable(seen) else seen
        )

    async def run(self, session: Session) -> Run:
        before = await self._start_afresh()
        run = await self._call(session)
        if run.stuck_at is None:
            run.written = added(before, await self.look())
            run.changed = (self.watch.changes() or None) if self.watch else None
        return run

    async def _start_afresh(self) -> Any:
        if self.watch:
            self.watch.reset()
        return await self.look()

    async def run_traced(self, session: Session) -> Run:
        """Also note the last error, or the first NameError, to pass through the user's code."""
        errors: list[BaseException] = []

        def trace(frame: FrameType, event: str, arg: Any) -> Any:
            if event == "call":
                return trace if is_users(frame.f_code.co_filename) else None
            frame.f_trace_lines = False
            if event == "exception" and not isinstance(arg[1], NO_ERRORS):
                errors[:] = errors if errors and type(errors[0]) is NameError else [arg[1]]
            return trace

        if sys.gettrace():  # A debugger, or a check's line limit, must keep its place.
            return await self.run(session)
        sys.settrace(trace)
        threading.settrace(trace)
        try:
            run = await self.run(session)
        finally:
            sys.settrace(None)
            threading.settrace(None)
        run.caught = _let_go(errors[0]) if errors else None
        return run

    async def written_before(self, session: Session) -> Any:
        """What a run has written by the time that its held request arrives.

        This takes a run of its own, because an `observe` that empties the store would change
        what the consumer does next. A sync consumer is busy waiting for its reply, so `observe`
        is called on another thread, and may have to wait there for a lock that the consumer has.
        """
        before = await self._start_afresh()
        seen: list[Any] = []
        readers: list[threading.Thread] = []

        async def read() -> None:
            try:
                assert self._observe
                value = self._observe()
                if inspect.isawaitable(value):
                    in_loop = self.is_async and running_loop()
                    value = await (value if in_loop else self._on_the_loop(_awaited(value)))
                seen.append(snapshot(value))
            except Exception as error:
                seen.append(Unreadable(f"it raised {error!r}"))
            finally:
                session.release()

        def read_now() -> None:
            with suppress(RuntimeError):
                without_a_loop(read())

        def read_aside() -> None:
            readers.append(threading.Thread(target=read_now, daemon=True))
            readers[-1].start()

        session.on_hold = read_aside if self._endpoint.url else read_now
        self._while_held = read
        await self._call(session)
        for reader in readers:
            reader.join()
        await self.look()  # If it clears the store, the next run starts from an empty one.
        if not seen or session.waited_in_vain:
            raise Unreadable(f"it gave no answer within {LONGEST_HOLD:g} s")
        if isinstance(seen[0], Unreadable):
            raise seen[0]
        return added(before, seen[0])

    async def _call(self, session: Session) -> Run:
        run, deadline, began = Run(session), Deadline(self._timeout), time.monotonic()
        kind = session.stop.fault.kind if session.stop else "ok"
        watched = bool(self._observe or self.watch) or kind == "cancel"
        self._endpoint.session = session
        try:
            if watched:
                self._background.begin()
            try:
                run.returned = deadline.call(self._consumer, here=self._stays_here)
            except REFUSALS as error:
                run.raised = _let_go(error)
            if inspect.isawaitable(run.returned):
                self.is_async = True
                await self._on_the_loop(self._attend(run, kind, deadline, watched))
            else:
                self._note_time(run, deadline)
                if watched and run.stuck_at is None:
                    for seconds in self._left_to_do(run, deadline):
                        await pause(seconds, self._own_loop)
        except (KeyboardInterrupt, asyncio.CancelledError):
            if self.watch:  # What is left busy would write after the files are put back.
                session.release()
                for seconds in self._background.pauses(deadline, is_uncut=True):
                    await pause(seconds, self._own_loop)
            raise
        finally:
            session.release()
            self._endpoint.session = None
        if kind != "cancel":
            self._catch_up = min(time.monotonic() - began, LONGEST_CATCH_UP)
        run.returned = snapshot(run.returned)
        return run

    async def _attend(self, run: Run, kind: str, deadline: Deadline, watched: bool) -> None:
        """Await what the consumer returned, and act when its reply is held."""
        loop, held = asyncio.get_running_loop(), asyncio.Event()
        run.session.on_hold = lambda: loop.call_soon_threadsafe(held.set)
        if watched and self._own_loop:  # Only here can the loop's tasks be seen.
            self._background.begin()
        task = loop.create_task(_record(run))
        action = self._while_held if kind == HOLD else lambda: self._cancel(task, run.session)
        helper = loop.create_task(_when(held, action))
        try:
            with suppress(TooLong), deadline.alarm(GRACE):  # in case it blocks the loop
                await asyncio.wait([task], timeout=deadline.left)
            if not task.done():
                deadline.note(task_stack(task))
                task.cancel()
                await asyncio.wait([task], timeout=GRACE)
            elif not task.cancelled():
                task.result()  # What is no refusal, such as pytest.skip(), is for the caller.
            self._note_time(run, deadline)
            if kind == "cancel":
                run.session.release()
            if watched and run.stuck_at is None:
                for seconds in self._left_to_do(run, deadline):
                    await asyncio.sleep(seconds)
            if held.is_set():
                await helper
        finally:
            task.cancel()
            helper.cancel()

    def _left_to_do(self, run: Run, deadline: Deadline) -> Iterator[float]:
        stop = run.session.stop
        yield from self._background.pauses(deadline, is_uncut=not stop)
        run.left_running = sorted(job.name for job in self._background.unfinished)

    async def _cancel(self, task: asyncio.Task[None], session: Session) -> None:
        """Nothing shows when a consumer has read all that was sent. But the run before this one
        was stopped at about the same place, so it needs no longer than that run took."""
        await asyncio.wait([task], timeout=self._catch_up)
        if task.cancel():
            await asyncio.wait([task], timeout=self._catch_up)
        session.release()  # Code that goes on reading gets a clean end of the body.

    async def _on_the_loop(self, steps: Coroutine[Any, Any, T]) -> T:
        return self._own_loop.run(steps) if self._own_loop else await steps

    @staticmethod
    def _note_time(run: Run, deadline: Deadline) -> None:
        if deadline.place is not None or deadline.left == 0:
            run.stuck_at = deadline.place or []


async def _awaited(result: Awaitable[T]) -> T:
    return await result


async def _record(run: Run) -> None:
    awaitable, run.returned = run.returned, None
    try:
        run.returned = await awaitable
    except REFUSALS as error:
        run.raised = _let_go(error)


def _let_go(error: BaseException) -> BaseException:
    """A traceback keeps a half-read generator alive, whose `finally` would write in a later run."""
    traceback.clear_frames(error.__traceback__)
    if callable(close := getattr(error, "close", None)):  # urllib's HTTPError holds its socket.
        close()
    return error


async def _when(event: asyncio.Event, action: Callable[[], Awaitable[None]] | None) -> None:
    await event.wait()
    if action:
        await action()
