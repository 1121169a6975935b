"""watch=, and a sweep with no payload."""

import gzip
import json
import random
import re
import sqlite3
import threading
import time
import uuid
from contextlib import closing
from functools import partial

import jiter
import pytest

from harness.testing import Conversation, assert_safe_to_stop, stop_report
from harness.testing.results import TOO_EARLY
from harness.wire import ToolCall
from tests.testing.consumers import ask, misses, reply_from, report, safe


@pytest.fixture(autouse=True)
def _no_wait_for_other_threads(monkeypatch):
    monkeypatch.setattr("harness.testing.uncut.SETTLE", 0)


@pytest.fixture
def notes(project):
    (path := project / "notes.txt").write_text("old notes\n")
    yield path
    assert path.read_text() == "old notes\n"


@pytest.fixture
def db(project):
    """The application keeps its connection open."""
    with closing(sqlite3.connect(project / "app.db", isolation_level=None)) as db:
        db.execute("create table log (id integer primary key, key, at, role, text, tokens)")
        db.execute("insert into log (role, text) values ('user', 'earlier')")
        yield db
        assert db.execute("select text from log").fetchall() == [("earlier",)]


def insert(db, role, text, tokens=None):
    row = (str(uuid.uuid4()), time.time(), role, text, tokens)
    db.execute("insert into log values (null, ?, ?, ?, ?, ?)", row)


@pytest.mark.parametrize("opens_first", [True, False])
def test_a_file_may_not_be_emptied_before_the_request(notes, opens_first):
    def consumer(url):
        if opens_first:
            notes.write_text("")
        if text := safe(url):
            notes.write_text(text)

    found = stop_report(consumer, "12", watch=[notes])
    assert [group.cause for group in found.groups] == [TOO_EARLY] * opens_first


def test_the_question_may_be_appended_before_the_request(notes):
    def consumer(read, url):
        with notes.open("a") as file:
            print("How much?", file=file, flush=True)
            if text := read(url):
                print(text, file=file)

    assert_safe_to_stop(partial(consumer, safe), "12", watch=[notes])
    text = report(partial(consumer, partial(misses, "cut")), "12", watch=["notes.txt"])
    assert "watch=['notes.txt'], only=" in text


@pytest.mark.parametrize("endings", [["complete"], ["complete", "length"]])
def test_a_database_is_judged_without_its_ids_times_and_token_counts(db, endings):
    def consumer(url):
        insert(db, "user", "How much?")
        reply = ask(url, stream_options={"include_usage": True})
        if reply.ending in endings and reply.text:
            insert(db, "assistant", reply.text, reply.output_tokens)

    found = stop_report(consumer, "12", watch=["app.db"])
    assert bool(found) == (endings == ["complete"]), found
    left_out = str(found).split("left out")[1].split("\n\n")[0]
    assert all(name in left_out for name in ("key", "at", "tokens"))


def test_a_second_insert_is_found_although_its_id_differs(db):
    def consumer(url):
        if text := safe(url):
            insert(db, "assistant", text)
            insert(db, "assistant", text)

    assert "It commits the same thing 2 times" in report(consumer, "12", watch=["app.db"])


@pytest.mark.parametrize(
    ("name", "line"),
    [("log.jsonl", '{{"id": {}, "text": "{}"}}\n'), ("log.csv", "{},{}\n"), ("{}.md", "{1}")],
)
def test_a_second_copy_is_found_although_it_is_numbered(project, name, line):
    def consumer(url):
        for number in (1, 2) if (text := safe(url)) else ():
            with (project / name.format(number)).open("a") as file:
                file.write(line.format(number, text))

    assert "It commits the same thing 2 times" in report(consumer, watch=[project])


@pytest.mark.parametrize("role", ["assistant", "pending"])
def test_a_row_that_waits_for_the_reply_must_say_so(db, role):
    def consumer(url):
        insert(db, role, "")
        if text := safe(url):
            db.execute("update log set role = 'assistant', text = ? where text = ''", [text])

    assert bool(stop_report(consumer, watch=["app.db"], only="429")) == (role == "pending")


def test_a_time_that_moves_on_only_later_is_no_failure(db):
    runs = []

    def consumer(url):
        runs.append(1)
        if text := safe(url):
            at = f"2027-01-01 10:00:0{len(runs) // 5 % 10}"
            db.execute("insert into log (at, text) values (?, ?)", [at, text])

    assert_safe_to_stop(consumer, "12", watch=["app.db"])


def test_a_time_that_moves_on_after_a_real_failure_adds_no_false_one(notes, monkeypatch):
    runs = []

    def consumer(url):
        runs.append(1)
        if text := misses("length", url):
            notes.write_text(f"{time.strftime('%H:%M', time.gmtime(time.time()))} {text}")

    monkeypatch.setattr(time, "time", lambda: 1e9 + 60 * (len(runs) > 12))
    found = stop_report(consumer, "12", watch=[notes])
    assert {each.stop.fault.kind for each in found.outcomes if each.failure} == {"cap"}


