"""The clients that consumers share, and the loops that read one reply. They judge nothing."""

import asyncio
from contextlib import ExitStack
from functools import cache, wraps

import httpx2
from openai import AsyncOpenAI, OpenAI

from tests.testing.catalogue.entry import QUESTION

opened = ExitStack()  # Each test closes it.
PATIENCE = 0.5  # the timeout, in seconds, of the consumers that meet a stall


def kept(make):
    """Make a thing once for each URL, and close it when the test ends."""

    @cache
    @wraps(make)
    def get(*arguments):
        opened.callback(get.cache_clear)
        thing = make(*arguments)
        if hasattr(thing, "__aenter__") and not hasattr(thing, "__enter__"):
            opened.callback(lambda: asyncio.run(thing.__aexit__(None, None, None)))
        elif hasattr(thing, "__enter__"):
            opened.enter_context(thing)
        return thing

    return get


@kept
def http():
    return httpx2.Client(trust_env=False)


@kept
def async_http():
    # It is closed after the sweep's event loop has gone, so it must keep no idle connection.
    return httpx2.AsyncClient(trust_env=False, limits=httpx2.Limits(max_keepalive_connections=0))


@kept
def client(url):
    return OpenAI(base_url=url, api_key="unused", max_retries=0)


@kept
def async_client(url):
    return AsyncOpenAI(base_url=url, api_key="unused", max_retries=0, http_client=async_http())


@kept
def claude(url):
    from anthropic import Anthropic

    return Anthropic(base_url=url, api_key="unused", max_retries=0)


@kept
def async_claude(url):
    from anthropic import AsyncAnthropic

    return AsyncAnthropic(base_url=url, api_key="unused", max_retries=0, http_client=async_http())


@kept
def gemini(url):
    from google import genai

    return genai.Client(api_key="unused", http_options={"base_url": url})


@kept
def ollama(url):
    from ollama import Client

    return Client(host=url)


@kept
def langchain(url):
    from langchain_openai import ChatOpenAI

    clients = {"http_client": http(), "http_async_client": async_http()}
    return ChatOpenAI(base_url=url, api_key="unused", model="any", max_retries=0, **clients)


def user(prompt=QUESTION):
    return [{"role": "user", "content": prompt}]


def ask(prompt=QUESTION):
    return {"model": "any", "messages": user(prompt)}


def choices(url, prompt=QUESTION, **options):
    with client(url).chat.completions.create(**ask(prompt) | options, stream=True) as stream:
        for chunk in stream:
            yield from chunk.choices


def read(url, prompt=QUESTION, **options):
    """The text and the finish reason."""
    seen = list(choices(url, prompt, **options))
    return "".join(each.delta.content or "" for each in seen), seen[-1].finish_reason


async def open_stream(url, prompt=QUESTION):
    return await async_client(url).chat.completions.create(**ask(prompt), stream=True)


async def read_async(url, prompt=QUESTION):
    text, reason = "", None
    async with await open_stream(url, prompt) as stream:
        async for chunk in stream:
            for choice in chunk.choices:
                text += choice.delta.content or ""
                reason = choice.finish_reason or reason
    return text, reason


def response_events(url, prompt=QUESTION, **options):
    with client(url).responses.create(model="any", input=prompt, stream=True, **options) as stream:
        yield from stream


def claude_message(url, prompt=QUESTION, **options):
    with claude(url).messages.stream(**ask(prompt) | options, max_tokens=99) as stream:
        return stream.get_final_message()


def text_of(message):
    return "".join(block.text for block in message.content if block.type == "text")


def gemini_chunks(url, contents=QUESTION):
    return gemini(url).models.generate_content_stream(model="any", contents=contents)


def read_gemini(url, prompt=QUESTION):
    chunks = list(gemini_chunks(url, prompt))
    return "".join(chunk.text or "" for chunk in chunks), chunks[-1].candidates[0].finish_reason


def ollama_parts(url, prompt=QUESTION, **options):
    return ollama(url).chat(**ask(prompt) | options, stream=True)


def read_ollama(url, prompt=QUESTION):
    parts = list(ollama_parts(url, prompt))
    return "".join(part.message.content or "" for part in parts), parts[-1].done_reason
