"""The runner over real clients and real sockets."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from threading import Event

import httpx2
import openai
import pytest

from harness import PAYLOAD, Ending, StreamGate
from harness.endpoint import PracticeEndpoint, stream_bytes
from harness.endpoint.client.calls import retry_after
from harness.jobs import StopButton, run_with_retries
from harness.jobs.transport import failure_of
from tests.endpoint.raw import response
from tests.processes import wait_for

ASK = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "stream": True}


def gate():
    return StreamGate(["title"])


def ours(url, stack):
    return lambda _: stream_bytes(url, "m", "hi")


def httpx_response(url, stack):
    client = stack.enter_context(httpx2.Client(trust_env=False, timeout=120))
    return lambda ask: client.stream("POST", f"{url}/chat/completions", json=ask)


def httpx_raising(url, stack):
    def send(ask):
        with httpx_response(url, stack)(ask) as response:
            yield from response.raise_for_status().iter_bytes()

    return send


def openai_stream(url, stack):
    client = stack.enter_context(openai.OpenAI(base_url=url, api_key="none", max_retries=0))
    return lambda ask: client.chat.completions.create(**ask)


def openai_loop(url, stack):
    create = openai_stream(url, stack)

    def send(ask):
        reason = None
        with create(ask) as stream:
            for choice in (choice for chunk in stream for choice in chunk.choices):
                reason = choice.finish_reason or reason
                yield choice.delta.content or ""
        yield Ending.complete if reason == "stop" else Ending.cut

    return send


def anthropic_stream(url, stack):
    sdk = pytest.importorskip("anthropic", reason="needs requirements-dev.txt")
    client = stack.enter_context(sdk.Anthropic(base_url=url, api_key="none", max_retries=0))
    return lambda ask: client.messages.create(**ask, max_tokens=99)


def anthropic_helper(url, stack):
    sdk = pytest.importorskip("anthropic", reason="needs requirements-dev.txt")
    client = stack.enter_context(sdk.Anthropic(base_url=url, api_key="none", max_retries=0))
    return lambda ask: client.messages.stream(model="m", messages=ask["messages"], max_tokens=99)


def gemini_loop(url, stack):
    sdk = pytest.importorskip("google.genai", reason="needs requirements-dev.txt")
    client = stack.enter_context(sdk.Client(api_key="none", http_options={"base_url": url}))

    def send(_):
        for chunk in client.models.generate_content_stream(model="m", contents="hi"):
            yield chunk.text or ""
        yield Ending.complete if chunk.candidates[0].finish_reason == "STOP" else Ending.cut

    return send


def ollama_loop(url, stack):
    sdk = pytest.importorskip("ollama", reason="needs requirements-dev.txt")
    client = stack.enter_context(closing(sdk.Client(url)))

    def send(ask):
        for chunk in client.chat(**ask):
            yield chunk.message.content or ""
        yield Ending.complete if chunk.done_reason == "stop" else Ending.cut

    return send


@pytest.mark.parametrize(
    "client",
    [
        ours,
        httpx_response,
        httpx_raising,
        openai_stream,
        openai_loop,
        anthropic_stream,
        anthropic_helper,
        gemini_loop,
        ollama_loop,
    ],
)
def test_each_client_retries_transport_faults_and_stops_on_a_401(client):
    faults, waits = ["429@7", "503", "408", "cut", "reset", "error", "ok", "401"], []
    with PracticeEndpoint(faults=faults) as endpoint, ExitStack() as stack:
        send = client(endpoint.url, stack)
        first, second = (
            run_with_retries(send, ASK, gate, max_attempts=9, sleep=waits.append) for _ in range(2)
        )
    # Gemini's error event carries a status of its own.
    error = "http_5xx" if client is gemini_loop else "error"
    outcomes = ["http_429", "http_5xx", "http_408", "cut", "cut", error, "ok"]
    assert [row.outcome for row in first.attempts] == outcomes
    assert first.doc == json.loads(PAYLOAD)
    assert (waits[0] == 7) == (client is not ollama_loop)  # Its exception keeps no headers.
    assert [row.outcome for row in second.attempts] == ["http_other"]


@pytest.mark.parametrize("client", [httpx_response, openai_stream, anthropic_stream])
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
