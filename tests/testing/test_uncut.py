"""What fails before any stop is tried: a repeated commit, and code that did not run to its end."""

import json
import re
import sqlite3
import sys
from contextlib import closing, suppress
from dataclasses import dataclass

import pytest

from harness.lessons.props.transfers import TRANSFER, Transfers
from harness.testing import Conversation, assert_safe_to_stop, stop_report
from harness.wire import ToolCall
from tests.testing.consumers import ask, chat, report

ROW = '{"to": "al", "amount": 5}'


@dataclass
class Payment:
    to: str
    amount: int


def sqlite_row(text):
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        return db.execute("SELECT :to, :amount", json.loads(text)).fetchone()


def writing(rows_from, payload, **options):
    """The report on a safe consumer that writes these rows for a finished reply."""
    rows = []

    def consumer(client):
        text, reason = chat(client)
        if reason == "stop" and text:
            rows.extend(rows_from(text))

    return stop_report(
        consumer, payload, observe=rows.copy, in_process=True, only="cap@1", **options
    )


def test_a_handler_that_inserts_twice_fails_and_the_report_says_what_and_how_often():
    db = Transfers()

    def handler(client):
        text, reason = chat(client)
        if reason == "stop":
            db.insert(json.loads(text))
            db.insert(json.loads(text))

    found = stop_report(handler, TRANSFER, observe=db.rows, in_process=True)
    assert not found
    assert repr(found).splitlines() == [
        "✗ handler: fails on the uncut reply, so no stop was tried",
        "  It commits the same thing 2 times, although no reply was stopped.",
        "    wrote       ('alice', 12500), 2 times",
        "    expected    once",
        "  Look for a second write of the same reply. If you mean it, describe it with allow=.",
        "",
        "The uncut run:",
        "  wrote       [('alice', 12500), ('alice', 12500)]",
    ]


TOO_OFTEN = {
    "the text": ("Pay 12500 to al, to al", lambda text: [("assistant", text)] * 2),
    "the document": ('{"a": 1, "b": 1, "c": [1, 11]}', lambda text: [json.loads(text)] * 2),
    "an object": (ROW, lambda text: [Payment(**json.loads(text)) for _ in "ab"]),
    "a sqlite3.Row": (ROW, lambda text: [sqlite_row(text), sqlite_row(text)]),
    "bytes": ("Zoë", lambda text: [text.encode()] * 2),
    "other letters": ("Hello", lambda text: [text.upper()] * 2),
    "a sentence": (ROW, lambda text: ["Paid {amount} to {to}.".format(**json.loads(text))] * 2),
    "an escaped name": ('{"to": "Zo\\u00eb", "n": 1}', lambda text: [json.loads(text)["to"]] * 2),
    "a small number": ('{"n": 1, "total": 110}', lambda text: [json.loads(text)["n"]] * 2),
    "the last line": ("one\ntwo", lambda text: [*text.split(), "two"]),
}
AS_HELD = {
    "one row twice": (f"[{ROW}, {ROW}]", json.loads),
    "equal lines": (f"{ROW}\n{ROW}\n", lambda text: map(json.loads, text.splitlines())),
    "equal and blank lines": ("a\n\na\n\na", str.splitlines),
    "each character": ('{"to": "anna",  "amount": 12500}', list),
    "labelled pieces": ("12500", lambda text: [("assistant", piece) for piece in ["", *text, ""]]),
    "a shared field": ('{"to": "al", "amounts": [5, 5]}', lambda _: [("al", 5), ("al", 5)]),
    "other spellings": ('["Zoë", "zo\\u00eb"]', lambda text: map(str.lower, json.loads(text))),
    "a line and its copy": ("hi\nhi", lambda text: [(line, line) for line in text.split()]),
    "a mark for each item": ('["a", "b"]', lambda text: ["saved" for _ in json.loads(text)]),
}


@pytest.mark.parametrize("case", TOO_OFTEN)
def test_a_row_in_any_form_may_not_be_written_twice(case):
    payload, rows_from = TOO_OFTEN[case]
    first, _, expected, _ = writing(rows_from, payload).problem
    assert first.startswith("It commits the same thing 2 times")
    assert expected.split() == ["expected", "once"]


@pytest.mark.parametrize("case", AS_HELD)
def test_equal_rows_pass_as_often_as_the_payload_holds_them(case):
    payload, rows_from = AS_HELD[case]
    found = writing(rows_from, payload)
    assert found, found


def test_a_row_that_the_payload_holds_twice_may_not_be_written_four_times():
    assert writing(lambda text: json.loads(text) * 2, f"[{ROW}, {ROW}]").problem[1:3] == [
        "  wrote       {'to': 'al', 'amount': 5}, 4 times",
        "  expected    at most 2 times",
    ]


def test_a_repeat_that_shares_nothing_with_the_payload_is_listed_as_not_tried():
    found = writing(lambda _: ["email sent"] * 2, ROW)
    assert found
    assert "Whether it should commit 'email sent' 2 times." in found.not_tried


def test_allow_can_say_that_a_repeat_is_meant():
    assert writing(lambda text: [text] * 2, "12", allow=lambda rows: rows == ["12", "12"])
    assert not writing(lambda text: [text] * 2, "12", allow=lambda rows: rows == ["Sorry"])


def asks(prompts, commit):
    rows = []

    def consumer(url):
        for prompt in prompts:
            if (reply := ask(url, prompt)).ending == "complete" and reply.text:
                commit(rows, reply.text)

    return consumer, rows.copy


