"""Send a request until a gate commits its reply, or until the decision table or Stop ends it."""

import math
import random
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import uuid4

from harness.gate import StreamGate
from harness.jobs.ledger import Attempt, Ledger
from harness.jobs.source import AsyncSource, Source, Upstream, async_events, tries_before
from harness.jobs.sync_async import Steps, let_a_cancel_in, refuse_async_function, run, run_async
from harness.jobs.transport import failure_of
from harness.verdict import Ending, Verdict
from harness.wire.decisions import DECISIONS, Trouble, trouble_in_reply
from harness.wire.dialects import cap_in
from harness.wire.events import Event, Reply, Text

RequestT = TypeVar("RequestT")
GATE_CAUSES_WITH_THEIR_OWN_ROW = ("no_terminator", "too_large", "unknown")
USE_ASYNC = "Use run_with_retries_async."


class GaveUp(RuntimeError):
    """`.doc` was asked of a run that has none. The message says why it gave up."""


@dataclass(frozen=True)
class RetryResult(Generic[RequestT]):
    """How a run ended. Like a verdict, it is true only when ok."""

    outcome: str  # a key of DECISIONS
    why: str
    verdict: Verdict  # the last gate's
    request: RequestT  # the last one sent: after a shrink, the document answers this one
    attempts: list[Attempt]

    def __bool__(self) -> bool:
        return self.ok

    @property
    def ok(self) -> bool:
        return self.verdict.ok

    @property
    def doc(self) -> Any:
        if not self.ok:
            raise GaveUp(self.why)
        return self.verdict.doc


class StopButton:
    """Any thread may press it. It stays pressed, and ends every run that was given it."""

    def __init__(self) -> None:
        self._pressed = threading.Event()
        self._lock = threading.RLock()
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


def run_with_retries(
    send: Callable[[RequestT], Source],
    request: RequestT,
    new_gate: Callable[[], StreamGate],
    *,
    shrink: Callable[[RequestT], RequestT | None] | None = None,
    max_attempts: int = 3,
    backoff: float = 0.5,
    max_wait: float = 60.0,
    ledger: Ledger | None = None,
    request_id: str | None = None,
    stop: StopButton | None = None,
    sleep: Callable[[float], object] | None = None,
) -> RetryResult[RequestT]:
    """Feed `send(request)` to `new_gate()`, and do what DECISIONS says about how that ended.

    `shrink(request)` returns a smaller request, or None to give up. Waits start at `backoff`
    seconds and double, up to `max_wait`; a server that asks for longer ends the run.
    An exception that is not a transport fault is raised, and never retried.
    """
    retries = _Retries(**locals())
    for name, function in (("send", send), ("shrink", shrink), ("sleep", sleep)):
        refuse_async_function(name, function, USE_ASYNC)
    return run(retries.steps(_OneAttempt.read, stop._wait if stop else time.sleep), USE_ASYNC)


async def run_with_retries_async(
    send: Callable[[RequestT], AsyncSource],
    request: RequestT,
    new_gate: Callable[[], StreamGate],
    *,
    shrink: Callable[[RequestT], RequestT | Awaitable[RequestT | None] | None] | None = None,
    max_attempts: int = 3,
    backoff: float = 0.5,
    max_wait: float = 60.0,
    ledger: Ledger | None = None,
    request_id: str | None = None,
    stop: StopButton | None = None,
    sleep: Callable[[float], object] | None = None,
) -> RetryResult[RequestT]:
    """`run_with_retries` for asyncio. `send`, `shrink` and `sleep` may be async.

    Cancelling is an abort: the stream is closed, the gate commits nothing, the ledger gets an
    `aborted` row for the attempt, and CancelledError is raised as usual.
    """
    retries = _Retries(**locals())
    return await run_async(
        retries.steps(_OneAttempt.read_async, (stop or StopButton())._wait_async)
    )


class _Tried(NamedTuple):
    """How one attempt ended."""

    how: Trouble
    verdict: Verdict
    bytes: int = 0
    finish_reason: str | None = None


