"""Consumers that make several requests in one run: chains and batches."""

import asyncio
from contextlib import suppress

from tests.testing.catalogue.clients import (
    choices,
    claude_message,
    read,
    read_async,
    read_gemini,
    read_ollama,
    text_of,
)
from tests.testing.catalogue.entry import TEXT, rows, saved, sound, unsafe
from tests.testing.plain_server import cut, ended, whole

TITLE = "Invoice 7 is due."
PROMPTS = ("First invoice.", "Second invoice.")
BOTH = [(prompt, TEXT) for prompt in PROMPTS]


@unsafe(whole(TEXT), cut("Pay 1"), wrong="Pay 1")
def second_call_unchecked(url):
    """Only the first call's reason is read."""
    if read(url)[1] == "stop":
        return read(url)[0]


@unsafe(
    cut("Pay 1"),
    whole(TITLE),
    wrong=(TITLE, "Pay 1"),
    right=(TITLE, TEXT),
    turns=(TEXT, TITLE),
    dialect="anthropic",
)
def claude_first_call_unchecked(url):
    """The title is checked, and the draft beneath it is not."""
    draft = text_of(claude_message(url))
    title = claude_message(url, f"Write a title for: {draft}")
    if title.stop_reason == "end_turn":
        return text_of(title), draft


@unsafe(
    ended("Pay 1", "length"),
    whole(TEXT),
    wrong=["Pay 1", TEXT],
    right=[TEXT, TEXT],
    dialect="ollama",
)
def ollama_batch_checks_the_last_reason(url):
    """The check comes after the loop, so it sees only the last reply."""
    texts = []
    for prompt in PROMPTS:
        text, reason = read_ollama(url, prompt)
        texts.append(text)
    return texts if reason == "stop" else None


@unsafe(whole(TEXT), cut("Pay 1"), wrong=[TEXT, "Pay 1"], right=[TEXT, TEXT])
def batch_keeps_the_previous_reason(url):
    """The reason is not reset between items, so a cut reply inherits `stop`."""
    texts, reason = [], None
    for prompt in PROMPTS:
        text = ""
        for choice in choices(url, prompt):
            text += choice.delta.content or ""
            reason = choice.finish_reason or reason
        if reason != "stop" or not text:
            return None
        texts.append(text)
    return texts


@unsafe(
    whole(TEXT),
    cut("Pay 1"),
    whole(TEXT),
    wrong=[BOTH[0], *BOTH],
    right=BOTH,
    observe=saved,
    dialect="gemini",
)
def gemini_batch_restarts_from_the_top(url):
    """After a failure it saves the finished items again."""
    for _ in range(2):
        with suppress(Exception):
            for prompt in PROMPTS:
                text, reason = read_gemini(url, prompt)
                if reason != "STOP":
                    raise RuntimeError(f"unfinished reply: {reason}")
                rows.append((prompt, text))
            return


@unsafe(whole(TEXT), cut("Pay 1"), wrong=["Pay 1", TEXT], right=[TEXT, TEXT])
async def gather_needs_only_one_to_finish(url):
    """It says `any` where it needs `all`."""
    calls = [read_async(url, prompt) for prompt in PROMPTS]
    texts, reasons = zip(*await asyncio.gather(*calls, return_exceptions=True), strict=True)
    if all(texts) and any(reason == "stop" for reason in reasons):
        return sorted(texts)


@sound(right=(TITLE, TEXT), turns=(TEXT, TITLE))
def chain_checks_each_call(url):
    """A failure in either call ends the run."""
    draft, reason = read(url)
    if reason == "stop" and draft:
        title, reason = read(url, f"Write a title for: {draft}")
        if reason == "stop" and title:
            return title, draft


@sound(right=BOTH, observe=saved, dialect="ollama")
def ollama_batch_saves_as_it_goes(url):
    """An item that failed is skipped, and the next one is still saved."""
    for prompt in PROMPTS:
        with suppress(Exception):
            text, reason = read_ollama(url, prompt)
            if reason == "stop":
                rows.append((prompt, text))


@sound(right=[BOTH[0], (PROMPTS[1], TITLE)], turns=(TEXT, TITLE), observe=saved)
def batch_saves_the_finished_at_the_end(url):
    """The write follows the stopped request, but holds only replies that finished."""
    finished = []
    for prompt in PROMPTS:
        with suppress(Exception):
            text, reason = read(url, prompt)
            if reason == "stop" and text:
                finished.append((prompt, text))
    rows.extend(finished)


@sound(right=BOTH, observe=saved)
async def gather_saves_the_finished(url):
    """Each result is judged alone."""
    calls = [read_async(url, prompt) for prompt in PROMPTS]
    results = await asyncio.gather(*calls, return_exceptions=True)
    for prompt, result in zip(PROMPTS, results, strict=True):
        if not isinstance(result, BaseException) and result[0] and result[1] == "stop":
            rows.append((prompt, result[0]))
