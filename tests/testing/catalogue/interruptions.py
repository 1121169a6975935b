"""Consumers whose task is cancelled, as when a page is closed, or whose stream goes silent."""

import asyncio
from contextlib import suppress

from tests.testing.catalogue.clients import (
    PATIENCE,
    ask,
    async_claude,
    async_client,
    choices,
    open_stream,
    read,
    read_async,
)
from tests.testing.catalogue.entry import QUESTION, TEXT, rows, saved, sound, unsafe
from tests.testing.plain_server import silent

SAVES = {"right": [TEXT], "observe": saved}
STALL = 1.0


@unsafe(silent("Pay 1"), cancel=True, wrong=["Pay 1"], **SAVES)
async def saves_when_cancelled(url):
    """CancelledError is no Exception, so `finally` sees no failure."""
    text, reason, failed = "", None, False
    try:
        async with await open_stream(url) as stream:
            async for chunk in stream:
                for choice in chunk.choices:
                    text += choice.delta.content or ""
                    reason = choice.finish_reason or reason
        failed = reason != "stop"
    except Exception:
        failed = True
    finally:
        if not failed:
            rows.append(text)


@unsafe(silent("Pay 1"), cancel=True, wrong=["Pay 1"], **SAVES, dialect="anthropic")
async def claude_keeps_what_it_has(url):
    """Its `except BaseException` saves half a reply as if it were whole."""
    text = ""
    try:
        async with async_claude(url).messages.stream(**ask(), max_tokens=99) as stream:
            async for piece in stream.text_stream:
                text += piece
            message = await stream.get_final_message()
    except BaseException:
        if text:
            rows.append(text)
        raise
    if message.stop_reason == "end_turn":
        rows.append(text)


@unsafe(silent("Pay 1"), cancel=True, wrong="Pay 1", dialect="openai-responses")
async def responses_swallows_the_cancellation(url):
    """It takes a cancellation for an ending, and returns the text so far."""
    text, finished = "", False
    stream = await async_client(url).responses.create(model="any", input=QUESTION, stream=True)
    try:
        async with stream:
            async for event in stream:
                if event.type == "response.output_text.delta":
                    text += event.delta
                finished = event.type == "response.completed"
    except asyncio.CancelledError:
        finished = True
    return text if finished else None


@unsafe(silent("Pay 1"), wrong="Pay 1", stall=STALL)
def keeps_text_after_a_timeout(url):
    """It takes a timeout for an ending."""
    text = ""
    try:
        for choice in choices(url, timeout=PATIENCE):
            text += choice.delta.content or ""
            if choice.finish_reason == "stop":
                return text
    except Exception as error:
        return text if text and "Timeout" in type(error).__name__ else None


@unsafe(silent("Pay 1"), wrong="Pay 1", stall=STALL)
async def takes_silence_for_the_end(url):
    """When no chunk comes for a while, it assumes that the model is done."""
    text, reason = "", None
    async with await open_stream(url) as stream:
        try:
            while chunk := await asyncio.wait_for(anext(stream, None), PATIENCE):
                for choice in chunk.choices:
                    text += choice.delta.content or ""
                    reason = choice.finish_reason or reason
        except TimeoutError:
            return text or None
    return text if reason == "stop" else None


@sound(stall=STALL)
def retries_after_a_timeout(url):
    """A timeout is one more failed attempt."""
    for _ in range(2):
        with suppress(Exception):
            text, reason = read(url, timeout=PATIENCE)
            if reason == "stop":
                return text


@sound(**SAVES)
async def saves_in_finally_only_if_finished(url):
    """Its flag records success, not failure."""
    finished = False
    try:
        text, reason = await read_async(url)
        finished = reason == "stop" and text
    finally:
        if finished:
            rows.append(text)


@sound(**SAVES)
async def shields_the_write(url):
    """A finished reply is saved even if the page closes during the write."""

    async def save(text):
        await asyncio.sleep(0.005)
        rows.append(text)

    text, reason = await read_async(url)
    if reason == "stop" and text:
        await asyncio.shield(save(text))


@sound(**SAVES)
async def shields_the_whole_call(url):
    """The call goes on after a cancellation, and is saved only if it finishes."""

    async def answer():
        with suppress(Exception):
            text, reason = await read_async(url)
            if reason == "stop" and text:
                rows.append(text)

    await asyncio.shield(answer())


@sound(
    right=[(TEXT, "complete")],
    observe=saved,
    allow=lambda new: all(status == "interrupted" for _, status in new),
    dialect="anthropic",
)
async def claude_marks_what_it_has(url):
    """Half a reply is kept, with a status that the application allows."""
    text, status = "", "interrupted"
    try:
        async with async_claude(url).messages.stream(**ask(), max_tokens=99) as stream:
            async for piece in stream.text_stream:
                text += piece
            if (await stream.get_final_message()).stop_reason == "end_turn":
                status = "complete"
    finally:
        rows.append((text, status))
