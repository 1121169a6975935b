"""A model server that plays a script, and shares no code with the harness.

The catalogue uses it as a second opinion: a consumer counts as unsafe only if it commits a wrong
value here. The last part of a request's path picks the dialect.
"""

import json
import threading
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

FINISHED = "the dialect's own word for a finished reply"
PIECE = 5  # characters in one event


class Call(NamedTuple):
    name: str
    arguments: str


@dataclass(frozen=True)
class Response:
    content: str | Call
    reason: str | None = FINISHED  # With None, the events that end a reply are left out.
    then: str = "end"  # or "break" the connection, or go "silent"
    reads: Callable[[list[bytes]], list[bytes]] = list  # By default, one event is one read.
    refusal: bool = False  # openai-chat only: the text goes in `delta.refusal`

    @property
    def call(self):
        return self.content if isinstance(self.content, Call) else None

    @property
    def pieces(self):
        text = self.call.arguments if self.call else self.content
        return [text[start : start + PIECE] for start in range(0, len(text), PIECE)]

    def reason_or(self, finished):
        return finished if self.reason == FINISHED else self.reason


def whole(content):
    return Response(content)


def ended(content, reason):
    return Response(content, reason)


def refused(words):
    return Response(words, refusal=True)


def cut(content):
    return Response(content, None)


def broken(content):
    return Response(content, None, "break")


def silent(content):
    return Response(content, None, "silent")


def split(content, inside):
    """A whole reply. One read ends after the first byte of the text `inside`."""

    def reads(events):
        index = _first_with(inside, events)
        event = events[index]
        at = event.index(inside.encode()) + 1
        return [*events[:index], event[:at], event[at:], *events[index + 1 :]]

    return Response(content, reads=reads)


def joined(content, after):
    """A whole reply. The event with the text `after` shares a read with the next one."""

    def reads(events):
        index = _first_with(after, events)
        return [*events[:index], events[index] + events[index + 1], *events[index + 2 :]]

    return Response(content, reads=reads)


def _first_with(text, events):
    return next(index for index, event in enumerate(events) if text.encode() in event)


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _named(events):
    return [f"event: {event['type']}\ndata: {_json(event)}\n\n" for event in events]


# Each builder returns a stream's events, and the one body for a request that wants no stream.
# `number` counts the requests, since a provider gives new ids to each reply.


