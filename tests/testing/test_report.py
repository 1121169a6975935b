"""stop_report: its groups, its advice, its picture, and running with no socket or thread."""

import asyncio
import json
import re
import socket
import threading
from html.parser import HTMLParser

import jiter
import openai
import pytest

from harness.endpoint.practice.script import Script
from harness.endpoint.practice.writer import Form
from harness.testing import assert_safe_to_stop, assert_safe_to_stop_async, results, stop_report
from harness.testing.stops import KINDS, plan
from harness.wire import ToolCall, read_reply
from tests.endpoint.raw import post
from tests.testing.consumers import chat, misses, reply_from, safe

TRANSFER = '{"to": "alice", "amount": 12500}'
rows = []


def lenient(base_url):
    return jiter.from_json(reply_from(base_url).text.encode() or b"{}", partial_mode=True)


def checks_too_late(base_url):
    reply = reply_from(base_url)
    rows.append(reply.text)
    assert reply.ending == "complete"


def keeps_its_buffer(base_url):
    text = ""
    for _ in range(2):
        reply = reply_from(base_url)
        text += reply.text
        if reply.ending == "complete":
            return text


def asks_twice(base_url):
    for _ in range(2):
        rows.append("question")
        if text := safe(base_url):
            return rows.append(text)


def salvages(base_url):
    got = post(base_url)
    reply = read_reply(got.body)
    return (reply.text or None) if got.broken or reply.ending == "complete" else None


def first_call_unchecked(base_url):
    draft = reply_from(base_url).text
    return (title := safe(base_url)) and (draft, title)


FAULTY = {
    results.UNCHECKED: [lambda url: reply_from(url).text, first_call_unchecked],
    results.LATE: [checks_too_late],
    results.FALLBACK: [lambda url: safe(url) or "Sorry."],
    results.RETRY: [keeps_its_buffer],
    results.REPEATED: [asks_twice],
    results.IF_IT_CHECKS["reset"]: [salvages],
    results.IF_IT_CHECKS["error"]: [lambda url: misses("error", url)],
    results.IF_IT_CHECKS["cut"]: [lambda url: None if (got := post(url)).broken else cut(got)],
    results.IF_IT_CHECKS["unknown"]: [lambda url: misses("unknown", url)],
}


def cut(got):
    reply = read_reply(got.body)
    return (reply.text or None) if reply.ending in ("cut", "complete") else None


@pytest.mark.parametrize(
    ("cause", "consumer"), [(cause, each) for cause in FAULTY for each in FAULTY[cause]]
)
def test_one_fault_gets_one_group_with_advice_that_fits(cause, consumer):
    observe = (lambda: rows) if consumer in (checks_too_late, asks_twice) else None
    found = stop_report(consumer, "ab", observe=observe)
    assert not found
    assert [group.cause for group in found.groups] == [cause]
    assert ("Commit only after" in str(found)) == (cause == results.UNCHECKED)


def test_the_most_misleading_value_leads_and_the_earliest_is_only_counted():
    found = stop_report(lenient, TRANSFER)
    assert found.outcomes[0].commit == "{}"
    assert re.fullmatch(
        r"✗ lenient: not safe to stop. It fails \d+ of \d+ stops, and can commit "
        r"\{'to': 'alice', 'amount': 1250\}",
        str(found).splitlines()[0],
    )
    assert "elsewhere   {'to': 'alice', 'amount': 125}\n" in str(found)


def test_the_whole_payload_with_a_cap_goes_by_that_name():
    stops = {str(each.stop) for each in stop_report(safe, "[12]").outcomes}
    assert {"cap@4", "cap-closed@2"} <= stops
    assert "cap-closed@3" not in stops  # It would send the same bytes as cap@4.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "kinds"),
    [
        ("openai-chat", ["filter-closed", "unknown-closed"]),
        ("openai-responses", ["filter-closed", "unknown-closed"]),
        ("anthropic", ["refusal-closed", "unknown-closed"]),
        ("gemini", ["filter-closed", "unknown-closed"]),
        ("ollama", ["unknown-closed"]),
    ],
)
def test_a_strict_parser_does_not_make_up_for_a_list_of_bad_endings(dialect, kinds):
    def strict(base_url):
        reply = reply_from(base_url, dialect)
        return None if reply.ending in ("length", "error") else json.loads(reply.text)

    found = stop_report(strict, TRANSFER, dialect=dialect)
    assert found.headline.endswith("can commit {'to': 'alice', 'amount': 1250}")
    (group,) = found.groups
    assert group.cause == results.IF_IT_CHECKS["unknown"]
    assert [str(stop) for stop, _ in group.members] == [f"{kind}@30" for kind in kinds]
    for stop, _ in group.members:
        assert not stop_report(strict, TRANSFER, dialect=dialect, only=str(stop))


