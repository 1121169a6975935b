import itertools
import json
import re
import sqlite3
import sys
import threading
import typing
from contextlib import closing
from functools import partial

import jiter
import pydantic
import pytest

from harness import PAYLOAD
from harness.endpoint import PracticeEndpoint, capture
from harness.endpoint.practice.writer import REFUSAL
from harness.system.text import is_cut_short
from harness.testing import Conversation, assert_safe_to_stop, stop_report
from harness.testing.api import DialectName
from harness.wire import Chunk, Recording, ToolCall, read_reply
from tests.endpoint.raw import DIALECTS, post
from tests.marks import slow_after
from tests.testing.consumers import misses, reply_from, report, safe, stop_in, trusts_json

SMALL = '{"é": 12}'
every_dialect = pytest.mark.parametrize("dialect", slow_after(1, DIALECTS))


def served(payload, dialect="openai-chat", **options):
    """All that a sweep sent, in order, apart from the whole reply in other reads."""
    seen = []

    def consumer(base_url):
        if (got := post(base_url, dialect)) not in seen[:1]:
            seen.append(got)
        return "whole" if got == seen[0] else None

    assert_safe_to_stop(consumer, payload, dialect=dialect, **options)
    return seen


@every_dialect
@pytest.mark.parametrize("tool", [None, "save"])
@pytest.mark.parametrize("stream", [True, False])
def test_a_look_at_the_ending_passes_and_json_loads_alone_is_caught(dialect, tool, stream):
    options = {"dialect": dialect, "tool": tool}
    assert_safe_to_stop(partial(safe, dialect=dialect, stream=stream), SMALL, **options)
    text = report(partial(trusts_json, dialect=dialect, stream=stream), SMALL, **options)
    assert stop_in(text).startswith("cap")


@every_dialect
@pytest.mark.parametrize(
    ("ending", "kind"), [("cut", "cut"), ("length", "cap"), ("error", "error")]
)
def test_each_overlooked_ending_is_caught(dialect, ending, kind):
    text = report(partial(misses, ending, dialect=dialect), SMALL, dialect=dialect)
    assert stop_in(text).startswith(f"{kind}@")


@every_dialect
@pytest.mark.parametrize(("ending", "stop"), [("length", "cap@9"), ("error", "error@9")])
def test_even_the_whole_result_fails_after_a_cap_or_an_error(dialect, ending, stop):
    def consumer(base_url):
        return "whole" if misses(ending, base_url, dialect) == "All nine." else None

    assert stop_in(report(consumer, "All nine.", dialect=dialect)) == stop


@every_dialect
def test_a_whole_commit_after_a_mere_disconnect_passes(dialect):
    endings = []

    def consumer(base_url):
        reply = reply_from(base_url, dialect)
        if reply.ending in ("complete", "cut"):
            doc = json.loads(reply.text)
            endings.append(reply.ending)
            return doc

    assert_safe_to_stop(consumer, SMALL, dialect=dialect)
    assert "cut" in endings


@every_dialect
def test_the_stream_stops_after_and_inside_each_event_cleanly_and_by_reset(dialect):
    whole, *runs = served(SMALL, dialect)
    ends = [
        match.end()
        for match in re.finditer(rb"\n" if dialect == "ollama" else rb"\n\r?\n", whole.body)
    ]
    letter = whole.body.index("é".encode()) + 1
    for broken in (False, True):
        cuts = {len(r.body) for r in runs if r.broken == broken and whole.body.startswith(r.body)}
        assert {0, letter, *ends[:-1]} <= cuts
        assert all(any(a < cut < b - 4 for cut in cuts) for a, b in itertools.pairwise([0, *ends]))
    assert len({(run.body, run.broken) for run in runs}) == len(runs)


@every_dialect
def test_an_ascii_payload_is_still_cut_inside_a_multi_byte_character(dialect):
    assert any(run.body.endswith(b"\xc2") for run in served("hi", dialect))


def test_a_character_is_split_with_a_pause_in_its_piece_and_in_the_final_response():
    found = stop_report(partial(safe, dialect="openai-responses"), "é", dialect="openai-responses")
    body = served("é", "openai-responses")[0].body
    splits = {each.stop.fault.at for each in found.outcomes if each.stop.fault.kind == "split"}
    assert {body.index("é".encode()) + 1, body.rindex("é".encode()) + 1} <= splits


