"""The hooks in Python's clients, during the sweep of a function."""

import asyncio
import http.client
import json
import os
import pickle
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

import openai
import pytest

from harness.endpoint.practice.script import refusal
from harness.testing import assert_safe_to_stop, redirect, stop_report
from harness.testing.model import Session
from harness.testing.redirect import Endpoint, fenced, own_endpoint
from harness.testing.replies import Replies
from harness.wire import read_reply
from tests.testing.consumers import report, safe

KEY = "gsk_4f9a8b7c6d5e4f3a2b1c0d"
HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}


def with_httpx(name, url, body, tls):
    with pytest.importorskip(name).Client(trust_env=False, verify=tls or False) as client:
        response = client.post(url, json=body, headers=HEADERS)
    return response.status_code, response.text


def with_async_httpx(name, url, body, tls):
    async def post():
        async with pytest.importorskip(name).AsyncClient(verify=tls or False) as client:
            response = await client.post(url, json=body, headers=HEADERS)
        return response.status_code, response.text

    return asyncio.run(post())


def with_requests(url, body, tls):
    post = pytest.importorskip("requests").post
    response = post(url, json=body, headers=HEADERS, verify=tls.file if tls else True)
    return response.status_code, response.text


def with_urllib(url, body, tls):
    request = urllib.request.Request(url, json.dumps(body).encode(), HEADERS)
    context = tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        response = urllib.request.urlopen(request, context=context)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def with_aiohttp(url, body, tls):
    aiohttp = pytest.importorskip("aiohttp")

    async def post():
        connector = aiohttp.TCPConnector(resolver=aiohttp.ThreadedResolver(), ssl=tls or False)
        async with aiohttp.ClientSession(connector=connector) as session:
            response = await session.post(url, json=body, headers=HEADERS)
            return response.status, await response.text()

    return asyncio.run(post())


CLIENTS = {
    **{name: partial(with_httpx, name) for name in ("httpx", "httpx2")},
    **{f"async {name}": partial(with_async_httpx, name) for name in ("httpx", "httpx2")},
    "requests": with_requests,
    "urllib": with_urllib,
    "aiohttp": with_aiohttp,
}


@pytest.fixture(params=CLIENTS)
def post(request):
    return CLIENTS[request.param]


def ask(client):
    with client:
        return client.chat.completions.create(**CHAT).choices[0].message.content


@pytest.mark.parametrize("path", ["/openai/v1/chat/completions", "/generate"])
def test_a_model_call_is_answered_by_the_sweep_and_loses_its_key(
    post, path, endpoint, server, monkeypatch
):
    arrived, route = [], redirect.route
    monkeypatch.setattr(
        redirect, "route", lambda it, *a, **k: arrived.append(it) or route(it, *a, **k)
    )
    with fenced(endpoint, []):
        status, text = post(f"https://llm.example:{server.port}{path}?key={KEY}", CHAT, None)
    assert (status, server.seen) == (200, [])
    assert "swept" in text
    assert json.loads(arrived[0].body) == CHAT
    assert KEY not in f"{arrived[0].path} {arrived[0].headers}"
    assert endpoint.take_notes("") == [
        f"It called llm.example{path}. That went to the sweep instead."
    ]
    assert endpoint.take_notes("") == []


def test_a_model_api_that_is_not_served_is_named_without_its_key(endpoint):
    with fenced(endpoint, []):
        assert with_urllib(f"https://llm.example/{KEY}/model/m/converse", {}, None)[0] == 404
    assert endpoint.not_served == {"POST /.../model/m/converse"}


def test_another_request_is_refused(post, endpoint, server):
    with fenced(endpoint, ["shop.example"]):
        assert post(f"http://traces.example:{server.port}/runs", {}, None)[0] == 403
    assert not server.seen
    assert not endpoint.session.exchanges
    assert "tried to reach traces.example" in endpoint.take_notes("")[0]


def test_the_apps_own_services_keep_their_keys_and_tls(
    post, endpoint, server, tls_server, certificate
):
    tls = ssl.create_default_context(cafile=certificate)
    tls.file = str(certificate)
    with fenced(endpoint, ["shop.example"]):
        assert post(f"https://api.shop.example:{tls_server.port}/pay", {}, tls) == (200, "real")
        assert post(f"http://intranet.example:{server.port}/pay?n=1", [1], None) == (200, "real")
    assert tls_server.seen[0][2]["Authorization"] == HEADERS["Authorization"]
    assert server.seen[0][1::2] == ("/pay?n=1", b"[1]")
    assert endpoint.take_notes("") == []


def test_a_client_from_before_the_sweep_with_its_own_proxy(endpoint, server):
    proxied = openai.DefaultHttpxClient(proxy=f"http://127.0.0.1:{server.port}")
    client = openai.OpenAI(base_url="https://llm.example/v1", api_key=KEY, http_client=proxied)
    with fenced(endpoint, ["shop.example"]):
        assert proxied.get("http://shop.example/stock").text == "real"
        assert ask(client) == "swept"
    assert [path for _, path, *_ in server.seen] == ["http://shop.example/stock"]


def test_a_client_with_no_arguments_works_and_all_is_put_back(endpoint, monkeypatch):
    def state():
        hooked = socket.getaddrinfo, socket.socket.connect, http.client.HTTPConnection.request
        return dict(os.environ), sys.meta_path[:], hooked, time.sleep, asyncio.sleep

    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", "https://llm.example/v1")
    before = state()
    with fenced(endpoint, []):
        assert ask(openai.OpenAI()) == "swept"
    assert state() == before


