"""Runs with several requests: which turn each one gets, and what may be written between them."""

import itertools
import json
import random
import sqlite3
import threading
import uuid
from contextlib import closing
from functools import partial

import pytest

from harness.testing import Conversation, assert_safe_to_stop, model, stop_report
from harness.testing.replies import varied
from harness.wire import ToolCall
from tests.testing.consumers import ask, misses, reply_from, report, safe, stop_in

PAY = ToolCall("pay", '{"n": 12}')
TALK = Conversation(PAY, "Ok")
USER = {"role": "user", "content": "Pay."}


class Agent:
    """It retries each model call, and pays when a reply has finished. `extra` varies its body."""

    def __init__(self, extra=dict, restarts=False, remembers=False):
        self.paid, self.extra, self.restarts = [], extra, restarts
        self.past = [] if remembers else None

    def turn(self, base_url, messages):
        for _ in range(1 if self.restarts else 2):
            if (reply := ask(base_url, *messages, **self.extra())).ending == "complete":
                return reply, [json.loads(call.arguments) for call in reply.tool_calls]
        raise ConnectionError

    def once(self, base_url):
        if self.past is not None:
            self.past.append({"role": "user", "content": f"Earlier, {len(self.past)}."})
        messages = [*(self.past or [])[-5:], USER]
        for _ in range(4):
            reply, payments = self.turn(base_url, messages)
            if not payments:
                return reply.text
            self.paid += payments
            (call,) = reply.tool_calls
            asked = {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            messages.append({"role": "assistant", "tool_calls": [asked]})
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "done"})

    def __call__(self, base_url):
        try:
            return self.once(base_url)
        except ConnectionError:
            return self.once(base_url) if self.restarts else None


BODIES = {
    "the same in each run": {},
    "with a new id in each request": {"extra": lambda: {"id": uuid.uuid4().hex}},
    "with a history that grows": {"remembers": True},
}


@pytest.mark.slow
@pytest.mark.parametrize("body", BODIES)
def test_a_retry_gets_its_own_turn_and_a_restart_gets_the_first(body):
    agent = Agent(**BODIES[body])
    assert_safe_to_stop(agent, TALK, observe=lambda: agent.paid)
    agent = Agent(**BODIES[body], restarts=True)
    text = report(agent, TALK, observe=lambda: agent.paid, only="2:cut@1")
    assert "It repeats an effect" in text
    assert "wrote       [{'n': 12}, {'n': 12}]" in text


@pytest.mark.slow
def test_requests_that_look_alike_may_be_a_retry_or_the_next_call():
    rows = []

    def batch(read, base_url):
        rows.extend((name, text) for name in "xy" if (text := read(base_url)))

    assert_safe_to_stop(partial(batch, safe), Conversation("ab", "cd"), observe=lambda: rows)
    report(partial(batch, partial(misses, "cut")), Conversation("ab", "cd"), observe=lambda: rows)


def test_each_request_is_stopped_in_turn_with_the_others_whole():
    runs = []

    def three(base_url):
        runs.append([ask(base_url, name) for name in "xyz"])
        return all(reply.ending == "complete" for reply in runs[-1]) or None

    assert_safe_to_stop(three, Conversation("a", "b", "c"))
    endings = {tuple(reply.ending for reply in run) for run in runs}
    assert set(itertools.permutations(["length", "complete", "complete"])) <= endings
    assert min(each.count("complete") for each in endings) == 2
    assert {"".join(reply.text for reply in run) for run in runs} >= {"abc", "bc", "ac", "ab"}


def test_a_right_value_from_an_unfinished_reply_fails_although_another_reply_finished():
    rows = []

    def saves_each_whole_line(base_url):
        if ask(base_url, "first").ending == "complete":
            lines = ask(base_url, "second").text.splitlines(keepends=True)
            rows.extend(line for line in lines if line.endswith("\n"))

    text = report(saves_each_whole_line, Conversation("a", "b\nc\n"), observe=lambda: rows)
    assert stop_in(text).startswith("2:cut@")
    assert "wrote       ['b\\n']\n    expected    nothing from that reply" in text


