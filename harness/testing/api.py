"""The three ways to sweep a function: assert, assert on the caller's loop, and report."""

import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, Literal

from harness.endpoint.practice.script import Payload
from harness.testing.model import Conversation, Replies
from harness.testing.redirect import Endpoint, client_for, loopback
from harness.testing.report import ReportWording, StopReport
from harness.testing.rule import Allow
from harness.testing.run_function import FunctionRunner, OwnLoop, without_a_loop
from harness.testing.stops import Stop
from harness.testing.sweep import Sweep, SweepOptions
from harness.wire.dialects import dialect_named

DialectName = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]
Consumer = Callable[..., object]
LONGEST_LITERAL = 300


def assert_safe_to_stop(
    consumer: Consumer,
    payload: Payload | Conversation,
    *,
    dialect: DialectName = "openai-chat",
    tool: str | None = None,
    every_byte: bool = False,
    observe: Callable[[], object] | None = None,
    only: str | None = None,
    allow: Allow | None = None,
    stall: float | None = None,
    timeout: float | None = None,
    in_process: bool = False,
) -> None:
    """Run `consumer` once on whole replies, then once for every way that each reply can stop.

    `consumer(base_url)` is your code with your SDK, sync or async. It returns what it committed,
    or None, or raises. After `redirect_sdks()` it needs no argument.

    A stopped run may commit only what the uncut run commits, no more often, and only from
    replies that finished. This raises AssertionError at the earliest stop that breaks that rule.
    The uncut run itself fails if it commits a thing more often than the payload holds it.

    payload      the reply's text, a value or a pydantic model to send as JSON, a ToolCall, a
                 Recording, a capture's Path, or a Conversation of those
    dialect      the API that your code calls
    tool         send the payload as the arguments of a call to this tool
    every_byte   stop at every byte of the body and every character of the payload
    observe      for code that writes: a function that lists all that has been written, oldest
                 first, or that returns what has been written and clears it
    only         run just this stop, such as "cap@12"; a failure prints the one to replay
    allow        your own rule for what may be committed after a stop. It is given the returned
                 value, or what the run added to `observe`
    stall        also go silent for this many seconds, at a few places
    timeout      fail a run that takes more seconds than this, and show where it was
    in_process   give the consumer an openai client in place of a URL, and use no socket
    """
    given = dict(locals())
    __tracebackhide__ = True  # pytest then shows the user's line and the report, not this file.
    _raise_unless(without_a_loop(_sweep(sys._getframe(1), OwnLoop(), **given)))


async def assert_safe_to_stop_async(
    consumer: Consumer,
    payload: Payload | Conversation,
    *,
    dialect: DialectName = "openai-chat",
    tool: str | None = None,
    every_byte: bool = False,
    observe: Callable[[], object] | None = None,
    only: str | None = None,
    allow: Allow | None = None,
    stall: float | None = None,
    timeout: float | None = None,
    in_process: bool = False,
) -> None:
    """`assert_safe_to_stop` on your own event loop, where your async fixtures live."""
    given = dict(locals())
    __tracebackhide__ = True
    _raise_unless(await _sweep(sys._getframe(1), None, **given))


def stop_report(
    consumer: Consumer,
    payload: Payload | Conversation,
    *,
    dialect: DialectName = "openai-chat",
    tool: str | None = None,
    every_byte: bool = False,
    observe: Callable[[], object] | None = None,
    only: str | None = None,
    allow: Allow | None = None,
    stall: float | None = None,
    timeout: float | None = None,
    in_process: bool = False,
) -> StopReport:
    """Try every stop that `assert_safe_to_stop` would, and go on after a failure.

    The report is true only if all were safe. It groups the failures by cause, with the most
    misleading value first. In a notebook it draws a cut map.
    """
    given = dict(locals())
    return without_a_loop(_sweep(sys._getframe(1), OwnLoop(), to_the_end=True, **given)).report


def _raise_unless(sweep: Sweep) -> None:
    __tracebackhide__ = True
    if not (report := sweep.report):
        failures = (outcome.failure for outcome in report.outcomes if outcome.failure)
        cause = next((failure.raised for failure in failures), sweep.uncut.raised)
        message = report.first_failure(is_earliest=sweep.options.only is None)
        raise AssertionError(message) from cause


