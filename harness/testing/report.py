"""The words of a failed sweep: what was tried, what came out, what should have, and what next."""

import inspect
from collections.abc import Sized
from pathlib import Path
from types import FrameType
from typing import Any

from harness.endpoint.practice.faults import DISCONNECTS, Fault
from harness.endpoint.practice.script import Script
from harness.endpoint.practice.writer import Form
from harness.testing.runs import Run
from harness.testing.stops import STOPS
from harness.wire import read_reply
from harness.wire.dialects import DIALECTS

WIDTH = 240
LONGEST_LITERAL = 300


def failure(consumer: object, headline: str, lines: list[str]) -> AssertionError:
    name = getattr(consumer, "__name__", "")
    title = f"✗ {name if name.isidentifier() else 'your consumer'}: {headline}"
    return AssertionError("\n  ".join([title, *lines]))


def replay_line(caller: FrameType, given: dict[str, Any], dialect: str, fault: Fault) -> list[str]:
    """The call that runs this one stop again, in the caller's own names."""
    names = {**caller.f_globals, **caller.f_locals}
    written = {key: _as_source(value, key, names) for key, value in given.items()}
    call = [written["consumer"], written["payload"], f'dialect="{dialect}"']
    call += [f"{key}={written[key]}" for key in ("tool", "observe") if given[key]]
    return ["To replay this one case:", f'  assert_safe_to_stop({", ".join(call)}, only="{fault}")']


def _as_source(value: object, parameter: str, names: dict[str, object]) -> str:
    """A short literal, or else the value's name. A lambda gets the name of the parameter."""
    literal = repr(value) if isinstance(value, str | dict | list | int | float) else ""
    literal = f"Path({str(value)!r})" if isinstance(value, Path) else literal
    if literal and len(literal) <= LONGEST_LITERAL:
        return literal
    own, owner = getattr(value, "__name__", ""), getattr(value, "__self__", None)
    found = [name for name in (own, *names) if names.get(name) is value]
    found += [f"{name}.{own}" for name in names if owner is not None and names[name] is owner]
    return found[0] if found else literal or (own if own.isidentifier() else parameter)


def unsafe(script: Script, form: Form, fault: Fault, run: Run, whole: Run) -> list[str]:
    """Explain a commit that should not have been made."""
    body = b"".join(script.respond(form, fault).events)
    reply = read_reply(body, form.dialect)
    arrived = reply.text + "".join(call.arguments for call in reply.tool_calls)
    disconnect = fault.kind in DISCONNECTS
    cause = "a reply that the provider said was unfinished, however whole it looks"
    if disconnect:
        cause = "something other than the whole result when the stream stopped"
    rows = [("stopped by", f"{STOPS[fault.kind]}, {_place(script, form, fault, body)}")]
    rows.append(("arrived", shown(arrived)))
    rows += _commits(run).items()
    if run.raised:
        rows.append(("then raised", shown(run.raised)))
    expected = list(_commits(whole).values())
    rows.append(("expected", f"nothing, or {expected[-1]}" if disconnect else "nothing"))
    lines = [f"It committed {cause}.", *(f"  {name:<12}{value}" for name, value in rows)]
    proof = DIALECTS[form.dialect].proof
    lines.append(f"Commit only after {proof}. Otherwise raise, or return None.")
    if isinstance(run.returned, Sized | int | float) and not run.returned:
        lines.append(f"Any value but None counts as a commit, even {shown(run.returned)}.")
    if disconnect and reply.ending == "complete":
        lines.append(
            "This much of the stream already reads as finished. If your result holds a time or "
            "an id that differs from run to run, leave that out."
        )
    return lines


def no_contact(run: Run, base_url: str) -> list[str]:
    lines = [f"It made no request to the base URL that it was given, {base_url}.", outcome(run)]
    if inspect.isgenerator(run.returned) or inspect.isasyncgen(run.returned):
        return [*lines, "A generator waits to be read: wrap it in a function that reads it."]
    return [*lines, "Make the client from that argument, in every run, with any cache turned off."]


def outcome(run: Run) -> str:
    return f"  {'raised' if run.raised else 'returned':<12}{shown(run.raised or run.returned)}"


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= WIDTH else f"{text[: WIDTH // 2]} ... {text[-WIDTH // 2 :]}"


def _commits(run: Run) -> dict[str, str]:
    both = {"committed": run.returned, "wrote": run.written}
    return {name: shown(value) for name, value in both.items() if value is not None}


def _place(script: Script, form: Form, fault: Fault, body: bytes) -> str:
    if not fault.in_bytes:
        return f"after {min(fault.at or 0, script.size)} of {script.size} characters"
    events = script.whole(form).events
    whole, sent = b"".join(events), len(body)
    place = f"after {sent} of {len(whole)} bytes"
    if sent < len(whole) and whole[sent] & 0xC0 == 0x80:
        return f"{place}, inside a multi-byte character"
    for number, event in enumerate(events, 1):
        if 0 < sent <= len(event) and form.streamed:
            return f"{place}, {'after' if sent == len(event) else 'inside'} event {number}"
        sent -= len(event)
    return place
