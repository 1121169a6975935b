import json
import pickle
import random
import shutil
import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import pairwise
from urllib.parse import urlsplit

import httpx2
import openai
import pytest

from harness import PAYLOAD
from harness.endpoint import PracticeEndpoint, StatusError, capture, stream_bytes
from harness.endpoint.client import calls
from harness.endpoint.client.request import Mask, build_request
from harness.wire import Chunk, Recording, read_reply
from tests.endpoint.raw import DIALECTS, response
from tests.marks import slow_after

KEY = "sk-test/0123456789abcdef"


def call(base_url="http://h", dialect="openai-chat", **options):
    options = {"max_tokens": None, "extra": None, "key": None} | options
    return build_request(base_url, "m", "p", dialect=dialect, **options)


@pytest.mark.parametrize(
    ("dialect", "base", "url"),
    [
        ("openai-chat", "", "/v1/chat/completions"),
        ("openai-chat", "/v1/ ", "/v1/chat/completions"),
        ("openai-chat", "/v1/chat/completions", "/v1/chat/completions"),
        ("openai-chat", "/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("openai-chat", "/d/m?api-version=1", "/d/m/chat/completions?api-version=1"),
        ("openai-responses", "/v1", "/v1/responses"),
        ("anthropic", "", "/v1/messages"),
        ("anthropic", "/v1", "/v1/messages"),
        ("anthropic", "/api", "/api/v1/messages"),
        ("gemini", "", "/v1beta/models/m:streamGenerateContent?alt=sse"),
        ("gemini", "/v1?key=k", "/v1/models/m:streamGenerateContent?key=k&alt=sse"),
        ("ollama", "", "/api/chat"),
        ("ollama", "/v1", "/api/chat"),
        ("ollama", "/api/", "/api/chat"),
        ("ollama", "/api/generate", "/api/generate"),
        ("gemini", "/v1/models/m:generateContent", "/v1/models/m:generateContent?alt=sse"),
    ],
)
def test_a_base_url_as_people_give_it(dialect, base, url):
    assert call(f"http://h{base}", dialect).url == f"http://h{url}"


@pytest.mark.parametrize(
    ("dialect", "base", "cap", "header"),
    [
        ("openai-chat", "http://h", '"max_tokens": 7', "Authorization"),
        ("openai-chat", "https://api.openai.com/v1", '"max_completion_tokens": 7', "Authorization"),
        ("openai-chat", "https://x.openai.azure.com/d", '"max_completion_tokens": 7', "api-key"),
        ("openai-responses", "http://h", '"max_output_tokens": 7', "Authorization"),
        ("anthropic", "http://h", '"max_tokens": 7', "x-api-key"),
        ("gemini", "http://h", '"generationConfig": {"maxOutputTokens": 7}', "x-goog-api-key"),
        ("ollama", "http://h", '"options": {"num_predict": 7}', "Authorization"),
    ],
)
def test_the_cap_and_the_key_go_where_the_dialect_wants_them(dialect, base, cap, header):
    built = call(base, dialect, max_tokens=7, key=f"{KEY}\r\n")
    assert cap in json.dumps(built.body)
    assert built.headers[header].endswith(KEY)
    assert KEY not in repr(built)


@pytest.mark.parametrize("host", ["r.openai.azure.com", "r.cognitiveservices.azure.us"])
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses"])
def test_a_bare_azure_endpoint_gets_the_url_and_the_header_that_the_sdk_sends(host, dialect):
    sent = []
    transport = httpx2.MockTransport(lambda it: sent.append(it) or httpx2.Response(200))
    with openai.AzureOpenAI(
        azure_endpoint=f"https://{host}/",
        api_version="2024-10-21",
        api_key=KEY,
        http_client=httpx2.Client(transport=transport),
    ) as client:
        if dialect == "openai-chat":
            client.chat.completions.create(model="m", messages=[], stream=True).close()
        else:
            client.responses.create(model="m", input="p", stream=True).close()
    ours = call(f"https://{host}/?api-version=2024-10-21", dialect, key=KEY)
    assert (ours.url, ours.headers["api-key"]) == (str(sent[0].url), sent[0].headers["api-key"])


@pytest.mark.parametrize(
    ("base", "path"),
    [
        ("https://r.openai.azure.com", "/openai/v1/chat/completions"),
        ("https://r.services.ai.azure.com/openai/", "/openai/v1/chat/completions"),
        ("https://r.openai.azure.com/openai/v1", "/openai/v1/chat/completions"),
        (
            "https://r.openai.azure.com/openai/deployments/d",
            "/openai/deployments/d/chat/completions",
        ),
        ("https://my-vm.westus.cloudapp.azure.com", "/v1/chat/completions"),
    ],
)
def test_with_no_api_version_azure_gets_its_v1_route(base, path):
    assert urlsplit(call(base).url).path == path


def test_ollamas_generate_route_gets_a_prompt():
    with PracticeEndpoint() as endpoint:
        recording = capture(f"{endpoint.url}/api/generate", "m", "p", dialect="ollama")
    assert endpoint.requests[0].body == {"model": "m", "prompt": "p", "stream": True}
    assert (b'"response"' in recording.body, recording.reply().text) == (True, PAYLOAD)


@pytest.mark.parametrize(
    ("options", "asks"),
    [
        ({"max_tokens": 7}, True),
        ({"extra": {"max_completion_tokens": 7}}, True),
        ({}, False),
        ({"max_tokens": 7, "extra": {"stream": False}}, False),
        ({"max_tokens": 7, "extra": {"stream_options": None}}, False),
        ({"max_tokens": 7, "base_url": "https://api.mistral.ai"}, False),
        ({"max_tokens": 7, "dialect": "openai-responses"}, False),
    ],
)
def test_a_capped_chat_stream_asks_for_usage(options, asks):
    body = call(**options).body
    assert body.get("stream_options", "absent") == ({"include_usage": True} if asks else "absent")


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses"])
def test_a_hidden_cap_is_seen_and_a_finished_reply_is_not_mistaken_for_one(dialect):
    with PracticeEndpoint("123", faults=["cap-hidden", "ok"]) as endpoint:
        options = {"dialect": dialect, "max_tokens": 3}  # as many as the reply has pieces
        captured = [capture(endpoint.url, "m", "p", **options).reply() for _ in range(2)]
        streamed = [read_reply(stream_bytes(endpoint.url, "m", "p", **options)) for _ in range(2)]
    assert [reply.ending for reply in captured + streamed] == ["length", "complete"] * 2


@pytest.mark.parametrize(
    "extra",
    [
        {"data_sources": [{"connection_string": KEY}]},
        {"vertex_credentials": {"private": KEY}},
        {"clientSecret": KEY},
        {"tools": [{"type": "mcp", "headers": {"X-Auth": f"Bearer {KEY}"}}]},
        {"api_base": f"postgres://me:{KEY.replace('/', '%2F')}@db/rows"},
    ],
)
def test_a_key_in_an_extra_field_is_masked_if_the_server_echoes_it(provider, extra):
    recording = capture(provider(response(f"Bad {KEY}".encode())).url, "m", "p", extra=extra)
    assert "789abcdef" not in repr((recording.request, recording.body))


def test_an_extra_field_that_is_no_key_does_not_damage_the_reply():
    schema = {"properties": {"key": {"enum": ["C-sharp minor"]}}}
    extra = {"guided_choice": ["C-sharp minor"], "format": schema}
    with PracticeEndpoint("C-sharp minor") as endpoint:
        recording = capture(endpoint.url, "m", "p", extra=extra | {"stream": False})
    assert (recording.reply().text, recording.request["body"]["format"]) == (
        "C-sharp minor",
        schema,
    )


def test_extra_fields_keep_the_cap_beside_them():
    body = call(dialect="ollama", max_tokens=7, extra={"options": {"seed": 1}}).body
    assert body["options"] == {"num_predict": 7, "seed": 1}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_both_clients_speak_every_dialect(dialect, tmp_path):
    out = tmp_path / "new" / "reply.jsonl"
    with PracticeEndpoint() as endpoint:
        recording = capture(endpoint.url, "m", "p", dialect=dialect, out=out)
        streamed = b"".join(stream_bytes(endpoint.url, "m", "p", dialect=dialect))
    assert Recording.load(out) == recording
    assert recording.body == streamed
    reply = read_reply(streamed)
    assert (reply.dialect, reply.text, reply.ending) == (dialect, PAYLOAD, "complete")


def test_a_capture_keeps_bytes_boundaries_timing_status_and_headers(provider):
    first = response(b"\xff not \xc3", status=418, headers="X-Request-Id: 7\r\n", end=False)
    server = provider(0.05, first, b"1\r\n\xa9\r\n0\r\n\r\n")
    recording = capture(server.url, "m", "p")
    assert [chunk.data for chunk in recording.chunks] == [b"\xff not \xc3", b"\xa9"]
    assert 0.03 < recording.chunks[0].at <= recording.chunks[1].at
    assert (recording.status, recording.headers["x-request-id"]) == (418, "7")
    assert recording.request["body"] == json.loads(server.requests[0].body)
    assert recording.stopped is None


@pytest.mark.parametrize("where", ["header", "query", "password", "user", "extra"])
def test_no_key_or_cookie_is_saved_even_if_the_server_echoes_it(provider, where, tmp_path):
    echo = f"Bad key {KEY}, {KEY.replace('/', '%2F')}, {KEY.replace('/', chr(92) + '/')}".encode()
    headers = f"Set-Cookie: id=biscuit\r\nX-Debug: saw {KEY}\r\n"
    server = provider(response(echo[:15], echo[15:], status=401, headers=headers))
    quoted = KEY.replace("/", "%2F")
    url, options = {
        "header": (server.url, {"key": KEY}),
        "query": (f"{server.url}?code={quoted}", {}),
        "password": (server.url.replace("//", f"//me:{quoted}@"), {}),
        "user": (server.url.replace("//", f"//{quoted}@"), {}),
        "extra": (server.url, {"extra": {"auth": {"api_key": KEY}}}),
    }[where]
    recording = capture(url, "m", f"Is {KEY} right?", out=tmp_path / "out", **options)
    with pytest.raises(StatusError) as refused:
        next(stream_bytes(url, "m", "p", **options))
    saved = (tmp_path / "out").read_text(encoding="utf-8") + str(refused.value)
    assert not any(secret in saved for secret in ("sk-test", "789abcdef", "biscuit"))
    assert [len(chunk.data) for chunk in recording.chunks] == [15, len(echo) - 15]
    assert recording.body.startswith(b"Bad key ****")


def test_masking_does_not_depend_on_the_chunks():
    body = f"s sk-{KEY}{KEY} sk-te, {KEY[:-1]}".encode()
    stars = "*" * len(KEY)
    chance = random.Random(4)
    for _ in range(200):
        cuts = [0, *sorted(chance.sample(range(1, len(body)), chance.randrange(30))), len(body)]
        mask = Mask("http://h", KEY, None)
        chunks = [kept for a, b in pairwise(cuts) for kept in mask.feed(Chunk(a, body[a:b]))]
        chunks += mask.flush()
        assert b"".join(c.data for c in chunks).decode() == f"s sk-{stars * 2} sk-te, {stars[1:]}"
        assert [(c.at, c.at + len(c.data)) for c in chunks] == list(pairwise(cuts))


def test_a_placeholder_key_does_not_damage_the_reply():
    with PracticeEndpoint() as endpoint:
        assert capture(endpoint.url, "m", "p", key="a").reply().text == PAYLOAD
    assert Mask("http://h", "sk-1234", None).text("sk-1234") == "*******"


def test_a_redirect_is_saved_and_not_followed(provider):
    elsewhere = provider(response())
    server = provider(response(status=307, headers=f"Location: {elsewhere.url}/v1\r\n"))
    assert capture(server.url, "m", "p", key=KEY).status == 307
    assert not elsewhere.requests


def test_a_proxy_is_not_asked_for_this_machine(provider, monkeypatch):
    proxy, server = provider(response()), provider(response(b"hi"))
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "intranet.example")
    assert capture(server.url, "m", "p").body == b"hi"
    assert not proxy.requests


