"""Every handler of the transfer quiz runs, on real clients and sockets, and the key is true."""

import csv
import io
import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from itertools import count
from socketserver import TCPServer
from types import SimpleNamespace

import httpx2 as httpx
import jiter
import openai
import pytest

from harness.endpoint import PracticeEndpoint
from harness.endpoint.practice.writer import MODEL
from harness.lessons.drill.handlers import WORDS
from harness.testing import Conversation, stop_report
from tests.sdks import load_no_certificates, sdk
from tools.build_quiz import FORMS, pages

ITEMS = {item["code"].split()[1].partition("(")[0]: item for f in FORMS.values() for item in f}
MESSAGES = [{"role": "user", "content": "Go."}]
THING = {"messages": MESSAGES, "question": "Why?", "url": "/", "show": lambda value: None}
REQUESTS = {"fill_form": {"messages": MESSAGES}, "save_label": {"input": "Go."}}
# For each handler that calls a model: its dialect, and its whole replies.
MODELS = {
    "save_summary": ("anthropic", ["Refund 12500"]),
    "fill_form": ("openai-chat", ['{"seats": 120}']),
    "save_notice": ("ollama", ["Gate 4120"]),
    "answer_customer": ("openai-chat", ["We owe you 75", "Refund"]),
    "save_label": ("openai-responses", ["Shelf 310"]),
}


class Unfinished(Exception):
    pass


def ask(client, prompt):
    messages = [{"role": "user", "content": prompt}]
    try:
        stream = client.chat.completions.create(model="m", messages=messages, stream=True)
        choices = [choice for chunk in stream for choice in chunk.choices]
    except openai.APIError as error:
        raise Unfinished from error
    if not any(choice.finish_reason == "stop" for choice in choices):
        raise Unfinished
    return "".join(choice.delta.content or "" for choice in choices)


def run(name, source, *, repaired=False, rows=None):
    """What the handler commits, when `source` is its client or its connection."""
    item, rows = ITEMS[name], [] if rows is None else rows
    lines = dict(enumerate(item["code"].splitlines(), 1))
    lines |= {int(number): line for number, line in item["repair"].items()} if repaired else {}
    names = {"csv": csv, "io": io, "json": json, "jiter": jiter, "httpx": httpx, "MODEL": MODEL}
    names |= {"ask": ask, "Unfinished": Unfinished, "time": SimpleNamespace(sleep=lambda s: None)}
    exec("\n".join(lines.values()), names)
    thing = SimpleNamespace(
        **THING, request={"model": "m", "stream": True, **REQUESTS.get(name, {})}
    )
    things = [thing] * (names[name].__code__.co_argcount - 2)
    names[name](source, *things, SimpleNamespace(save=rows.append, send=rows.append))
    return rows


@pytest.fixture(autouse=True)
def quick_clients(monkeypatch):
    load_no_certificates(monkeypatch)


