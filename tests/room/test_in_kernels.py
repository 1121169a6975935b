"""Real kernels, and the real commands, in the folder of a student who has joined."""

import socket
import subprocess
import sys

import nbformat
import pytest

from harness.course.hand_in import hand_in
from tests.grading.notebooks import CUT, WRONG_REPLAY, answer, grade, snapshot, solved, write_tree
from tests.kernels import run, shown
from tests.room.rooms import Kernel, fetch, running_room, words

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course]

IMPORTS = "from harness.classroom import *"
FAILS = "try:\n    check('replay')\nexcept CheckFailed:\n    pass"


def in_a_kernel(folder, **cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(IMPORTS)])
    return run(notebook, folder, offline=False, extra=list(cells.items()))


def until(room, text):
    """A cell that waits for the board to say this."""
    return (
        "from tests.room.rooms import *\n"
        f"wait_for(lambda: {text!r} in words(fetch({room.board!r})[1]), 60)"
    )


def test_one_join_serves_every_kernel_and_a_restarted_room_catches_up(tmp_path):
    work = write_tree(tmp_path / "work", {f"{CUT}.ipynb": solved(CUT).data})
    with running_room(tmp_path) as room:
        first = in_a_kernel(
            work,
            join=f"join({room.join!r}, 'Zoë')",
            wrong=WRONG_REPLAY,
            **{f"check-{n}": FAILS for n in range(3)},
            hint="hint('replay')",
            seen=until(room, "Zoë 3 times, 1 hint replay : Overshooting the cut"),
        )
        assert shown(first, "join").startswith(
            "You are in the room as Zoë.\nThe room gets the name"
        )
        room.kill()

    second = in_a_kernel(work, right=answer("replay"), check="check('replay')")
    assert shown(second, "check").startswith("✓ replay")
    assert "stderr" not in str(second)

    with running_room(tmp_path) as room:
        assert "0 of 1 have passed" in words(fetch(room.board)[1])
        third = in_a_kernel(
            work, asks="predict('cut')", seen=until(room, "1 of 1 have passed"), leave="leave()"
        )
        assert shown(third, "leave") == "You are not in a room, and nothing is sent.\n"
        room.shows("Everyone: 0")
    assert list((work / ".progress" / "room").iterdir()) == []


@pytest.fixture
def silent_room(tmp_path):
    """It takes connections and never answers. The student in `work/` has joined it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        link = f"http://127.0.0.1:{listener.getsockname()[1]}/bcdf-2345"
        Kernel(tmp_path / "work" / ".progress" / "room").join(link, "Ada", {})
        yield listener


def test_a_check_does_not_wait_for_a_room_that_never_answers(silent_room, tmp_path):
    never_gives_up = "from harness.room.student import installed; installed.TIMEOUT = None"
    checks = {f"check-{n}": "check('replay')" for n in range(3)}
    done = in_a_kernel(
        tmp_path / "work",
        patient=never_gives_up,
        right=answer("replay"),
        **checks,
        more="hint('gate')",
    )
    assert all(shown(done, name).startswith("✓ replay") for name in checks)
    assert (tmp_path / "work" / ".progress" / "room" / "task-gate.json").exists()


def test_check_hand_in_grade_and_validate_send_nothing(silent_room, tmp_path, capsys):
    work, membership = (
        tmp_path / "work",
        Kernel(tmp_path / "work" / ".progress" / "room").membership,
    )
    draft = solved(CUT).prepend(
        "replay", f"from harness.classroom import *\njoin({membership.link!r}, 'Bo')"
    )
    write_tree(work, {f"{CUT}.ipynb": draft.data})
    before = snapshot(work / ".progress" / "room")

    def command(*arguments):
        options = {"cwd": work, "capture_output": True, "encoding": "utf-8"}
        return subprocess.run([sys.executable, "-m", *arguments], **options).stdout

    assert "Success!" in command("nbgrader", "validate", f"{CUT}.ipynb")
    assert "Score: 10 / 100" in command("harness", "check", str(work))
    hand_in("ada", work, out=tmp_path / "in")
    assert "Score: 10 / 100" in capsys.readouterr().out
    assert b"seat.json" not in (tmp_path / "in" / "half-sentence-ada.zip").read_bytes()
    assert grade(tmp_path / "in", tmp_path / "out") == 0

    silent_room.setblocking(False)
    with pytest.raises(BlockingIOError):
        silent_room.accept()
    assert snapshot(work / ".progress" / "room") == before