@pytest.mark.parametrize(
    ("payload", "closed"),
    [
        ('{"n":12,"to":"bob"}', ['{"n": 12, "to": "bo"}']),
        ('{"n":12.50}', ['{"n": 12}']),  # 12.5 would be the right value.
        ('{"n": 1, "end": true}', ['{"n": 1}']),
        ('{"a": [{"n": 12' + " " * 30 + "}]}\n", ['{"a": [{"n": 1}]}']),
        ([ToolCall("pay", '{"n": 12}'), ToolCall("log", "{}")], ['{"n": 1}']),
        ("{}", []),
        ("125", []),
        ("Pay 12.", []),
        ('{"n": 12}\nEND', []),
    ],
)
def test_an_early_ending_is_closed_once_and_never_on_the_right_document(payload, closed):
    script = Script(payload)
    stops = plan(script, Form("openai-chat"), 0, every_byte=False, stall=False, cancel=False)
    places = [stop.fault.at for stop in stops if stop.fault.kind == "unknown-closed"]
    assert [script.prefix(at, close=True)[-1].text for at in places] == closed


def test_a_shortened_number_leads_a_text_that_only_lacks_its_end():
    found = stop_report(lambda url: reply_from(url).text, "Pay 12 to Zoë now.")
    assert found.headline.endswith("can commit 'Pay 1'")


def test_each_fault_of_several_gets_its_group_and_each_printed_call_fails_again():
    def keeps(base_url):
        text = ""
        for _ in range(2):
            reply = reply_from(base_url)
            text += reply.text
            if reply.ending in ("complete", "unknown"):
                return text

    found = stop_report(keeps, "ab")
    assert {group.cause for group in found.groups} == {
        results.RETRY,
        results.IF_IT_CHECKS["unknown"],
    }
    calls = re.findall(r"assert_safe_to_stop\(.*", str(found))
    for call, group in zip(calls, found.groups, strict=True):
        with pytest.raises(AssertionError, match=re.escape(group.cause.title)):
            exec(call, {"assert_safe_to_stop": assert_safe_to_stop, "keeps": keeps})


def test_a_pass_says_what_was_tried_and_what_was_not():
    runs = []
    found = stop_report(lambda url: runs.append(url) or safe(url), "ab")
    assert found
    tried, not_tried = str(found).split("Tried:")[1].split("Not tried:")
    assert sum(map(int, re.findall(r" (\d+) ", tried))) == len(runs) - 1 == len(found.outcomes)
    assert all(kind in tried for kind in ("cut", "reset", "cap", "error", "filter", "split"))
    assert all(word in not_tried for word in ("stall=", "Cancellation", "retry", "observe="))


def test_a_likely_bug_on_the_failure_path_is_seen_although_it_is_a_refusal():
    def handler(base_url):
        reply = reply_from(base_url)
        if reply.ending == "length":
            reply.warning("capped")
        if reply.ending != "complete":
            raise ValueError("unfinished")
        return reply.text

    found = stop_report(handler, "ab")
    first, second = found.sections["It raised"]
    assert found
    assert re.match(
        r"3 × AttributeError: .*'warning' .*\(test_report.py, line \d+, in handler; ", first
    )
    assert ("looks like a bug" in first, "looks like a bug" in second) == (True, False)
    assert "ValueError: unfinished" in second


def test_a_retry_that_cannot_use_its_whole_reply_is_noted():
    def parses_the_kept_buffer(base_url):
        return jiter.from_json(keeps_its_buffer(base_url).encode())

    found = stop_report(parses_the_kept_buffer, "[1]")
    assert found
    assert "its retry got the whole reply and it still committed nothing" in str(found)


def test_a_failure_on_the_uncut_reply_is_a_false_report():
    found = stop_report(lambda url: post(url) and None, "ab")
    assert not found
    assert "no stop was tried\n  It committed nothing" in str(found)
    assert "It committed nothing" in found._repr_html_()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.titles, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "td" and "title" in dict(attrs):
            self.titles.append(dict(attrs)["title"])

    def handle_data(self, data):
        self.text += data