_ABORTED = _Tried(Trouble("aborted"), Verdict("aborted", 0, why="The attempt was stopped."))


class _OneAttempt:
    """One stream and one gate. `read` or `read_async` feeds it, and then `result` asks it."""

    def __init__(
        self, send: Callable[[], Any], gate: StreamGate, stop: StopButton, cap: int | None
    ) -> None:
        self._send, self._gate, self._stop, self._cap = send, gate, stop, cap
        self._size = 0
        self._reply: Reply | None = None
        self._failure: Trouble | None = None
        self.cancelled = False
        self.sdk_tries = 0  # that failed inside `send`

    def read(self) -> None:
        upstream = None
        try:
            upstream = Upstream(self._send(), USE_ASYNC, self._cap)
            with upstream, self._stop._calling(upstream.interrupt):
                self.sdk_tries = upstream.tries_before
                for event in () if self._stop.pressed else upstream.events():
                    if self._stop.pressed:
                        break
                    self._take(event)
        except Exception as error:
            self._note(error)
            # A stream that is closed under its reader may raise anything. Otherwise, this is a bug.
            if self._failure is None and not (upstream and upstream.interrupted):
                raise

    async def read_async(self) -> None:
        import asyncio

        try:
            async with AsyncExitStack() as closing, self._stop._ending_awaits():
                events, self.sdk_tries = await async_events(self._send(), closing, self._cap)
                async for event in events:
                    if self._stop.pressed:
                        break
                    self._take(event)
            await let_a_cancel_in()  # Before any commit.
        except asyncio.CancelledError:
            self.cancelled = True
            raise
        except Exception as error:
            self._note(error)
            if self._failure is None:
                raise

    def _note(self, error: Exception) -> None:
        self._failure = failure_of(error)
        self.sdk_tries = self.sdk_tries or tries_before(error)

    def _take(self, event: Event) -> None:
        if isinstance(event, Text):
            self._size += len(event.text.encode("utf-8", "surrogatepass"))
            self._gate.feed(event.text)
        elif isinstance(event, Reply):
            self._reply = event

    def result(self) -> _Tried:
        aborted, reply = _ABORTED._replace(bytes=self._size), self._reply
        if self.cancelled or self._stop.pressed or not (reply or self._failure):
            self._gate.abort()
            return aborted
        if failure := self._failure:
            verdict = self._gate.finish(Ending.__members__.get(failure.outcome, Ending.error))
            tried = _Tried(failure, verdict, self._size)
        else:
            assert reply is not None
            verdict = self._gate.finish(reply.ending)
            tried = _Tried(_how_it_ended(reply, verdict), verdict, self._size, reply.reason)
        return aborted if self._stop.pressed or verdict.status == "aborted" else tried


def _how_it_ended(reply: Reply, verdict: Verdict) -> Trouble:
    if verdict.ok:
        return Trouble("ok")
    if reply.ending not in (Ending.complete, Ending.unknown):
        return trouble_in_reply(reply)
    outcome = verdict.cause if verdict.cause in GATE_CAUSES_WITH_THEIR_OWN_ROW else "invalid"
    return Trouble(outcome, detail=verdict.why)


