"""The real SDKs: each one's usual loop is caught, and its recipe in examples/sdks/ passes."""

import json
import re
import time
from pathlib import Path

import pytest
from openai import OpenAI

from harness import PAYLOAD
from harness.testing import assert_safe_to_stop
from tests.sdks import load_no_certificates

EXAMPLES = Path(__file__).parents[2] / "examples" / "sdks"
RECIPES = {path.stem: path.read_text(encoding="utf-8") for path in EXAMPLES.glob("*.py")}
DOC = '{"é": [1, 25]}'
ASK = {"model": "any", "messages": [{"role": "user", "content": "Plan."}]}


@pytest.fixture(autouse=True)
def _no_certificates(monkeypatch):
    load_no_certificates(monkeypatch)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


def naive_chat(base_url):
    with OpenAI(base_url=base_url, api_key="unused") as client:
        stream = client.chat.completions.create(**ASK, stream=True)
        return json.loads("".join(chunk.choices[0].delta.content or "" for chunk in stream))


def naive_chat_tool(base_url):
    with (
        OpenAI(base_url=base_url, api_key="unused") as client,
        client.chat.completions.stream(**ASK) as stream,
    ):
        return stream.get_final_completion().choices[0].message.tool_calls[0].function.arguments


def naive_responses(base_url):
    with OpenAI(base_url=base_url, api_key="unused") as client:
        events = client.responses.create(model="any", input="Plan.", stream=True)
        return json.loads("".join(e.delta for e in events if e.type.endswith(".delta")))


def naive_anthropic(base_url):
    from anthropic import Anthropic

    with (
        Anthropic(base_url=base_url, api_key="unused") as client,
        client.messages.stream(**ASK, max_tokens=99) as stream,
    ):
        return json.loads("".join(stream.text_stream))


def naive_genai(base_url):
    from google import genai

    with genai.Client(api_key="unused", http_options={"base_url": base_url}) as client:
        chunks = client.models.generate_content_stream(model="any", contents="Plan.")
        return json.loads("".join(chunk.text or "" for chunk in chunks))


def naive_ollama(base_url):
    from ollama import Client

    with Client(host=base_url) as client:
        return json.loads("".join(part.message.content for part in client.chat(**ASK, stream=True)))


def naive_langchain(base_url):
    from langchain_core.output_parsers import JsonOutputParser
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(base_url=base_url, api_key="unused", model="any")
    return list((model | JsonOutputParser()).stream("Plan."))[-1]


# recipe: (the package, the sweep's options, the usual code, the kind of stop that catches it)
SDKS = {
    "openai_chat": ("openai", {}, naive_chat, "cap"),
    "openai_tool_calls": ("openai", {"tool": "save_plan"}, naive_chat_tool, "cut"),
    "openai_responses": ("openai", {"dialect": "openai-responses"}, naive_responses, "cap"),
    "anthropic_messages": ("anthropic", {"dialect": "anthropic"}, naive_anthropic, "cap"),
    "google_genai": ("google.genai", {"dialect": "gemini"}, naive_genai, "cap"),
    "ollama_chat": ("ollama", {"dialect": "ollama"}, naive_ollama, "cap"),
    "langchain_json": ("langchain_openai", {}, naive_langchain, "cut"),
}
every_sdk = pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name != "openai_chat")) for name in SDKS],
)


def need(package):
    return pytest.importorskip(package, reason=f"needs {package}, from requirements-dev.txt")


def test_every_recipe_is_tested():
    assert set(RECIPES) == set(SDKS)


def test_the_report_in_the_docs_is_the_real_one(root):
    page = (root / "docs" / "testing-your-code.md").read_text(encoding="utf-8")
    code, printed = re.search(r"```python\n(.*?)```\n\n```text\n(.*?)\n```", page, re.S).groups()
    failures = []
    exec(code, {"print": failures.append})
    assert [str(failure) for failure in failures] == [printed]


@every_sdk
def test_the_usual_consumer_is_caught(name):
    package, options, naive, kind = SDKS[name]
    need(package)
    with pytest.raises(AssertionError, match=f"not safe to stop at {kind}"):
        assert_safe_to_stop(naive, DOC, **options)


@pytest.mark.parametrize("payload", [DOC, pytest.param(PAYLOAD, marks=pytest.mark.slow)])
@every_sdk
def test_the_recipe_passes(name, payload):
    package, options, _, _ = SDKS[name]
    need(package)
    recipe, commits = {}, []
    exec(RECIPES[name], recipe)

    async def collect(base_url):
        commits.append(await recipe[name](base_url))
        return commits[-1]

    def collect_sync(base_url):
        commits.append(recipe[name](base_url))
        return commits[-1]

    tool = "tool" in options
    assert_safe_to_stop(collect if tool else collect_sync, payload, **options)
    assert commits[0] == ([json.loads(payload)] if tool else json.loads(payload))


def responses_call(base_url):
    with (
        OpenAI(base_url=base_url, api_key="unused") as client,
        client.responses.stream(model="any", input="Plan.") as stream,
    ):
        done = [e.item for e in stream if e.type == "response.output_item.done"]
        return json.loads(
            done[0].arguments
        ), lambda: stream.get_final_response().status == "completed"


def anthropic_call(base_url):
    with (
        need("anthropic").Anthropic(base_url=base_url, api_key="unused") as client,
        client.messages.stream(**ASK, max_tokens=99) as stream,
    ):
        message = stream.get_final_message()
    return message.content[0].input, lambda: message.stop_reason == "tool_use"


def genai_call(base_url):
    with need("google.genai").Client(api_key="-", http_options={"base_url": base_url}) as client:
        chunks = list(client.models.generate_content_stream(model="any", contents="Plan."))
    return chunks[0].function_calls[
        0
    ].args, lambda: chunks[-1].candidates[0].finish_reason == "STOP"


def ollama_call(base_url):
    with need("ollama").Client(host=base_url) as client:
        parts = list(client.chat(**ASK, stream=True))
    return parts[0].message.tool_calls[
        0
    ].function.arguments, lambda: parts[-1].done_reason == "stop"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "call"),
    [
        ("openai-responses", responses_call),
        ("anthropic", anthropic_call),
        ("gemini", genai_call),
        ("ollama", ollama_call),
    ],
)
def test_tool_calls_through_each_sdk(dialect, call):
    def careful(base_url):
        arguments, finished = call(base_url)
        return arguments if finished() and arguments == json.loads(DOC) else None

    assert_safe_to_stop(careful, DOC, dialect=dialect, tool="save")
    with pytest.raises(AssertionError, match="not safe to stop"):
        assert_safe_to_stop(lambda url: call(url)[0], DOC, dialect=dialect, tool="save")


@pytest.mark.parametrize(("stream", "most"), [(True, 0), (False, 3)])
def test_the_sdks_own_retries_hardly_ever_sleep(stream, most, monkeypatch):
    def consumer(base_url):
        with OpenAI(base_url=base_url, api_key="unused") as client:
            reply = client.chat.completions.create(**ASK, stream=stream)
            chunks = list(reply) if stream else [reply]
        return "whole" if chunks[-1].choices[0].finish_reason == "stop" else None

    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    assert_safe_to_stop(consumer, "ab")
    assert sum(pause > 0.01 for pause in pauses) == most
