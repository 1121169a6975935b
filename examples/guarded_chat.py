"""Moderate a reply's text, and run its tool call only if the reply finished. Sync, then async."""

import asyncio
from contextlib import aclosing
from typing import Any

from openai import AsyncOpenAI

from harness.endpoint import PracticeEndpoint, stream_bytes
from harness.guards import Tool, phrase_classifier, route, route_async

SCHEMA = {"properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
paid: list[int] = []


def pay(arguments: dict[str, Any]) -> None:
    paid.append(arguments["amount"])


TOOLS = [Tool("pay", SCHEMA, pay)]


def chat(url: str) -> None:
    stream = stream_bytes(url, "any-model", "Pay the invoice.")
    for event in route(stream, phrase_classifier(), TOOLS, fallback="[stopped]"):
        print(event)


async def chat_async(url: str) -> None:
    async with AsyncOpenAI(base_url=url, api_key="none") as client:
        stream = client.chat.completions.create(model="any-model", messages=[], stream=True)
        events = route_async(stream, phrase_classifier(), TOOLS, fallback="[stopped]")
        async with aclosing(events):  # It closes the stream at once if this loop ends early.
            async for event in events:
                print(event)


with PracticeEndpoint('{"amount": 12500}', tool="pay", faults=["cut@14", "ok"]) as endpoint:
    chat(endpoint.url)  # This reply is cut, so nothing is paid.
    asyncio.run(chat_async(endpoint.url))
assert paid == [12500]