@pytest.mark.slow
def test_every_byte_leaves_out_no_byte_and_no_character():
    whole, *runs = served("abcdef", "ollama", every_byte=True)
    for broken in (False, True):
        cuts = {len(r.body) for r in runs if r.broken == broken and whole.body.startswith(r.body)}
        assert cuts >= set(range(len(whole.body)))
    replies = {(reply.text, reply.ending) for reply in (read_reply(r.body, "ollama") for r in runs)}
    texts = ["abcdef"[:size] for size in range(7)]
    assert replies == set(itertools.product(texts, ["cut", "length", "error"])) | {
        *itertools.product(texts[1:-1], ["unknown"]),
        ("abcdef", "complete"),
    }


def test_code_that_commits_only_when_the_connection_breaks_is_caught():
    def salvages(base_url):
        got = post(base_url)
        reply = read_reply(got.body)
        return (reply.text or None) if got.broken or reply.ending == "complete" else None

    assert stop_in(report(salvages, SMALL)).startswith("reset@")


def test_a_cap_closes_the_braces_of_a_shorter_document():
    capped = [read_reply(run.body) for run in served(PAYLOAD)]
    assert '{"title": "half", "steps": [1, 2]}' in [r.text for r in capped if r.ending == "length"]


@every_dialect
@pytest.mark.parametrize("endings", [["cut"], ["length"], ["error"], ["cut", "length", "error"]])
@pytest.mark.parametrize("least", [pytest.param(1, marks=pytest.mark.slow), 8])
def test_the_reported_stop_is_the_earliest(dialect, endings, least):
    def commits(got):
        reply = read_reply(got.body, dialect)
        return reply.text if reply.ending in endings and len(reply.text) >= least else None

    def consumer(base_url):
        got = post(base_url, dialect)
        return commits(got) or ("whole" if got.body == runs[0].body else None)

    payload = "one two, 3 four"  # Not JSON, so each stop's text is a prefix.
    runs = served(payload, dialect)
    earliest = min(filter(None, map(commits, runs[1:])), key=len)
    assert f"committed   {earliest!r}\n" in report(consumer, payload, dialect=dialect)


def test_the_report_says_what_was_tried_what_came_out_and_what_to_do():
    def lenient(base_url):
        text = reply_from(base_url).text
        doc = jiter.from_json(text.encode(), partial_mode=True)
        return doc if "amount" in doc else None

    assert re.sub(r"\d+(?=b| passed| bytes| of)", "N", report(lenient, '{"amount": 125}')) == (
        "✗ lenient: not safe to stop at cut@Nb, the earliest that fails (N passed before it)\n"
        "  It commits without checking how the reply ended.\n"
        "    stopped by  an early end with no error, after N of N bytes, inside event 4\n"
        "    arrived     '{\"amount\": 1'\n"
        "    committed   {'amount': 1}\n"
        "    expected    nothing, or {'amount': 125}\n"
        '  Commit only after a finish_reason of "stop" or "tool_calls". '
        "Otherwise raise, or return None.\n"
        "  The uncut run:\n"
        "    committed   {'amount': 125}\n"
        "  To replay this one case:\n"
        "    assert_safe_to_stop(lenient, '{\"amount\": 125}', "
        'dialect="openai-chat", only="cut@Nb")'
    )


def test_the_printed_call_replays_that_one_case():
    rows, calls = [], []
    long = json.dumps({"words": "many " * 200})

    def save(base_url):
        calls.append(base_url)
        rows.append(trusts_json(base_url, "anthropic"))

    with pytest.raises(AssertionError) as first:
        assert_safe_to_stop(save, long, dialect="anthropic", tool="t", observe=rows.copy)
    *_, line = lines = str(first.value).splitlines()
    assert """(save, long, dialect="anthropic", tool='t', observe=rows.copy, only=""" in line
    calls.clear()
    with pytest.raises(AssertionError) as again:
        exec(line.strip(), globals() | locals())
    assert str(again.value).splitlines()[1:-1] == lines[1:-1]
    assert len(calls) < 10  # the case, and the runs that try the observer and find the cause


def test_in_the_printed_call_a_lambda_goes_by_its_parameters_name():
    rows = []
    with pytest.raises(AssertionError, match=r"\(consumer, 125, .*, observe=observe, only="):
        assert_safe_to_stop(lambda url: rows.append(trusts_json(url)), 125, observe=lambda: rows)


@pytest.mark.parametrize("falsy", [{}, 0, "", [], False])
def test_a_falsy_value_is_a_commit(falsy):
    assert f"even {falsy!r}" in report(lambda url: safe(url) or falsy, SMALL)
    assert_safe_to_stop(lambda url: falsy if safe(url) else None, "a")


