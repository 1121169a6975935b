"""`assert_safe_to_stop`: plan the stops, run each one, judge it, and report the first failure."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from harness.endpoint.client.request import check_dialect
from harness.endpoint.practice.faults import DISCONNECTS, OK, Fault, parse_fault
from harness.endpoint.practice.parts import Form
from harness.endpoint.practice.script import Payload, Script
from harness.testing import report
from harness.testing.call_site import as_source
from harness.testing.runs import MAX_ATTEMPTS, Run, Trial, same
from harness.testing.stops import stops
from harness.verdict import Ending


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
    dialect      openai-chat, openai-responses, anthropic, gemini or ollama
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
    check_dialect(dialect)
    script = _finished_reply(payload, tool)
    chosen = None if only is None else _one_stop(only, script)
    frame = inspect.currentframe()
    caller = frame.f_back if frame else None
    name = getattr(consumer, "__name__", "")
    name = name if name.isidentifier() else "your consumer"

    def failure(headline: str, lines: list[str], fault: Fault | None = None) -> AssertionError:
        if fault:
            source = as_source(caller, consumer=consumer, payload=payload, observe=observe)
            call = [source["consumer"], source["payload"], f'dialect="{dialect}"']
            call += [f"tool={tool!r}"] if tool else []
            call += [f"observe={source['observe']}"] if observe else []
            replay = f'  assert_safe_to_stop({", ".join(call)}, only="{fault}")'
            lines = [*lines, "To replay this one case:", replay]
        return AssertionError("\n  ".join([f"✗ {name}: {headline}", *lines]))

    with ExitStack() as stack:
        trial = Trial(stack, consumer, script, dialect, observe)
        whole = trial.run(OK)
        if lines := _fault_in_uncut_run(whole, trial.base_url, {dialect, script.dialect}):
            raise failure("fails on the uncut reply, so no stop was tried", lines) from whole.raised
        if observe:
            _check_observer(trial, whole)
        form = next((form for form in whole.forms if form.streamed), whole.forms[0])
        faults = [chosen] if chosen else stops(script, form, every_byte=every_byte)
        for passed, fault in enumerate(_distinct(faults, script, form)):
            run = trial.run(fault)
            if not run.forms:
                lines = report.no_contact(run, trial.base_url)
            elif len(run.forms) > MAX_ATTEMPTS:
                lines = [f"It met the same fault {MAX_ATTEMPTS} times. Limit its retries."]
            elif not _is_safe(run, whole, fault):
                lines = report.unsafe(script, form, fault, run, whole)
            else:
                continue
            earliest = "" if chosen else f", the earliest that fails ({passed} passed before it)"
            raise failure(f"not safe to stop at {fault}{earliest}", lines, fault) from run.raised


def _is_safe(run: Run, whole: Run, fault: Fault) -> bool:
    """The rule. It asks `is None`, because {} and 0 are commits too."""
    pairs = [(run.returned, whole.returned), (run.written, whole.written)]
    return all(
        commit is None or (fault.kind in DISCONNECTS and same(commit, expected))
        for commit, expected in pairs
    )


def _fault_in_uncut_run(run: Run, base_url: str, dialects: set[str | None]) -> list[str]:
    if not run.forms:
        return report.no_contact(run, base_url)
    if not any(form.dialect in dialects for form in run.forms):
        spoken = run.forms[0].dialect
        return [f'It asked for the {spoken} dialect. Pass dialect="{spoken}".']
    if run.raised:
        advice = "Check that the payload is a reply that your code accepts."
        return ["It raised, although the whole reply was sent.", *report.outcome(run), advice]
    if run.returned is None and run.written is None:
        return [
            "It committed nothing, although the whole reply was sent.",
            "Return what you committed. If your code only writes, pass observe= to show what.",
        ]
    return []


def _check_observer(trial: Trial, whole: Run) -> None:
    """A store that overwrites or ignores a second write would hide commits, and pass anything."""
    if whole.written is None:
        raise ValueError(
            "observe showed the same before and after the uncut run, so it would miss any write. "
            "Start from an empty store, and make observe return what is in it."
        )
    if trial.observer_clears():
        return
    again = trial.run(OK).written
    if not same(again, whole.written):
        raise ValueError(
            f"observe cannot tell one run's writes from another's: two uncut runs showed "
            f"{report.shown(whole.written)}, and then {report.shown(again)}. Make it clear "
            "the store after reading it, and leave out ids and times."
        )


def _distinct(faults: Iterable[Fault], script: Script, form: Form) -> Iterator[Fault]:
    """Drop a stop that sends the same bytes as an earlier one, as closing prose's braces does."""
    seen = set()
    for fault in faults:
        response = script.respond(form, fault)
        if (mark := hash((response.events, response.then))) not in seen:
            seen.add(mark)
            yield fault


def _finished_reply(payload: Payload, tool: str | None) -> Script:
    script = Script(payload, tool)
    if script.ending not in (Ending.complete, Ending.unknown):
        raise ValueError(
            f"The recording's ending is '{script.ending}', and a sweep needs a finished reply to "
            "stop. `half-sentence inspect FILE` says why."
        )
    return script


def _one_stop(only: str, script: Script) -> Fault:
    fault = parse_fault(only)
    if fault.kind not in report.STOPS:
        raise ValueError(f"only takes one of {', '.join(report.STOPS)}, not {only!r}.")
    return replace(fault, at=script.size // 2) if fault.at is None else fault
