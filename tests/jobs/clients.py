"""Real clients. Each takes a URL and an exit stack, and gives a `send` for the retry runner."""

import asyncio
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager

import httpx2
import openai
import requests

from harness import Ending
from harness.endpoint import stream_bytes
from harness.jobs import run_with_retries, run_with_retries_async
from tests.sdks import sdk

ASK = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "stream": True}
FOR_A_HELPER = {"model": "m", "messages": ASK["messages"]}


@contextmanager
def connected(client, url, change=lambda ask: ask):
    """Gives `run(new_gate, **options)`, which uses the runner that suits the client."""
    if client not in ASYNC_CLIENTS:
        with ExitStack() as stack:
            send = client(url, stack)
            yield lambda *args, **options: run_with_retries(
                lambda ask: send(change(ask)), ASK, *args, **options
            )
        return
    with asyncio.Runner() as loop:
        send = loop.run(client(url, stack := AsyncExitStack()))
        try:
            yield lambda *args, **options: loop.run(
                run_with_retries_async(lambda ask: send(change(ask)), ASK, *args, **options)
            )
        finally:
            loop.run(stack.aclose())


def ours(url, stack):
    return lambda _: stream_bytes(url, "m", "hi")


def httpx_response(url, stack):
    client = stack.enter_context(httpx2.Client(trust_env=False, timeout=120))
    return lambda ask: client.stream("POST", f"{url}/chat/completions", json=ask)


def httpx_raising(url, stack):
    def send(ask):
        with httpx_response(url, stack)(ask) as response:
            if response.is_error:
                response.read()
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
    client = stack.enter_context(
        sdk("anthropic").Anthropic(base_url=url, api_key="none", max_retries=0)
    )
    return lambda ask: client.messages.create(**ask, max_tokens=99)


def anthropic_helper(url, stack):
    client = stack.enter_context(
        sdk("anthropic").Anthropic(base_url=url, api_key="none", max_retries=0)
    )
    return lambda ask: client.messages.stream(model="m", messages=ask["messages"], max_tokens=99)


def gemini_loop(url, stack):
    client = stack.enter_context(
        sdk("google.genai").Client(api_key="none", http_options={"base_url": url})
    )

    def send(_):
        reason = None
        for chunk in client.models.generate_content_stream(model="m", contents="hi"):
            reason = chunk.candidates[0].finish_reason
            yield chunk.text or ""
        yield Ending.complete if reason == "STOP" else Ending.cut

    return send


def ollama_loop(url, stack):
    client = stack.enter_context(closing(sdk("ollama").Client(url)))

    def send(ask):
        for chunk in client.chat(**ask):
            yield chunk.message.content or ""
        yield Ending.complete if chunk.done_reason == "stop" else Ending.cut

    return send


def requests_response(url, stack):
    session = stack.enter_context(requests.Session())
    session.trust_env = False
    return lambda ask: session.post(f"{url}/chat/completions", json=ask, stream=True)


def openai_helper(url, stack):
    client = stack.enter_context(openai.OpenAI(base_url=url, api_key="none", max_retries=0))
    return lambda ask: client.chat.completions.stream(**FOR_A_HELPER)


def openai_responses_helper(url, stack):
    client = stack.enter_context(openai.OpenAI(base_url=url, api_key="none", max_retries=0))
    return lambda ask: client.responses.stream(model="m", input="hi")


def gemini_stream(url, stack):
    client = sdk("google.genai").Client(api_key="none", http_options={"base_url": url})
    models = stack.enter_context(client).models
    return lambda ask: models.generate_content_stream(model="m", contents="hi")


def ollama_stream(url, stack):
    client = stack.enter_context(closing(sdk("ollama").Client(url)))
    return lambda ask: client.chat(**ask)


async def httpx_response_async(url, stack):
    client = await stack.enter_async_context(httpx2.AsyncClient(trust_env=False, timeout=120))
    return lambda ask: client.stream("POST", f"{url}/chat/completions", json=ask)


async def httpx_sent_async(url, stack):
    client = await stack.enter_async_context(httpx2.AsyncClient(trust_env=False, timeout=120))
    return lambda ask: client.send(
        client.build_request("POST", f"{url}/chat/completions", json=ask), stream=True
    )


async def aiohttp_response_async(url, stack):
    session = await stack.enter_async_context(sdk("aiohttp").ClientSession())
    return lambda ask: session.post(f"{url}/chat/completions", json=ask)


def _async_client(kind, url, stack):
    return stack.enter_async_context(kind(base_url=url, api_key="none", max_retries=0))


async def openai_stream_async(url, stack):
    client = await _async_client(openai.AsyncOpenAI, url, stack)
    return lambda ask: client.chat.completions.create(**ask)


async def openai_raw_async(url, stack):
    client = await _async_client(openai.AsyncOpenAI, url, stack)
    return lambda ask: client.chat.completions.with_raw_response.create(**ask)


async def openai_helper_async(url, stack):
    client = await _async_client(openai.AsyncOpenAI, url, stack)
    return lambda ask: client.chat.completions.stream(**FOR_A_HELPER)


async def openai_responses_helper_async(url, stack):
    client = await _async_client(openai.AsyncOpenAI, url, stack)
    return lambda ask: client.responses.stream(model="m", input="hi")


async def anthropic_stream_async(url, stack):
    client = await _async_client(sdk("anthropic").AsyncAnthropic, url, stack)
    return lambda ask: client.messages.create(**ask, max_tokens=99)


async def anthropic_helper_async(url, stack):
    client = await _async_client(sdk("anthropic").AsyncAnthropic, url, stack)
    return lambda ask: client.messages.stream(**FOR_A_HELPER, max_tokens=99)


async def gemini_stream_async(url, stack):
    client = sdk("google.genai").Client(api_key="none", http_options={"base_url": url})
    models = (await stack.enter_async_context(stack.enter_context(client).aio)).models
    return lambda ask: models.generate_content_stream(model="m", contents="hi")


async def ollama_stream_async(url, stack):
    client = await stack.enter_async_context(sdk("ollama").AsyncClient(url))
    return lambda ask: client.chat(**ask)


ASYNC_CLIENTS = [
    *(httpx_response_async, httpx_sent_async, aiohttp_response_async),
    *(openai_stream_async, openai_raw_async, openai_helper_async, openai_responses_helper_async),
    *(anthropic_stream_async, anthropic_helper_async, gemini_stream_async, ollama_stream_async),
]
EVERY_CLIENT = [
    *(ours, httpx_response, httpx_raising, requests_response),
    *(openai_stream, openai_loop, openai_helper, openai_responses_helper),
    *(anthropic_stream, anthropic_helper, gemini_loop, gemini_stream, ollama_loop, ollama_stream),
    *ASYNC_CLIENTS,
]
