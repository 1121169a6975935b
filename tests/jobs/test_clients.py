"""The runner over real clients and real sockets."""

import asyncio
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from functools import partial
from threading import Event

import httpx2
import openai
import pytest

from harness import PAYLOAD, StreamGate
from harness.endpoint import PracticeEndpoint
from harness.jobs import Ledger, StopButton, run_with_retries, run_with_retries_async
from harness.jobs.transport import failure_of
from harness.wire.decisions import retry_after
from tests.endpoint.raw import post, response
from tests.jobs.clients import (
    ASK,
    EVERY_CLIENT,
    anthropic_stream,
    connected,
    gemini_loop,
    gemini_stream_async,
    httpx_response,
    ollama_loop,
    ollama_stream_async,
    openai_helper,
    openai_loop,
    openai_stream,
    openai_stream_async,
    requests_response,
)
from tests.marks import slow_after
from tests.processes import wait_for
from tests.sdks import load_no_certificates, sdk
from tests.wire.bodies import sse


@pytest.fixture(autouse=True)
def _no_certificates(monkeypatch):
    load_no_certificates(monkeypatch)


def gate():
    return StreamGate(["title"])


@pytest.mark.parametrize("client", slow_after(5, EVERY_CLIENT), ids=lambda client: client.__name__)
def test_each_client_retries_transport_faults_and_stops_on_a_401(client):
    faults, waits = ["429@7", "503", "408", "cut", "reset", "error", "ok", "401"], []
    with PracticeEndpoint(faults=faults) as endpoint, connected(client, endpoint.url) as run:
        first, second = (run(gate, max_attempts=9, sleep=waits.append) for _ in range(2))
    # Gemini's error event carries a status of its own.
    error = "http_5xx" if "gemini" in client.__name__ else "error"
    outcomes = ["http_429", "http_5xx", "http_408", "cut", "cut", error, "ok"]
    assert [row.outcome for row in first.attempts] == outcomes
    assert first.doc == json.loads(PAYLOAD)
    assert (waits[0] == 7) == ("ollama" not in client.__name__)  # Its exception keeps no headers.
    assert [row.outcome for row in second.attempts] == ["http_other"]


@pytest.mark.parametrize("library", slow_after(1, ["openai", "anthropic"]))
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("helper", [False, True])
def test_an_sdks_own_attempts_reach_the_ledger(library, is_async, helper, tmp_path, monkeypatch):
    name = "Async" * is_async + {"openai": "OpenAI", "anthropic": "Anthropic"}[library]
    kind, ledger = getattr(sdk(library), name), Ledger(tmp_path / "ledger")
    monkeypatch.setattr(kind, "_calculate_retry_timeout", lambda *_, **__: 0)
    options = {"ledger": ledger, "backoff": 0}

    def sender(client):
        api = client.messages if library == "anthropic" else client.chat.completions
        send = api.stream if helper else partial(api.create, stream=True)
        return lambda _: send(model="m", messages=ASK["messages"], max_tokens=999)

    def outcomes(url):
        async def in_async_code():
            async with kind(base_url=url, api_key="none") as client:
                return await run_with_retries_async(sender(client), 0, gate, **options)

        if is_async:
            return [row.outcome for row in asyncio.run(in_async_code()).attempts]
        with kind(base_url=url, api_key="none") as client:
            result = run_with_retries(sender(client), 0, gate, **options)
        return [row.outcome for row in result.attempts]

    with PracticeEndpoint(faults=["503", "cut", "ok", "503", "503", "503"]) as endpoint:
        url = endpoint.url.removesuffix("/v1" * (library == "anthropic"))
        assert outcomes(url) == ["sdk_retried", "cut", "ok"]
        assert outcomes(url) == ["sdk_retried", "sdk_retried", "http_5xx"]
        assert len(ledger.rows()) == len(endpoint.requests) == 6
    assert ledger.summary().transport_retries == 4


def failing(status, error, headers=""):
    headers = f"Content-Type: application/json\r\nConnection: close\r\n{headers}"
    return response(json.dumps({"error": error}).encode(), status=status, headers=headers)


WAIT = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}
ERRORS = {  # the response, its outcome, and how often the request is sent
    "an empty quota": (failing(429, {"code": "insufficient_quota"}), "no_quota", 1),
    "a long prompt": (failing(500, {"message": "prompt is too long"}), "prompt_too_long", 1),
    "a wait in the body": (failing(429, {"code": 429, "details": [WAIT]}), "http_429", 3),
    "a conflict": (failing(409, {}), "http_409", 3),
    "told to": (failing(400, {}, "x-should-retry: true\r\n"), "told_to_retry", 3),
    "told not to": (failing(503, {}, "X-Should-Retry: false\r\n"), "rejected", 1),
}


@pytest.mark.parametrize("client", slow_after(5, EVERY_CLIENT), ids=lambda client: client.__name__)
def test_each_client_retries_only_what_a_retry_can_mend(client, provider):
    server = provider()
    with connected(client, server.url) as run:
        for name, (answer, outcome, sends) in ERRORS.items():
            if "told" in name and "ollama" in client.__name__:
                continue  # Its exception keeps no headers.
            server.pieces[:], server.requests[:], waits = [answer], [], []
            result = run(gate, sleep=waits.append)
            assert (result.outcome, len(server.requests)) == (outcome, sends), name
            assert (waits == [37, 37]) == ("wait" in name)


