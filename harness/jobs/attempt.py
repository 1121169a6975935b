"""One attempt: read one stream into one gate, and name how it ended."""

from collections.abc import Callable
from typing import NamedTuple

from harness.gate import StreamGate
from harness.jobs.source import Source, Upstream
from harness.jobs.stop import StopButton
from harness.jobs.transport import failure_of
from harness.verdict import Ending, Verdict
from harness.wire.events import Reply, Text

GATE_CAUSES_WITH_THEIR_OWN_ROW = ("no_terminator", "too_large", "unknown")


class Tried(NamedTuple):
    outcome: str  # a key of DECISIONS
    verdict: Verdict
    bytes: int = 0
    detail: str = ""
    finish_reason: str | None = None
    retry_after: float | None = None


def aborted(size: int = 0) -> Tried:
    return Tried("aborted", Verdict("aborted", 0, why="The attempt was stopped."), size)


def try_once(send: Callable[[], Source], gate: StreamGate, stop: StopButton) -> Tried:
    size, reply, upstream = 0, None, None
    try:
        with Upstream(send()) as upstream, stop._calling(upstream.interrupt):
            for event in () if stop.pressed else upstream.events():
                if stop.pressed:
                    break
                if isinstance(event, Text):
                    size += len(event.text.encode("utf-8", "surrogatepass"))
                    gate.feed(event.text)
                elif isinstance(event, Reply):
                    reply = event
    except Exception as error:
        failure = failure_of(error)
        # A stream that is closed under its reader may raise anything. Otherwise, this is a bug.
        if failure is None and not (upstream and upstream.interrupted):
            raise
        if failure and not stop.pressed:
            verdict = gate.finish(Ending.__members__.get(failure.outcome, Ending.error))
            if verdict.status == "aborted":
                return aborted(size)
            return Tried(failure.outcome, verdict, size, failure.detail, None, failure.retry_after)
    verdict = gate.abort() if reply is None else gate.finish(reply.ending)
    if reply is None or stop.pressed or verdict.status == "aborted":
        return aborted(size)
    if verdict.ok:
        return Tried("ok", verdict, size, "", reply.reason)
    if reply.ending not in (Ending.complete, Ending.unknown):
        return Tried(reply.ending.value, verdict, size, reply.why, reply.reason)
    outcome = verdict.cause if verdict.cause in GATE_CAUSES_WITH_THEIR_OWN_ROW else "invalid"
    return Tried(outcome, verdict, size, verdict.why, reply.reason)