@dataclass
class _Retries:
    """One run. It does no I/O of its own, except to the ledger: see sync_async.py."""

    send: Callable[[Any], Any]
    request: Any
    new_gate: Callable[[], StreamGate]
    shrink: Callable[[Any], Any] | None
    max_attempts: int
    backoff: float
    max_wait: float
    ledger: Ledger | None
    request_id: str | None
    stop: StopButton | None
    sleep: Callable[[float], object] | None
    attempts: list[Attempt] = field(default_factory=list)
    too_big: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not callable(self.new_gate):
            raise TypeError("new_gate makes a gate for each attempt: pass lambda: StreamGate(keys)")
        refuse_async_function("new_gate", self.new_gate, "Pass lambda: StreamGate(keys).")
        optional = (self.shrink, self.sleep)
        if not callable(self.send) or not all(it is None or callable(it) for it in optional):
            raise TypeError("send, shrink and sleep must be functions")
        if not isinstance(most := self.max_attempts, int) or most < 1:
            raise ValueError(f"max_attempts must be a whole number from 1 up, not {most!r}")
        if not (0 <= self.backoff < math.inf and 0 <= self.max_wait < math.inf):
            raise ValueError("backoff and max_wait must be finite numbers of seconds, from 0 up")
        if not (
            isinstance(self.ledger, Ledger | None) and isinstance(self.stop, StopButton | None)
        ):
            raise TypeError("ledger takes a Ledger, and stop takes a StopButton")
        self._name = uuid4().hex[:12] if self.request_id is None else str(self.request_id)

    def steps(
        self, read: Callable[[_OneAttempt], object], default_sleep: Callable[[float], object]
    ) -> Steps[RetryResult[Any]]:
        gate, stop, backoff = None, self.stop or StopButton(), self.backoff
        while not stop.pressed:
            last_gate, gate = gate, self.new_gate()
            if gate is last_gate:
                raise ValueError(
                    "new_gate must make a new gate each time: lambda: StreamGate(keys)"
                )
            attempt = _OneAttempt(
                partial(self.send, self.request), gate, stop, cap_in(self.request)
            )
            try:
                yield partial(read, attempt)
            finally:
                for _ in range(attempt.sdk_tries):
                    self._record("sdk_retried")
                if attempt.cancelled:
                    self._record("aborted", None, attempt.result().bytes)
            tried = attempt.result()
            self._record(tried.how.outcome, tried.finish_reason, tried.bytes)
            action = DECISIONS[tried.how.outcome].action
            if action in ("commit", "stop"):
                return self._end(tried)
            if (count := len(self.attempts)) >= self.max_attempts:
                return self._end(tried, f"Gave up after attempt {count} of {self.max_attempts}.")
            if action == "shrink":
                if why_not := (yield from self._shrink()):
                    return self._end(tried, why_not)
            elif (asked := tried.how.retry_after or 0.0) > self.max_wait:
                too_long = f"It asks for a wait of {asked:.0f} s, over max_wait={self.max_wait:g}."
                return self._end(tried, too_long)
            else:
                # The jitter keeps many clients from coming back at the same moment.
                own_wait = min(backoff, self.max_wait) * random.uniform(0.5, 1)
                yield partial(self.sleep or default_sleep, max(asked, own_wait))
                backoff *= 2
        return self._end(_ABORTED)

    def _shrink(self) -> Steps[str | None]:
        """Make the request smaller, or say why it cannot be."""
        if self.shrink is None:
            return "The same request would end the same way: ask for less."
        self.too_big.append(self.request)
        # A copy, in case shrink edits it in place.
        smaller = yield partial(self.shrink, deepcopy(self.request))
        if smaller is None:
            return "shrink had nothing smaller to ask."
        if any(_same(smaller, earlier) for earlier in self.too_big):
            return "shrink returned a request that was already too big."
        self.request = smaller
        return None

    def _record(self, outcome: str, reason: str | None = None, size: int = 0) -> None:
        row = Attempt(self._name, len(self.attempts) + 1, outcome, reason, size)
        self.attempts.append(row)
        if self.ledger:
            self.ledger.append(row)

    def _end(self, tried: _Tried, so: str = "") -> RetryResult[Any]:
        why = f"{DECISIONS[tried.how.outcome].meaning} {so}".strip()
        why += f" ({tried.how.detail})" if tried.how.detail else ""
        return RetryResult(tried.how.outcome, why, tried.verdict, self.request, self.attempts)


def _same(new: Any, old: Any) -> bool:
    if type(new) is type(old) and old.__eq__(new) is NotImplemented:  # It has no == of its own.
        return bool(new.__getstate__() == old.__getstate__())
    return bool(new == old)
