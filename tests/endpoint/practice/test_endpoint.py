import json
import socket
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx2
import pytest

from harness import PAYLOAD
from harness.endpoint import PracticeEndpoint, capture
from harness.wire import Chunk, Recording, ToolCall, read_reply
from tests.endpoint.raw import DIALECTS, content, post

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.fixture(scope="module")
def url():
    with PracticeEndpoint() as endpoint:
        yield endpoint.url


def connect(url, request):
    connection = socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60)
    connection.sendall(request)
    return connection


def ask(path):
    return b"POST %b/chat/completions HTTP/1.1\r\n\r\n" % path


def drain(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


@every_dialect
@pytest.mark.parametrize(
    ("fault", "text", "ending"),
    [
        ("ok", PAYLOAD, "complete"),
        ("cut", PAYLOAD[:25], "cut"),
        ("cut@12", PAYLOAD[:12], "cut"),
        ("cut@999", PAYLOAD, "cut"),
        ("cut@30b", "", "cut"),
        ("reset@12", PAYLOAD[:12], "cut"),
        ("cap@12", PAYLOAD[:12], "length"),
        ("cap-closed@13", '{"title": "ha"}', "length"),
        ("error@12", PAYLOAD[:12], "error"),
        ("failed@0", "", "error"),
    ],
)
def test_each_fault_reads_as_it_should(url, dialect, fault, text, ending):
    got = post(f"{url}/fault/{fault}", dialect)
    reply = read_reply(got.body, dialect)
    assert (got.status, reply.text, reply.ending) == (200, text, ending)
    assert got.broken == fault.startswith("reset")
    assert got.headers["X-Fault"] == fault


@every_dialect
@pytest.mark.parametrize("tool", [None, "save"])
def test_a_request_for_no_stream_gets_one_json_body(dialect, tool):
    with PracticeEndpoint(tool=tool, faults=["ok", "cap", "error", "cut@999"]) as endpoint:
        whole, capped, error, cut = (post(endpoint.url, dialect, stream=False) for _ in range(4))
    assert whole.headers["Content-Type"] == "application/json"
    assert isinstance(json.loads(whole.body), dict)
    reply = read_reply(whole.body)
    assert (reply.dialect, reply.ending) == (dialect, "complete")
    assert json.loads(content(reply)) == json.loads(PAYLOAD)
    assert [call.name for call in reply.tool_calls] == ([tool] if tool else [])
    assert read_reply(capped.body).ending == "length"
    assert error.status == 500
    assert cut.body == whole.body[:-1]


CLOSED = '{"title": "ha"}'
OPTIONAL_FAULTS = {
    "filter@12": (PAYLOAD[:12], "filtered", {"openai-chat", "openai-responses", "gemini"}),
    "refusal@12": (PAYLOAD[:12], "refused", {"anthropic"}),
    "refusal-stop": ("", "refused", {"openai-chat", "openai-responses"}),
    "unknown@12": (PAYLOAD[:12], "unknown", set(DIALECTS)),
    "filter-closed@13": (CLOSED, "filtered", {"openai-chat", "openai-responses", "gemini"}),
    "refusal-closed@13": (CLOSED, "refused", {"anthropic"}),
    "unknown-closed@13": (CLOSED, "unknown", set(DIALECTS)),
    "cap-hidden@12": (PAYLOAD[:12], "complete", {"openai-chat", "openai-responses"}),
}


@every_dialect
@pytest.mark.parametrize("fault", OPTIONAL_FAULTS)
def test_a_fault_that_only_some_dialects_have(url, dialect, fault):
    text, ending, dialects = OPTIONAL_FAULTS[fault]
    for stream in (True, False):
        got = post(f"{url}/fault/{fault}", dialect, stream=stream)
        if dialect in dialects:
            reply = read_reply(got.body, dialect)
            assert (reply.text, reply.ending) == (text, ending)
        else:
            assert (got.status, b"has no fault" in got.body) == (400, True)


@every_dialect
@pytest.mark.parametrize(("fault", "reads"), [("split", range(50, 200)), ("split@9b", [2])])
def test_a_split_changes_the_reads_and_no_byte(url, dialect, fault, reads):
    whole, split = (capture(f"{url}/fault/{f}", "m", "p", dialect=dialect) for f in ("ok", fault))
    assert split.body == whole.body
    assert len(split.chunks) in reads


@every_dialect
@pytest.mark.parametrize("odd", ["\x85", "\u2028", "\u2029", "\ud800"], ids=ascii)
def test_what_would_break_a_line_or_utf_8_is_served_escaped(dialect, odd):
    with PracticeEndpoint(f"é{odd}!") as endpoint:
        body = post(f"{endpoint.url}/fault/ok", dialect).body.decode()
    assert odd not in body
    assert f"\\u{ord(odd):04x}" in body
    assert "é" in body


def test_a_reset_does_not_announce_a_close_which_node_would_take_for_the_end(url):
    assert "Connection" not in post(f"{url}/fault/reset").headers
    assert post(f"{url}/fault/cut").headers["Connection"] == "close"


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic"])
def test_tool_calls_are_a_payload(dialect):
    calls = [ToolCall("pay", '{"n": 1}', "mine"), ToolCall("tell", '{"n": 2}', "yours")]
    with PracticeEndpoint(calls) as endpoint:
        assert read_reply(post(endpoint.url, dialect).body).tool_calls == calls


@every_dialect
def test_http_statuses(url, dialect):
    limited, patient, gateway = (post(f"{url}/fault/{f}", dialect) for f in (429, "429@30", 502))
    assert (limited.status, limited.headers["Retry-After"]) == (429, "1")
    assert read_reply(limited.body, dialect).ending == "error"
    assert patient.headers["Retry-After"] == "30"
    assert (gateway.status, gateway.body[:6]) == (502, b"<html>")


def test_faults_go_round_and_a_chosen_one_takes_no_turn():
    with PracticeEndpoint(faults=["cut", 429, "ok"]) as endpoint:
        post(endpoint.url)
        post(endpoint.url, headers={"X-Fault": "cap@3"})
        httpx2.get(f"{endpoint.url}/v1/models", trust_env=False, verify=False).raise_for_status()
        for _ in range(3):
            post(endpoint.url)
    assert [request.fault for request in endpoint.requests] == ["cut", "cap@3", "429", "ok", "cut"]


def test_the_payload_can_depend_on_the_request():
    with PracticeEndpoint(lambda body: {"asked": body["messages"][0]["content"]}) as endpoint:
        assert capture(endpoint.url, "m", "é").reply().text == '{"asked": "é"}'
        broken = post(endpoint.url)
    assert broken.status == 400
    assert b"KeyError('messages')" in broken.body


def test_ollamas_generate_and_openais_usage_chunk(url):
    lines = post(url, path="/api/generate", body=b"{}").body.splitlines()
    assert "".join(json.loads(line)["response"] for line in lines) == PAYLOAD
    body = b'{"stream": true, "stream_options": {"include_usage": true}}'
    assert read_reply(post(url, body=body).body).output_tokens
    assert b'"choices":[]' not in post(url).body


@pytest.mark.parametrize("prefix", ["", "/v1", "/v1/v1", "/v1/fault/ok", "/openai/deployments/m"])
def test_any_prefix_will_do(url, prefix):
    assert read_reply(post(url + prefix).body).text == PAYLOAD


@pytest.mark.parametrize("size", [0, 1, 700_000])
def test_a_reset_delivers_its_whole_prefix_first(size):
    with PracticeEndpoint("a" * 800_000, faults=[f"reset@{size}b"]) as endpoint:
        results = {(len(got.body), got.broken) for got in (post(endpoint.url) for _ in range(25))}
    assert results == {(size, True)}


def test_a_reset_loses_nothing_for_a_slow_reader(url):
    received = b""
    with connect(url, ask(b"/fault/reset@51")) as connection:
        time.sleep(0.1)
        try:
            while piece := connection.recv(100):
                received += piece
            ended = "close"
        except ConnectionResetError:
            ended = "reset"
    assert ended == ("reset" if sys.platform == "linux" else "close")
    assert received.endswith(post(f"{url}/fault/cut@51").body[-60:] + b"\r\n")


@pytest.mark.slow
def test_stalled_and_silent_clients_block_neither_a_room_nor_the_exit():
    with ExitStack() as stack, PracticeEndpoint() as endpoint:
        stack.enter_context(connect(endpoint.url, b"POST /half-a-req"))
        stalled = [
            stack.enter_context(connect(endpoint.url, ask(b"/fault/stall@0b"))) for _ in range(30)
        ]
        assert all(connection.recv(65536).startswith(b"HTTP/1.1 200") for connection in stalled)
        with ThreadPoolExecutor(40) as room:
            texts = room.map(lambda _: read_reply(post(endpoint.url).body).text, range(80))
            assert set(texts) == {PAYLOAD}
        stalled[0].settimeout(0.05)
        with pytest.raises(TimeoutError):
            stalled[0].recv(1)


def test_a_client_that_hangs_up_leaves_no_traceback(capfd):
    with PracticeEndpoint(delay=0.01) as endpoint:
        with connect(endpoint.url, ask(b"")) as connection:
            connection.recv(1)
            linger = struct.pack("hh" if sys.platform == "win32" else "ii", 1, 0)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        slow = capture(endpoint.url, "m", "p")
    assert slow.chunks[-1].at >= 0.005 * len(slow.chunks)
    assert capfd.readouterr().err == ""


def test_a_chunked_request_and_an_http_1_0_client(url):
    head = b"POST /chat/completions HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
    with connect(url, head + b'9\r\n{"stream"\r\n6\r\n:true}\r\n0\r\n\r\n') as connection:
        assert b"[DONE]" in drain(connection)
    with connect(url, b"POST /chat/completions HTTP/1.0\r\n\r\n") as connection:
        assert read_reply(drain(connection)).text == PAYLOAD


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ({"path": "/v1/images/generations"}, 404, b"/chat/completions"),
        ({"body": b"{stream: true}"}, 400, b"JSON object"),
        ({"body": b"[]"}, 400, b"JSON object"),
        ({"headers": {"X-Fault": "cutt"}}, 400, b"cap-closed"),
        ({"body": b"", "headers": {"Content-Length": "-1"}}, 400, b"length"),
        ({"body": b"", "headers": {"Content-Length": "99999999"}}, 413, b"16 MiB"),
    ],
)
def test_a_bad_request_is_told_why(url, options, status, words):
    got = post(url, **options)
    assert got.status == status
    assert words in got.body


