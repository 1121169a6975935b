"""The practice endpoint's reply, the faults that can stop it, and the bytes that each sends.

A fault is spelled `cut`, `cap@12`, `reset@300b` or `429`. There are no sockets here.
"""

import json
import math
import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from harness.endpoint.practice.messages import JSON_TYPE, Response, Silence, broken_up, first
from harness.endpoint.practice.writer import OVERLOADED, End, Form, Outgoing, ReplyPart, encode
from harness.endpoint.practice.writers import WRITERS
from harness.system.text import parsed
from harness.verdict import Ending
from harness.wire import CallPiece, Recording, Text, ToolCall, read_events, read_reply

MAX_PAYLOAD = 1_000_000  # characters
FINE_UP_TO = 500  # A longer payload goes in 100 equal pieces, or a sweep would take hours.
# A piece ends at each digit and each line, where a prefix is most likely to parse.
_PIECE = re.compile(r"[^0-9\n]{0,4}.", re.DOTALL)
_SSE_EVENT = re.compile(rb".*?(?>\r\n|\n|\r){2,}|.+", re.DOTALL)
ENDS: dict[str, End] = {
    "cap": "length",
    "error": "error",
    "failed": "failed",
    "filter": "filter",
    "refusal": "refusal",
    "refusal-stop": "refusal-stop",
    "unknown": "unknown",
    "cap-hidden": "complete",
}
OPTIONAL = ("filter", "refusal", "refusal-stop", "unknown", "cap-hidden")
BETWEEN_READS = 0.005  # seconds, so that a client does not get both halves of a split at once
RECORDED_ENDS: dict[Ending, End] = {
    Ending.complete: "complete",
    Ending.length: "length",
    Ending.cut: "cut",
}
KINDS = {
    "ok": "the whole reply",
    "cut": "the body ends cleanly, too soon",
    "reset": "the connection breaks",
    "stall": "nothing more arrives, and the connection stays open",
    "cap": "a token cap ends the reply",
    "cap-closed": "a token cap ends the reply, with the document's braces closed",
    "error": "an error event arrives under HTTP 200",
    "failed": "a response.failed event arrives (in other dialects, an error event)",
    "late-error": "the whole reply and its finish reason, and then an error event",
    "filter": "a content filter ends the reply",
    "filter-closed": "the same, with the document's braces closed",
    "refusal": "a refusal ends the reply, and the finish reason says so",
    "refusal-closed": "the same, with the document's braces closed",
    "refusal-stop": "a refusal comes in place of the reply, with the usual finish reason",
    "unknown": "the reply ends with a finish reason that nobody knows",
    "unknown-closed": "the same, with the document's braces closed",
    "cap-hidden": "a token cap ends the reply, with the usual finish reason",
    "split": "the whole reply, with every event split over several reads",
}
CLOSED = "-closed"  # After a kind, it means the same ending, on a shortened document that parses.
DISCONNECTS = ("cut", "reset", "stall")  # These can fall on any byte; the rest are events.
SPELLING = (
    "Add @N to stop after N characters of the payload (the default is halfway), or, for cut, "
    "reset and stall, @Nb to stop after N bytes of the body. split@Nb sends two reads, with N "
    "bytes in the first. An HTTP status such as 429 or 502 is a fault too, and 429@S sets "
    "Retry-After to S seconds."
)
_FAULT = re.compile(r"([a-z-]+|[45][0-9][0-9])(?:@([0-9]{1,9})(b)?)?")


@dataclass(frozen=True)
class Fault:
    kind: str  # one of KINDS, or an HTTP status
    at: int | None = None
    in_bytes: bool = False

    def __str__(self) -> str:
        return self.kind if self.at is None else f"{self.kind}@{self.at}{'b' * self.in_bytes}"


OK = Fault("ok")


def parse_fault(text: str | int) -> Fault:
    if match := _FAULT.fullmatch(str(text).strip().lower()):
        kind, at, unit = match.groups()
        in_characters = not (at and kind in ("ok", "split", "late-error"))
        placed_well = kind in (*DISCONNECTS, "split") if unit else in_characters
        if placed_well and (kind in KINDS or kind.isdigit()):
            return Fault(kind, int(at) if at else None, bool(unit))
    raise ValueError(f"{text!r:.60} is not a fault: use one of {', '.join(KINDS)}. {SPELLING}")


def has_fault(dialect: str, kind: str) -> bool:
    kind = kind.removesuffix(CLOSED)
    return kind not in OPTIONAL or kind in WRITERS[dialect].faults


@runtime_checkable
class PydanticModel(Protocol):
    def model_dump_json(self, *, by_alias: bool) -> str: ...


Payload = (
    str | dict[str, Any] | list[Any] | int | float | PydanticModel | ToolCall | Recording | Path
)


