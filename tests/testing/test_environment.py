"""Proxy variables, sweeps that overlap, and redirect_sdks."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from harness.endpoint import PracticeEndpoint
from harness.testing import assert_safe_to_stop, redirect
from harness.wire import read_reply
from tests.testing.consumers import safe


def through_httpx(base_url):
    body = httpx2.post(f"{base_url}/chat/completions", json={"stream": True}, verify=False)
    reply = read_reply(body.content)
    return reply.text if reply.ending == "complete" else None


@pytest.fixture
def proxy(monkeypatch):
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.setenv("NO_PROXY", "intranet.example")
    with PracticeEndpoint() as server:
        yield server
        assert not server.requests


@pytest.mark.parametrize("name", ["http_proxy", "HTTPS_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize(
    "scheme", ["http://", "", "socks5://", "socks5h://", "socks4://", "socks://"]
)
def test_a_proxy_is_bypassed_and_the_environment_is_put_back(proxy, name, scheme, monkeypatch):
    monkeypatch.setenv(name, proxy.url.replace("http://", scheme))
    before = dict(os.environ)
    assert_safe_to_stop(through_httpx, "a", only="split")
    assert dict(os.environ) == before


def test_other_hosts_keep_their_proxy():
    changes = redirect.past_proxies({"https_proxy": "http://proxy.example", "NO_PROXY": "a,b"})
    assert "https_proxy" not in changes
    assert changes["no_proxy"] == changes["NO_PROXY"] == "a,b,127.0.0.1"


def test_a_sweep_that_ends_first_leaves_the_other_its_environment(proxy, monkeypatch):
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))

    def first(base_url):
        first_began.set()
        assert second_began.wait(60)
        return safe(base_url)

    def second(base_url):
        second_began.set()
        assert first_ended.wait(60)
        return through_httpx(base_url)

    monkeypatch.setenv("http_proxy", proxy.url)
    before = dict(os.environ)
    with ThreadPoolExecutor(2) as pool:
        one = pool.submit(assert_safe_to_stop, first, "a")
        one.add_done_callback(lambda _: first_ended.set())
        assert first_began.wait(60)
        pool.submit(assert_safe_to_stop, second, "b").result()
        one.result()
    assert dict(os.environ) == before


def test_sweeps_that_observe_do_not_wait_for_each_other():
    def sweep(text):
        rows = []

        def save(base_url):
            rows.extend(filter(None, [safe(base_url)]))

        assert_safe_to_stop(save, text, observe=lambda: rows)
        return set(rows)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(sweep, "abc")) == [{"a"}, {"b"}, {"c"}]


APP = """
import asyncio, os, sys
from concurrent.futures import ThreadPoolExecutor
from harness.testing import *

redirect_sdks()
address = os.environ["OPENAI_BASE_URL"]
redirect_sdks()
assert os.environ["OPENAI_BASE_URL"] == address
assert "real" not in " ".join(os.environ.values()).replace("not-a-real-key", "").split()

import openai
client, async_client = openai.OpenAI(), openai.AsyncOpenAI()
ASK = {"model": "m", "messages": [], "stream": True}

def finished(chunks):
    if chunks[-1].choices[0].finish_reason == "stop":
        return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

def summarise():
    return finished(list(client.chat.completions.create(**ASK)))

async def summarise_async(base_url):
    assert base_url == address
    return finished([chunk async for chunk in await async_client.chat.completions.create(**ASK)])

async def both():
    await asyncio.gather(*(assert_safe_to_stop_async(summarise_async, text) for text in "ab"))

with ThreadPoolExecutor(2) as pool:
    assert all(pool.map(lambda text: stop_report(summarise, text), "ab"))
assert not stop_report(lambda: summarise() or "wrong", "a")
asyncio.run(both())
import socket
look_up = socket.getaddrinfo  # The fence asks with no port, and is told of no private address.
socket.getaddrinfo = lambda host, port, *rest: look_up("127.0.0.1", port, *rest) if port else []
for client in (client, openai.OpenAI(base_url="https://llm.example:1/v1")):
    try:
        summarise()
    except openai.BadRequestError as error:
        print(error)
"""
OTHER_SDKS = """
from harness.testing import *
redirect_sdks()

import anthropic, langchain_openai, ollama, openai
from google import genai

ASK = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}
azure, claude, gemini = openai.AzureOpenAI(api_version="1"), anthropic.Anthropic(), genai.Client()
chain, foundry = langchain_openai.ChatOpenAI(), anthropic.AnthropicFoundry()
azure_chain = langchain_openai.AzureChatOpenAI(azure_deployment="m", api_version="1")
for dialect, call in [
    ("openai-chat", lambda: azure_chain.invoke("Hello.").content),
    ("openai-chat", lambda: azure.chat.completions.create(**ASK).choices[0].message.content),
    ("openai-chat", lambda: openai.chat.completions.create(**ASK).choices[0].message.content),
    ("openai-chat", lambda: chain.invoke("Hello.").content),
    ("anthropic", lambda: claude.messages.create(**ASK, max_tokens=9).content[0].text),
    ("anthropic", lambda: foundry.messages.create(**ASK, max_tokens=9).content[0].text),
    ("gemini", lambda: gemini.models.generate_content(model="m", contents="Hello.").text),
    ("ollama", lambda: ollama.chat(**ASK).message.content),
]:
    found = stop_report(call, "Hi", dialect=dialect, only="split")
    assert found, found
    print(found.outcomes[0].commit)
"""


def run_beside_a_provider(code, root, provider):
    """The environment has real-looking keys, and names a server of ours as provider and proxy."""
    keys = (*redirect.KEYS, "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN", "OPENAI_ADMIN_KEY")
    env = {name: value for name, value in os.environ.items() if "real" not in value.split()}
    env |= dict.fromkeys((*keys, "ANTHROPIC_FOUNDRY_API_KEY"), "real")
    env |= dict.fromkeys((*redirect.ADDRESSES, "http_proxy", "OPENAI_PROXY"), provider.url)
    env |= {
        "ALL_PROXY": provider.url.replace("http", "socks5"),
        "OPENAI_CUSTOM_HEADERS": "Authorization: real",
        "GOOGLE_GENAI_USE_VERTEXAI": "true",
        "LANGSMITH_TRACING": "false",
    }
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=root, env=env, capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.slow
def test_a_client_built_at_import_reaches_only_the_sweeps_which_take_turns(root, proxy):
    assert run_beside_a_provider(APP, root, proxy).count("no sweep is running") == 2


@pytest.mark.slow
def test_every_sdk_is_redirected(root, proxy):
    for package in ("anthropic", "google.genai", "langchain_openai", "ollama"):
        pytest.importorskip(package, reason=f"needs {package}, from requirements-dev.txt")
    assert run_beside_a_provider(OTHER_SDKS, root, proxy).split() == ["'Hi'"] * 8