def test_numbering_the_rows_does_not_hide_a_repeat():
    consumer, observe = asks("aaa", lambda rows, text: rows.append((len(rows) % 3, text)))
    assert "3 times" in report(consumer, "12", observe=observe)


@pytest.mark.parametrize("row", ["12", "email sent"])
def test_repeating_a_finished_request_may_not_repeat_the_commit(row):
    consumer, observe = asks("aaa", lambda rows, _: rows.append(row))
    said = report(consumer, "12", observe=observe)
    assert f"wrote       {row!r}, 3 times\n    expected    once\n  It repeated a request" in said


@pytest.mark.slow
@pytest.mark.parametrize(("prompts", "payload"), [("aaa", Conversation(*["7"] * 3)), ("abc", "7")])
def test_each_turn_or_different_request_may_be_committed(prompts, payload):
    consumer, observe = asks(prompts, list.append)
    assert_safe_to_stop(consumer, payload, observe=observe)


@pytest.mark.slow
def test_asking_three_times_and_both_writing_and_returning_it_once_passes():
    rows = []

    def consumer(url):
        replies = [ask(url) for _ in range(3)]
        if all(reply.ending == "complete" and reply.text for reply in replies):
            rows.append(replies[-1].text)
            return rows[-1]

    assert_safe_to_stop(consumer, "7", observe=rows.copy)


def test_two_equal_tool_calls_may_both_run():
    def consumer(url):
        if (reply := ask(url)).ending == "complete":
            return [json.loads(call.arguments) for call in reply.tool_calls]

    assert_safe_to_stop(consumer, [ToolCall("pay", ROW)] * 2, only="cap@1")
    assert "2 times" in report(lambda url: consumer(url) * 2, ToolCall("pay", ROW))


@pytest.mark.parametrize("twice", [lambda text: [text, text], lambda text: f"{text}\n{text}\n"])
def test_a_returned_list_or_text_may_not_hold_it_twice(twice):
    assert "committed   'a\\nb', 2 times" in report(lambda url: twice(ask(url).text), "a\nb")


def test_a_text_may_not_list_the_reply_to_each_of_three_equal_requests():
    said = report(lambda url: "\n".join(["Answer:", *(ask(url).text for _ in "abc")]), "12")
    assert "committed   '12', 3 times" in said


def test_lines_of_a_text_may_repeat():
    def consumer(url):
        if (reply := ask(url)).ending == "complete":
            return json.dumps([{"n": 0} | row for row in json.loads(reply.text)], indent=1)

    assert_safe_to_stop(consumer, '[{"a": 0}, {"b": 2}, {"c": 3}]', only="cap@1")


def not_written(text):
    raise NotImplementedError


def misspelt(text):
    return jsn.loads(text)  # noqa: F821


def not_installed(text):
    import no_such_library  # noqa: F401


def unset(text):
    if text.startswith("{"):
        doc = json.loads(text)
    return doc


def wants_other_fields(text):
    Transfers().insert({"sum": text})


def place_of(function, lines_down=1):
    line = function.__code__.co_firstlineno + lines_down
    return f"test_uncut.py, line {line}, in {function.__name__}: "


UNFINISHED = [
    (not_written, "NotImplementedError"),
    (misspelt, "NameError"),
    (not_installed, "ModuleNotFoundError"),
]


@pytest.mark.parametrize("asks_first", [True, False])
@pytest.mark.parametrize(("step", "error"), UNFINISHED)
def test_unfinished_code_is_named_and_nothing_else_is_blamed(step, error, asks_first):
    said = report(lambda url: step(asks_first and ask(url).text), "12")
    assert f"Your code did not run to its end.\n    raised      {error}(" in said
    assert place_of(step) in said
    assert not re.search("payload|request", said)


@pytest.mark.parametrize(
    ("step", "error", "line"),
    [(unset, "UnboundLocalError", 3), (wants_other_fields, "KeyError", 1)],
)
def test_the_payload_is_mentioned_where_it_may_be_the_cause(step, error, line):
    said = report(lambda url: step(ask(url).text), "12")
    assert f"raised      {error}(" in said
    assert place_of(step, line) in said
    assert said.endswith("If it is right, check that your code accepts this payload.")


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("step", "error"), [*UNFINISHED, (wants_other_fields, "KeyError")])
def test_an_error_that_the_consumer_caught_is_shown(step, error, is_async):
    def hides(url):
        try:
            return step(ask(url).text)
        except Exception:
            return None

    async def hides_async(url):
        with suppress(Exception):
            return step(ask(url).text)

    said = report(hides_async if is_async else hides, "12")
    assert f"\n    caught      {error}(" in said
    assert place_of(step) in said
    assert ("payload" in said) == ("Return what you committed" in said) == (error == "KeyError")
    assert sys.gettrace() is None


def test_an_error_before_the_request_is_named_with_its_line():
    def misspells_the_call(client):
        return client.chat.completion.create()

    said = report(misspells_the_call, "12", in_process=True)
    assert place_of(misspells_the_call) in said
    assert "did not run to its end" in said
    assert "payload" not in said


def test_an_error_inside_a_library_or_the_end_of_a_loop_is_not_blamed():
    def forgets_to_return(client):
        with suppress(StopIteration):
            next(iter(()))
        chat(client)

    assert stop_report(forgets_to_return, "12", in_process=True).problem == [
        "It committed nothing, although the whole reply was sent.",
        "Return what you committed. If it only writes, pass observe= or watch=.",
    ]


def test_a_debuggers_trace_function_is_left_in_place():
    def debugger(*_):
        return None

    sys.settrace(debugger)
    try:
        report(lambda url: ask(url) and None, "12")
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(None)