@pytest.mark.parametrize(
    ("pieces", "why"),
    slow_after(
        1,
        [
            ([response(b"half", end=False)], "connection broke"),
            ([response(b"half", end=False), 60.0], "within 1 s"),
            ([b"HTTP/1.1 200 OK\r\n\r\nhalf", *[0.05, b"."] * 1200], "within 1 s"),
        ],
    ),
    ids=["broken", "stalled", "dripping"],
)
def test_a_capture_that_stops_early_keeps_what_arrived(provider, pieces, why, tmp_path):
    recording = capture(provider(*pieces).url, "m", "p", timeout=1, out=tmp_path / "out")
    assert recording.body.startswith(b"half")
    assert why in recording.stopped
    assert Recording.load(tmp_path / "out") == recording


def test_an_endless_body_is_stopped(provider, monkeypatch):
    monkeypatch.setattr(calls, "MAX_CAPTURE", 8)
    recording = capture(provider(response(b"four", b"more", b"over")).url, "m", "p")
    assert recording.body == b"fourmore"
    assert "limit" in recording.stopped


def test_no_response_is_a_connection_error_with_no_key_and_no_file(provider, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refusing = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        for url in (refusing, provider().url, provider(60.0).url):
            with pytest.raises(ConnectionError, match=url) as failure:
                capture(f"{url}?key={KEY}", "m", "p", timeout=0.2, out=tmp_path / "out")
            assert KEY not in str(failure.value)
            assert not list(tmp_path.iterdir())


def test_an_earlier_capture_is_never_replaced_and_no_call_is_spent(provider, tmp_path):
    server, out = provider(response()), tmp_path / "out"
    out.write_bytes(b"precious")
    with pytest.raises(FileExistsError, match="another name"):
        capture(server.url, "m", "p", out=out)
    assert out.read_bytes() == b"precious"
    assert not server.requests


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"base_url": f"localhost:1/?key={KEY}"}, "http://"),
        ({"base_url": "http://localhost:port"}, "http://"),
        ({"model": " "}, "model"),
        ({"dialect": "openai"}, "openai-chat"),
        ({"key": f"{KEY}\nX: y"}, "copy it again"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
        ({"extra": [1]}, "JSON object"),
    ],
)
def test_bad_options_are_refused_before_any_call(provider, options, words, tmp_path):
    server = provider(response())
    good = {"base_url": server.url, "model": "m", "prompt": "p", "out": tmp_path / "out"}
    with pytest.raises(ValueError, match=words) as failure:
        capture(**good | options)
    assert KEY not in str(failure.value)
    assert not server.requests
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("7", 7), ("-1", 0), ("nan", None), ("soon", None), (timedelta(hours=1), 3600)],
)
def test_a_status_error_carries_retry_after(provider, value, seconds):
    expected = seconds
    if isinstance(value, timedelta):
        value = format_datetime(datetime.now(UTC) + value, usegmt=True)
        expected = pytest.approx(seconds, abs=120)
    server = provider(response(b"Slow\ndown", status=429, headers=f"Retry-After: {value}\r\n"))
    with pytest.raises(StatusError, match="HTTP 429: Slow down") as failure:
        next(stream_bytes(server.url, "m", "p"))
    for error in (failure.value, pickle.loads(pickle.dumps(failure.value))):
        assert (error.status, error.retry_after) == (429, expected)


@pytest.mark.parametrize(
    ("fault", "error"), slow_after(1, [("reset", ConnectionError), ("stall", TimeoutError)])
)
def test_a_stream_yields_what_arrived_and_then_raises(fault, error):
    received = []
    with PracticeEndpoint(faults=[f"{fault}@12"]) as endpoint, pytest.raises(error):
        received.extend(stream_bytes(endpoint.url, "m", "p", timeout=1))
    assert read_reply(received).text == PAYLOAD[:12]


@pytest.mark.slow
@pytest.mark.posix
def test_over_tls_a_pause_loses_nothing_and_the_time_limit_holds(provider, tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl, to make a certificate")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    monkeypatch.setenv("no_proxy", "*")
    server = provider(response(b"one ", end=False), 0.35, b"3\r\ntwo\r\n", 120.0, tls=tls)
    recording = capture(server.url, "m", "p", timeout=3)
    assert (recording.body, "within 3 s" in recording.stopped) == (b"one two", True)