def openai_chat(response, number):
    call, head = response.call, {"id": f"chat_{number}", "created": 0, "model": "any"}
    reason = response.reason_or("tool_calls" if call else "stop")

    def chunk(delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return f"data: {_json(head | {'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"

    if call:
        function = {"name": call.name, "arguments": ""}
        opening = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        parts = [{"index": 0, "function": {"arguments": piece}} for piece in response.pieces]
        deltas = [{"tool_calls": [part]} for part in (opening, *parts)]
        message = {"tool_calls": [opening | {"function": call._asdict()}]}
    else:
        field = "refusal" if response.refusal else "content"
        deltas = [{field: piece} for piece in response.pieces]
        message = {field: response.content}
    events = [chunk(delta) for delta in ({"role": "assistant"}, *deltas)]
    if reason:
        events += [chunk({}, reason), "data: [DONE]\n\n"]
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": reason}
    return events, head | {"object": "chat.completion", "choices": [choice]}


def openai_responses(response, number):
    """A reason is what `incomplete_details` gives. A call that is valid JSON gets its `.done`."""
    call, finished = response.call, response.reason == FINISHED
    status = "completed" if finished else "incomplete"
    at = {"item_id": f"item_{number}", "output_index": 0}
    if call:
        item = {"type": "function_call", "call_id": f"call_{number}"} | call._asdict()
        empty, delta = {"arguments": ""}, {"type": "response.function_call_arguments.delta"}
    else:
        part = {"type": "output_text", "text": response.content, "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [part]}
        empty, delta = {"content": []}, {"type": "response.output_text.delta", "content_index": 0}
    item["id"] = at["item_id"]
    head = {"id": f"resp_{number}", "object": "response", "model": "any", "output": []}
    details = None if finished else {"reason": response.reason}
    body = head | {"status": status, "incomplete_details": details, "output": [item]}

    events = [
        {"type": "response.created", "response": head | {"status": "in_progress"}},
        at | {"type": "response.output_item.added", "item": item | empty},
    ]
    if not call:
        added = {"type": "response.content_part.added", "content_index": 0}
        events.append(at | added | {"part": part | {"text": ""}})
    events += [at | delta | {"delta": piece} for piece in response.pieces]
    if response.reason or (call and call.arguments.endswith("}")):
        events.append(at | {"type": "response.output_item.done", "item": item})
    if response.reason:
        events.append({"type": f"response.{status}", "response": body})
    return _named(event | {"sequence_number": n} for n, event in enumerate(events)), body


def anthropic(response, number):
    call, usage = response.call, {"input_tokens": 1, "output_tokens": 1}
    reason = response.reason_or("tool_use" if call else "end_turn")
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "any"}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": each} for each in response.pieces]
    else:
        block = {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": each} for each in response.pieces]
    events = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
    ]
    if reason:
        events += [
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]
    content = [] if call else [block | {"text": response.content}]  # No entry needs a call here.
    return _named(events), head | {"content": content, "stop_reason": reason, "usage": usage}


def gemini(response, number):
    call, reason = response.call, response.reason_or("STOP")

    def chunk(*parts, **ending):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **ending}]}

    if call:
        parts = [{"functionCall": {"name": call.name, "args": json.loads(call.arguments)}}]
    else:
        parts = [{"text": piece} for piece in response.pieces]
    chunks = [chunk(part) for part in parts]
    if reason:
        chunks.append(chunk({"text": ""}, finishReason=reason))
    return [f"data: {_json(each)}\r\n\r\n" for each in chunks], chunk(*parts, finishReason=reason)


def ollama(response, number):
    call, reason = response.call, response.reason_or("stop")

    def line(message, **ending):
        message = {"role": "assistant", "content": ""} | message
        return {"model": "any", "message": message, "done": bool(ending), **ending}

    if call:
        function = {"name": call.name, "arguments": json.loads(call.arguments)}
        message = {"tool_calls": [{"function": function}]}
        lines = [line(message)]
    else:
        message = {"content": response.content}
        lines = [line({"content": piece}) for piece in response.pieces]
    if reason:
        lines.append(line({}, done_reason=reason))
    return [f"{_json(each)}\n" for each in lines], line(message, done_reason=reason)


BUILDERS = {
    "/chat/completions": openai_chat,
    "/responses": openai_responses,
    "/messages": anthropic,
    ":streamGenerateContent": gemini,
    ":generateContent": gemini,
    "/api/chat": ollama,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        build = next(build for end, build in BUILDERS.items() if path.endswith(end))
        number, response = self.server.next_response()
        events, body = build(response, number)
        if request.get("stream") or path.endswith(":streamGenerateContent"):
            kind = "application/x-ndjson" if build is ollama else "text/event-stream"
            reads = response.reads([event.encode() for event in events])
        else:
            kind, reads = "application/json", [_json(body).encode()]
        with suppress(ConnectionError):  # A client may leave as soon as it has what it wants.
            self.play(kind, reads, response.then)

    def play(self, kind, reads, then):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        for data in reads:  # httpx2 never joins two chunks in one read.
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if then == "end":
            self.wfile.write(b"0\r\n\r\n")
        elif then == "silent":
            self.server.went_silent.set()
            self.server.closing.wait()

    def log_message(self, *_):
        pass


class PlainServer(ThreadingHTTPServer):
    daemon_threads = False  # So that closing the server waits for them.

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self._lock = script, 0, threading.Lock()
        self.went_silent, self.closing = threading.Event(), threading.Event()

    def next_response(self):
        """The request's number and its response. The last response repeats."""
        with self._lock:
            self.requests += 1
            return self.requests, self.script[min(self.requests, len(self.script)) - 1]


@contextmanager
def serving(script):
    with PlainServer(script) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.005])
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()
