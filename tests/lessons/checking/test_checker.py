"""What holds for every check, whatever the answer."""

import sys
import time
import tracemalloc

import pytest
from IPython.core.error import StdinNotImplementedError

from harness import PAYLOAD, classroom
from harness.lessons.cases import Case, Lesson, anything
from harness.lessons.checking import checker, runner
from harness.lessons.checking.checker import run_checks
from harness.lessons.evidence import Suspect
from harness.lessons.misconceptions import HINTS, MISCONCEPTIONS
from harness.notebook.ipynb import MIME
from harness.notebook.outline import GRADED, TASKS
from tests.lessons.answers import (
    WRONG,
    cells,
    hidden_seeds,
    mostly_slow,
    notebook_with,
    paste,
    run_cell,
)

SIBLINGS = [
    (task.id, other)
    for notebook in GRADED
    for task in notebook.tasks
    for other in notebook.tasks
    if other != task
]


def wrong(task, diagnosis):
    return next(each for each in WRONG if (each.task, each.diagnosis) == (task, diagnosis))


@pytest.mark.shipped_course
def test_input_in_a_kernel_that_takes_none_is_not_a_blank():
    def replay(*given, **options):
        raise StdinNotImplementedError("raw_input was called")

    report = run_checks("replay", {"replay": replay})
    assert (report.state, "raw_input was called" in report.text) == ("failed", True)


@pytest.mark.parametrize(
    "task", [pytest.param(t.id, marks=[pytest.mark.slow] * (not t.points)) for t in TASKS.values()]
)
def test_a_task_goes_from_not_defined_to_not_attempted_to_passed(task):
    assert run_checks(task, {}).state == "not_defined"
    notebook = notebook_with(task, cells(task, "notebooks")[task])
    assert run_checks(task, notebook).state == "not_attempted"
    run_cell(cells(task)[task], notebook)
    assert all(run_checks(task, notebook, seed=seed).passed for seed in (None, *hidden_seeds(task)))


@pytest.mark.parametrize("task", TASKS)
def test_a_task_has_three_hints(task):
    assert len(set(HINTS[task])) == 3


@pytest.mark.parametrize(("task", "other"), SIBLINGS, ids=lambda each: getattr(each, "id", each))
def test_a_blank_or_broken_sibling_costs_nothing(task, other):
    for sibling in (cells(task, "notebooks")[other.id], f"{other.defines} = None"):
        assert run_checks(task, notebook_with(task, sibling, cells(task)[task])).passed


@pytest.mark.parametrize("task", ["terminator", "commit_once"])
def test_an_answer_from_the_first_version_passes_where_its_gate_is_not_imported(task):
    notebook = notebook_with(task, cells(task)[task].replace("StreamGate", "SyntaxGate"))
    del notebook["SyntaxGate"]
    assert run_checks(task, notebook).passed


@pytest.mark.parametrize(
    ("probe", "named"),
    [
        (lambda answer: answer(1) == 1, "replay.overshoot"),
        (lambda answer: answer(1) == 2, "replay.growing"),
        (lambda answer: answer(), "replay.growing"),
        (lambda answer: answer("for ever"), "replay.growing"),
    ],
    ids=["agrees", "disagrees", "raises", "never ends"],
)
def test_a_suspected_cause_is_named_only_if_its_probe_agrees(probe, named, monkeypatch):
    def check(rng):
        yield Case("replay(0)", 1, {"overshoot": Suspect(0, probe), "growing": anything})

    monkeypatch.setattr(runner, "CHECK_LINES", 5_000)
    monkeypatch.setattr(checker, "lesson_for", lambda task: Lesson((check,)))
    cell = "def replay(x):\n    while x == 'for ever':\n        x += ''\n    return x"
    assert run_checks("replay", notebook_with("replay", cell)).misconception == named


def test_the_report_warns_when_a_blank_sibling_would_change_the_pasted_call():
    answer = wrong("save", "save.never_writes")
    notebook = notebook_with("save", cells("gate", "notebooks")["gate"], answer.cell)
    report = run_checks("save", notebook)
    assert report.misconception == "save.never_writes"
    assert "The check used a working StreamGate" in report.text


