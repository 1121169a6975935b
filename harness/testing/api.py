"""The three ways to sweep a function: assert, assert on the caller's loop, and report."""

import inspect
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, Literal

from harness.endpoint.practice.script import Payload, Script
from harness.testing.redirect import Endpoint, client_for, fenced, loopback
from harness.testing.replies import Conversation, Replies
from harness.testing.report import ReportWording, StopReport
from harness.testing.rule import Allow
from harness.testing.run_function import FunctionRunner, OwnLoop, pause, without_a_loop
from harness.testing.sweep import Sweep, SweepOptions, begin
from harness.testing.watch import Watch
from harness.wire.dialects import dialect_named

DialectName = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]
Consumer = Callable[..., object]
LONGEST_LITERAL = 300
LONGEST_SEARCH = 10.0  # Seconds after which a known failure will do, though it is not the earliest.
NOTHING_OBSERVED = (
    "observe showed nothing new, so it would miss any write. Check that it reads the store that "
    "your code writes, and start from an empty one. If another process makes the write, wait for "
    "it inside observe."
)
NOTHING_WATCHED = (
    "Nothing that is watched changed after the request. Give watch= what your code writes."
)


def assert_safe_to_stop(
    consumer: Consumer,
    payload: Payload | Conversation | None = None,
    *,
    dialect: DialectName = "openai-chat",
    tool: str | None = None,
    every_byte: bool = False,
    observe: Callable[[], object] | None = None,
    watch: Sequence[str | os.PathLike[str]] = (),
    reach: Sequence[str] = (),
    only: str | None = None,
    allow: Allow | None = None,
    stall: float | None = None,
    timeout: float | None = None,
    in_process: bool = False,
) -> None:
    """Run `consumer` once on whole replies, then once for every way that each reply can stop.

    `consumer(base_url)` is your code with your SDK, sync or async. It returns what it committed,
    or None, or raises. It need not take the argument: a model call to any address comes here.

    A stopped run may commit only what the uncut run commits, no more often, and only from
    replies that finished. This raises AssertionError at the earliest stop that breaks that rule.
    The uncut run itself fails if it commits a thing more often than the payload holds it.

    payload      the reply's text, a value or a pydantic model to send as JSON, a ToolCall, a
                 Recording, a capture's Path, or a Conversation of those. With none, each reply is
                 written from its request
    dialect      the API that your code calls
    tool         send the payload as the arguments of a call to this tool
    every_byte   stop at every byte of the body and every character of the payload
    observe      for code that writes: a function that lists all that has been written, oldest
                 first, or that returns what has been written and clears it
    watch        files, folders and SQLite databases that it writes. Each run starts from them as
                 they are now, and they are left so
    reach        the outside hosts of your own web services. No other is reached during a sweep
    only         run just this stop, such as "cap@12"; a failure prints the one to replay
    allow        your own rule for what may be committed after a stop. It is given the returned
                 value, or what the run added to `observe`
    stall        also go silent for this many seconds, at a few places
    timeout      fail a run that takes more seconds than this (60 if not given), and show where
    in_process   give the consumer an openai client in place of a URL, and use no socket
    """
    given = dict(locals())
    __tracebackhide__ = True  # pytest then shows the user's line and the report, not this file.
    _raise_unless(without_a_loop(_sweep(sys._getframe(1), OwnLoop(), **given)))


