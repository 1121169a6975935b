"""`assert_safe_to_stop`: plan the stops, run each one, judge it, and report the first failure."""

import sys
from collections.abc import Callable
from contextlib import ExitStack

from harness.endpoint.practice.faults import OK
from harness.endpoint.practice.script import Payload
from harness.testing import judging, report, stops
from harness.testing.runs import ConsumerRunner
from harness.wire.dialects import dialect_named


def assert_safe_to_stop(
    consumer: Callable[[str], object],
    payload: Payload,
    *,
    dialect: str = "openai-chat",
    tool: str | None = None,
    every_byte: bool = False,
    observe: Callable[[], object] | None = None,
    only: str | None = None,
) -> None:
    """Run `consumer` once on the whole reply, then once for every way that the reply can stop.

    `consumer(base_url)` is your code with your SDK, sync or async. It returns what it committed,
    or None, or raises. This raises AssertionError, at the earliest stop that fails, if it commits

    - something other than the whole result after a disconnect,
    - anything at all after a token cap or an error event, or
    - nothing when the reply is whole.

    payload      the reply's text, a value to send as JSON, a Recording, or a capture's Path
    dialect      the API that your code calls, such as "anthropic"; a wrong name lists them all
    tool         send the payload as the arguments of a call to this tool
    every_byte   stop at every byte of the body and every character of the payload
    observe      for code that writes: a function that lists all that has been written, oldest
                 first, or that returns what has been written and clears it
    only         run just this stop, such as "cap@12"; a failure prints the one to replay
    """
    __tracebackhide__ = True  # pytest then shows the user's line and the report, not this file.
    if not callable(consumer):
        raise TypeError(f"consumer must be a function of the base URL, not {consumer!r:.60}")
    if observe is not None and not callable(observe):
        raise TypeError(f"observe must be a function of no arguments, not {observe!r:.60}")
    dialect_named(dialect)
    script = stops.finished_reply(payload, tool)
    chosen = None if only is None else stops.one_stop(only, script)
    given = {"consumer": consumer, "payload": payload, "tool": tool, "observe": observe}
    with ExitStack() as stack:
        runner = ConsumerRunner(stack, consumer, script, dialect, observe)
        whole = runner.run(OK)
        if lines := judging.judge_uncut(whole, runner.base_url, {dialect, script.dialect}):
            headline = "fails on the uncut reply, so no stop was tried"
            raise report.failure(consumer, headline, lines) from whole.raised
        if observe:
            judging.check_observer(runner, whole)
        form = next((form for form in whole.forms if form.streamed), whole.forms[0])
        planned = [chosen] if chosen else stops.plan(script, form, every_byte=every_byte)
        for passed, fault in enumerate(planned):
            run = runner.run(fault)
            if lines := judging.judge_stop(runner, form, fault, run, whole):
                lines += report.replay_line(sys._getframe(1), given, dialect, fault)
                first = "" if chosen else f", the earliest that fails ({passed} passed before it)"
                headline = f"not safe to stop at {fault}{first}"
                raise report.failure(consumer, headline, lines) from run.raised
