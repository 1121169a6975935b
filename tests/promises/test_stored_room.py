"""A room that a release saved opens whole, and so do a student's files and their letter."""

import json
import shutil
import socket
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pytest

from harness.lessons.plan import SLOTS
from harness.room.board.file import RoomFile
from harness.room.board.reading import timings
from tests.room.rooms import Kernel, fetch, running_room

ZOE = "Zoë, by the window"
# For each record: its result, its mistake, how many fails and hints, and the minute it was done.
RECORDS = {
    "Ada": {
        "joined": ("", "", 0, 0, 0.5),
        "vote-cut": ("B", "", 0, 0, 1),
        "task-replay": ("passed", "replay.overshoot", 1, 1, 6),
    },
    ZOE: {
        "joined": ("", "", 0, 0, 0.5),
        "vote-cut": ("A", "", 0, 0, 2),
        "task-replay": ("passed", "", 0, 0, 5),
        "task-terminator": ("passed", "", 0, 0, 9),
        "task-gate": ("failed", "", 1, 0, None),
        "help": ("asked", "", 0, 0, None),
    },
}


@pytest.fixture
def kept(tmp_path):
    return shutil.copytree(Path(__file__).parent / "ce51206" / "room", tmp_path / "room")


@pytest.fixture
def letter(kept):
    return json.loads((kept / "letter.json").read_bytes())


def facts(records):
    """The minutes count from joining, which was at minute 0.5."""
    start = records["joined"].done_at - 30
    minutes = {key: r.done_at and round((r.done_at - start) / 60, 1) for key, r in records.items()}
    return {
        key: (r.result, r.mistake, r.fails, r.hints, minutes[key]) for key, r in records.items()
    }


def stored(folder):
    """It is saved in today's format, and then read again."""
    with closing(RoomFile(folder / "room.db")) as file:
        file.save()
    with closing(RoomFile(folder / "room.db")) as again:
        assert (file.failure, again.room) == ("", file.room)
    return again.room.lesson


def students(room):
    return [(each.name, facts(each.records), each.is_waiting) for each in room.students.values()]


def test_a_room_keeps_its_students_votes_and_call_for_help(kept):
    assert students(stored(kept)) == [("Ada", RECORDS["Ada"], False), (ZOE, RECORDS[ZOE], True)]


def test_a_room_keeps_its_place_and_its_timings(kept):
    room = stored(kept)
    assert [(task, round(minute)) for task, minute in room.route] == [("replay", 0), ("gate", 12)]
    assert room.is_revealed("cut")
    assert {
        each.task: (each.tried, each.passed, each.fails, each.hints, list(map(round, each.minutes)))
        for each in timings(room)
        if each.tried
    } == {"replay": (2, 2, 1, 1, [3, 5]), "gate": (1, 0, 1, 0, []), "terminator": (1, 1, 0, 0, [4])}


@pytest.mark.shipped_course
def test_a_whole_class_keeps_each_finish_though_its_tasks_had_another_order(kept):
    order = "replay gate save fool finish_reason terminator sweep commit_once retry live_pieces"
    finished = {task: 8.0 * n for n, task in enumerate(order.split(), 1)}
    lesson = {"task": "mend", "started": 1e9, "finished": finished, "revealed": [], "held": 0.0}
    with closing(sqlite3.connect(kept / "room.db")) as db, db:
        db.execute("UPDATE room SET json = ? WHERE part = 'lesson'", [json.dumps(lesson)])
    left = {each.task: each.left for each in timings(stored(kept))}
    assert left == dict.fromkeys(SLOTS) | finished


def test_a_students_files_keep_their_seat_and_their_records(kept, letter):
    with patch("time.time", return_value=letter["now"]):  # A seat lasts for a day.
        student = Kernel(kept / "student")
        assert (student.name, student.call) == (ZOE, "asked")
        assert facts(student.sends()) == RECORDS[ZOE]
    assert student.message.token == letter["token"]


def test_a_new_room_takes_a_released_notebooks_letter(letter, tmp_path):
    with running_room(tmp_path) as room:
        status, reply = fetch(room.join, json.dumps(letter))
    since = letter["records"]["joined"]["at"]
    assert (status, json.loads(reply)) == (200, {"room": "stored", "waiting": True, "since": since})
    assert students(stored(tmp_path)) == [(ZOE, RECORDS[ZOE], True)]


@pytest.mark.slow
def test_a_saved_room_keeps_its_links_and_knows_who_writes(kept, letter):
    with socket.create_server(("127.0.0.1", 0)) as free:  # The saved port may be in use here.
        port = free.getsockname()[1]
    with running_room(kept, port=port) as room:
        assert room.join.endswith("/kgr3-8ztr")
        assert room.board.endswith("/board/0c62e808c176a6ca069458065eb364a7")
        assert room.press("resume") == 200
        assert fetch(room.join, json.dumps(letter | {"name": "Zoë, at the back"}))[0] == 200
    assert [name for name, *_ in students(stored(kept))] == ["Ada", "Zoë, at the back"]