def test_an_endpoint_with_no_url_serves_only_once_it_must():
    endpoint = Endpoint()
    endpoint.session = Session(Replies("swept", None))
    with fenced(endpoint, []):
        assert not endpoint.url
        assert "swept" in with_urllib("https://llm.example/v1/chat/completions", CHAT, None)[1]
        port = urlsplit(endpoint.url).port
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_an_unknown_client_is_stopped_but_a_database_is_not(endpoint, server):
    with fenced(endpoint, []):
        with pytest.raises(PermissionError, match=r"reach llm\.example"):
            socket.getaddrinfo("llm.example", 443)
        with socket.create_connection(("db.cloud.example", server.port)) as database:
            database.sendall(b"GET /rows HTTP/1.0\r\n\r\n")
            assert b"".join(iter(partial(database.recv, 4096), b"")).endswith(b"real")
    assert len(endpoint.take_notes("")) == 1


def test_sweeps_that_overlap_each_get_their_own_calls_and_never_guess():
    both = threading.Barrier(2, timeout=60)
    call = partial(with_urllib, "https://llm.example/v1/chat/completions", CHAT, None)

    def sweep(text):
        with own_endpoint() as endpoint, fenced(endpoint, []), ThreadPoolExecutor(1) as pool:
            endpoint.session = Session(Replies(text, None))
            both.wait()
            results = text in call()[1], pool.submit(call).result()[0]
            both.wait()
        return *results, "several sweeps" in endpoint.take_notes("")[0]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(sweep, ["first", "second"])) == [(True, 403, True)] * 2


@pytest.mark.slow
@pytest.mark.parametrize("env", [None, {"SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}])
def test_a_child_process_is_fenced_too(endpoint, env):
    code = """
import socket, urllib.request as r
real = socket.getaddrinfo
socket.getaddrinfo = lambda host, *rest: real("127.0.0.1", *rest)
print(r.urlopen("https://llm.example:1/v1/chat/completions", b"{}").read())
"""
    with fenced(endpoint, []):
        assert b"swept" in subprocess.check_output([sys.executable, "-c", code], env=env)


@pytest.mark.slow
@pytest.mark.posix
def test_native_code_has_the_proxy_only_during_the_sweep(endpoint, capfd):
    with fenced(endpoint, []):
        os.system("echo [$https_proxy]")
    os.system("echo [$https_proxy]")
    assert capfd.readouterr().out.split() == [f"[{endpoint.url}]", "[]"]


@pytest.mark.slow
def test_a_thread_that_sleeps_inside_a_hook_is_still_waited_for(endpoint):
    rows, threads = [], []

    def app(base_url):
        text, asleep = safe(base_url) or "half", threading.Event()
        threads.append(
            threading.Thread(target=lambda: (asleep.set(), time.sleep(0.2), rows.append(text)))
        )
        threads[-1].start()
        asleep.wait()

    with fenced(endpoint, []):
        report = stop_report(app, "whole", observe=lambda: rows, only="cut@2")
        assert not any(thread.is_alive() for thread in threads)
    assert "'half'" in str(report)


def test_the_hooked_sleep_can_be_used_as_the_real_one_is(endpoint):
    with fenced(endpoint, []):

        class Clock:
            sleep = time.sleep

        Clock().sleep(0)
        assert pickle.loads(pickle.dumps(time.sleep)) is time.sleep


@pytest.fixture
def failing(endpoint, monkeypatch):
    """A call that gets HTTP 503, and the seconds that are really slept."""
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr(endpoint, "_answer", lambda *_: refusal("openai-chat", 503, "Busy."))
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    monkeypatch.setattr(asyncio, "sleep", sleep)
    with fenced(endpoint, []):
        yield partial(with_urllib, f"{endpoint.url}/chat/completions", CHAT, None), slept


def test_the_pause_after_each_of_a_runs_first_fifty_errors_is_skipped(failing, endpoint):
    call, slept = failing
    for _ in range(51):
        call()
        time.sleep(5)
    endpoint.session = Session(Replies("next", None))
    call()
    time.sleep(5)
    time.sleep(6)
    assert slept == [0] * 50 + [5, 0, 6]


def test_a_deadline_in_another_task_is_kept(failing):
    call, slept = failing

    async def app():
        call()
        await asyncio.create_task(asyncio.sleep(30))
        await asyncio.sleep(5)

    asyncio.run(app())
    assert slept == [30, 0]


def test_a_sweep_tests_a_fallback_to_another_provider_and_says_so(server):
    def consumer(url):
        if text := safe(url):
            return text
        _, body = with_urllib(f"http://llm.example:{server.port}/v1/chat/completions", CHAT, None)
        return read_reply(body.encode()).text or None

    text = report(consumer, "12", only="cap@1")
    assert ("committed   '1'" in text, "It called llm.example" in text) == (True, True)
    assert server.seen == []


def test_code_that_ends_at_a_refused_request_gets_no_pass(server):
    def consumer(url):
        return safe(url) or urllib.request.urlopen(f"http://alerts.example:{server.port}/").read()

    with pytest.raises(ValueError, match=r"ended at HTTP 403.*alerts\.example.*reach="):
        assert_safe_to_stop(consumer, "12", only="cap@1")