def client_for(name, url):
    if MODELS[name][0] == "anthropic":
        return sdk("anthropic").Anthropic(base_url=url, api_key="unused", max_retries=0)
    if MODELS[name][0] == "ollama":
        return sdk("ollama").Client(host=url)
    return openai.OpenAI(base_url=url, api_key="unused", max_retries=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_the_take_home_test_agrees_with_the_key_and_passes_each_repair(name):
    (dialect, replies), is_safe = MODELS[name], "lines" not in ITEMS[name]
    assert all(f"`{reply}`" in ITEMS[name]["given"] for reply in replies)

    def report(repaired):
        def consumer(url):
            with client_for(name, url) as client:
                run(name, client, repaired=repaired, rows=rows)

        rows = []
        return stop_report(consumer, Conversation(*replies), dialect=dialect, observe=rows.copy)

    as_printed = report(repaired=False)
    assert as_printed.outcomes
    assert bool(as_printed) == is_safe, as_printed
    assert is_safe or report(repaired=True)


@pytest.mark.parametrize("name", ["save_summary", "save_notice"])
def test_a_token_cap_commits_what_the_key_says(name):
    item, (whole,) = ITEMS[name], MODELS[name][1]
    assert whole.startswith(item["arrives"])
    with (
        PracticeEndpoint(whole, faults=[f"cap@{len(item['arrives'])}"]) as endpoint,
        client_for(name, endpoint.url) as client,
    ):
        assert run(name, client) == item["saved"] != [whole]


def test_a_drop_also_earns_the_point_where_the_key_says_so():
    with (
        PracticeEndpoint("Refund 12500", faults=["cut@10"]) as endpoint,
        client_for("save_summary", endpoint.url) as client,
    ):
        assert run("save_summary", client) == ITEMS["save_summary"]["saved"]


def test_a_dropped_title_sends_the_email_twice():
    item, replies = ITEMS["answer_customer"], iter(MODELS["answer_customer"][1] * 2)
    with (
        PracticeEndpoint(lambda body: next(replies), faults=["ok", "cut", "ok", "ok"]) as endpoint,
        client_for("answer_customer", endpoint.url) as client,
    ):
        assert run("answer_customer", client) == item["saved"] == [item["arrives"]] * 2


def prices(arrives, repaired):
    ours, theirs = socket.socketpair()
    with ours, theirs, suppress(ValueError):
        theirs.sendall(arrives.encode())
        theirs.close()
        return run("import_prices", ours, repaired=repaired)
    return []


def test_a_closed_socket_commits_half_a_price_list():
    item, whole = ITEMS["import_prices"], "item,price\ntea,450\nrice,1200\nEND"
    assert whole.startswith(item["arrives"])
    assert prices(whole, False) == prices(whole, True) == [{"tea": 450, "rice": 1200}]
    assert prices(item["arrives"], False) == item["saved"] != prices(whole, False)
    assert [cut for cut in range(len(whole)) if prices(whole[:cut], True)] == []


@contextmanager
def serving(*responses):
    """A client of a server that sends these in turn: a status, a body, and how much of it."""
    turns = count()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, size = responses[next(turns)]
            head = f"HTTP/1.0 {status} Any\r\nContent-Length: {len(body)}\r\n\r\n"
            self.wfile.write((head + body[:size]).encode())

    with TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        try:
            with httpx.Client(base_url=url, trust_env=False) as http:
                yield http
        finally:
            server.shutdown()


def over_http(name, responses, *, repaired=False):
    with serving(*responses) as http, suppress(KeyError):
        return run(name, http, repaired=repaired)
    return []


def test_a_second_attempt_is_joined_to_the_first():
    name, whole = "save_transcript", "Meet at 1130"
    item, good = ITEMS[name], (200, whole, None)
    assert whole.startswith(item["arrives"])
    assert over_http(name, [good]) == [whole]
    assert over_http(name, [(200, whole, len(item["arrives"])), good]) == item["saved"] != [whole]
    for cut in range(len(whole)):
        assert over_http(name, [(200, whole, cut), good], repaired=True) == [whole]
    assert over_http(name, [(200, whole, 5)] * 3, repaired=True) == []


def test_a_failed_page_is_taken_for_the_last():
    name, failed = "sync_members", (503, '{"error": "busy"}', None)
    item, whole = ITEMS[name], [["ada", "bo", "cy"]]
    good = [
        (200, body, None) for body in (item["arrives"], '{"members": ["cy"]}', '{"members": []}')
    ]
    assert over_http(name, good) == over_http(name, good, repaired=True) == whole
    assert over_http(name, [good[0], failed]) == item["saved"] != whole
    assert not any(over_http(name, [*good[:n], failed], repaired=True) for n in range(3))


def test_the_forms_match_and_no_handler_is_left_out():
    assert ITEMS.keys() == {*MODELS, "import_prices", "save_transcript", "sync_members"}
    assert not ITEMS.keys() & {service["name"] for service in WORDS["services"]}
    kinds = [sorted((item["kind"], "lines" in item) for item in form) for form in FORMS.values()]
    assert kinds[0] == kinds[1]
    for item in (item for item in ITEMS.values() if "lines" in item):
        assert str(item["lines"][0]) in item["repair"]
        assert max(item["lines"]) <= len(item["code"].splitlines())


def test_the_sheets_are_up_to_date_and_a_form_gives_no_answer():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "run tools/build_quiz.py"
        assert any(item["kind"] in text for item in ITEMS.values()) == ("key" in path.name)