async def _sweep(
    caller: FrameType, own_loop: OwnLoop | None, *, to_the_end: bool = False, **given: Any
) -> Sweep:
    _check(given)
    consumer, observe, dialect = given["consumer"], given["observe"], given["dialect"]
    replies = Replies(given["payload"], given["tool"])
    options = SweepOptions(**{each.name: given[each.name] for each in fields(SweepOptions)})
    function = "assert_safe_to_stop" if own_loop else "await assert_safe_to_stop_async"
    call = _call_start(caller, function, given | {"only": None, "every_byte": None})
    name = getattr(consumer, "__name__", "")

    def replay(stop: Stop) -> str:
        return f'{call}only="{stop}")'

    with ExitStack() as stack:
        if given["in_process"]:
            endpoint = Endpoint()
            argument = client_for(endpoint, is_async=_is_async(consumer, own_loop))
            connect = "Make the call with that client, in every run."
            wording = ReportWording(replay, "the client that it was given", connect)
        else:
            endpoint = stack.enter_context(loopback())
            argument = endpoint.url + dialect_named(dialect).route.sdk_base
            wording = ReportWording(replay, f"the base URL that it was given, {argument}")
        report = StopReport(name if name.isidentifier() else "your consumer", wording)
        bound = partial(consumer, argument) if _takes_an_argument(consumer) else consumer
        runner = FunctionRunner(bound, endpoint, own_loop, observe, options.timeout)
        while not endpoint.in_use.acquire(blocking=False):  # That of redirect_sdks is shared.
            await runner.pause(0.01)
        stack.callback(endpoint.in_use.release)
        if own_loop:
            stack.callback(own_loop.close)
        endpoint.dialect = dialect
        sweep = Sweep(runner, replies, options, report, runner if observe else None)
        await sweep.start()
        for stop in sweep.stops():
            outcomes = await sweep.attempt(stop)
            report.outcomes += outcomes
            if not to_the_end and any(outcome.failure for outcome in outcomes):
                break
    sweep.finish()
    return sweep


def _check(given: dict[str, Any]) -> None:
    wanted = {"consumer": "the base URL", "observe": "no arguments", "allow": "one commit"}
    for name, arguments in wanted.items():
        if not callable(given[name]) and (given[name] is not None or name == "consumer"):
            raise TypeError(f"{name} must be a function of {arguments}, not {given[name]!r:.60}")
    dialect_named(given["dialect"])
    if given["in_process"] and not given["dialect"].startswith("openai"):
        raise ValueError(f"in_process gives an openai client, which has no {given['dialect']}.")


def _takes_an_argument(consumer: Consumer) -> bool:
    try:
        inspect.signature(consumer).bind("")
    except TypeError:
        return False
    except ValueError:  # It is written in C, and does not say.
        pass
    return True


def _is_async(consumer: object, own_loop: OwnLoop | None) -> bool:
    """Which client it needs. A lambda may hide a coroutine, so there the caller's choice tells."""
    if getattr(consumer, "__name__", "") == "<lambda>":
        return not own_loop
    return any(map(inspect.iscoroutinefunction, (consumer, type(consumer).__call__)))


def _call_start(caller: FrameType, function: str, given: dict[str, Any]) -> str:
    """The call that replays a stop, in the caller's own names, up to its last argument: `only`."""
    names = {**caller.f_globals, **caller.f_locals}
    written = {key: _as_source(value, key, names) for key, value in given.items()}
    call = [written.pop("consumer"), written.pop("payload")]
    written["dialect"] = f'"{given["dialect"]}"'
    call += [f"{key}={source}" for key, source in written.items() if given[key]]
    return f"{function}({', '.join(call)}, "


def _as_source(value: object, parameter: str, names: dict[str, object]) -> str:
    """A short literal, or else the value's name. A lambda gets the name of the parameter."""
    literal = repr(value) if isinstance(value, str | dict | list | int | float) else ""
    literal = f"Path({str(value)!r})" if isinstance(value, Path) else literal
    if literal and len(literal) <= LONGEST_LITERAL:
        return literal
    own, owner = getattr(value, "__name__", ""), getattr(value, "__self__", None)
    found = [name for name in (own, *names) if names.get(name) is value]
    found += [f"{name}.{own}" for name in names if owner is not None and names[name] is owner]
    if not found and parameter == "payload":
        literal = literal or (repr(value) if len(repr(value)) <= LONGEST_LITERAL else "")
    return found[0] if found else literal or (own if own.isidentifier() else parameter)
