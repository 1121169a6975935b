"""An untouched repair cell is "not attempted", and any real change to it is an attempt."""

import ast

import pytest

from harness.lessons.checking import checker
from harness.lessons.checking.checker import run_checks
from harness.notebook.ipynb import Cell
from tests.grading.notebooks import ABORT, CUT, Draft, write_tree
from tests.lessons.answers import notebook_with, paste

STARTER = """import json
EXTRA = 1
def replay(payload, cut_at, size=5):
    sent = payload[: cut_at + EXTRA + json.loads("0")]
    return [sent[start : start + size] for start in range(0, len(sent), size)]
"""


@pytest.fixture(autouse=True)
def repair_task(monkeypatch):
    monkeypatch.setattr(checker, "starter_of", lambda *_: Cell("code", STARTER, tags=("repair",)))


@pytest.mark.parametrize(
    "cells",
    [
        [STARTER],
        ["# A comment.\n\n" + STARTER.replace("    return", "\n    # Another.\n    return")],
        [ast.unparse(statement) for statement in ast.parse(STARTER).body],
    ],
    ids=["as given", "with comments", "split into cells"],
)
def test_the_starter_is_not_attempted_and_its_fault_is_shown(cells):
    notebook = notebook_with("replay", *cells)
    report = run_checks("replay", notebook)
    assert (report.state, report.misconception) == ("not_attempted", None)
    assert "not changed" in report.text
    assert repr(paste(report.failure.call, notebook)) == report.failure.got == "['a']"
    assert report.failure.expected == "[]"


@pytest.mark.parametrize(
    ("old", "new", "state"),
    [
        ("EXTRA = 1", "EXTRA = 2", "failed"),
        ("EXTRA = 1", "EXTRA = 0", "passed"),
        ("size=5", "size=4", "failed"),
        ("start + size", "start - size", "failed"),
        ('"0"', '"1"', "failed"),
    ],
)
def test_a_change_is_an_attempt(old, new, state):
    assert run_checks("replay", notebook_with("replay", STARTER.replace(old, new))).state == state


@pytest.mark.parametrize(
    ("later", "state"),
    [
        ("print(replay, EXTRA)", "not_attempted"),
        ("def replay(:", "not_attempted"),  # It never ran.
        ("get_ipython().run_line_magic('pip', 'list')", "not_attempted"),
        ("EXTRA = 2", "failed"),
        ("from my_file import replay", "failed"),
        ("get_ipython().run_line_magic('run', 'my_file.py')", "failed"),
        ("get_ipython().run_cell_magic('time', '', 'def replay(): ...')", "failed"),
    ],
)
def test_a_later_cell_is_an_attempt_if_it_may_have_changed_the_answer(later, state):
    notebook = notebook_with("replay", STARTER)
    notebook["_ih"].append(later)
    assert run_checks("replay", notebook).state == state


def test_the_check_still_reports_where_the_kernel_keeps_no_history():
    notebook = notebook_with("replay", STARTER)
    del notebook["_ih"]
    assert run_checks("replay", notebook).state == "failed"


def test_the_check_still_reports_where_the_starter_cannot_be_read(monkeypatch, tmp_path):
    monkeypatch.setattr(checker, "starter_of", lambda *_: (tmp_path / "no").read_text())
    assert run_checks("replay", notebook_with("replay", STARTER)).state == "failed"


@pytest.mark.shipped_course
@pytest.mark.parametrize(
    ("task", "stem", "of", "state"),
    [("replay", CUT, "3", "failed"), ("retry", ABORT, "2", "not_attempted")],
)
def test_the_starter_is_that_of_the_students_version(task, stem, of, state, tmp_path, monkeypatch):
    monkeypatch.undo()  # This one needs the real starters.
    monkeypatch.chdir(write_tree(tmp_path, {f"{stem}.ipynb": Draft(stem, course="2").data}))
    notebook = notebook_with(task, Draft(stem, course=of).source(task))
    assert run_checks(task, notebook).state == state
