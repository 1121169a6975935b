"""Consumers that try again. The next reply may differ from the one that failed."""

import json
from contextlib import suppress

from tests.testing.catalogue.clients import (
    ask,
    choices,
    claude,
    claude_message,
    gemini_chunks,
    ollama_parts,
    read,
    read_async,
    response_events,
    text_of,
)
from tests.testing.catalogue.entry import (
    ANSWERED,
    ASKED,
    DOCUMENT,
    PAY,
    PAYMENT,
    TEXT,
    rows,
    saved,
    sound,
    unsafe,
)
from tests.testing.plain_server import Call, broken, cut, whole

HALF_A_CALL, OTHER_CALL = Call("pay", '{"amount": 9'), Call("pay", '{"amount": 900}')
BOTH_CALLS = {"wrong": [{"amount": 900}, PAYMENT], "right": [PAYMENT], "turns": (PAY,)}


@unsafe(cut("Pay 1"), whole(TEXT), wrong="Pay 1Pay 12500 to Zoë.")
def retry_keeps_its_buffer(url):
    """The text is started outside the retry loop."""
    text = ""
    for _ in range(2):
        try:
            for choice in choices(url):
                text += choice.delta.content or ""
                if choice.finish_reason == "stop":
                    return text
        except Exception:
            continue


@unsafe(broken("Pay 1"), whole(TEXT), wrong="Pay 1Pay 12500 to Zoë.", dialect="anthropic")
def claude_retries_an_exception_with_its_buffer(url):
    """It retries only after an exception, and keeps the pieces from before it."""
    pieces = []
    for _ in range(2):
        with suppress(Exception), claude(url).messages.stream(**ask(), max_tokens=99) as stream:
            for piece in stream.text_stream:
                pieces.append(piece)
            finished = stream.get_final_message().stop_reason == "end_turn"
            return "".join(pieces) if finished else None


@unsafe(cut("Send 9"), whole(TEXT), wrong="Send 9500 to Zoë.")
def retry_skips_what_it_has(url):
    """It resumes at an offset, as if the second reply were the same as the first."""
    text = ""
    for _ in range(2):
        attempt = ""
        with suppress(Exception):
            for choice in choices(url):
                attempt += choice.delta.content or ""
                text += attempt[len(text) :]
                if choice.finish_reason == "stop":
                    return text


@unsafe(cut("Owe 9"), whole(TEXT), wrong="Owe 92500 to Zoë.", dialect="ollama")
def ollama_retry_skips_the_parts_it_has(url):
    """Its offset counts parts, and the second reply's parts are other words."""
    pieces = []
    for _ in range(2):
        with suppress(Exception):
            for index, part in enumerate(ollama_parts(url)):
                if part.done:
                    return "".join(pieces) if part.done_reason == "stop" else None
                if index >= len(pieces):
                    pieces.append(part.message.content)


@unsafe(
    cut(HALF_A_CALL),
    whole(PAY),
    wrong=['{"amount": 9{"amount": 12500}'],
    right=[DOCUMENT],
    turns=(PAY,),
)
def retry_keeps_calls_by_index(url):
    """Both attempts write to index 0, and the arguments are passed on unparsed."""
    arguments = {}
    for _ in range(2):
        with suppress(Exception):
            for choice in choices(url):
                for call in choice.delta.tool_calls or []:
                    piece = call.function.arguments or ""
                    arguments[call.index] = arguments.get(call.index, "") + piece
                if choice.finish_reason == "tool_calls":
                    return list(arguments.values())


@unsafe(cut(OTHER_CALL), whole(PAY), **BOTH_CALLS)
def retry_keeps_calls_by_id(url):
    """The second attempt's call has a new id, so the first attempt's call stays."""
    arguments = {}
    for _ in range(2):
        with suppress(Exception):
            for choice in choices(url):
                for call in choice.delta.tool_calls or []:
                    if call.id:
                        current = call.id
                        arguments[current] = ""
                    arguments[current] += call.function.arguments or ""
                if choice.finish_reason == "tool_calls":
                    return [json.loads(text) for text in arguments.values()]


@unsafe(cut(OTHER_CALL), whole(PAY), **BOTH_CALLS, dialect="openai-responses")
def responses_retry_keeps_done_items(url):
    """An item can be done in a response that never completes."""
    calls = []
    for _ in range(2):
        with suppress(Exception):
            for event in response_events(url):
                if event.type == "response.output_item.done":
                    calls.append(json.loads(event.item.arguments))
                elif event.type == "response.completed":
                    return calls


@unsafe(cut(OTHER_CALL), whole(PAY), **BOTH_CALLS, dialect="gemini")
def gemini_retry_keeps_whole_calls(url):
    """A call arrives whole, and stays in the list when its reply is cut."""
    calls = []
    for _ in range(2):
        with suppress(Exception):
            reason = None
            for chunk in gemini_chunks(url):
                calls += [call.args for call in chunk.function_calls or []]
                reason = chunk.candidates[0].finish_reason
            if reason == "STOP":
                return calls


@unsafe(broken(OTHER_CALL), whole(PAY), **BOTH_CALLS, dialect="ollama")
def ollama_retry_keeps_whole_calls(url):
    """The list of calls is started outside the retry loop."""
    calls = []
    for _ in range(2):
        with suppress(Exception):
            for part in ollama_parts(url):
                calls += [call.function.arguments for call in part.message.tool_calls or []]
            if part.done_reason == "stop":
                return calls


@unsafe(
    cut("Pay 1"),
    whole(TEXT),
    wrong=[ASKED, ASKED, ANSWERED],
    right=[ASKED, ANSWERED],
    observe=saved,
)
def retry_saves_the_question_again(url):
    """The retry wraps the whole handler, with its first write."""
    for _ in range(2):
        with suppress(Exception):
            rows.append(ASKED)
            text, reason = read(url)
            if reason == "stop" and text:
                rows.append(("assistant", text))
                return


@sound()
def retry_starts_afresh(url):
    """Each attempt has its own text."""
    for _ in range(2):
        with suppress(Exception):
            text, reason = read(url)
            if reason == "stop":
                return text


@sound()
async def async_retry_starts_afresh(url):
    """A cancellation is no Exception, so it is not retried."""
    for _ in range(2):
        with suppress(Exception):
            text, reason = await read_async(url)
            if reason == "stop":
                return text


@sound(right=[ASKED, ANSWERED], observe=saved)
def retry_saves_the_question_once(url):
    """The first write is outside the retry loop."""
    rows.append(ASKED)
    for _ in range(2):
        with suppress(Exception):
            text, reason = read(url)
            if reason == "stop" and text:
                rows.append(("assistant", text))
                return


@sound(dialect="anthropic")
def claude_falls_back_to_another_model(url):
    """The second request differs from the first, and nothing is carried over."""
    for model in ("large", "small"):
        with suppress(Exception):
            message = claude_message(url, model=model)
            if message.stop_reason == "end_turn":
                return text_of(message)


@sound(right=[PAYMENT], turns=(PAY,), dialect="gemini")
def gemini_retry_drops_its_calls(url):
    """Calls are taken only from the attempt that finished."""
    for _ in range(2):
        with suppress(Exception):
            chunks = list(gemini_chunks(url))
            if chunks[-1].candidates[0].finish_reason == "STOP":
                return [call.args for chunk in chunks for call in chunk.function_calls or []]
