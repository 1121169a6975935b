"""`mine` gives the student's saved answer if it passes, and runs nothing else of their notebook."""

import pytest

from harness import PAYLOAD
from harness.classroom import mine
from harness.lessons.checking.checker import run_checks
from harness.lessons.loading import lesson_for
from harness.notebook.outline import TASKS
from tests.grading.notebooks import ABORT, FOOL, GATE, LIVE, Draft, answer, solved

pytestmark = pytest.mark.shipped_course
MARKED = answer("gate") + "\n    owner = 'the student'\n"
LEAVES_A_TRACE = "open('trace', 'w').close()"


@pytest.fixture(autouse=True)
def _in_a_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def load(tmp_path, capsys):
    """Save these notebooks, and give what `mine` gives and the one line that it prints."""

    def load(task, *drafts):
        for draft in drafts:
            (tmp_path / f"{draft.stem}.ipynb").write_bytes(draft.data)
        got = mine(task)
        [line] = capsys.readouterr().out.splitlines()
        return got, line

    return load


def test_a_passing_answer_is_the_students_own(load):
    gate, line = load("gate", Draft(GATE).write("gate", MARKED))
    assert (gate.owner, line) == ("the student", f"Using your StreamGate, from {GATE}.ipynb.")


@pytest.mark.parametrize("course", ["1", "2"])
def test_so_is_one_in_an_earlier_version(load, course):
    assert load("gate", solved(GATE, course))[1].startswith("Using your")


@pytest.mark.parametrize(
    "source",
    [
        Draft(GATE).source("gate"),
        MARKED.replace("isinstance(doc, dict) and ", ""),
        "class StreamGate(:",
        "from harness import StreamGate",
        "StreamGate = exit()",
        "while True: StreamGate = 1",
        "from itertools import count\nStreamGate = list(count())",
        "from itertools import count\nclass StreamGate:\n  def __init__(s, r): list(count())",
    ],
)
def test_any_other_answer_gives_ours(load, source, monkeypatch):
    monkeypatch.setattr("harness.lessons.checking.runner.CHECK_LINES", 5_000)
    gate, line = load("gate", Draft(GATE).write("gate", source))
    assert gate is lesson_for("gate").ours
    assert line.endswith(f"the one that is saved in {GATE}.ipynb does not pass its check.")


@pytest.mark.parametrize("data", [None, b"", b"[]", b'{"cells": [1]}'])
def test_a_missing_or_damaged_file_gives_ours(load, tmp_path, data):
    if data is not None:
        (tmp_path / f"{GATE}.ipynb").write_bytes(data)
    assert (
        load("gate")[1] == f"Using our StreamGate, because {GATE}.ipynb cannot be read from here."
    )


def test_grading_gives_ours(load, monkeypatch):
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    gate, line = load("gate", Draft(GATE).write("gate", MARKED))
    assert (gate, line) == (
        lesson_for("gate").ours,
        "Using our StreamGate, as grading always does.",
    )


@pytest.mark.parametrize("task", [t for t in TASKS if not t.startswith("hunt")])
def test_ours_passes_the_check_or_is_the_harnesss_own(load, task):
    ours, _ = load(task)
    report = run_checks(task, getattr(ours, "__globals__", {}) | {TASKS[task].defines: ours})
    assert report.passed or lesson_for(task).ours, report.text


def test_only_what_the_answer_needs_is_run(load, tmp_path):
    draft = Draft(GATE).write("gate", MARKED.replace("json.loads", "parse") + LEAVES_A_TRACE)
    draft.insert(f"{LEAVES_A_TRACE}\n%time 1\ndef parse(text): return loads(text)", after="save")
    draft.insert("from json import *", after="setup").insert("not Python!", after="setup")
    assert load("gate", draft)[0].owner == "the student"
    assert not (tmp_path / "trace").exists()


def test_the_live_cell_is_never_run_even_if_the_answer_uses_its_names(load, tmp_path):
    draft = solved(LIVE).write("live", f"BASE_URL = {LEAVES_A_TRACE}")
    draft.insert(f"def go_live(): {LEAVES_A_TRACE}\nrecording = go_live()", after="live")
    draft.append("live_pieces", "    if False:\n        BASE_URL, recording")
    assert load("live_pieces", draft)[1].startswith("Using your")
    assert not (tmp_path / "trace").exists()


def test_an_answer_in_a_cell_of_their_own_counts_as_it_does_in_grading(load):
    draft = Draft(GATE).insert(MARKED, after="gate").insert("StreamGate = 1", after="save")
    assert load("gate", draft)[0].owner == "the student"


def test_an_answer_works_although_the_task_that_it_uses_was_skipped(load):
    retry, line = load("retry", Draft(ABORT).write("retry", answer("retry")))
    assert line.startswith("Using your retry")
    assert retry(lambda gate: gate.abort(), print) == "aborted"


def test_their_sweep_tests_their_gate(load):
    gate, _ = load("gate", Draft(GATE).write("gate", MARKED))
    sweep, line = load("sweep", solved(FOOL))
    assert line.startswith("Using your sweep")
    assert sweep(PAYLOAD, ["title"], gate=gate) == [len(PAYLOAD)]
