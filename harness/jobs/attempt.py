"""One attempt: read one stream into one gate, and name how it ended."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from harness.gate import StreamGate
from harness.jobs.forms import tries_before
from harness.jobs.source import Upstream, async_events
from harness.jobs.steps import let_a_cancel_in
from harness.jobs.stop import StopButton
from harness.jobs.transport import TransportFailure, failure_of
from harness.verdict import Ending, Verdict
from harness.wire.errors import trouble_in_reply
from harness.wire.events import Event, Reply, Text

GATE_CAUSES_WITH_THEIR_OWN_ROW = ("no_terminator", "too_large", "unknown")
USE_ASYNC = "Use run_with_retries_async."


class Tried(NamedTuple):
    outcome: str  # a key of DECISIONS
    verdict: Verdict
    bytes: int = 0
    detail: str = ""
    finish_reason: str | None = None
    retry_after: float | None = None


def aborted(size: int = 0) -> Tried:
    return Tried("aborted", Verdict("aborted", 0, why="The attempt was stopped."), size)


class Trial:
    """`read` or `read_async` feeds the gate. Then `result` asks it, and nothing else does."""

    def __init__(
        self, send: Callable[[], Any], gate: StreamGate, stop: StopButton, cap: int | None
    ) -> None:
        self._send, self._gate, self._stop, self._cap = send, gate, stop, cap
        self._size = 0
        self._reply: Reply | None = None
        self._failure: TransportFailure | None = None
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

    def result(self) -> Tried:
        size, reply, failure = self._size, self._reply, self._failure
        if self.cancelled or self._stop.pressed or not (reply or failure):
            self._gate.abort()
            return aborted(size)
        if failure:
            verdict = self._gate.finish(Ending.__members__.get(failure.outcome, Ending.error))
            tried = Tried(failure.outcome, verdict, size, failure.detail, None, failure.retry_after)
        else:
            assert reply is not None
            tried = _judged(reply, self._gate.finish(reply.ending), size)
        return aborted(size) if self._stop.pressed or tried.verdict.status == "aborted" else tried


def _judged(reply: Reply, verdict: Verdict, size: int) -> Tried:
    if verdict.ok:
        return Tried("ok", verdict, size, "", reply.reason)
    if reply.ending not in (Ending.complete, Ending.unknown):
        outcome, wait = trouble_in_reply(reply)
        return Tried(outcome, verdict, size, reply.why, reply.reason, wait)
    outcome = verdict.cause if verdict.cause in GATE_CAUSES_WITH_THEIR_OWN_ROW else "invalid"
    return Tried(outcome, verdict, size, verdict.why, reply.reason)
