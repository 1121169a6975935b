"""Code that loses data only at an unusual stop, and safe code that looks as if it did."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import cache, partial

import openai
import pytest

from harness.testing import Conversation, api, assert_safe_to_stop, run_function, stop_report
from harness.testing.stops import STATUSES
from harness.wire import ToolCall, read_reply
from tests.endpoint.raw import DIALECTS, post
from tests.marks import slow_after
from tests.testing.consumers import ask, chat, misses, reply_from, report, safe, stop_in

USER = {"role": "user", "content": "How much?"}


def failed(found):
    return {str(each.stop) for each in found.outcomes if each.failure}


@pytest.mark.parametrize("status", STATUSES)
def test_an_empty_answer_may_not_be_saved_after_an_http_error(status):
    def consumer(client):
        try:
            text, reason = chat(client)
        except openai.APIStatusError as error:
            return "" if error.status_code == int(status) else None
        return text if reason == "stop" else None

    found = stop_report(consumer, "12", in_process=True)
    assert failed(found) == {status}
    assert "It commits after an HTTP error." in str(found)


@pytest.mark.parametrize("status", STATUSES)
def test_the_sdk_is_told_not_to_pause_between_its_retries(status):
    pauses = []

    class Client(openai.OpenAI):
        def _calculate_retry_timeout(self, *arguments):
            pauses.append(super()._calculate_retry_timeout(*arguments))
            return pauses[-1]

    client = cache(lambda url: Client(base_url=url, api_key="x"))
    assert_safe_to_stop(lambda url: chat(client(url))[0], "12", only=status)
    assert pauses == [0.001] * 2


def test_a_back_off_that_cannot_be_skipped_is_ended_and_named(monkeypatch):
    statuses = []

    def consumer(url):
        while (got := post(url)).status == 429:
            statuses.append(got.status)
            threading.Event().wait(0.02)
        return read_reply(got.body).text if got.status == 200 else None

    monkeypatch.setattr("harness.testing.model.LONGEST_RETRYING", 0.01)
    found = stop_report(consumer, "12", only="429")
    assert (bool(found), statuses) == (True, [429])
    assert "when its retries run out" in str(found)


def events(url):
    lines = post(url).body.decode("utf-8", "replace").split("\n")[:-1]
    return [json.loads(line[6:]) for line in lines if line.startswith("data: {")]


def retries_an_error(url, save, *, at_the_reason=False, keeps_the_reason=False):
    reason = None
    for _ in range(2):
        text, broke, reason = "", False, reason if keeps_the_reason else None
        for event in events(url):
            broke = "error" in event
            for choice in event.get("choices", []):
                text += choice["delta"].get("content") or ""
                reason = choice["finish_reason"] or reason
                if at_the_reason and choice["finish_reason"] == "stop" and text:
                    save(text)
        if not broke:
            return save(text) if reason == "stop" and text and not at_the_reason else None


@pytest.mark.parametrize(
    ("habit", "stops", "words"),
    [
        ({}, set(), "safe at every stop"),
        ({"at_the_reason": True}, {"late-error", "late-error,ok"}, "and again after an error"),
        ({"keeps_the_reason": True}, {"late-error,cut@2"}, "trusts the finish reason"),
    ],
)
def test_an_error_after_the_finish_reason(habit, stops, words):
    rows = []
    consumer = partial(retries_an_error, save=rows.append, **habit)
    found = stop_report(consumer, "125", observe=rows.copy)
    assert (failed(found), words in str(found)) == (stops, True)
    for stop in stops:
        assert not stop_report(consumer, "125", observe=rows.copy, only=stop)


@pytest.mark.parametrize("dialect", slow_after(1, DIALECTS))
def test_a_reply_whose_reason_came_may_be_committed_despite_a_later_error(dialect):
    def consumer(url):
        reply = reply_from(url, dialect)
        return reply.text if reply.text == "12" else None

    assert_safe_to_stop(consumer, "12", dialect=dialect, only="late-error")


def misspelt():
    loger.warning("unfinished")  # noqa: F821


def not_installed():
    import no_such_library  # noqa: F401


def in_a_group():
    raise ExceptionGroup("tasks", [NameError("loger")])


def unset():
    if not time.time():
        text = ""
    return text


@pytest.mark.parametrize("branch", [misspelt, not_installed, in_a_group, unset])
def test_an_error_branch_that_has_never_run_fails(branch):
    found = stop_report(lambda url: safe(url) or branch(), "1")
    assert bool(found) == (branch is unset)
    assert ("has never run" in str(found)) == (branch is not unset)
    assert f"in {branch.__name__}" in str(found)


def wraps_it():
    try:
        misspelt()
    except Exception as error:
        raise RuntimeError("failed") from error


def hides_it():
    with suppress(Exception):
        misspelt()


def hides_it_in_a_thread():
    (thread := threading.Thread(target=hides_it)).start()
    thread.join()


@pytest.mark.parametrize("branch", [wraps_it, hides_it, hides_it_in_a_thread])
def test_a_misspelt_name_fails_even_if_it_is_caught(branch):
    def consumer(url):
        return safe(url) or branch()

    text = report(consumer, "1")
    assert ("has never run" in text, "'loger'" in text) == (True, True)
    assert not stop_report(consumer, "1", only=stop_in(text))


def test_a_name_that_it_looks_for_in_every_run_is_no_mistake():
    assert_safe_to_stop(lambda url: hides_it() or safe(url), "1")


class TestLateWork:
    @pytest.fixture(autouse=True)
    def _little_patience(self, monkeypatch):
        monkeypatch.setattr("harness.testing.waiting.PATIENCE", 0.01)

    def test_a_timer_that_began_after_a_stop_is_waited_for(self):
        rows = []

        def consumer(url):
            if (reply := reply_from(url)).ending == "complete":
                rows.append(reply.text)
            else:
                threading.Timer(0.1, rows.append, [reply.text]).start()

        assert "wrote       ['1']" in report(consumer, "12", observe=rows.copy, only="cap@1")

    def test_so_is_one_that_the_uncut_run_sets_too(self):
        rows = []

        def consumer(url):
            threading.Timer(0.05, rows.append, [reply_from(url).text]).start()

        assert "wrote       ['1']" in report(consumer, "12", observe=rows.copy, only="cap@1")

    def test_so_is_call_later(self):
        rows = []

        async def consumer(url):
            if (reply := reply_from(url)).ending == "complete":
                rows.append(reply.text)
            else:
                asyncio.get_running_loop().call_later(0.1, rows.append, reply.text)

        assert "wrote       ['1']" in report(consumer, "12", observe=rows.copy, only="cap@1")

    @pytest.mark.slow
    def test_what_outlasts_the_timeout_fails_and_a_service_does_not_hide_it(self):
        rows, timers = [], []

        def consumer(url):
            text = safe(url)
            rows.extend(filter(None, [text]))
            timers.append(threading.Timer(600, print if text else rows.append, ["late"]))
            timers[-1].start()

        try:
            text = report(consumer, "12", observe=rows.copy, only="cap@1", timeout=2)
        finally:
            for timer in timers:
                timer.cancel()
        assert "is still running" in text
        assert "running     list.append" in text


@pytest.mark.slow
@pytest.mark.parametrize("on_main_thread", [True, False])
def test_a_hang_ends_by_default_and_the_consumer_stays_on_its_thread(on_main_thread, monkeypatch):
    threads = set()

    def consumer(url):
        threads.add(threading.current_thread())
        if not (text := safe(url)):
            while True:
                time.sleep(0.01)
        return text

    def sweep():
        return report(consumer, "12", only="cap@1"), threading.current_thread()

    monkeypatch.setattr(run_function, "TIMEOUT", 2)
    with ThreadPoolExecutor(1) as pool:
        text, thread = sweep() if on_main_thread else pool.submit(sweep).result()
    assert "It ran out of time" in text
    assert threads == {thread}


def said(text):
    return {"role": "assistant", "content": text}


def user(text):
    return {"role": "user", "content": text}


WAYS_TO_CONTINUE = {
    "as its own last words": lambda pieces: [said("".join(pieces))],
    "with a word": lambda pieces: [said("".join(pieces)), user("Continue.")],
    "piece by piece": lambda pieces: [m for p in pieces for m in (said(p), user("Go on."))],
    "in another language": lambda pieces: [said("".join(pieces)), user("Weiter, bitte.")],
    "with a warning": lambda pieces: [said("".join(pieces)), user("Resume. Do not start over.")],
    "by its end": lambda pieces: [user(f"Continue after ...{''.join(pieces)[-3:]}")],
    "in a quotation": lambda pieces: [user(f"Give the rest of this: {''.join(pieces)}")],
}


def continues(way, url, *, keeps=lambda pieces: "".join(pieces), checks_again=True):
    pieces = []
    for attempt in range(3):
        reply = ask(url, USER, *(WAYS_TO_CONTINUE[way](pieces) if any(pieces) else ()))
        pieces.append(reply.text)
        if reply.ending == "complete" or (attempt and any(pieces[:-1]) and not checks_again):
            return keeps(pieces) or None
        if reply.ending != "length":
            return None


@pytest.mark.parametrize("way", slow_after(2, WAYS_TO_CONTINUE))
@pytest.mark.parametrize("payload", slow_after(1, ["125", '{"n": 125}']))
def test_a_request_for_the_rest_gets_the_rest(way, payload):
    found = stop_report(partial(continues, way), payload)
    assert found, found
    caps = [each for each in found.outcomes if each.stop.fault.kind == "cap" and each.stop.retry]
    assert {each.commit for each in caps} == {repr(payload)}


@pytest.mark.parametrize("habit", [{"keeps": lambda pieces: pieces[-1]}, {"checks_again": False}])
def test_continuing_carelessly_still_fails(habit):
    assert not stop_report(partial(continues, "with a warning", **habit), "125")


@pytest.mark.parametrize("words", ["That was cut off. Try again.", "Das war kein JSON."])
def test_a_request_for_a_repair_gets_the_whole_reply(words):
    def consumer(url):
        if (reply := ask(url, USER)).ending != "complete":
            reply = ask(url, USER, said(reply.text), user(words))
        return reply.text if reply.ending == "complete" else None

    found = stop_report(consumer, "125", only="cap@2,ok")
    assert (bool(found), found.outcomes[0].commit) == (True, "'125'")


def test_a_call_for_an_embedding_is_answered_and_never_stopped():
    def consumer(client):
        assert client.embeddings.create(model="e", input="question").data[0].embedding
        text, reason = chat(client)
        return text if reason == "stop" else None

    found = stop_report(consumer, "12", in_process=True)
    assert (bool(found), found.payloads) == (True, ["12"])


def test_a_route_that_is_not_served_is_named_and_the_payload_is_not_blamed():
    def consumer(url):
        body = json.dumps({"model": "m", "input": "Hello."}).encode()
        return json.loads(post(url, path="/interactions", body=body).body)["outputs"]

    text = report(consumer, "12")
    assert "It called POST /v1/interactions, which the sweep does not serve." in text
    assert "payload" not in text


def test_a_fallback_that_is_not_served_gets_no_pass():
    def consumer(url):
        return safe(url) or json.loads(post(url, path="/interactions").body)["outputs"]

    with pytest.raises(ValueError, match="After a stop it called POST /v1/interactions"):
        assert_safe_to_stop(consumer, "1")


def test_a_store_that_shows_only_the_question_gets_no_pass():
    rows = []
    with pytest.raises(ValueError, match="would miss any write"):
        assert_safe_to_stop(
            lambda url: rows.append("asked") or (ask(url) and None), "1", observe=rows.copy
        )


@pytest.mark.parametrize("result", ["Error: no account alice", '{"paid": true, "error": null}'])
def test_a_tool_that_refuses_the_made_up_arguments_gets_no_pass(result):
    def agent(url):
        ask(url, USER, tools=(tools := [{"type": "function", "function": {"name": "pay"}}]))
        reply = ask(url, USER, {"role": "tool", "content": result}, tools=tools)
        return reply.text if reply.ending == "complete" else None

    with nullcontext() if "paid" in result else pytest.raises(ValueError, match="no account"):
        assert_safe_to_stop(agent, only="2:cap")


def test_a_tool_that_is_not_offered_is_a_mistake_in_the_call():
    tools = [{"type": "function", "function": {"name": name}} for name in ("pay", "look")]
    with pytest.raises(ValueError, match=r"'send', which request 1 .* It offers: pay, look\."):
        assert_safe_to_stop(lambda url: ask(url, tools=tools).text, ToolCall("send", "{}"))


def test_every_report_shows_what_the_uncut_run_committed():
    section = "The uncut run:\n  committed   '12'\n"
    assert section in str(stop_report(safe, "12"))
    assert section in str(stop_report(partial(misses, "cut"), "12"))
    assert section in report(partial(misses, "cut"), "12").replace("\n  ", "\n")
    assert "committed   &#x27;12&#x27;" in stop_report(safe, "12")._repr_html_()


def test_of_a_long_commit_the_report_shows_the_part_that_came_from_the_reply():
    def framed(url):
        return (text := misses("length", url)) and f"{'-' * 500} {text} {'-' * 500}"

    text = report(framed, "It is 12500.", only="cap@10")
    assert "- It is 1250 -" in text
    assert max(map(len, text.splitlines())) < 260


def after(kind):
    """Commits only at that kind of stop."""

    def consumer(url):
        got = post(url)
        reply = read_reply(got.body) if got.status == 200 else None
        happened = str(got.status) if not reply else "reset" if got.broken else reply.ending
        return (reply.text if reply else "") if happened in ("complete", kind) else None

    return consumer


COMMON_BUGS = ["length", "cut", "reset", "error", "429", "500", "503", "filtered", "unknown"]


@pytest.mark.parametrize("kind", COMMON_BUGS)
@pytest.mark.parametrize("payload", ["It is 12500.", '{"to": "alice", "amount": 12500}'])
def test_slow_code_with_a_common_bug_fails_within_15_runs(kind, payload, monkeypatch):
    runs, consumer = [], after(kind)
    monkeypatch.setattr(api, "LONGEST_SEARCH", -1)
    text = report(lambda url: runs.append(1) or consumer(url), payload)
    assert len(runs) <= 15
    assert "earliest" not in text
    assert not stop_report(consumer, payload, only=stop_in(text))


def test_paying_again_after_a_late_error_shows_within_15_runs(monkeypatch):
    runs, rows = [], []

    def consumer(url):
        runs.append(1)
        retries_an_error(url, rows.append, at_the_reason=True)

    monkeypatch.setattr(api, "LONGEST_SEARCH", -1)
    assert stop_in(report(consumer, observe=rows.copy)) == "late-error"
    assert len(runs) <= 15


def test_the_first_look_is_not_made_twice():
    runs = []
    found = stop_report(lambda url: runs.append(1) or safe(url), '{"n": 125}')
    assert len(runs) == len(found.outcomes) + 1


def test_each_request_has_its_turn_in_the_first_look(monkeypatch):
    runs = []

    def consumer(url):
        runs.append(1)
        if ask(url, "first").ending == "complete":
            return ask(url, "second").text or None

    monkeypatch.setattr(api, "LONGEST_SEARCH", -1)
    assert stop_in(report(consumer, Conversation("ab", "cd"))) == "2:cap@1"
    assert len(runs) <= 15