async def assert_safe_to_stop_async(
    consumer: Consumer,
    payload: Payload | Conversation | None = None,
    *,
    dialect: DialectName = "openai-chat",
    tool: str | None = None,
    every_byte: bool = False,
    observe: Callable[[], object] | None = None,
    watch: Sequence[str | os.PathLike[str]] = (),
    reach: Sequence[str] = (),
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
    payload: Payload | Conversation | None = None,
    *,
    dialect: DialectName = "openai-chat",
    tool: str | None = None,
    every_byte: bool = False,
    observe: Callable[[], object] | None = None,
    watch: Sequence[str | os.PathLike[str]] = (),
    reach: Sequence[str] = (),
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
        cause = next((failure.raised for failure in failures), sweep.uncut.run.raised)
        was_searched = not any(outcome is sweep.first_failure for outcome in report.outcomes)
        message = report.first_failure(is_earliest=was_searched and sweep.options.only is None)
        raise AssertionError(message) from cause
    for line in report.elsewhere:  # A pass has no message to hold these.
        print(line, file=sys.stderr)


async def _sweep(
    caller: FrameType, own_loop: OwnLoop | None, *, to_the_end: bool = False, **given: Any
) -> Sweep:
    _check(given)
    consumer, observe, dialect = given["consumer"], given["observe"], given["dialect"]
    replies = Replies(given["payload"], given["tool"])
    options = SweepOptions(**{each.name: given[each.name] for each in fields(SweepOptions)})
    function = "assert_safe_to_stop" if own_loop else "await assert_safe_to_stop_async"
    name, takes_url = getattr(consumer, "__name__", ""), _takes_an_argument(consumer)
    if replies.are_written or not takes_url:  # The user need not know which API it calls.
        options = replace(options, dialect=None)

    def new_sweep(replies: Replies) -> Sweep:
        again = given | {"only": None, "every_byte": None, "tool": replies.tool}
        call = _call_start(caller, function, again)
        wording = ReportWording(lambda stop: f'{call}only="{stop}")', _as_payload, **words)
        report = StopReport(name if name.isidentifier() else "your consumer", wording)
        return Sweep(runner, replies, options, report, runner if observe else None)

    with ExitStack() as stack:
        words = {}
        if observe or given["watch"]:
            words["commit"] = words["blind"] = NOTHING_OBSERVED if observe else NOTHING_WATCHED
        if given["in_process"]:
            endpoint = Endpoint()
            argument = client_for(endpoint, is_async=_is_async(consumer, own_loop))
            words["address"] = "the client that it was given"
            words["connect"] = "Make the call with that client, in every run."
        else:
            endpoint = stack.enter_context(loopback())
            argument = endpoint.url + dialect_named(dialect).route.sdk_base
            words["address"] = (
                f"the base URL that it was given, {argument}" if takes_url else "a model"
            )
        while not endpoint.in_use.acquire(blocking=False):  # That of redirect_sdks is shared.
            await pause(0.01, own_loop)
        stack.callback(endpoint.in_use.release)
        stack.enter_context(fenced(endpoint, given["reach"]))
        watch = stack.enter_context(Watch(given["watch"])) if given["watch"] else None
        if own_loop:
            stack.callback(own_loop.close)
        bound = partial(consumer, argument) if takes_url else consumer
        timeout, endpoint.dialect = options.timeout, dialect
        runner = FunctionRunner(bound, endpoint, own_loop, observe, watch, timeout, options.stall)
        give_up = time.monotonic() + LONGEST_SEARCH
        sweep = await begin(new_sweep, replies)
        for stop in sweep.stops():
            if not to_the_end and sweep.first_failure and time.monotonic() > give_up:
                break
            outcomes = await sweep.attempt(stop)
            sweep.report.outcomes += outcomes
            if not to_the_end and any(outcome.failure for outcome in outcomes):
                break
        sweep.finish()
    return sweep


def _as_payload(scripts: list[Script]) -> str:
    parts = [script.parts[0] for script in scripts]
    turns = [f"ToolCall({p.tool!r}, {p.text!r})" if p.tool else repr(p.text) for p in parts]
    return turns[0] if len(turns) == 1 else f"Conversation({', '.join(turns)})"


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
    call = [written.pop(key) for key in ("consumer", "payload") if given[key] is not None]
    written["dialect"] = f'"{given["dialect"]}"'
    call += [f"{key}={source}" for key, source in written.items() if given[key]]
    return f"{function}({', '.join(call)}, "


def _as_source(value: object, parameter: str, names: dict[str, object]) -> str:
    """A short literal, or else the value's name. A lambda gets the name of the parameter."""
    literal = repr(value) if isinstance(value, str | dict | list | int | float) else ""
    if parameter == "watch" and isinstance(value, list | tuple):
        literal = repr(list(map(str, value)))
    literal = f"Path({str(value)!r})" if isinstance(value, Path) else literal
    if literal and len(literal) <= LONGEST_LITERAL:
        return literal
    own, owner = getattr(value, "__name__", ""), getattr(value, "__self__", None)
    found = [name for name in (own, *names) if names.get(name) is value]
    found += [f"{name}.{own}" for name in names if owner is not None and names[name] is owner]
    if not found and parameter == "payload":
        literal = literal or (repr(value) if len(repr(value)) <= LONGEST_LITERAL else "")
    return found[0] if found else literal or (own if own.isidentifier() else parameter)
