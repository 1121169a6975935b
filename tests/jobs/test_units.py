import os
import random
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest

from harness import Ending
from harness.jobs import AlreadyRunning, DamagedState, run_units


@dataclass
class Page:
    number: int


@pytest.fixture
def state(tmp_path):
    return tmp_path / "job" / "state.jsonl"


def ran_by(units, state, **options):
    ran = []
    run_units(units, ran.append, state, **options)
    return ran


def test_results_come_in_order_with_those_of_earlier_runs(state):
    with pytest.raises(ZeroDivisionError):
        run_units([1, 2, 0, 4], lambda n: 8 // n, state)
    assert run_units(iter([1, 2, 0, 4]), str, str(state)) == [8, 4, "0", "4"]


def test_results_are_the_same_fresh_and_resumed(state):
    runs = [run_units([1], lambda n: {n: (n, "é\n\ud800")}, state) for _ in range(2)]
    assert runs == [[{"1": [1, "é\n\ud800"]}]] * 2


def test_every_natural_unit_is_its_own_and_is_known_again(state):
    units = [1, 1.0, True, "1", None, "", [1], {1}, {1: 1}, {"1": 1}, {1: 1, "a": 2}, b"1"]
    units += [Path("a/b"), date(2026, 1, 2), Page(1), Page(2), Ending.cut, ("a", [2]), "\ud800"]
    for count, unit in enumerate(units, 1):
        assert repr(ran_by(reversed(units[:count]), state)) == repr([unit])
    assert ran_by([{"a": 2, 1: 1}], state) == []


def test_repeats_each_run_and_a_changed_list_runs_only_what_is_new(state):
    ticket = iter(range(9))
    assert run_units(["a", "b", "a"], lambda _: next(ticket), state) == [0, 1, 2]
    assert run_units(["c", "a", "a", "a"], lambda _: next(ticket), state) == [3, 0, 2, 4]
    assert run_units(["b"], lambda _: next(ticket), state) == [1]


def test_a_unit_that_do_one_edits_is_still_known(state):
    run_units([{"id": 1}], lambda unit: unit.update(done=True), state)
    assert ran_by([{"id": 1}], state) == []


def test_what_cannot_be_kept_gets_a_clear_error(state):
    with pytest.raises(TypeError, match="key="):
        ran_by([object()], state)
    assert [len(ran_by([object()], state, key=lambda _: 1)) for _ in range(2)] == [1, 0]
    with pytest.raises(TypeError, match="cannot be checkpointed"):
        run_units([2], lambda _: object(), state)
    with pytest.raises(TypeError, match="not one string"):
        ran_by("abc", state)
    with pytest.raises(IsADirectoryError):
        ran_by([1], state.parent)
    assert ran_by([2], state) == [2]


@pytest.mark.parametrize("padding", [b"", b"\0" * 9])
def test_a_last_line_torn_at_any_byte_costs_only_that_unit(state, padding):
    run_units([1, 2], lambda n: {"n": [n, "é"]}, state)
    data = state.read_bytes()
    for cut in range(data.rindex(b'{"unit"'), len(data) - 1):
        state.write_bytes(data[:cut] + padding)
        assert ran_by([1, 2, 3], state) == [2, 3]
        assert ran_by([1, 2, 3], state) == []


def without_line(data, index):
    lines = data.splitlines(keepends=True)
    return b"".join(lines[:index] + lines[index + 1 :])


DAMAGE = {
    "emptied": lambda data: b"",
    "blanked": lambda data: b"\n",
    "zeroed": lambda data: bytes(len(data)),
    "random": lambda data: random.Random(1).randbytes(300),
    "foreign": lambda data: b'{"done": [1, 2]}',
    "a list": lambda data: b"[1, 2]\n",
    "deep": lambda data: b"[" * 5000,
    "half a header": lambda data: data[:20],
    "no header": lambda data: without_line(data, 0),
    "a lost line": lambda data: without_line(data, 2),
    "an edited result": lambda data: data.replace(b'"result": 2', b'"result": 7'),
    "garbage after": lambda data: data + b"garbage",
    "a garbage line": lambda data: data + b"garbage\n",
    "garbage on the last row": lambda data: data[:-1] + b"garbage",
    "a tear in the middle": lambda data: data.replace(b'"result": 2', b"\n"),
    "newer": lambda data: data.replace(b'"version": 1', b'"version": 2'),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_an_error_and_changes_nothing(state, name):
    run_units([1, 2, 3], int, state)
    state.write_bytes(damaged := DAMAGE[name](state.read_bytes()))
    with pytest.raises(DamagedState, match=r"state\.jsonl"):
        run_units([1, 2, 3, 4], pytest.fail, state)
    assert state.read_bytes() == damaged


def test_a_file_that_an_editor_saved_is_not_damage(state):
    ran_by([1, 2], state)
    state.write_bytes(b"\xef\xbb\xbf" + state.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert ran_by([1, 2, 3], state) == [3]
    assert ran_by([1, 2, 3], state) == []


@pytest.mark.parametrize(
    "meddle",
    [
        lambda folder: shutil.copytree(folder, folder.with_name("backup")),
        pytest.param(lambda folder: next(folder.glob("*.lock")).unlink(), marks=pytest.mark.posix),
    ],
    ids=["copying the folder", "deleting the lock file"],
)
def test_a_second_run_is_refused_in_this_process_and_in_another(state, root, meddle):
    script = "import sys; from harness.jobs import run_units; run_units([2], int, sys.argv[1])"

    def start_again(_):
        meddle(state.parent)
        with pytest.raises(AlreadyRunning):
            ran_by([2], state)
        command = [sys.executable, "-c", script, str(state)]
        return subprocess.run(command, cwd=root, capture_output=True, text=True).stderr

    assert "Another run is using" in run_units([1], start_again, state)[0]
    assert ran_by([1, 2], state) == [2]


FORKING = """
import os, sys
from harness.jobs import run_units
def do_one(_):
    if not os.fork():
        print(flush=True)
        sys.stdin.read()
    os._exit(0)
run_units([1], do_one, sys.argv[1])
"""


@pytest.mark.posix
def test_a_forked_worker_that_outlives_a_killed_run_does_not_keep_the_lock(state, root):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", FORKING, str(state)], cwd=root, **pipes) as run:
        run.stdout.readline()
        run.wait()
        assert ran_by([1], state) == [1]


def test_a_checkpoint_adds_one_line_and_rewrites_none(state):
    before = run_units(range(5), lambda _: len(state.read_bytes().splitlines()), state)
    assert before == [1, 2, 3, 4, 5]


WORKER = """
import itertools, os, sys
from harness.jobs import run_units
log = os.open(sys.argv[2], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
def do_one(unit):
    os.write(log, b"%d " % unit)
    return "x" * (unit % 7 * 3000)  # Some lines span several pages, so a kill can tear them.
print(flush=True)
run_units(itertools.count(), do_one, sys.argv[1])
"""


@pytest.mark.slow
def test_fifty_kills_each_repeat_at_most_the_unit_in_flight(tmp_path, root):
    chance, state = random.Random(5), tmp_path / "state.jsonl"
    done = []
    for kill in range(50):
        log = tmp_path / f"log{kill}"
        command = [sys.executable, "-c", WORKER, str(state), str(log)]
        with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as worker:
            worker.stdout.readline()
            # One kill in five falls while the file is being created or loaded.
            while kill % 5 and worker.poll() is None and not log.stat().st_size:
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.005))
            worker.kill()
        assert worker.returncode == (-9 if os.name == "posix" else 1)
        if ran := list(map(int, log.read_bytes().split())):
            assert ran[0] in ((done[-1], done[-1] + 1) if done else (0,))
            assert ran == list(range(ran[0], ran[-1] + 1))
            done += ran
    assert len(done) >= 40
    units = range(done[-1])
    assert run_units(units, pytest.fail, state) == ["x" * (unit % 7 * 3000) for unit in units]
