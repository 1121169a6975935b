"""A FastAPI route that sends each piece at once, and saves the answer only when it is finished."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from typing import Any

from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI

app = FastAPI()
client = AsyncOpenAI()


def sql(statement: str, *values: str) -> list[Any]:
    with closing(sqlite3.connect(os.environ["CHAT_DB"])) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS messages (role, content)")
        return db.execute(statement, values).fetchall()


def save(role: str, content: str) -> None:
    sql("INSERT INTO messages VALUES (?, ?)", role, content)


async def answer(question: str) -> AsyncIterator[str]:
    messages: list[Any] = [{"role": "user", "content": question}]
    stream = await client.chat.completions.create(model="any", messages=messages, stream=True)
    text, reason = "", None
    try:
        async for chunk in stream:
            for choice in chunk.choices:
                text += choice.delta.content or ""
                reason = choice.finish_reason or reason
                yield choice.delta.content or ""
    finally:
        await stream.close()
    if reason == "stop" and text:
        await asyncio.to_thread(save, "assistant", text)


@app.post("/chat")
async def chat(question: str) -> StreamingResponse:
    await asyncio.to_thread(save, "user", question)
    return StreamingResponse(answer(question), media_type="text/plain")
