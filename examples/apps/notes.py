"""A handler that writes through a queue."""

import asyncio
from typing import Any

from openai import AsyncOpenAI

client = AsyncOpenAI()


class Store:
    def __init__(self) -> None:
        self.rows, self.queue = list[str](), asyncio.Queue[str]()

    async def write_forever(self) -> None:
        while True:
            row = await self.queue.get()
            await asyncio.sleep(0.01)  # as a database would
            self.rows.append(row)

    async def read(self) -> list[str]:
        return list(self.rows)


async def summarise(store: Store, note: str) -> None:
    messages: list[Any] = [{"role": "user", "content": f"Summarise: {note}"}]
    stream = await client.chat.completions.create(model="any", messages=messages, stream=True)
    async with stream:
        choices = [choice async for chunk in stream for choice in chunk.choices]
    if not any(choice.finish_reason == "stop" for choice in choices):
        raise RuntimeError("unfinished reply")
    await store.queue.put("".join(choice.delta.content or "" for choice in choices))
