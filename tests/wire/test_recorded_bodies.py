"""Every labelled body, fed in every way. The `own` ones need nothing outside the project."""

import json
import random
from codecs import BOM_UTF8

import httpx2
import pytest

from harness.wire import CallPiece, Text, examine, read_events, read_reply
from harness.wire.framing import DONE, Framer
from tests.marks import slow_after
from tests.wire.bodies import STREAMS, bytewise, every_prefix

HEADERS = b'HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nNEL: {"a": 1}\r\n\r\n'
SAVED = {
    "crlf": lambda body: body.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"),
    "cr": lambda body: body.replace(b"\r\n", b"\n").replace(b"\n", b"\r"),
    "bom": lambda body: BOM_UTF8 + body,
    "no last newline": lambda body: body.rstrip(),
    "blank lines": lambda body: b"\n\n" + body + b"\n\n\n",
    "curl -i": lambda body: HEADERS + body,
    "100 continue": lambda body: b"HTTP/1.1 100 Continue\r\n\r\n" + HEADERS + body,
    "http/2 and bom": lambda body: BOM_UTF8 + b"HTTP/2 200 \r\nserver: x\r\n\r\n" + body,
}


@pytest.fixture(params=slow_after(1, ["own", "shared"]))
def cases(request):
    folder = STREAMS if request.param == "own" else request.getfixturevalue("shared_streams")
    index = json.loads((folder / "index.json").read_text(encoding="utf-8"))
    assert len(index) >= (16 if request.param == "own" else 60)
    return [(entry, (folder / entry["file"]).read_bytes()) for entry in index]


def content(reply):
    return reply.text, [{"name": c.name, "arguments": c.arguments} for c in reply.tool_calls]


def test_each_gives_its_label_with_or_without_a_dialect(cases):
    for entry, body in cases:
        reply = read_reply(body)
        assert content(reply) == (entry["text"], entry["tool_calls"]), entry["file"]
        assert (reply.ending, reply.dialect) == (entry["ending"], entry["dialect"]), entry["file"]
        assert read_reply(body, entry["dialect"]) == reply
        assert examine(body).ending == entry["ending"]


def test_chunking_changes_nothing(cases):
    rng = random.Random(1)
    for entry, body in cases:
        whole = list(read_events(body))
        assert list(read_events(bytewise(body))) == whole, entry["file"]
        cuts = sorted(rng.choices(range(len(body)), k=40))
        chunks = [body[a:b] for a, b in zip([0, *cuts], [*cuts, len(body)], strict=True)]
        assert list(read_events(chunks)) == whole, entry["file"]


def test_the_events_add_up_to_the_reply(cases):
    for _, body in cases:
        *events, reply = read_events(body)
        assert "".join(e.text for e in events if isinstance(e, Text)) == reply.text
        for index, call in enumerate(reply.tool_calls):
            pieces = [e for e in events if isinstance(e, CallPiece) and e.index == index]
            assert "".join(piece.arguments for piece in pieces) == call.arguments


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_capture_as_people_save_it_reads_the_same(cases, save):
    for entry, body in cases:
        assert read_reply(save(body)) == read_reply(body), entry["file"]
        if len(body) < 1000:
            assert read_reply(bytewise(save(body))) == read_reply(body), entry["file"]


def test_junk_after_a_body_adds_nothing_and_clears_nothing(cases):
    for entry, body in cases:
        whole = read_reply(body)
        for junk in (b"junk", b"\xff\0\n", b"<html>\n"):
            reply = read_reply(body + b"\n\n" + junk)
            assert content(reply) == content(whole)
            assert reply.ending in (whole.ending, "error"), entry["file"]
        for event in (b"data: {oops}\n\n", b'{"error": "late"}\n'):
            assert read_reply(body + b"\n\n" + event).ending == "error", entry["file"]


def assert_prefixes_are_safe(entry, body, replies):
    whole = read_reply(body)
    for cut, reply in replies:
        where = (entry["file"], cut)
        assert whole.text.startswith(reply.text), where
        if reply.ending == "complete" and not entry.get("early_stop"):
            assert content(reply) == content(whole), where
        if whole.ending != "error" and not entry.get("early_stop"):
            assert reply.ending in ("cut", whole.ending), where


def test_no_sampled_prefix_is_complete_with_other_content(cases):
    rng = random.Random(2)
    for entry, body in cases:
        cuts = [*range(30), *range(len(body))[-18:], *rng.choices(range(len(body)), k=15)]
        assert_prefixes_are_safe(entry, body, ((cut, read_reply(body[:cut])) for cut in cuts))


@pytest.mark.slow
@pytest.mark.parametrize("cases", ["shared"], indirect=True)
def test_no_prefix_at_all_is_complete_with_other_content(cases):
    for entry, body in cases:
        assert_prefixes_are_safe(entry, body, every_prefix(body))


def test_framing_agrees_with_httpx2_on_clean_streams(cases):
    clean = [b for e, b in cases if e["file"].endswith(".sse") and e["ending"] != "error"]
    clean.append(b': hi\rid: 1\rretry: 5\rx-note: y\rdata:{"a":\rdata:  "\xe2\x80\xa8"}\r\r')
    for body in (body + b"\n\n" for body in clean):
        response = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=body)
        response.request = httpx2.Request("POST", "http://test")
        data = [event.data for event in httpx2.EventSource(response) if event.data]
        assert list(Framer().feed(body)) == [DONE if d == "[DONE]" else json.loads(d) for d in data]


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*path, key))


def test_no_value_of_the_wrong_type_crashes(cases):
    tried = set()
    for entry, body in cases:
        events = [
            json.loads(line.removeprefix(b"data:"))
            for line in body.splitlines()
            if whole_json(line)
        ]
        for position, event in enumerate(events):
            for path in paths(event):
                kind = (entry["dialect"], str(event.get("type")), path)
                if path and kind not in tried:
                    tried.add(kind)
                    try_wrong_types(events[: min(position, 3)], event, path)
    assert len(tried) > 100


def whole_json(line):
    try:
        return isinstance(json.loads(line.removeprefix(b"data:")), dict)
    except ValueError:
        return False


def try_wrong_types(before, event, path):
    start = "".join(json.dumps(earlier) + "\n" for earlier in before)
    parent = event
    for key in path[:-1]:
        parent = parent[key]
    original = parent[path[-1]]
    for wrong in (None, True, 1.5, 7, "\ud800", [[]], {"a": {}}):
        parent[path[-1]] = wrong
        reply = read_reply((start + json.dumps(event)).encode())
        names = [call.name + call.arguments + call.id for call in reply.tool_calls]
        assert "".join([reply.text, reply.why, reply.reason or "", *names]).encode("utf-8")
    parent[path[-1]] = original