def test_a_tool_call_has_a_new_id_in_each_reply_unless_it_was_given_one():
    seen = []

    def consumer(base_url):
        replies = [ask(base_url, name) for name in ("xyz" if not seen else "xyzx")]
        seen.append([call.id for reply in replies for call in reply.tool_calls])
        return "done" if all(reply.ending == "complete" for reply in replies) else None

    talk = Conversation(PAY, PAY, ToolCall("pay", "{}", "mine"))
    assert_safe_to_stop(consumer, talk, only="3:split")
    assert len(set(seen[1])) == 4
    assert seen[1][:3] == seen[0]
    assert seen[0][2] == "mine"


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (Conversation(PAY), r"has 1 turn\(s\), and it made more"),
        (Conversation(PAY, "Ok", "More"), r"has 3 turn\(s\), and it made 2"),
    ],
)
def test_a_conversation_must_have_one_turn_for_each_call(payload, words):
    with pytest.raises(AssertionError, match=words):
        assert_safe_to_stop(Agent(), payload)


def test_an_agent_with_no_conversation_is_let_out_and_told(monkeypatch):
    def agent(base_url):
        while reply_from(base_url).tool_calls:
            pass

    monkeypatch.setattr(model, "MAX_REQUESTS", 5)
    assert "needs a Conversation" in report(agent, PAY)


def test_a_request_that_only_the_first_run_makes_is_named_as_not_tried():
    warmed = []

    def consumer(base_url):
        if not warmed:
            warmed.append(ask(base_url, "warm up"))
        return safe(base_url)

    found = stop_report(consumer, "ab")
    assert found
    assert "Request 1, which only the first run made." in found.not_tried


def test_a_variant_has_the_same_shape_and_other_characters():
    seeded = random.Random(11)

    def value(depth):
        if depth and seeded.random() < 0.7:
            inner = [value(depth - 1) for _ in range(seeded.randint(1, 3))]
            return seeded.choice([inner, {f"k{n}": each for n, each in enumerate(inner)}])
        text = "".join(seeded.choices('az Z09"\\\n:é日🙂', k=4)) + "q"
        return seeded.choice([text, seeded.randint(-999, 999), 0, 0.5, 2e-30, True, None])

    def pairs(one, other):
        if isinstance(one, dict):
            assert list(one) == list(other)
            one, other = list(one.values()), list(other.values())
        if isinstance(one, list):
            return [pair for both in zip(one, other, strict=True) for pair in pairs(*both)]
        return [(one, other)]

    for _ in range(300):
        text = json.dumps([value(3)], ensure_ascii=seeded.random() < 0.5)
        pieces = varied((text[:3], text[3:]))
        assert [len(piece.encode()) for piece in pieces] == [
            len(text[:3].encode()),
            len(text[3:].encode()),
        ]
        for was, now in pairs(json.loads(text), json.loads("".join(pieces))):
            assert type(was) is type(now)
            assert (was == now) == (was is True or was is None)


class TestARowWrittenBeforeTheRequest:
    @staticmethod
    def chat(write, base_url, tries=1):
        for _ in range(tries):
            write("question")
            if text := safe(base_url):
                return write(text)

    @pytest.mark.parametrize("clears", [False, True])
    def test_is_no_failure_but_writing_it_twice_is(self, clears):
        rows = []

        def observe():
            return [rows.pop(0) for _ in rows[:]] if clears else rows

        assert_safe_to_stop(partial(self.chat, rows.append), "ab", observe=observe)
        text = report(partial(self.chat, rows.append, tries=2), "ab", observe=observe)
        assert "wrote       ['question', 'question']" in text

    def test_may_be_any_value_which_is_compared_whole(self):
        state = {}

        def take():
            return {key: state.pop(key) for key in list(state)}

        def chat(read, base_url):
            state["status"] = "pending"
            if text := read(base_url):
                state.update(status="done", text=text)

        assert_safe_to_stop(partial(chat, safe), "ab", observe=take)
        assert "'text': 'a'" in report(partial(chat, partial(misses, "cut")), "ab", observe=take)

    def test_counts_as_a_commit_where_observe_cannot_be_read_and_the_report_says_why(self):
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("create table log (text)")
            chat = partial(self.chat, lambda row: db.execute("insert into log values (?)", [row]))
            text = report(chat, "ab", observe=lambda: db.execute("select * from log").fetchall())
        assert "observe could not be read as request 1 arrived" in text
        assert "same thread" in text

    def test_cannot_hang_an_observe_that_needs_the_consumers_lock(self, monkeypatch):
        rows, lock = [], threading.Lock()

        def chat(base_url):
            with lock:
                rows.extend(filter(None, [safe(base_url)]))

        def observe():
            with lock:
                return rows

        monkeypatch.setattr(model, "LONGEST_HOLD", 0.05)
        found = stop_report(chat, "ab", observe=observe)
        assert found
        assert "gave no answer" in str(found)