def test_an_index_that_is_written_anew_at_each_start_is_no_commit(project, notes):
    (index := project / "index.bin").write_bytes(b"\0")
    noise = random.Random(1)

    def consumer(url):
        index.write_bytes(b"\0" + noise.randbytes(40))
        if text := safe(url):
            notes.write_text(text)

    found = stop_report(consumer, "12500", watch=[project], only="cap@4")
    assert found, found
    assert "what varies by itself in index.bin" in str(found)


@pytest.mark.parametrize(("read", "is_safe"), [(safe, True), (partial(misses, "length"), False)])
def test_a_file_that_cannot_be_read_may_be_written_only_after_a_whole_reply(project, read, is_safe):
    noise = random.Random(1)

    def consumer(url):
        ask(url, "first")
        if text := read(url):
            (project / "out.gz").write_bytes(gzip.compress(text.encode()) + noise.randbytes(40))

    for stop, passes in (("2:cap@4", is_safe), ("2:split", True)):
        assert bool(stop_report(consumer, "12500", watch=[project], only=stop)) == passes


def test_watching_the_wrong_file_never_passes(notes):
    with pytest.raises(ValueError, match="Nothing that is watched changed"):
        assert_safe_to_stop(safe, "12", watch=[notes])
    assert "Nothing that is watched" in report(lambda url: safe(url) and None, "12", watch=[notes])


def test_a_file_that_only_a_stop_writes_is_seen(project):
    def consumer(url):
        if (reply := reply_from(url)).ending == "complete":
            return reply.text
        (project / "draft.txt").write_text(reply.text)

    assert "draft.txt" in report(consumer, "12", watch=[project])
    assert not list(project.iterdir())


def test_ctrl_c_leaves_the_files_as_they_were(notes):
    def consumer(url):
        notes.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        assert_safe_to_stop(consumer, watch=[notes])


def test_ctrl_c_waits_for_a_write_that_is_on_its_way(notes):
    timer = threading.Timer(0.3, notes.write_text, ["half"])

    def consumer(url):
        timer.start()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        assert_safe_to_stop(consumer, watch=[notes])
    timer.join()
    assert notes.read_text() == "old notes\n"


def tool(name, **properties):
    schema = {"type": "object", "properties": {k: {"type": v} for k, v in properties.items()}}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def agent(db, url, *, careless=()):
    """It has a harmless tool, and two that write. It trusts any call to a `careless` one."""
    tools = [tool("look", page="integer"), tool("pay", amount="integer"), tool("note", to="string")]
    messages = [{"role": "user", "content": "Pay."}]
    for _ in range(5):
        reply = ask(url, *messages, tools=tools)
        if not reply.tool_calls:
            return reply.text if reply.ending == "complete" else None
        (call,) = reply.tool_calls
        if call.name in careless:
            arguments = jiter.from_json(call.arguments.encode(), partial_mode="trailing-strings")
        elif reply.ending == "complete":
            arguments = json.loads(call.arguments)
        else:
            return None
        if call.name != "look":
            insert(db, call.name, json.dumps(arguments))
        messages.append({"role": "assistant", "tool_calls": [{"function": {"name": call.name}}]})
        messages.append({"role": "tool", "content": "done"})


@pytest.mark.slow
@pytest.mark.parametrize("careless", ["pay", "note"])
def test_with_no_payload_each_tool_of_an_agent_is_tried(db, careless):
    consumer = partial(agent, db, careless=[careless])
    text = report(consumer, watch=["app.db"])
    assert f"ToolCall({careless!r}, " in text
    with pytest.raises(AssertionError, match="not safe to stop"):
        exec(text.splitlines()[-1].strip(), globals() | locals())


@pytest.mark.slow
def test_a_safe_agent_passes_and_its_replies_can_be_pasted_as_the_payload(db):
    found = stop_report(partial(agent, db), watch=["app.db"])
    assert found, found
    written = eval(re.search("replies +(.*)", str(found))[1], {**globals(), "ToolCall": ToolCall})
    assert isinstance(written, Conversation)
    assert written.turns == (ToolCall("pay", '{"amount": 12500}'), "It is 12500.")
    again = stop_report(partial(agent, db), written, watch=["app.db"])
    assert [each.stop for each in again.outcomes] == [each.stop for each in found.outcomes]
    assert sum("passed one stop of each kind" in line for line in found.not_tried) == 2


def test_one_tool_call_is_a_whole_payload_for_an_agent(db):
    options = {"tool": "pay", "watch": ["app.db"], "only": "2:cap@1"}
    found = stop_report(partial(agent, db), {"amount": 5}, **options)
    assert (bool(found), found.payloads) == (True, ['{"amount": 5}', "It is 12500."])


def test_with_no_payload_the_reply_fits_the_schema_in_any_dialect():
    schema = {"type": "object", "properties": {"total": {"type": "integer"}}}
    body = json.dumps({"format": schema}).encode()
    found = stop_report(partial(safe, dialect="ollama", body=body))
    assert (bool(found), found.payloads) == (True, ['{"total": 12500}'])


def test_a_schema_that_nothing_fits_asks_for_a_payload():
    with pytest.raises(ValueError, match=r"request 1, since .* Give a payload"):
        assert_safe_to_stop(
            partial(safe, dialect="ollama", body=b'{"format": {"enum": []}}'), only="cap"
        )
