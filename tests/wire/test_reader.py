import asyncio
import gzip
import inspect
import itertools
import json
import re
import subprocess
import sys

import pytest

from harness.wire import (
    Reply,
    ReplyReader,
    Text,
    ToolCall,
    completeness,
    framing,
    read_events,
    read_reply,
    reader,
)
from harness.wire.dialects import DIALECTS
from tests.wire.bodies import DONE, STREAMS, bytewise, chat, ended_by, gemini, sse

HI, STOP = sse(chat("hi")), sse(chat(None, "stop"))
READERS = {name: inspect.getmodule(dialect.read) for name, dialect in DIALECTS.items()}
REASONS = [(name, *row) for name, module in READERS.items() for row in module.REASONS.items()]
CALL = {"name": "f", "arguments": '{"k":1}'}
PLAIN = {
    "openai-chat": {
        "choices": [
            {
                "message": {"content": "hi", "tool_calls": [{"id": "c", "function": CALL}]},
                "finish_reason": "tool_calls",
            }
        ]
    },
    "openai-responses": {
        "object": "response",
        "status": "completed",
        "error": None,
        "output": [
            {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "hm"}]},
            {"type": "message", "content": [{"type": "output_text", "text": "hi"}]},
            {"type": "function_call", "call_id": "c", **CALL},
        ],
    },
    "anthropic": {
        "type": "message",
        "stop_reason": "tool_use",
        "content": [
            {"type": "text", "text": "hi"},
            {"type": "tool_use", "id": "c", "name": "f", "input": {"k": 1}},
        ],
    },
    "gemini": {
        "candidates": [
            {
                "content": {
                    "parts": [
                        {"text": "hi"},
                        {"functionCall": {"id": "c", "name": "f", "args": {"k": 1}}},
                    ]
                },
                "finishReason": "STOP",
            }
        ]
    },
    "ollama": {
        "message": {
            "content": "hi",
            "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": {"k": 1}}}],
        },
        "done": True,
        "done_reason": "stop",
    },
}

A_CALL = {
    "openai-chat": [chat(tool_calls=[{"function": {"name": "f"}}])],
    "anthropic": [
        {
            "type": "content_block_start",
            "index": 1,
            "content_block": {"type": "tool_use", "name": "f"},
        },
        {"type": "content_block_stop", "index": 1},
    ],
}


@pytest.mark.parametrize(("dialect", "reason", "ending"), REASONS)
def test_each_reason_gives_its_ending(dialect, reason, ending):
    call = sse(*A_CALL[dialect]) if reason in completeness.REASONS_FOR_A_CALL else b""
    reply = read_reply(call + ended_by(dialect, reason))
    assert (reply.text, reply.ending, reply.reason) == ("hi", ending, reason)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_unknown_reason_is_never_complete(dialect):
    assert read_reply(ended_by(dialect, "brand_new")).ending == "unknown"
    assert read_reply(ended_by(dialect, None)).ending in ("unknown", "cut")
    assert read_reply(ended_by(dialect, ["stop"])).ending == "error"


def test_the_manual_has_the_same_table_and_limits(root):
    page = (root / "docs" / "harness.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([\w-]+) \| `(\w+)` \| (.+) \|$", page, re.M)
    listed = {(d, reason, e) for d, e, cell in rows for reason in re.findall(r"`(\w+)`", cell)}
    assert listed == set(REASONS)
    for limit in (framing.MAX_EVENT_BYTES, reader.MAX_BODY_BYTES):
        assert f" {limit // 2**20} MiB" in page


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("dialect", PLAIN)
def test_a_plain_body_reads_whole_and_every_prefix_is_a_cut(dialect, indent):
    body = json.dumps(PLAIN[dialect], indent=indent).encode()
    reply = read_reply(body)
    assert (reply.text, reply.ending, reply.dialect) == ("hi", "complete", dialect)
    assert reply.tool_calls == [ToolCall("f", '{"k":1}', "c")]
    assert {read_reply(body[:cut]).ending for cut in range(len(body))} == {"cut"}


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "ollama"])
def test_a_real_capped_plain_body(dialect):
    reply = read_reply((STREAMS / "plain" / f"{dialect}.json").read_bytes())
    assert (reply.ending, reply.dialect, reply.output_tokens) == ("length", dialect, 6)
    assert reply.text