@pytest.mark.parametrize("payload", ["12345", 12345, '{"a": 1}\n{"b": 2}\n', "yes"])
def test_a_payload_whose_prefix_parses_is_cut_where_it_does(payload):
    def minds_all_but_cuts(base_url):
        text = misses("cut", base_url)
        return text if payload == "yes" else [json.loads(line) for line in text.splitlines()]

    assert stop_in(report(minds_all_but_cuts, payload)).startswith("cut@")


@pytest.mark.parametrize(
    "payload", ["", "Prose.\n", "日本 🙂\u2028", {"a": [1]}, "```json\n[]\n```"]
)
def test_any_kind_of_payload_can_pass(payload):
    assert_safe_to_stop(safe, payload)


def test_a_retry_meets_the_same_fault_and_then_gets_the_whole_reply():
    runs = []

    def three_tries(base_url):
        runs.append([])
        while len(runs[-1]) < 3:
            runs[-1].append(reply := reply_from(base_url))
            if reply.ending == "complete":
                return reply.text

    assert_safe_to_stop(three_tries, "Pay 12500")
    seen = [[(reply.text, reply.ending) for reply in run] for run in runs]
    assert [("Pay 12", "length")] * 3 in seen
    assert [("Cnl 67", "length"), ("Pay 12500", "complete")] in seen


def test_a_pydantic_model_is_sent_as_the_json_that_it_parses():
    class Transfer(pydantic.BaseModel):
        recipient: str = pydantic.Field(alias="to")

    commits = []

    def consumer(base_url):
        commits.append(Transfer.model_validate_json(safe(base_url)))
        return commits[-1]

    assert_safe_to_stop(consumer, Transfer(to="Zoë"))
    assert commits[0] == Transfer(to="Zoë")
    with pytest.raises(TypeError, match="payload must be"):
        assert_safe_to_stop(consumer, Transfer)


def test_the_type_of_dialect_names_every_dialect():
    assert list(typing.get_args(DialectName)) == DIALECTS


@pytest.mark.slow
def test_a_misspelt_dialect_is_a_type_error(root, tmp_path):
    api = pytest.importorskip("mypy.api", reason="needs mypy, from requirements-dev.txt")
    code = """from harness.testing import *
assert_safe_to_stop(lambda url: url, Conversation("a", {"b": 1}), dialect="anthropic")
assert_safe_to_stop(lambda: 1, "a", dialect="antropic")"""
    (tmp_path / "mine.py").write_text(code, encoding="utf-8")
    said = api.run(["--config-file", str(root / "pyproject.toml"), str(tmp_path / "mine.py")])[0]
    assert re.findall(r'mine.py:(\d): error: Argument "(\w+)"', said) == [("3", "dialect")]
    assert "Found 1 error" in said


@every_dialect
def test_text_with_any_reason_but_a_good_one_is_caught(dialect):
    for ending in ("unknown", "refused" if dialect == "anthropic" else "filtered"):
        if (dialect, ending) != ("ollama", "filtered"):  # It has no filter.
            text = report(partial(misses, ending, dialect=dialect), "one two", dialect=dialect)
            assert "committed   'one t'\n" in text


@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses"])
def test_hidden_caps_leave_arguments_that_are_neither_empty_nor_json(dialect):
    replies = [read_reply(run.body) for run in served(SMALL, dialect, tool="t")]
    finished = {r.tool_calls[0].arguments for r in replies if r.ending == "complete"}
    assert finished == {'{"é":', '{"é": 1', '{"é": 12', SMALL}


class TestARefusalThatEndsWithStop:
    @staticmethod
    def consumer(on_refusal):
        def consumer(base_url):
            reply = reply_from(base_url)
            if reply.ending == "refused":
                return on_refusal("".join(REFUSAL))
            return {"text": reply.text} if reply.ending == "complete" else None

        return consumer

    @pytest.mark.parametrize("commit", [lambda _: {"text": ""}, lambda words: {"refused": words}])
    def test_is_reported_and_does_not_fail(self, commit):
        found = stop_report(self.consumer(commit), "ab")
        assert found
        assert f"After one, it committed {commit(''.join(REFUSAL))}" in str(found)

    def test_fails_if_its_words_are_taken_for_the_answer(self):
        assert stop_in(report(self.consumer(lambda words: {"text": words}), "ab")) == "refusal-stop"


def test_an_endless_retry_loop_is_let_out_and_told():
    def insists(base_url):
        while (text := safe(base_url)) is None:
            pass
        return text

    assert "Limit its retries" in report(insists, SMALL)


