"""From one class to the next: the real server and notebooks' own code, on the test's clock."""

import asyncio
import contextlib
import re
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from tornado.netutil import bind_sockets

from harness.lessons.checking.report import Failure, Report
from harness.room.board.drawing import Pages
from harness.room.board.file import RoomFile
from harness.room.board.server import LimitedServer, application
from harness.room.student import attendance
from tests.processes import wait_for
from tests.room.rooms import OVERSHOOT, Kernel, RunningRoom, fetch, words

pytestmark = pytest.mark.shipped_course
PASSED = Report("replay", None, "passed", 5, 5)
FAILED = Report("gate", None, "failed", 1, 5, Failure("", OVERSHOOT, *[""] * 6))
NEXT_DAY = 1200


class Clock:
    minute = 0.0

    def time(self):
        self.minute += 1e-4
        return 1e9 + 60 * self.minute

    monotonic = time


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(attendance, "time", clock := Clock())
    monkeypatch.setattr("harness.room.board.drawing.FRESH", -1)
    return clock


@contextlib.contextmanager
def served(path, clock):
    made, sockets = SimpleNamespace(stop=None), bind_sockets(0, "127.0.0.1")
    base = f"http://127.0.0.1:{sockets[0].getsockname()[1]}"

    async def serve():
        with contextlib.closing(RoomFile(path)) as file:
            server = LimitedServer(application(Pages(file, clock.time, "link"), ""))
            server.add_sockets(sockets)
            made.links, made.stop = file.room.links, threading.Event()
            await asyncio.to_thread(made.stop.wait)
            server.stop()
            await server.close_all_connections()

    thread = threading.Thread(target=asyncio.run, args=[serve()])
    thread.start()
    wait_for(lambda: made.stop)
    try:
        yield RunningRoom(
            f"{base}/{made.links.code}", f"{base}/board/{made.links.board}", None, None
        )
    finally:
        made.stop.set()
        thread.join()


def says(room, part=None, page=""):
    return words(fetch(room.board + page)[1], part)


@pytest.fixture
def room(tmp_path, clock):
    with served(tmp_path / "room.db", clock) as room:
        yield room


@pytest.fixture
def ada(room, clock, tmp_path):
    """At minute 12 she has passed `replay`, is stuck on `gate`, and has asked for help."""
    ada = Kernel(tmp_path / "ada")
    room.press("start")
    ada.join(room.join, "Ada Lovelace", {})
    ada.voted("cut", "B")
    clock.minute = 7
    ada.checked(PASSED)
    room.press("reveal cut")
    clock.minute = 12
    for _ in range(3):
        ada.checked(FAILED)
    ada.hinted("gate")
    ada.ask(asking=True)
    ada.posts()
    assert "Ada Lovelace 3 times, 1 hint" in says(room, "stuck")
    return ada


def test_after_helped_the_bar_says_so_in_each_notebook(room, ada, clock, tmp_path):
    other = Kernel(tmp_path / "ada")
    assert room.press(room.button("helped")) == 200
    clock.minute += 0.1
    ada.posts()
    other.posts()
    assert ada.status == other.status
    assert ada.status.startswith("A helper has taken your call.")
    assert says(room, "waiting") == "Asked for help: nobody"
    other.ask(asking=True)
    other.posts()
    assert "Ada Lovelace waiting 0 min" in says(room, "waiting")


def test_joining_the_same_class_again_loses_nothing(room, ada):
    before = says(room, page="/timings")
    ada.join(room.join, "Ada L", {"task-replay": "passed"})
    ada.posts()
    assert says(room, page="/timings") == before
    ada.checked(FAILED)
    ada.posts()
    assert "Ada L 4 times" in says(room, "stuck")
    assert "Ada L waiting" in says(room, "waiting")


@pytest.mark.parametrize("route", ["another room", "new class", "new class, after a refusal"])
def test_a_laptop_brings_only_its_passes_and_votes(room, ada, clock, tmp_path, route):
    clock.minute = 30
    with served(tmp_path / "other.db", clock) as other:
        if route == "another room":
            room = other
        else:
            room.press(room.button("new"))
        if route.endswith("refusal"):
            ada.poll_at = 0.0  # as the cell that joins does
            ada.posts()
            assert ada.status.startswith("That class has ended.")
            assert "Everyone: 0" in says(room, "everyone")
        room.press("start")
        ada.join(room.join, "Ada", {})
        ada.posts()
        assert ada.status == "You are in the room as Ada."
        assert "help: nobody Failed the same way 3 times or more: nobody" in says(room)
        assert "Ada ✓○○" in says(room, "everyone")
        assert "1 of 1 have voted" in says(room, "votes")
        ada.checked(FAILED)
        ada.posts()
        assert "or more: nobody" in says(room, "stuck")
        timings = says(room, "class-1", "/timings")
        assert "replay 5 – – 9 – – 1 1 0 0 0 gate 11 – – 21 – – 1 0 0 1 0 " in timings


def test_new_class_acts_once_and_keeps_the_timings_but_no_name(tmp_path, clock):
    with served(tmp_path / "room.db", clock) as room:
        for number, name in enumerate(("Ada Lovelace", "Grace Hopper"), 1):
            room.press("start")
            (student := Kernel(tmp_path / str(number))).join(room.join, name, {})
            clock.minute += 3 * number
            student.checked(PASSED)
            student.posts()
            if number == 1:
                table = says(room, "class-1", "/timings").partition(": ")[2]
                first = room.button("new")
            assert room.press(first) == 200
        assert "Grace Hopper" in says(room, "everyone")
        room.press(room.button("new"))
        room.press(room.button("new"))
    assert not re.search(
        b"Lovelace|Hopper", b"".join(map(type(tmp_path).read_bytes, tmp_path.glob("room.db*")))
    )
    with served(tmp_path / "room.db", clock) as again:
        assert again.board.endswith(room.board[-32:])
        assert "The clock has not started." in says(again, "clock")
        assert "replay 5 6.0" in says(again, "class-1", "/timings")
        assert says(again, "class-2", "/timings").endswith(table)
        assert "replay 5 3.0" in table


class TestTheNextDay:
    @pytest.fixture(autouse=True)
    def next_day(self, ada, clock):
        clock.minute = NEXT_DAY

    def test_it_asks_and_shows_nothing_of_yesterday_even_if_a_laptop_writes(self, room, ada):
        ada.checked(replace(PASSED, task="gate"))
        ada.posts()
        for page in (says(room), words(fetch(room.screen)[1])):
            assert "The last class is over." in page
            assert "New class Go on with the last class" in page
            assert not re.search("Ada|Minute|Right", page)

    def test_going_on_brings_all_back(self, room, ada):
        ada.checked(replace(PASSED, task="gate"))
        ada.posts()
        room.press(room.button("resume"))
        ada.posts()
        assert "Ada Lovelace ✓✓○" in says(room, "everyone")
        assert "Minute 1200 of 90. 1179 minutes behind." in says(room, "clock")

    def test_one_who_came_before_the_instructor_is_in_the_new_class(
        self, room, ada, clock, tmp_path
    ):
        (early := Kernel(tmp_path / "early")).join(room.join, "Early Bird", {})
        early.posts()
        assert early.status.startswith("The room is waiting for the instructor")
        clock.minute += 5
        room.press(room.button("new"))
        for each in (early, ada):
            each.posts()
        assert says(room, "everyone").endswith("tasks Early Bird ○○○○○○○○○○")
        assert "Right" not in words(fetch(room.screen)[1])
