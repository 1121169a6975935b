"""The words of a failed sweep: what was tried, what came out, what should have, and what next."""

import inspect
from typing import Any

from harness.endpoint.practice.faults import DISCONNECTS, Fault
from harness.endpoint.practice.parts import Form
from harness.endpoint.practice.script import Script
from harness.testing.runs import Run
from harness.wire import read_reply

WIDTH = 240
STOPS = {
    "cut": "a clean end of the body",
    "reset": "a connection reset",
    "cap": "a token cap",
    "cap-closed": "a token cap that closed the braces",
    "error": "an error event",
    "failed": "a response.failed event",
}
PROOF = {
    "openai-chat": 'a finish_reason of "stop" or "tool_calls"',
    "openai-responses": "a response.completed event",
    "anthropic": 'a stop_reason of "end_turn", "stop_sequence" or "tool_use"',
    "gemini": 'a last finish reason of "STOP"',
    "ollama": 'a done_reason of "stop"',
}


def unsafe(script: Script, form: Form, fault: Fault, run: Run, whole: Run) -> list[str]:
    """Explain a commit that should not have been made."""
    body = b"".join(script.respond(form, fault).events)
    reply = read_reply(body, form.dialect)
    arrived = reply.text + "".join(call.arguments for call in reply.tool_calls)
    disconnect = fault.kind in DISCONNECTS
    if disconnect:
        cause = "It committed something other than the whole result when the stream stopped."
    else:
        cause = (
            "It committed a reply that the provider said was unfinished, however whole it looks."
        )
    rows = [("stopped by", f"{STOPS[fault.kind]}, {_place(script, form, fault, body)}")]
    rows.append(("arrived", shown(arrived)))
    rows += [(name, shown(value)) for name, value in _commits(run) if value is not None]
    if run.raised:
        rows.append(("then raised", shown(run.raised)))
    expected = [shown(value) for _, value in _commits(whole) if value is not None]
    rows.append(("expected", f"nothing, or {expected[-1]}" if disconnect else "nothing"))
    lines = [cause, *(f"  {name:<12}{value}" for name, value in rows)]
    lines.append(f"Commit only after {PROOF[form.dialect]}. Otherwise raise, or return None.")
    if run.returned is not None and _looks_like_no(run.returned):
        lines.append(f"Any value but None counts as a commit, even {shown(run.returned)}.")
    if disconnect and reply.ending == "complete":
        lines.append(
            "This much of the stream already reads as finished. If your result holds a time or "
            "an id that differs from run to run, leave that out."
        )
    return lines


def no_contact(run: Run, base_url: str) -> list[str]:
    lines = [f"It made no request to the base URL that it was given, {base_url}.", *outcome(run)]
    if inspect.isgenerator(run.returned) or inspect.isasyncgen(run.returned):
        return [*lines, "A generator waits to be read: wrap it in a function that reads it."]
    return [*lines, "Make the client from that argument, in every run, with any cache turned off."]


def outcome(run: Run) -> list[str]:
    if run.raised:
        return [f"  {'raised':<12}{shown(run.raised)}"]
    return [f"  {'returned':<12}{shown(run.returned)}"]


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= WIDTH else f"{text[: WIDTH // 2]} ... {text[-WIDTH // 2 :]}"


def _commits(run: Run) -> list[tuple[str, Any]]:
    return [("committed", run.returned), ("wrote", run.written)]


def _looks_like_no(value: object) -> bool:
    return isinstance(value, str | bytes | int | float | tuple | list | dict) and not value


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