class Script:
    """One reply, which can be written in any dialect and stopped anywhere."""

    def __init__(self, payload: Payload, tool: str | None = None) -> None:
        self.respond = lru_cache(maxsize=4)(self._respond)  # A sweep asks for each one twice.
        self._whole: dict[Form, Response] = {}
        self._recorded: tuple[Form, Response] | None = None
        self.ending = Ending.complete
        self.dialect: str | None = None  # a recording's own
        if tool is not None and not (isinstance(tool, str) and tool.strip()):
            raise ValueError(f"tool must be the name of a tool, not {tool!r:.60}.")
        calls = _tool_calls(payload)
        if tool is not None and (calls or isinstance(payload, Recording | Path)):
            raise ValueError("This payload brings its own tool calls: leave out the tool.")
        if isinstance(payload, Recording | Path):
            self._load(Recording.load(payload) if isinstance(payload, Path) else payload)
        else:
            self.parts = [ReplyPart(_split(_as_text(c.arguments)), c.name, c.id) for c in calls]
            self.parts = self.parts or [ReplyPart(_split(_as_text(payload)), tool)]
            if any(part.tool and part.as_object() is None for part in self.parts):
                raise ValueError("A tool's arguments must be a JSON object; this payload is not.")
        self.text = "".join(part.text for part in self.parts)
        self.size = len(self.text)

    @classmethod
    def of(cls, parts: list[ReplyPart]) -> "Script":
        script = cls("".join(part.text for part in parts))
        script.parts = parts
        return script

    def _respond(self, form: Form, fault: Fault) -> Response:
        if fault.kind == "ok":
            return self.whole(form)
        if fault.kind.isdigit():
            return _status_fault(form, int(fault.kind), fault.at)
        if not has_fault(form.dialect, fault.kind):
            return refusal(form.dialect, 400, f"{form.dialect} has no fault {fault.kind}.")
        if fault.kind == "split":
            return _in_awkward_reads(self.whole(form), fault.at)
        if fault.kind == "late-error":
            return self._with_late_error(form)
        if fault.kind == "refusal-stop":
            return _write([ReplyPart(())], "refusal-stop", form)
        at = self.size // 2 if fault.at is None else fault.at
        if fault.kind not in DISCONNECTS:
            parts = self.prefix(at, close=fault.kind.endswith(CLOSED))
            end = ENDS[fault.kind.removesuffix(CLOSED)]
            return _write(parts, end, form, hides_cap=fault.kind == "cap-hidden")
        if form.streamed and not fault.in_bytes:
            return replace(_write(self.prefix(at), "cut", form), then=fault.kind)
        whole = self.whole(form)
        if not fault.in_bytes:  # One JSON body has no events, so it is cut in proportion.
            at = (sum(map(len, whole.events)) - 1) * min(at, self.size) // max(self.size, 1)
        return replace(whole, events=first(whole.events, at), then=fault.kind)

    def whole(self, form: Form) -> Response:
        if self._recorded:
            recorded_form, response = self._recorded
            if response.status != 200 or recorded_form == replace(form, usage=False, cap=None):
                return response
        if form not in self._whole:
            self._whole[form] = _write(self.parts, RECORDED_ENDS.get(self.ending, "error"), form)
        return self._whole[form]

    def prefix(self, size: int, *, close: bool = False) -> list[ReplyPart]:
        """The first `size` characters. With `close`, their open brackets and quotes are closed."""
        for index, part in enumerate(self.parts):
            if size <= len(part.text):
                pieces = first(part.pieces, size)
                return [
                    *self.parts[:index],
                    replace(part, pieces=_closed(pieces) if close else pieces),
                ]
            size -= len(part.text)
        return self.parts

    def _with_late_error(self, form: Form) -> Response:
        whole = self.whole(form)
        if not form.streamed or whole.status != 200:
            return whole

        def said(count: int) -> object:
            reply = read_reply(b"".join(whole.events[:count]), form.dialect)
            return reply.reason, reply.text, reply.tool_calls

        # Only a reader knows which event of a recording has the finish reason.
        everything = said(len(whole.events))
        count = bisect_left(range(len(whole.events)), True, key=lambda n: said(n) == everything)
        events = whole.events[:count]
        end = b"\n\n" if WRITERS[form.dialect].content_type == "text/event-stream" else b"\n"
        if events and not events[-1].replace(b"\r", b"").endswith(end):
            events += (end,)  # A recording may lack its last line end.
        opening = len(_write([], "cut", form).events)
        return replace(whole, events=events + _write([], "error", form).events[opening:])

    def _load(self, recording: Recording) -> None:
        reply = recording.reply()
        self.ending, self.dialect = reply.ending, reply.dialect or recording.dialect
        pieces = defaultdict(list)
        if recording.status == 200:
            for event in read_events(recording.body, self.dialect):
                if isinstance(event, Text):
                    pieces[-1].append(event.text)
                elif isinstance(event, CallPiece) and event.arguments:
                    pieces[event.index].append(event.arguments)
        self.parts = [ReplyPart(tuple(pieces[-1]))] if reply.text or not reply.tool_calls else []
        for index, call in enumerate(reply.tool_calls):
            as_sent = "".join(pieces[index]) == call.arguments
            self.parts.append(
                ReplyPart(tuple(pieces[index]) if as_sent else (call.arguments,), call.name)
            )
        self._recorded = _as_recorded(recording, self.dialect or "openai-chat")