@pytest.mark.parametrize("first_bad", [0, 1, 3, 5])
def test_replay_is_reported_at_the_earliest_cut_of_the_smallest_payload(first_bad):
    cell = cells("replay")["replay"] + f"\n    if cut_at >= {first_bad}:\n        yield '!'"
    report = run_checks("replay", notebook_with("replay", cell))
    assert report.failure.call == f"list(replay('abcde', {first_bad}, size=2))"


@pytest.mark.parametrize("first_bad", [0, 1, 4])
@pytest.mark.parametrize(
    ("task", "fed", "payload"),
    [("gate", "text", '{"a": 12}'), ("terminator", "self.text", "12\nEND_OF_PAYLOAD")],
)
def test_a_gate_is_reported_at_the_earliest_cut(task, fed, payload, first_bad):
    cell = cells(task)[task].replace(f"len({fed})", f"len({fed}) + (len({fed}) >= {first_bad})")
    notebook = notebook_with(task, cell)
    failure = run_checks(task, notebook).failure
    assert failure.expected == repr(("partial", first_bad))
    assert paste(failure.call, notebook) == ("partial", first_bad + 1)
    assert not first_bad or repr(payload[:first_bad]) in failure.call


def test_a_fault_on_long_payloads_only_is_reported_on_the_first_that_shows_it():
    cell = cells("replay")["replay"] + "\n    if size == 5 and cut_at > 9:\n        yield '!'"
    report = run_checks("replay", notebook_with("replay", cell))
    assert report.failure.call == f"list(replay({PAYLOAD!r}, 10))"


@pytest.mark.parametrize(
    "answer",
    mostly_slow(
        each for each in WRONG if each.diagnosis in ("any.endless", "any.prints", "any.borrowed")
    ),
    ids=str,
)
def test_a_check_leaves_everything_as_it_found_it(answer, capsys, monkeypatch):
    monkeypatch.setattr(runner, "CHECK_LINES", 5_000)  # The catalogue's test has the real limit.

    def tracer(frame, event, arg):
        return None

    notebook = answer.notebook()
    run_cell("from time import sleep", notebook)
    capsys.readouterr()
    names, trace = dict(notebook), sys.gettrace()
    before = (tracer, sys.getprofile(), time.sleep, sys.stdout)
    sys.settrace(tracer)
    try:
        run_checks(answer.task, notebook)
        after = (sys.gettrace(), sys.getprofile(), time.sleep, sys.stdout)
    finally:
        sys.settrace(trace)
    assert after == before
    assert not tracemalloc.is_tracing()
    assert notebook == names
    assert capsys.readouterr() == ("", "")


def test_an_interrupt_gets_through_and_the_stand_ins_go():
    notebook = notebook_with("save", "def save(pieces, db):\n    raise KeyboardInterrupt")
    with pytest.raises(KeyboardInterrupt):
        run_checks("save", notebook)
    assert "StreamGate" not in notebook


def test_check_raises_in_one_line_and_the_first_hint_follows_the_failure(monkeypatch):
    shown = []
    monkeypatch.setattr(classroom, "_show", shown.append)
    monkeypatch.setattr(classroom, "_latest", {})
    monkeypatch.setattr(classroom, "_hints_seen", {})
    notebook = wrong("replay", "replay.overshoot").notebook()
    with pytest.raises(classroom.CheckFailed) as stop:
        paste('check("replay")', notebook)
    assert len(stop.value._render_traceback_()) == 1
    assert shown[-1][MIME]["misconception"] == "replay.overshoot"
    paste('hint("replay")', notebook)
    assert MISCONCEPTIONS["replay.overshoot"].asks in shown[-1]["text/plain"]
    assert "show_solution" not in shown[-1]["text/plain"]
    paste('hint("replay"); hint("replay")', notebook)
    assert "show_solution" in shown[-1]["text/plain"]
    run_cell(cells("replay")["replay"], notebook)
    paste('check("replay")', notebook)
    assert shown[-1][MIME]["passed"]
