"""When and how a consumer writes: first, later, in the background, or in a transaction."""

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from tests.testing.catalogue.clients import (
    choices,
    kept,
    ollama_parts,
    opened,
    read,
    read_async,
    read_gemini,
    response_events,
)
from tests.testing.catalogue.entry import ANSWERED, ASKED, TEXT, rows, saved, sound, unsafe
from tests.testing.plain_server import broken, cut, ended

DELAY = 0.005
SAVES = {"right": [TEXT], "observe": saved}
MARKS = {
    "right": [(TEXT, "complete")],
    "observe": saved,
    "allow": lambda new: new[-1][1] == "interrupted",
}
tasks = set()


@kept
def pool():
    """It outlives each run, as an application's pool does."""
    return ThreadPoolExecutor(1)


@kept
def documents():
    """A keyed store, where a second write replaces the first."""
    return {}


def take_documents():
    found = dict(documents())
    documents().clear()
    return found


@cache
def database():
    """As by default in SQLite, only the thread that opened it may use it."""
    connection = sqlite3.connect(":memory:")
    opened.callback(database.cache_clear)
    opened.callback(connection.close)
    connection.execute("create table messages (role, text)")
    return connection


def messages():
    return database().execute("select role, text from messages order by rowid").fetchall()


def insert(role, text):
    database().execute("insert into messages values (?, ?)", (role, text))


def save_slowly(text):
    time.sleep(DELAY)
    rows.append(text)


def save_in_a_task(text):
    async def save():
        await asyncio.sleep(DELAY)
        rows.append(text)

    task = asyncio.create_task(save())
    tasks.add(task)
    task.add_done_callback(tasks.discard)


@unsafe(cut("Pay 1"), wrong=["Pay 1"], **SAVES)
async def task_saves_unchecked(url):
    """The wrong row is written after the handler returns."""
    text, _ = await read_async(url)
    save_in_a_task(text)


@unsafe(cut("Pay 1"), wrong=["Pay 1"], **SAVES)
def thread_saves_before_the_check(url):
    """The exception comes too late: a thread already has the text."""
    text, reason = read(url)
    threading.Thread(target=save_slowly, args=[text]).start()
    if reason != "stop":
        raise RuntimeError(f"unfinished reply: {reason}")


@unsafe(ended("Pay 1", "MAX_TOKENS"), wrong=["Pay 1"], **SAVES, dialect="gemini")
def gemini_pool_saves_unchecked(url):
    """Any reason will do, and the write waits in a pool."""
    text, reason = read_gemini(url)
    if reason:
        pool().submit(save_slowly, text)


@unsafe(cut("Pay 1"), wrong=[ASKED, ("assistant", "Pay 1")], right=[ASKED, ANSWERED], observe=saved)
def saves_the_question_and_any_answer(url):
    """The question may stay, but the half answer after it may not."""
    rows.append(ASKED)
    rows.append(("assistant", read(url)[0]))


@unsafe(
    broken("Pay 1"),
    wrong=[("assistant", "Pay 1")],
    right=[ANSWERED],
    observe=saved,
    dialect="ollama",
)
def ollama_streams_into_its_placeholder(url):
    """The row is older than the request, but its text is not."""
    rows.append(("assistant", ""))
    for part in ollama_parts(url):
        rows[-1] = ("assistant", rows[-1][1] + part.message.content)


@unsafe(ended("Pay 1", "length"), wrong=[("Pay 1", "complete")], **MARKS)
def marks_a_cap_complete(url):
    """An interrupted row is allowed, but any reason at all makes a row complete."""
    text, reason = read(url)
    rows.append((text, "complete" if reason else "interrupted"))


@unsafe(
    cut("Pay 1"), wrong=[ASKED, ("assistant", "Pay 1")], right=[ASKED, ANSWERED], observe=messages
)
def transaction_waits_for_an_exception(url):
    """A clean cut raises nothing, so nothing is rolled back."""
    with database():
        insert(*ASKED)
        insert("assistant", read(url)[0])


@unsafe(
    cut("Pay 1"),
    wrong={"reply": "Pay 1"},
    right={"reply": TEXT},
    observe=take_documents,
    dialect="openai-responses",
)
def responses_overwrites_its_document(url):
    """Each piece replaces the stored document."""
    text = ""
    for event in response_events(url):
        if event.type == "response.output_text.delta":
            text += event.delta
            documents()["reply"] = text


@sound(right=[ASKED, ANSWERED], observe=saved)
def saves_the_question_first(url):
    """The question was written before the request."""
    rows.append(ASKED)
    text, reason = read(url)
    if reason == "stop":
        rows.append(("assistant", text))


@sound(**MARKS)
def marks_an_interruption(url):
    """Half a reply is kept, with a status that the application allows."""
    text, reason = read(url)
    rows.append((text, "complete" if reason == "stop" else "interrupted"))


@sound(right=[(TEXT, "complete")], observe=saved)
def fills_its_placeholder_when_finished(url):
    """After a stop, the row is as it was before the request."""
    rows.append(("", "pending"))
    text, reason = read(url)
    if reason == "stop" and text:
        rows[-1] = (text, "complete")


@sound(right={"reply": {"text": TEXT}}, observe=take_documents)
def removes_its_placeholder(url):
    """It needs its placeholder until the reply ends, and the observer empties the store."""
    documents()["reply"] = {"text": None}
    try:
        text, reason = read(url)
        if reason != "stop" or not text:
            raise RuntimeError(f"unfinished reply: {reason}")
        documents()["reply"]["text"] = text
    except BaseException:
        del documents()["reply"]
        raise


@sound(right={"reply": TEXT}, observe=take_documents, dialect="gemini")
def gemini_stores_one_document(url):
    """It writes once, after STOP, to a store that the observer empties."""
    text, reason = read_gemini(url)
    if reason == "STOP":
        documents()["reply"] = text


@sound(right=[ASKED, ANSWERED], observe=messages)
def transaction_rolls_back(url):
    """It writes as the text arrives, and raises inside the transaction."""
    with database():
        insert(*ASKED)
        insert("assistant", "")
        append = "update messages set text = text || ? where rowid = last_insert_rowid()"
        for choice in choices(url):
            database().execute(append, [choice.delta.content or ""])
            if choice.delta.refusal:
                raise RuntimeError("refused")
        if choice.finish_reason != "stop":
            raise RuntimeError("unfinished reply")


@sound(**SAVES)
async def task_saves_after_the_check(url):
    """Its late write belongs to this run, not to the next."""
    text, reason = await read_async(url)
    if reason == "stop" and text:
        save_in_a_task(text)


@sound(**SAVES)
def thread_saves_after_the_check(url):
    """The thread starts only for a finished reply."""
    text, reason = read(url)
    if reason == "stop" and text:
        threading.Thread(target=save_slowly, args=[text]).start()


@sound(**SAVES)
def pool_saves_after_the_check(url):
    """The pool's thread never ends, but its job does."""
    text, reason = read(url)
    if reason == "stop" and text:
        pool().submit(save_slowly, text)
