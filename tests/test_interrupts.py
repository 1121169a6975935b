"""Ctrl-C ends each long wait.

On Windows it cannot end a wait for a lock. Nor can `interrupt_main` on any system, so these
tests press Ctrl-C with that.
"""

import _thread
import signal
import sys
import threading

import pytest

from harness import Ending, StreamGate
from harness.grading.check import check
from harness.grading.scoring import steps
from harness.grading.scoring.kernels.execute import Stopping
from harness.jobs import StopButton, run_with_retries
from tests.grading.notebooks import CUT, grade, solved, write_tree
from tests.processes import wait_for


@pytest.fixture(autouse=True)
def _as_in_a_terminal():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def press_ctrl_c_once_main_waits():
    def waiting():
        code = sys._current_frames()[threading.main_thread().ident].f_code
        return (code.co_filename, code.co_qualname) == (threading.__file__, "Condition.wait")

    for _ in range(5):  # Starting a thread waits too, but only for a moment.
        wait_for(waiting)
        threading.Event().wait(0.05)
    _thread.interrupt_main()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["grade", "check"])
def test_while_a_notebook_runs(command, tmp_path, monkeypatch):
    folder = write_tree(tmp_path / "ada", {f"{CUT}.ipynb": solved(CUT).data})
    told_to_stop = []

    def run_until_told(plan, files, kernels, seconds, deadline):
        press_ctrl_c_once_main_waits()
        told_to_stop.append(kernels.stopping.wait(30))
        raise Stopping

    monkeypatch.setattr(steps, "run", run_until_told)
    if command == "grade":
        assert grade(folder, tmp_path / "out") == 130
    else:
        with pytest.raises(KeyboardInterrupt):
            check([folder / f"{CUT}.ipynb"])
    assert told_to_stop == [True]


def test_between_two_attempts():
    stop = StopButton()
    gives_up = threading.Timer(30, stop.press)
    gives_up.start()
    threading.Thread(target=press_ctrl_c_once_main_waits).start()
    with pytest.raises(KeyboardInterrupt):
        run_with_retries(
            lambda _: [Ending.cut], "", lambda: StreamGate([]), backoff=120, max_wait=120, stop=stop
        )
    gives_up.cancel()
    assert not stop.pressed