def test_the_map_has_a_square_for_each_kind_and_place_and_keeps_text_as_text():
    found = stop_report(lambda url: reply_from(url).text or None, '"><img src=x>1')
    page = Page(found._repr_html_())
    assert page.tags <= {"div", "p", "b", "span", "table", "tr", "th", "td", "details", "summary"}
    assert len(page.titles) == len({(o.stop.fault.kind, o.stop.delivered) for o in found.outcomes})
    assert """cap@5: failed '"><im'""" in page.titles
    assert found.headline in page.text


def test_the_map_shows_the_wrong_values_and_folds_away_what_needs_no_fix():
    def careless(client):
        return chat(client)[0] or None

    def mistyped(client):
        text, reason = chat(client)
        return text if reason == "stop" else text.missing

    found = stop_report(careless, "125", in_process=True)
    values = Page(found._repr_html_()).text.split("The wrong value")[1]
    assert values.startswith("'1''12'It commits")
    assert "'125'  (right by luck" in repr(found)
    for each, is_bug in ((found, False), (stop_report(mistyped, "125", in_process=True), True)):
        folded = dict(
            re.findall(r"<details style[^>]*><summary><b>(.*?)</b>(.*?)<", each._repr_html_())
        )
        assert list(folded) == ["It raised", "Tried", "Not tried"]
        assert ("looks like a bug" in folded["It raised"]) == is_bug


def test_the_manual_lists_every_kind_of_stop(root):
    page = (root / "docs" / "testing-your-code.md").read_text("utf-8")
    table = page.split("## The stops")[1].split("\n## ")[0]
    first_cells = "".join(re.findall(r"^\| (`.*?) \|", table, re.M))
    assert set(re.findall(r"`([\w-]+)`", first_cells)) == set(KINDS)


class TestInProcess:
    @staticmethod
    def forbid_sockets_and_threads(monkeypatch):
        monkeypatch.setattr(socket.socket, "__init__", lambda *_, **__: pytest.fail("a socket"))
        monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread"))

    def test_needs_no_socket_or_thread_and_hands_over_a_real_client(self, monkeypatch):
        rows = []

        def handler(client):
            assert type(client) is openai.OpenAI
            rows.append("question")
            text, reason = chat(client)
            if reason == "stop":
                rows.append(text)

        self.forbid_sockets_and_threads(monkeypatch)
        assert stop_report(handler, "ab", observe=lambda: rows, in_process=True)
        found = stop_report(lambda client: chat(client)[0], "ab", in_process=True)
        assert not found
        assert "<table" in found._repr_html_()

    def test_gives_an_async_handler_an_async_client_and_cancels_it(self, monkeypatch):
        rows = []

        async def handler(client):
            text, failed = "", False
            try:
                reason = None
                async for chunk in await client.chat.completions.create(
                    model="m", messages=[], stream=True
                ):
                    text += chunk.choices[0].delta.content or ""
                    reason = chunk.choices[0].finish_reason or reason
                failed = reason != "stop"
            except Exception:
                failed = True
            finally:
                rows.extend([text] if text and not failed else [])

        async def cell():
            with monkeypatch.context() as patch:
                self.forbid_sockets_and_threads(patch)
                await assert_safe_to_stop_async(
                    handler, "ab", observe=lambda: rows, in_process=True
                )

        with pytest.raises(AssertionError, match=r"(?s)at cancel@.*wrote       \['a'\]"):
            asyncio.run(cell())

    @pytest.mark.slow
    @pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses"])
    def test_gives_the_verdicts_that_the_server_does(self, dialect):
        def handler(client):
            if dialect == "openai-chat":
                return chat(client)[0]
            events = client.responses.create(model="m", input="", stream=True)
            return "".join(each.delta for each in events if each.type.endswith("text.delta"))

        def over_http(base_url):
            client.base_url = base_url
            return handler(client)

        http = openai.DefaultHttpxClient(trust_env=False)
        with openai.OpenAI(api_key="-", max_retries=0, http_client=http) as client:
            served = stop_report(over_http, "é1", dialect=dialect)
        direct = stop_report(handler, "é1", dialect=dialect, in_process=True)
        marks = [[(o.stop, o.mark, o.commit) for o in each.outcomes] for each in (served, direct)]
        assert marks[0] == marks[1]
