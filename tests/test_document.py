"""What the gate accepts as a document, and the cause that it gives for the rest."""

import json
import subprocess
import sys

import pytest

from harness import StreamGate


def judge(text, required=(), **options):
    gate = StreamGate(required, **options)
    gate.feed(text)
    return gate.finish()


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize(
    ("text", "doc"),
    [
        (" \t\r\n[1] \t\r\n", [1]),
        ("```json\n[1]\n```", [1]),
        ("\n``` JSON \r\n[1]\r\n```\r\n", [1]),
        ("```\n[1]```", [1]),
        ('````\n["```"]\n````', ["```"]),
        ("~~~json\n[1]\n~~~", [1]),
        ("true", True),
        ("null", None),
        ('"\ud83d"', "\ud83d"),
        ('[{"a": 1}, {"a": 2}]', [{"a": 1}, {"a": 2}]),
        ("[1.5, -1e308]", [1.5, -1e308]),
        pytest.param(f"[-{'9' * 4300}]", [1 - 10**4300], id="longest integer"),
    ],
)
def test_accepted(text, doc):
    assert judge(text) == ("ok", doc)


@pytest.mark.parametrize(
    ("text", "cause", "why"),
    [
        ("", "empty", "No text"),
        (" \n", "empty", "No text"),
        ("[1", "not_json", "line 1 column 3"),
        ("{}{}", "not_json", "Extra data"),
        ("Sure! {}", "not_json", "one whole JSON value"),
        ("\u00a0{}", "not_json", "one whole JSON value"),
        ("{}\n```", "not_json", "one whole JSON value"),
        ("```\n{}\n```\n```\n{}\n```", "not_json", "one whole JSON value"),
        ("```json\n{}\n``", "open_fence", "does not close"),
        ("```json\n{}\n```\nEnjoy!", "open_fence", "does not close"),
        ("[NaN]", "bad_number", "NaN or infinite"),
        ("[-Infinity]", "bad_number", "NaN or infinite"),
        ("[1e999]", "bad_number", "NaN or infinite"),
        ('[{"a": 1, "\\u0061": 1}]', "duplicate_key", "same key twice"),
        ("12", "bare_number", "needs a terminator"),
        ("1.5\n", "bare_number", "needs a terminator"),
        (b'"\xc3', "not_utf8", "position 1"),
        (b'"\xed\xa0\xbd"', "not_utf8", "UTF-8"),
        pytest.param(f"[{'9' * 4301}]", "bad_number", "too many digits", id="long integer"),
        pytest.param(nested(501), "too_deep", "more than 500 deep", id="deep list"),
        pytest.param("[[]," + nested(500) + "]", "too_deep", "500", id="deep after a close"),
        pytest.param('{"a":' * 501, "too_deep", "more than 500 deep", id="deep object"),
        pytest.param('["\\\\",' + nested(500) + "]", "too_deep", "500", id="deep after escape"),
        pytest.param('["]", "\\"",' + nested(500) + "]", "too_deep", "500", id="deep after quote"),
    ],
)
def test_refused(text, cause, why):
    verdict = judge(text)
    assert (verdict, verdict.cause) == (("partial", len(text)), cause)
    assert why in verdict.why


def test_depth_counts_only_open_brackets_outside_strings():
    for text in (f"[[], {nested(499)}]", json.dumps([[], {}] * 600), json.dumps(['"', "[" * 600])):
        assert judge(text).ok


@pytest.mark.parametrize(
    ("setting", "text", "cause"),
    [
        ("sys.setrecursionlimit(10**7)", "'[' * 10**6", "too_deep"),
        ("sys.set_int_max_str_digits(0)", "'[' + '9' * 10**6 + ']'", "bad_number"),
        ("sys.set_int_max_str_digits(640)", "'[' + '9' * 641 + ']'", "bad_number"),
    ],
)
def test_refusals_do_not_depend_on_the_interpreters_limits(root, setting, text, cause):
    code = (
        f"import sys, harness; {setting}; gate = harness.StreamGate([]); gate.feed({text});"
        "print(gate.finish().cause)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == cause
    )


def test_running_out_of_stack_is_a_refusal(monkeypatch):
    def overflow(*args):
        raise RecursionError

    monkeypatch.setattr(json.JSONDecoder, "decode", overflow)
    assert judge("[]").cause == "too_deep"


@pytest.mark.parametrize("text", ['["a"]', '"a"', "123", "null"])
def test_required_keys_need_an_object(text):
    assert judge(text, ["a"]).cause == "not_an_object"


def test_required_keys_are_a_minimum_and_the_missing_are_named():
    assert judge('{"a": null, "z": 0}', {"a"}).ok
    verdict = judge('{"b": 1}', ["a", "b", "c"])
    assert (verdict.cause, verdict.why) == ("missing_keys", "The object lacks 'a', 'c'.")


@pytest.mark.parametrize(
    ("text", "doc"),
    [
        ("12\nEND", 12),
        ("12\r\n END \r\n\n", 12),
        ('[\n"END"\n]\nEND', ["END"]),
        ("```\n[]\n```\nEND", []),
    ],
)
def test_terminator_on_its_own_last_line(text, doc):
    assert judge(text, terminator="END") == ("ok", doc)


@pytest.mark.parametrize(
    "text", ["[]\nEND\f", "[]", "[] END", "[]\nEN", "[]\nENDS", "[]\nEND\n[]", '"END"']
)
def test_no_terminator_no_commit(text):
    verdict = judge(text, terminator="END")
    assert (verdict.cause, verdict.why) == ("no_terminator", "The last line is not END.")