@pytest.mark.parametrize("client", [openai_loop, openai_stream, openai_stream_async])
def test_an_overlong_prompt_inside_a_stream_is_shrunk_and_never_repeated(client, provider):
    error = {"code": "context_length_exceeded", "type": "invalid_request_error"}
    server = provider(response(sse({"error": error}), headers="Connection: close\r\n"))
    with connected(client, server.url) as run:
        result = run(gate, shrink=lambda ask: ask | {"messages": []})
    assert [row.outcome for row in result.attempts] == ["prompt_too_long"] * 2
    assert [len(json.loads(sent.body)["messages"]) for sent in server.requests] == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "client", [gemini_loop, gemini_stream_async, ollama_loop, ollama_stream_async, openai_loop]
)
def test_a_body_that_ends_inside_an_event_is_a_cut_whoever_parses_it(client):
    with PracticeEndpoint("é") as endpoint:
        dialect = client.__name__.partition("_")[0].replace("openai", "openai-chat")
        event = post(endpoint.url, dialect).body.splitlines()[0]
    inside_a_letter = event.index("½".encode()) + 1
    cuts = [*range(1, 9), inside_a_letter, len(event) - 1]
    with (
        PracticeEndpoint("é", faults=[f"cut@{cut}b" for cut in cuts]) as endpoint,
        connected(client, endpoint.url) as run,
    ):
        result = run(gate, max_attempts=len(cuts), backoff=0)
    assert [row.outcome for row in result.attempts] == ["cut"] * len(cuts)


def test_the_same_parse_error_from_the_users_own_code_is_a_bug():
    def send(_):
        yield json.loads('{"a": ')

    with pytest.raises(json.JSONDecodeError):
        run_with_retries(send, ASK, gate, sleep=pytest.fail)


@pytest.mark.parametrize("client", [httpx_response, requests_response, openai_stream_async])
def test_the_requests_cap_is_found_wherever_the_client_keeps_it(client):
    capped = ASK | {"max_tokens": 16, "stream_options": {"include_usage": True}}
    with (
        PracticeEndpoint(faults=[f"cap-hidden@{len(PAYLOAD)}", "ok"]) as endpoint,
        connected(client, endpoint.url, lambda _: capped) as run,
    ):
        assert [run(gate).outcome for _ in range(2)] == ["length", "ok"]


@pytest.mark.slow
@pytest.mark.parametrize("client", [httpx_response, openai_stream, openai_helper, anthropic_stream])
def test_stop_from_another_thread_hangs_up_on_a_stalled_stream(client):
    stop, fed = StopButton(), Event()

    class Watching(StreamGate):
        def feed(self, piece):
            fed.set()

    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        endpoint = stack.enter_context(PracticeEndpoint(faults=["stall"]))
        send = client(endpoint.url, stack)
        running = pool.submit(run_with_retries, send, ASK, lambda: Watching([]), stop=stop)
        assert fed.wait(60)
        time.sleep(0.2)  # Let it reach the read that would block.
        stop.press()
        assert running.result(30).outcome == "aborted"
        assert len(endpoint.requests) == 1


def test_stop_does_not_wait_for_a_server_that_ignores_the_hang_up():
    stop = StopButton()
    with ThreadPoolExecutor() as pool, ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        send = httpx_response(f"http://127.0.0.1:{server.getsockname()[1]}", stack)
        running = pool.submit(run_with_retries, send, ASK, gate, stop=stop)
        stack.enter_context(server.accept()[0]).sendall(response(b": hello\n", end=False))
        wait_for(lambda: stop._listeners)
        time.sleep(0.2)  # Let it reach the read that would block.
        stop.press()
        assert running.result(30).outcome == "aborted"


@pytest.mark.parametrize("client", [httpx_response, openai_stream])
def test_a_url_with_no_scheme_is_a_bug_and_not_a_fault(client):
    with ExitStack() as stack, pytest.raises((httpx2.UnsupportedProtocol, openai.APIError)):
        run_with_retries(client("v1", stack), ASK, gate, sleep=pytest.fail)


def test_a_bug_that_an_sdk_wraps_is_still_a_bug():
    error = openai.APIConnectionError(request=httpx2.Request("POST", "http://127.0.0.1"))
    error.__cause__ = httpx2.ConnectError("refused")
    assert failure_of(error).outcome == "cut"
    error.__cause__ = KeyError("in my event hook")
    assert failure_of(error) is None


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("2", 2),
        (" 0.5 ", 0.5),
        ("-3", 0),
        ("nan", None),
        ("soon", None),
        ("", None),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 0),
        ("Sun Nov  6 08:49:37 1994", 0),
    ],
)
def test_retry_after(value, seconds):
    assert retry_after({"Retry-After": value}) == seconds


def test_retry_after_as_a_date_or_in_milliseconds():
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert 3400 < retry_after({"retry-after": later}) <= 3600
    assert retry_after({"retry-after": "2", "retry-after-ms": "1500"}) == 1.5
