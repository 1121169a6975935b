"""What the board and the terminal say when the room's file fails, and what is kept."""

import shutil
import sys
from contextlib import closing

import psutil
import pytest

from harness.room.board.file import RoomFile
from tests.processes import wait_for
from tests.room.rooms import Sender, running_room

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="It limits, or deletes, an open file."),
]
STORED = (200, "stored")


def tells(room, text):
    room.shows(text, "file")
    wait_for(lambda: text in room.log.read_text(encoding="utf-8"))


def kept(path):
    with closing(RoomFile(path)) as file:
        lesson = file.room.lesson
    return [student.name for student in lesson.students.values()], lesson.moves[-1].target


def test_a_full_disk_is_said_and_nothing_is_lost_once_there_is_space(tmp_path):
    with running_room(tmp_path) as room:
        assert Sender(room.join, "Ada").send() == STORED
        server = psutil.Process(room.process.pid)
        before = server.rlimit(psutil.RLIMIT_FSIZE)
        server.rlimit(psutil.RLIMIT_FSIZE, (2048, before[1]))  # enough for the log alone
        assert Sender(room.join, "Bo").send() == (503, "not now")
        assert room.press("task gate") == 200
        tells(room, "The room cannot write its file")
        room.shows("gate 0 of 2 have passed", "share")
        server.rlimit(psutil.RLIMIT_FSIZE, before)
        room.shows("cannot write", shown=False)
        wait_for(lambda: "file is in order" in room.log.read_text(encoding="utf-8"))
        room.kill()
    assert room.log.read_text(encoding="utf-8").count("cannot write") == 1
    assert kept(tmp_path / "room.db") == (["Ada", "Bo"], "gate")


def test_a_file_that_has_gone_is_said_and_written_again(tmp_path):
    with running_room(tmp_path, "--file", "class/room.db") as room:
        assert Sender(room.join, "Ada").send() == STORED
        room.press("task gate")
        (tmp_path / "class").rename(tmp_path / "bin")
        shutil.rmtree(tmp_path / "bin")
        tells(room, "The room's file had gone")
        assert Sender(room.join, "Bo").send() == STORED
        room.kill()
    assert kept(tmp_path / "class" / "room.db") == (["Ada", "Bo"], "gate")
    assert (tmp_path / "class" / "room.db").stat().st_mode & 0o077 == 0


def test_another_file_in_its_place_is_said_and_left_alone(tmp_path):
    with running_room(tmp_path) as room:
        (tmp_path / "other").write_bytes(b"Name,Mark\n")
        (tmp_path / "other").replace(tmp_path / "room.db")
        tells(room, "another file has taken its place")
        assert Sender(room.join, "Ada").send() == (503, "not now")
    assert (tmp_path / "room.db").read_bytes() == b"Name,Mark\n"


def test_the_terminal_says_when_the_last_class_is_over(tmp_path):
    with closing(RoomFile(tmp_path / "room.db")) as file:
        file.room.press("start", 1e9)
        file.save()
    with running_room(tmp_path) as room:
        assert "The last class is over." in room.log.read_text(encoding="utf-8")
        room.shows("September 2001", "over")
