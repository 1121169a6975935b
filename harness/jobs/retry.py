"""Send a request until a gate commits its reply, or until the decision table says to stop."""

import math
import random
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar
from uuid import uuid4

from harness.gate import StreamGate
from harness.jobs.attempt import Tried, aborted, try_once
from harness.jobs.decisions import DECISIONS
from harness.jobs.ledger import Attempt, Ledger
from harness.jobs.source import Source
from harness.jobs.stop import StopButton
from harness.verdict import Verdict

RequestT = TypeVar("RequestT")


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
    if not callable(new_gate):
        raise TypeError("new_gate makes a gate for each attempt: pass lambda: StreamGate(keys)")
    if not callable(send) or not all(it is None or callable(it) for it in (shrink, sleep)):
        raise TypeError("send, shrink and sleep must be functions")
    if not isinstance(max_attempts, int) or max_attempts < 1:
        raise ValueError(f"max_attempts must be a whole number from 1 up, not {max_attempts!r}")
    if not (0 <= backoff < math.inf and 0 <= max_wait < math.inf):
        raise ValueError("backoff and max_wait must be finite numbers of seconds, from 0 up")
    if not isinstance(ledger, Ledger | None) or not isinstance(stop, StopButton | None):
        raise TypeError("ledger takes a Ledger, and stop takes a StopButton")
    name = uuid4().hex[:12] if request_id is None else str(request_id)
    sleep = sleep or (stop._wait if stop else time.sleep)
    stop = stop or StopButton()
    attempts: list[Attempt] = []
    too_big: list[RequestT] = []
    gate = None

    def record(tried: Tried) -> None:
        row = Attempt(name, len(attempts) + 1, tried.outcome, tried.finish_reason, tried.bytes)
        attempts.append(row)
        if ledger:
            ledger.append(row)

    def end(tried: Tried, so: str = "") -> RetryResult[RequestT]:
        why = f"{DECISIONS[tried.outcome].meaning} {so}".strip()
        why += f" ({tried.detail})" if tried.detail else ""
        return RetryResult(tried.outcome, why, tried.verdict, request, attempts)

    while not stop.pressed:
        last_gate, gate = gate, new_gate()
        if gate is last_gate:
            raise ValueError("new_gate must make a new gate each time: lambda: StreamGate(keys)")
        record(tried := try_once(partial(send, request), gate, stop))
        action = DECISIONS[tried.outcome].action
        if action in ("commit", "stop"):
            return end(tried)
        if len(attempts) >= max_attempts:
            return end(tried, f"Gave up after attempt {len(attempts)} of {max_attempts}.")
        if action == "shrink":
            if shrink is None:
                return end(tried, "The same request would end the same way: ask for less.")
            too_big.append(request)
            smaller = shrink(deepcopy(request))  # A copy, in case shrink edits it in place.
            if smaller is None:
                return end(tried, "shrink had nothing smaller to ask.")
            if any(_same(smaller, earlier) for earlier in too_big):
                return end(tried, "shrink returned a request that was already too big.")
            request = smaller
        elif (asked := tried.retry_after or 0.0) > max_wait:
            return end(tried, f"It asks for a wait of {asked:.0f} s, over max_wait={max_wait:g}.")
        else:
            # The jitter keeps many clients from coming back at the same moment.
            sleep(max(asked, min(backoff, max_wait) * random.uniform(0.5, 1)))
            backoff *= 2
    return end(aborted())


def _same(new: Any, old: Any) -> bool:
    if type(new) is type(old) and old.__eq__(new) is NotImplemented:  # It has no == of its own.
        return bool(new.__getstate__() == old.__getstate__())
    return bool(new == old)