def test_only_a_local_page_may_read_the_reply(url):
    for origin, allowed in [("http://localhost:5173", True), ("http://localhost.example", False)]:
        headers = post(url, headers={"Origin": origin}).headers
        assert ("Access-Control-Allow-Origin" in headers) == allowed


@pytest.mark.parametrize(
    ("fault", "ending"), [("cap", "length"), ("cut", "cut"), ("error", "error")]
)
def test_an_unfinished_recording_stays_unfinished_in_every_dialect(url, fault, ending):
    recording = capture(f"{url}/fault/{fault}", "m", "p")
    with PracticeEndpoint(recording) as endpoint:
        assert post(endpoint.url).body == recording.body
        assert {read_reply(post(endpoint.url, d).body).ending for d in DIALECTS} == {ending}


def test_a_recorded_status_is_served_again():
    recording = Recording((Chunk(0, b"Slow down"),), status=429, headers={"Retry-After": "7"})
    with PracticeEndpoint(recording) as endpoint:
        got = post(endpoint.url)
    assert (got.status, got.body, got.headers["Retry-After"]) == (429, b"Slow down", "7")


@pytest.mark.parametrize(
    "options",
    [{"faults": [fault]} for fault in ("", "200", "ok@1", "cap@1b", "cut@-1", "429@1b", "split@1")]
    + [
        {"faults": ["late-error@1"]},
        {"delay": -1},
        {"delay": float("nan")},
        {"host": ""},
        {"tool": ""},
    ],
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(ValueError, match=r"fault|delay|host|tool"):
        PracticeEndpoint(**options)


def test_a_busy_port_is_named(url):
    port = urlsplit(url).port
    with pytest.raises(OSError, match=f"port {port}"), PracticeEndpoint(port=port):
        pass


def test_importing_the_room_loads_no_networking():
    code = "import sys, harness.endpoint; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"httpx2", b"ssl", b"socketserver", b"asyncio"} & set(loaded.split())