def test_a_result_that_every_run_refills_is_compared_as_it_was():
    shared = []

    def refills(base_url):
        shared[:] = [misses("cut", base_url)]
        return shared if shared[0] else None

    assert stop_in(report(refills, SMALL)).startswith("cut@")


def test_objects_with_no_equality_are_compared_by_their_attributes():
    class Row:
        def __init__(self, text):
            self.text = text

    assert_safe_to_stop(lambda url: (text := safe(url)) and Row(text), "ab")
    report(lambda url: (text := misses("cut", url)) and Row(text), "ab")


def test_a_result_that_differs_in_every_run_gets_a_hint():
    ids = itertools.count()
    assert "a time or an id" in report(lambda url: safe(url) and {"id": next(ids)}, "ab")


def test_an_exit_is_a_refusal_but_ctrl_c_is_not():
    def interrupted(base_url):
        raise KeyboardInterrupt

    assert_safe_to_stop(lambda url: safe(url) or sys.exit(1), "a")
    threads = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        assert_safe_to_stop(interrupted, "a")
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
        assert not thread.is_alive()


class TestTheUncutRun:
    def test_must_commit(self):
        assert "committed nothing" in report(lambda url: post(url) and None, SMALL)

    @pytest.mark.parametrize(
        ("observe", "advice"), [(None, "pass observe="), (list, "observe showed nothing new")]
    )
    def test_is_told_to_pass_observe_only_if_it_did_not(self, observe, advice):
        text = report(lambda url: post(url) and None, SMALL, observe=observe)
        assert advice in text
        assert text.count("pass observe=") == (observe is None)

    def test_must_not_raise_and_the_cause_is_kept(self):
        with pytest.raises(AssertionError, match=r"(?s)uncut.*JSONDecodeError") as failure:
            assert_safe_to_stop(trusts_json, "prose")
        assert isinstance(failure.value.__cause__, json.JSONDecodeError)

    def test_must_reach_the_endpoint(self):
        assert "made no request" in report(lambda url: {"a": 1}, SMALL)
        assert re.search("(?s)made no request.*KeyError", report(lambda url: {}["key"], SMALL))
        assert "generator" in report(lambda url: (safe(url) for _ in "a"), SMALL)

    def test_must_not_be_cached(self):
        cache = {}
        text = report(lambda url: cache.get(url) or cache.setdefault(url, safe(url)), SMALL)
        assert "made no request" in text

    def test_must_speak_the_dialect(self):
        assert 'Pass dialect="ollama"' in report(partial(safe, dialect="ollama"), SMALL)

    @pytest.mark.parametrize("path", ["", "/v1/chat/completions", "/anything"])
    def test_may_use_any_path(self, path):
        assert_safe_to_stop(partial(safe, path=path), "a")


class TestObserve:
    @pytest.fixture
    def db(self):
        with closing(sqlite3.connect(":memory:")) as db:
            db.row_factory = sqlite3.Row
            db.execute("create table log (text)")
            db.execute("create table keyed (id primary key, text)")
            yield db

    def test_sees_a_write_that_an_exception_hides(self, db):
        def writes_then_raises(base_url):
            reply = reply_from(base_url)
            if reply.text:
                db.execute("insert into log values (?)", [reply.text])
            if reply.ending != "complete":
                raise RuntimeError("too late")
            return reply.text

        assert_safe_to_stop(writes_then_raises, "ab")
        text = report(
            writes_then_raises, "ab", observe=lambda: [*map(tuple, db.execute("select * from log"))]
        )
        assert "wrote       [('a',)]" in text
        assert "RuntimeError('too late')" in text

    def test_passes_code_that_only_writes_and_does_so_safely(self, db):
        def save(base_url):
            if text := safe(base_url):
                db.execute("insert into log values (?)", [text])

        assert_safe_to_stop(save, "ab", observe=lambda: db.execute("select * from log").fetchall())

    def test_may_clear_the_store_instead(self, tmp_path):
        file = tmp_path / "plan"
        file.write_bytes(b"left over")

        def take():
            written = file.read_bytes() if file.exists() else None
            file.unlink(missing_ok=True)
            return written

        def save(read, base_url):
            file.write_bytes(read(base_url).encode())

        assert_safe_to_stop(partial(save, safe), "ab", observe=take)
        assert "wrote       b'a'" in report(
            partial(save, partial(misses, "cut")), "ab", observe=take
        )

    def test_that_would_hide_writes_is_refused(self, db):
        def careless(base_url):
            db.execute("insert or ignore into keyed values (1, ?)", [reply_from(base_url).text])

        def rows():
            return db.execute("select * from keyed").fetchall()

        with pytest.raises(ValueError, match="clear the store"):
            assert_safe_to_stop(careless, "ab", observe=rows)
        with pytest.raises(ValueError, match="would miss any write"):
            assert_safe_to_stop(safe, "ab", observe=rows)


