"""What a student's notebooks send, and what they do when the room does not answer."""

import json
import time
from dataclasses import asdict, replace
from types import SimpleNamespace

import pytest

from harness.lessons.checking.report import Failure, Report
from harness.room.records import Record
from harness.room.student import attendance as module
from harness.room.student.attendance import LASTS, PAUSE, POLL, RETRY
from tests.room.rooms import OVERSHOOT, STORED, Kernel

LINK = "http://192.168.1.20:8643/bcdf-2345"
PASSED = Report("replay", None, "passed", 5, 5)
FAILED = Report("replay", None, "failed", 1, 5, Failure("SECRET", OVERSHOOT, *["SECRET"] * 6))


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def ada(tmp_path):
    kernel = Kernel(tmp_path)
    kernel.join(LINK, "Ada", {})
    kernel.sends()
    return kernel


def test_without_joining_nothing_is_kept_or_sent(tmp_path):
    kernel = Kernel(tmp_path / "room")
    kernel.checked(FAILED)
    kernel.hinted("replay")
    kernel.voted("cut", "A")
    kernel.ask(asking=True)
    kernel.leave()
    assert kernel.sends() is None
    assert list(tmp_path.iterdir()) == []


def test_a_message_holds_exactly_what_the_notice_says(ada):
    ada.checked(FAILED)
    ada.checked(FAILED)
    ada.hinted("replay")
    ada.voted("cut", "A")
    ada.voted("cut", "B")
    ada.sends()
    sent = asdict(ada.message)
    assert sent.keys() == {"version", "token", "name", "now", "records"}
    task, vote = sent["records"].pop("task-replay"), sent["records"].pop("vote-cut")
    assert list(task) == ["at", "done_at", "result", "mistake", "repeats", "fails", "hints"]
    assert list(task.values())[2:] == ["failed", OVERSHOOT, 2, 2, 1]
    assert list(vote.values())[2:] == ["A", "", 0, 0, 0]
    assert sent["records"] == {}
    assert "SECRET" not in json.dumps(asdict(ada.message))
    assert ada.sends() is None


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        b"<html>Sign in to the Wi-Fi",
        b"[]",
        b'{"ok": true}',
        b'{"room": "not now", "why": "Full."}',
    ],
)
def test_only_the_rooms_own_word_counts_as_stored(ada, reply):
    ada.checked(FAILED)
    assert ada.sends(reply).keys() == {"task-replay"}
    ada.checked(PASSED)
    assert ada.sends(reply)["task-replay"].result == "passed"
    assert ada.pause == RETRY
    assert "it will catch up" in ada.status
    record = ada.sends()["task-replay"]
    assert (record.result, record.fails, ada.pause) == ("passed", 1, PAUSE)
    assert (ada.status, ada.sends()) == ("You are in the room as Ada.", None)


def test_a_check_while_a_message_is_on_its_way_is_sent_next(ada):
    ada.checked(FAILED)
    outgoing = ada.next_message()
    ada.checked(PASSED)
    ada.answered(*outgoing, STORED)
    assert ada.sends()["task-replay"].result == "passed"


def test_another_notebook_is_the_same_student_and_sends_what_the_first_could_not(ada, tmp_path):
    ada.checked(FAILED)
    other = Kernel(tmp_path)
    other.checked(FAILED)
    assert other.sends()["task-replay"].repeats == 2
    assert (other.message.token, other.message.name) == (ada.message.token, "Ada")


def test_a_token_is_for_one_room_however_its_link_is_typed(ada):
    tokens = [ada.membership.token]
    for link in ("localhost:8643/BCDF2345", "http://192.168.1.20:8643/bcdf-2346"):
        ada.join(link, "Ada L", {})
        tokens.append(ada.membership.token)
    assert tokens[0] == tokens[1] != tokens[2]


def test_leaving_reaches_a_room_that_was_down_and_then_nothing_is_left(ada, tmp_path):
    ada.checked(FAILED)
    Kernel(tmp_path).leave()
    ada.checked(PASSED)
    assert (ada.sends(b""), ada.message.name) == ({}, "")
    assert "when it hears so" in ada.status
    assert ada.sends() == {}
    assert (ada.sends(), list(tmp_path.iterdir())) == (None, [])


