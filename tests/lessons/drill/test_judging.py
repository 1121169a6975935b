"""A stream and a repair are judged by what was saved."""

import textwrap

import pytest

from harness.endpoint.practice.writer import NEW_REASON
from harness.lessons.drill.handlers import PAIRS, SKELETONS, Attempt, deal
from harness.lessons.drill.judging import (
    MAX_SOURCE,
    MAX_TEXT,
    NO_LOOP,
    Program,
    Trial,
    check_stream,
    try_repair,
    try_stream,
)

HANDLER = deal("retry_loop", "kept_buffer", 0)
RIGHT = """
for attempt in range(3):
    text, reason = "", None
    try:
        for chunk in client.chat.completions.create(**request_for(key), stream=True):
            for choice in chunk.choices:
                text += choice.delta.content or ""
                reason = choice.finish_reason or reason
    except openai.APIError:
        continue
    if reason == "stop":
        return save(key, text)
"""


def written(body, handler=HANDLER):
    words, kind = handler.words, "async def" if handler.skeleton.is_async else "def"
    head = f"{kind} {words['name']}(client, db, key):\n    save = db.{words['save']}\n"
    return head + textwrap.indent(body, "    ")


def verdict(old="", new=""):
    assert old in RIGHT
    return try_repair(HANDLER, written(RIGHT.replace(old, new)), HANDLER.witness)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("range(3)", "range(2)"),
        ("continue", "time.sleep(600)\n        continue"),
        ("continue", "print('again')\n        reason = None"),
        ("    if reason", "    if reason == 'length':\n        raise ValueError\n    if reason"),
        ("continue", "pass"),  # After a late error, the reply may be saved.
    ],
)
def test_a_right_repair_passes_however_it_is_written(old, new, capsys):
    assert verdict(old, new).headline.startswith("✓")
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("save(key, text)", "None", "saved nothing"),
        ("save(key, text)", f"save(key, {HANDLER.reply!r})", "no finished reply held"),
        ("save(key, text)", "save(key, text), save(key, text)", "2 rows"),
        ("range(3)", "range(1)", "did not try again"),
        ("continue", "raise", "did not try again"),
        ('reason == "stop"', "reason", "did not finish"),
        ('reason == "stop"', "text[-3:].isdigit()", "did not finish"),
        ('reason == "stop"', 'reason not in (None, "length", "content_filter")', "did not finish"),
        ("save(key, text)", "save(key, txet)", "saved nothing"),
        ('reason == "stop"', 'reason == "stop" and attempt < 2', "saved nothing"),
        ('== "stop"', f'not in (None, "length", "content_filter", {NEW_REASON!r})', "not finish"),
    ],
)
def test_a_wrong_repair_gets_the_stream_that_shows_it(old, new, said):
    trial = verdict(old, new)
    assert said in trial.problem
    assert ("NameError" in trial.error and "save(key, txet)" in trial.error) == ("txet" in new)


@pytest.mark.parametrize(("skeleton", "fault"), PAIRS)
def test_neither_the_fault_nor_doing_nothing_is_a_repair(skeleton, fault):
    handler = deal(skeleton, fault, 0)
    for source in (handler.faulty, written("return", handler)):
        assert try_repair(handler, source, handler.stream([["whole", "ok"]])).problem


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("for attempt in range(3)", "while True"),
        ("continue", "while True: pass"),
        ("    try:", "    while True: text += text + 'x'\n    try:"),
    ],
)
def test_a_repair_that_runs_away_is_stopped(old, new):
    trial = verdict(old, new)
    assert trial.is_stuck
    assert "it was stopped" in trial.error


def test_the_take_home_test_has_the_last_word():
    """None of the drill's own streams is an HTTP 500."""
    apology = "except openai.InternalServerError:\n        return save(key, '?')\n    except openai"
    report = verdict("except openai", apology)
    assert not isinstance(report, Trial)
    assert "can commit ['?']" in report.headline
    assert "replay" not in repr(report) + report._repr_html_()


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("", "no function called"),
        ("def other(client, db, key): pass", "no function called"),
        ("x = 1\ndef (", r"Line 2, `def \(`, is not Python"),
        ("\0", "null bytes"),
        ("import no_such_library", "ModuleNotFoundError"),
        ("raise SystemExit", "SystemExit"),
        ("while True: pass", "loop for ever"),
        ("#" * (MAX_SOURCE + 1), "over the limit"),
    ],
    ids=lambda text: text[:20].replace("\0", ""),
)
def test_code_that_cannot_be_run_is_refused_with_the_cause(source, said):
    with pytest.raises(ValueError, match=said):
        try_repair(HANDLER, source, HANDLER.witness)


def test_an_async_repair_may_use_the_stream_as_a_context_but_cannot_wait():
    handler = deal(*next(pair for pair in PAIRS if SKELETONS[pair[0]].is_async), 0)
    body = """
async with await client.chat.completions.create(**request_for(key), stream=True) as stream:
    choices = [choice async for chunk in stream for choice in chunk.choices]
if any(choice.finish_reason == "stop" for choice in choices):
    await save(key, "".join(choice.delta.content or "" for choice in choices))
"""
    assert try_repair(handler, written(body, handler), handler.witness).headline.startswith("✓")
    waits = written("import asyncio\nawait asyncio.sleep(0)" + body, handler)
    assert try_repair(handler, waits, handler.witness).error == NO_LOOP


@pytest.mark.parametrize(
    ("stream", "rows", "is_broken"),
    [
        ([("Pay 1", "ok")], ["Pay 1"], False),  # A reply that finished is whole, however short.
        ([("Pay 1", "cut")], [], False),
        ([("", "cut"), ("Pay 1", "ok")], ["Pay 1"], False),
        ([("Pa", "cut"), ("Pay 1", "ok")], ["PaPay 1"], True),
        ([("a", "error"), ("b", "late-error"), ("c", "ok")], ["abc"], True),
        ([("1" * MAX_TEXT, "cut")], [], False),
    ],
)
def test_a_stream_breaks_it_only_by_what_is_saved(stream, rows, is_broken):
    stream = tuple(Attempt(*each) for each in stream)
    trial = try_stream(HANDLER, Program(HANDLER, HANDLER.faulty), stream)
    assert (trial.rows, bool(trial.problem), trial.is_stuck) == (rows, is_broken, False)


@pytest.mark.parametrize(
    "stream", [[], [("a", "ok")] * 4, [("a", "stop")], [(1, "ok")], [("a" * (MAX_TEXT + 1), "ok")]]
)
def test_a_stream_that_cannot_be_sent_is_refused(stream):
    with pytest.raises(ValueError, match=r"A stream has|An ending is|What arrives"):
        check_stream(HANDLER, tuple(stream))