@pytest.mark.parametrize(
    ("body", "ending", "why"),
    [
        (b"", "cut", "empty"),
        (HI + STOP.rstrip(), "complete", "'stop'"),
        (HI + STOP.replace(b'"index": 0', b'"index": 0.0'), "complete", "'stop'"),
        (HI + STOP[:-4], "cut", "inside an event"),
        (HI + STOP[:-4] + b"\n", "cut", "inside an event"),
        (HI + STOP + b'data: {"err', "cut", "inside an event"),
        (HI + STOP[:-4] + b"\n\n" + STOP, "error", "not JSON"),
        (HI + b"data: {oops}", "error", "not JSON"),
        (HI + b"data: 5\n\n" + STOP, "error", "not an object"),
        (HI + HI[2:] + STOP, "error", "interrupted"),
        (HI + b"<html>502</html>\n" + STOP, "error", "HTML"),
        (HI + b"event: error\ndata: boom\n\n" + STOP, "error", "boom"),
        (HI + b"event: error\n\n" + STOP, "error", "sent an error"),
        (HI + b'error: {"message": "boom"}\n\n' + STOP, "error", "boom"),
        (HI + sse({"object": "error", "message": "boom"}) + STOP, "error", "boom"),
        (HI + sse({"detail": "boom"}) + STOP, "error", "boom"),
        (HI + sse(chat(5)) + STOP, "error", "'content' is not text"),
        (HI + b'data: {"choices": "\xe9"}\n\n' + STOP, "error", "not UTF-8"),
        (HI + b"data: " + b"[" * 100_000 + b"\n\n", "error", "too deeply"),
        (HI + sse(chat(None, "length")) + STOP + DONE, "length", "'length'"),
        (HI + STOP + DONE + HI, "error", "after the terminal event"),
        (HI + STOP + DONE + b"200\n$ ", "complete", "finished"),
        (HI + STOP + HI, "cut", "no finish reason"),
        (HI + DONE + STOP, "unknown", "no reason"),
        (b"x-note: a\nevent: ping\ndata: ok\n\ndata:\n\n" + HI + STOP, "complete", "finished"),
        (b'{"done": false, "response": "a"}\n{"done": fal\n{"done": true}\n', "error", "not JSON"),
        (ended_by("anthropic", "end_turn").rsplit(b"data", 1)[0], "cut", "no terminal event"),
        (sse(gemini("a", "STOP"), gemini("b")), "cut", "no finish reason"),
        (json.dumps([gemini("a"), gemini("b", "STOP")], indent=1).encode(), "complete", "STOP"),
        (b'{"title": "half"}', "error", "no known dialect"),
        (b'HTTP/2 429 \r\n\r\n{"error": {"message": "slow"}}', "error", "HTTP 429.*slow"),
        (b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html>", "error", "HTTP 502.*HTML"),
        (b"HTTP/1.1 500 Oops\r\n\r\n" + HI + STOP, "error", "HTTP 500"),
    ],
    ids=lambda value: value if isinstance(value, str) else "body",
)
def test_endings(body, ending, why):
    reply = read_reply(body)
    assert reply.ending == ending
    assert re.search(why, reply.why)
    assert read_reply(bytewise(body)) == reply


def test_every_short_prefix_is_a_cut():
    body = b"\xef\xbb\xbfHTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\na: b\r\n\r\nevent: x\n"
    body += 'data: {"choices": [{"delta": {"content": "é\\u00e9"}, "p": -1.5e+3}]}'.encode()
    assert {read_reply(body[:cut]).ending for cut in range(len(body))} == {"cut"}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"<!DOCTYPE html>\n<title>502</title>", "HTML page"),
        (b"HTTP/1.1 200 OK\r\n\r\n\n  <html>", "HTML page"),
        (HI.decode().encode("utf-16"), "not UTF-8"),
        (HI.decode().encode("utf-16-le"), "not UTF-8"),
        (gzip.compress(HI, mtime=0), "not UTF-8"),
        (b"404 page not found", "neither an event nor JSON"),
        (b"curl: (7) Failed to connect\n", "Failed to connect"),
    ],
)
def test_what_is_no_reply_names_the_cause(body, cause):
    for chunks in (body, bytewise(body)):
        with pytest.raises(ValueError, match=cause):
            read_reply(chunks)