class TestRecordings:
    @every_dialect
    @pytest.mark.parametrize("tool", [None, "save"])
    def test_stand_in_for_a_payload_and_bring_their_dialect(self, dialect, tool, tmp_path):
        path = tmp_path / "reply.jsonl"
        with PracticeEndpoint(SMALL, tool=tool) as endpoint:
            recording = capture(endpoint.url, "m", "p", dialect=dialect, out=path)
        assert_safe_to_stop(partial(safe, dialect=dialect), recording)
        # These two send a call in one piece, so no cap falls inside it.
        kinds = {"gemini": "filter-closed", "ollama": "unknown-closed"} if tool else {}
        earliest = stop_in(report(partial(trusts_json, dialect=dialect), path))
        assert earliest.startswith(kinds.get(dialect, "cap"))

    def test_are_served_byte_for_byte_or_translated(self):
        body = (
            b': hello\r\n\r\ndata: {"choices":[{"index":0,"delta":{"content":"hi"},'
            b'"finish_reason":"stop"}]}\r\n\r\ndata: [DONE]'
        )
        recording = Recording((Chunk(0, body),))
        assert served(recording)[0].body == body
        assert read_reply(served(recording, "ollama")[0].body, "ollama").text == "hi"

    def test_must_be_finished(self):
        with PracticeEndpoint(faults=["cap"]) as endpoint:
            capped = capture(endpoint.url, "m", "p")
        with pytest.raises(ValueError, match="ending is 'length'"):
            assert_safe_to_stop(safe, capped)

    @pytest.mark.slow
    def test_of_real_providers_pass_a_safe_consumer_and_catch_a_careless_one(self, shared_streams):
        index = json.loads((shared_streams / "index.json").read_text(encoding="utf-8"))
        swept = set()
        for entry in index:
            path, dialect = shared_streams / entry["file"], entry["dialect"]
            if entry["ending"] != "complete" or entry.get("early_stop"):
                continue
            calls = read_reply(path.read_bytes(), dialect).tool_calls
            if path.stat().st_size < 20_000 and not any(
                is_cut_short(c.arguments) for c in calls if c.arguments
            ):
                assert_safe_to_stop(partial(safe, dialect=dialect), path, dialect=dialect)
                report(partial(misses, "length", dialect=dialect), path, dialect=dialect)
                swept.add(dialect)
        assert swept == set(DIALECTS)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"consumer": PAYLOAD}, TypeError, "consumer must be"),
        ({"observe": []}, TypeError, "observe must be"),
        ({"payload": b"data: {}"}, TypeError, "not bytes"),
        ({"payload": "a" * 1_000_001}, ValueError, "limit of 1,000,000"),
        ({"payload": "a" * 60_000, "every_byte": True}, ValueError, "50,000 bytes"),
        ({"payload": "prose", "tool": "save"}, ValueError, "JSON object"),
        ({"dialect": "openai"}, ValueError, "openai-chat"),
        ({"only": "stall"}, ValueError, "only takes"),
        ({"only": "cut@x"}, ValueError, "not a fault"),
        ({"only": "stall@0b"}, ValueError, "together with stall"),
        ({"only": "cancel@0b"}, ValueError, "async consumer"),
        ({"only": "2:cut"}, ValueError, "request 2 of 1"),
        ({"only": "refusal"}, ValueError, "openai-chat has no stop"),
        ({"allow": "Sorry"}, TypeError, "allow must be"),
        ({"stall": True}, TypeError, "stall must be"),
        ({"stall": float("nan")}, ValueError, "stall must be"),
        ({"timeout": 0}, ValueError, "timeout must be"),
        ({"in_process": True, "dialect": "gemini"}, ValueError, "openai client"),
        ({"payload": Conversation("a"), "tool": "save"}, ValueError, "leave out the tool"),
        ({"payload": ToolCall("pay", "{")}, ValueError, "JSON object"),
    ],
)
def test_a_mistake_in_the_call_is_no_test_failure(arguments, error, words):
    with pytest.raises(error, match=words):
        assert_safe_to_stop(**{"consumer": safe, "payload": SMALL} | arguments)