def test_a_wrong_link_is_said_once_and_not_tried_again(tmp_path):
    kernel = Kernel(tmp_path)
    kernel.join(LINK, "Ada", {})
    kernel.sends(b'{"room": "refused", "why": "No room has this link."}')
    kernel.checked(PASSED)
    assert kernel.sends() is None
    assert kernel.status == "No room has this link. You are not in a room, and nothing is sent."


def test_a_task_that_the_room_lacks_does_not_hold_back_the_others(ada):
    ada.checked(PASSED)
    ada.hinted("gate")
    ada.sends(b'{"room": "unknown ids", "ids": ["task-gate"]}')
    assert ada.sends().keys() == {"task-replay"}


def test_help_is_not_called_heard_until_it_is_and_the_bar_says_when_a_helper_comes(ada, clock):
    ada.ask(asking=True)
    ada.sends(b"")
    assert ada.status == "The room does not answer. Please raise your hand."
    ada.sends()
    assert ada.status.startswith("The helpers have been told.")
    assert (ada.sends(), ada.rest()) == (None, POLL)
    clock.now += POLL + 0.1
    assert ada.sends(b'{"room": "stored", "waiting": false}') == {}
    assert ada.status.startswith("A helper has taken your call.")
    clock.now += 60
    assert (ada.sends(), ada.rest()) == (None, None)
    ada.checked(PASSED)
    assert ada.status == "You are in the room as Ada."


def test_another_room_is_sent_only_passes_and_votes_with_no_time(ada):
    ada.checked(FAILED)
    ada.checked(PASSED)
    ada.checked(FAILED)
    ada.hinted("gate")
    ada.voted("cut", "B")
    ada.ask(asking=True)
    ada.join(LINK.replace("2345", "2346"), "Ada", {})
    sent = {key: replace(record, at=0) for key, record in ada.sends().items() if key != "joined"}
    assert sent == {"task-replay": Record(0, 0, "passed"), "vote-cut": Record(0, 0, "B")}
    assert ada.status == "You are in the room as Ada."


def test_a_day_later_nothing_is_sent_and_a_new_class_starts_clean(ada, clock):
    ada.checked(PASSED)
    clock.now += LASTS + 1
    ada.checked(FAILED)
    assert ada.sends() is None
    ada.join(LINK, "Ada", {"task-gate": "passed"})
    assert ada.sends().keys() == {"joined", "task-gate"}


def test_a_clock_that_is_put_back_does_not_hide_a_check(ada, clock):
    joined = ada.message.records["joined"].at
    ada.checked(FAILED)
    first = ada.sends()["task-replay"].at
    clock.now -= 3600
    ada.checked(PASSED)
    ada.hinted("gate")
    sent = ada.sends()
    assert sent["task-replay"].at > first
    assert sent["task-gate"].at > joined  # or the room would take it for work before joining


@pytest.mark.parametrize(
    "text", [b"", b"[]", b"\xff", b'{"version": 2}', b'{"version": 1, "x": 0}']
)
def test_a_damaged_membership_is_no_membership_and_joining_mends_it(ada, tmp_path, text):
    (tmp_path / "seat.json").write_bytes(text)
    assert ada.membership is None
    ada.join(LINK, "Ada", {})
    assert ada.name == "Ada"


@pytest.mark.parametrize(
    "typed", [f" {LINK}\n", f"Join: {LINK}", f"Join {LINK}", LINK[7:], f"{LINK}/"]
)
def test_a_link_is_taken_as_people_copy_it(ada, typed):
    ada.join(typed, "  Ada   Lovelace ", {})
    assert (ada.membership.link, ada.name) == (LINK, "Ada Lovelace")


@pytest.mark.parametrize(
    ("link", "name", "message"),
    [
        ("bcdf-2345", "Bo", "not a join link"),
        (f"http://127.0.0.1:8643/board/{'a' * 32}", "Bo", "not a join link"),
        ("file:///bcdf-2345", "Bo", "not a join link"),
        (LINK, " ", "Give a name"),
        (LINK, "x" * 41, "Give a name"),
    ],
)
def test_a_wrong_link_or_name_changes_nothing(ada, link, name, message):
    with pytest.raises(ValueError, match=message):
        ada.join(link, name, {})
    assert (ada.membership.link, ada.name) == (LINK, "Ada")