def test_the_wrong_dialect_names_the_right_one():
    for wrong, right in itertools.permutations(DIALECTS, 2):
        assert f"in the {right} dialect" in read_reply(ended_by(right, "x"), wrong).why


def test_a_surrogate_pair_may_be_split_over_events():
    first = sse(chat("a\ud83d"))
    *events, reply = read_events(first + sse(chat("\ude00b", "stop")))
    assert (events, reply.text) == ([Text("a"), Text("😀b")], "a😀b")
    assert read_reply(first).text == "a"
    assert read_reply(first + STOP).text == "a\ufffd"


def test_calls_with_no_index_or_a_repeated_name():
    def calls(*pieces):
        reply = read_reply(sse(*(chat(tool_calls=[piece]) for piece in pieces)))
        return [(call.name, call.arguments) for call in reply.tool_calls]

    whole = {"function": {"name": "f", "arguments": "{}"}}
    assert calls(whole, whole) == [("f", "{}")] * 2
    halves = [{"index": 0, "id": "a", "function": {"name": "f", "arguments": h}} for h in "{}"]
    assert calls(*halves) == [("f", "{}")]


def test_cut_arguments_are_not_an_empty_object():
    block = {"type": "tool_use", "name": "f", "input": {}}
    start = sse({"type": "content_block_start", "index": 0, "content_block": block})
    assert read_reply(start).tool_calls == [ToolCall("f", "")]


def test_limits_end_an_endless_stream(monkeypatch):
    endless_line = itertools.chain([HI, b"data: "], itertools.repeat(b"x" * 2**20))
    assert "An event is larger" in read_reply(endless_line).why
    monkeypatch.setattr(framing, "MAX_EVENT_BYTES", 1000)
    monkeypatch.setattr(reader, "MAX_BODY_BYTES", 10_000)
    for line, cause in [(b"data: 1\n", "An event"), (b"[\n", "An event"), (HI, "The body")]:
        reply = read_reply(itertools.repeat(line))
        assert (reply.ending, reply.why.startswith(f"{cause} is larger")) == ("error", True)


def test_events_come_as_bytes_arrive_and_a_failing_source_raises():
    def source():
        yield HI
        raise ConnectionResetError

    events = read_events(source())
    assert next(events) == Text("hi")
    with pytest.raises(ConnectionResetError):
        next(events)


def test_the_push_form_serves_async_code():
    async def source():
        for chunk in (HI[:9], HI[9:], STOP):
            yield chunk

    async def read():
        push = ReplyReader()
        return [push.feed(chunk) async for chunk in source()], push.close()

    fed, (reply,) = asyncio.run(read())
    assert fed == [[], [Text("hi")], []]
    assert isinstance(reply, Reply)
    assert reply.ending == "complete"


def test_misuse_raises():
    with pytest.raises(ValueError, match="not a dialect"):
        read_events(b"", "openai")
    for body in ("data: x", ["data: x"], None):
        with pytest.raises(TypeError, match="bytes"):
            read_reply(body)
    push = ReplyReader()
    push.close()
    with pytest.raises(RuntimeError, match="feed after close"):
        push.feed(b"")


def test_wire_needs_no_library_and_no_socket(root):
    code = "import sys, harness.wire; assert 'socket' not in sys.modules"
    assert subprocess.run([sys.executable, "-S", "-c", code], cwd=root).returncode == 0