def refusal(dialect: str, status: int, message: str, **headers: str) -> Response:
    body = encode(WRITERS[dialect].error(status, message))
    return Response((body,), JSON_TYPE | headers, status)


def _status_fault(form: Form, status: int, wait: int | None) -> Response:
    wait = 1 if wait is None and status == 429 else wait
    headers = {} if wait is None else {"Retry-After": str(wait)}
    if status == 502:  # It comes from a proxy, which speaks no dialect.
        page = b"<html><head><title>502 Bad Gateway</title></head><body>Bad Gateway</body></html>\n"
        return Response((page,), {"Content-Type": "text/html"} | headers, status)
    return refusal(form.dialect, status, f"The practice endpoint says {status}.", **headers)


def _in_awkward_reads(whole: Response, at: int | None) -> Response:
    if at is None:
        return replace(whole, events=broken_up(whole.events))
    halves = whole.body[:at], whole.body[at:]
    return replace(whole, events=halves, silence=Silence(1, BETWEEN_READS))


def _write(parts: list[ReplyPart], end: End, form: Form, *, hides_cap: bool = False) -> Response:
    writer, reply = WRITERS[form.dialect], Outgoing(parts, end, form, hides_cap)
    if form.streamed:
        return Response(tuple(writer.stream(reply)), _content_type(form))
    if reply.has_reason:
        return Response((encode(writer.plain(reply)),))
    return refusal(form.dialect, 500, OVERLOADED, **{"retry-after-ms": "1"})  # SDKs need not wait.


def _content_type(form: Form) -> dict[str, str]:
    kind = WRITERS[form.dialect].content_type
    return {"Content-Type": f"{kind}; charset=utf-8"} if form.streamed else JSON_TYPE


def _as_recorded(recording: Recording, dialect: str) -> tuple[Form, Response]:
    """The recording's own bytes, event by event, and the form of request that they answer."""
    body, writer = recording.body, WRITERS[dialect]
    streamed = recording.status == 200 and parsed(body) is None
    is_sse = writer.content_type == "text/event-stream"
    events = _SSE_EVENT.findall(body) if is_sse else body.splitlines(keepends=True)
    events = events if streamed else [body]
    head = parsed(events[0]) if events else None
    variants = (key for key in writer.variants.values() if isinstance(head, dict) and key in head)
    form = Form(dialect, streamed, next(variants, ""))
    headers = _content_type(form)
    if (wait := recording.headers.get("retry-after", "")).isascii() and wait.isdigit():
        headers = headers | {"Retry-After": wait}
    return form, Response(tuple(events), headers, recording.status)


def _tool_calls(payload: object) -> list[ToolCall]:
    listed: list[Any] = payload if isinstance(payload, list) else [payload]
    return listed if all(isinstance(call, ToolCall) for call in listed) else []


def _as_text(payload: object) -> str:
    if isinstance(payload, PydanticModel) and not isinstance(payload, type):
        payload = payload.model_dump_json(by_alias=True)  # Aliases are what it parses.
    elif isinstance(payload, dict | list | int | float):
        payload = json.dumps(payload, ensure_ascii=False)
    if not isinstance(payload, str):
        raise TypeError(
            "payload must be the reply's text, a value or a pydantic model to send as JSON, "
            f"a ToolCall, a Recording, or the Path of a capture, not {type(payload).__name__}"
        )
    if len(payload) > MAX_PAYLOAD:
        raise ValueError(f"The payload is over the limit of {MAX_PAYLOAD:,} characters.")
    return payload


def _split(text: str) -> tuple[str, ...]:
    if len(text) > FINE_UP_TO:
        size = math.ceil(len(text) / 100)
        return tuple(text[start : start + size] for start in range(0, len(text), size))
    pieces = _PIECE.findall(text)
    return tuple(pieces if len(pieces) > 1 else text)


def _closed(pieces: tuple[str, ...]) -> tuple[str, ...]:
    """The document that a lenient parser reads in these pieces, or the pieces if it cannot."""
    import jiter

    text = "".join(pieces)
    try:
        value = jiter.from_json(text.encode("utf-8"), partial_mode="trailing-strings")
    except ValueError:
        return pieces
    if not isinstance(value, dict | list | str) or parsed(text.encode("utf-8")) is not None:
        return pieces
    return _split(json.dumps(value, ensure_ascii=False))
