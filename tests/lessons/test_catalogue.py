"""Each wrong answer gets its own diagnosis, and each right one gets full marks."""

import re

import pytest

from harness.lessons.cases import Raised
from harness.lessons.checking.checker import run_checks
from harness.lessons.checking.report import as_shown
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.notebook.outline import GRADED, TASKS
from tests.lessons.answers import (
    RIGHT,
    WRONG,
    hidden_seeds,
    mostly_slow,
    paste,
    solved_notebook,
)

ADDRESS = re.compile(r"0x[0-9a-fA-F]+")
WORDED_BY_PYTHON = (ArithmeticError, AttributeError, LookupError, NameError, TypeError, ValueError)
MARKED = {task.id for notebook in GRADED for task in notebook.tasks}


def assert_diagnosed(answer, report):
    assert (report.state, report.misconception) == (answer.state, answer.diagnosis), report.text
    assert answer.shows in report.text
    if place := re.match(r"line (\d+), in \S+: (.*?)(  \(raises .*)?$", report.failure.line):
        assert answer.cell.splitlines()[int(place[1]) - 1].strip() == place[2]
    else:
        assert not report.failure.line


def assert_pasteable(answer, failure):
    """Pasted below the notebook's earlier answers, the call gives what the report says."""
    notebook = solved_notebook(answer.task, answer.cell)
    if failure.note:  # It was only because those answers were missing.
        assert not run_checks(answer.task, notebook).failure.note
    try:
        got = paste(failure.call, notebook)
    except (Exception, SystemExit) as error:
        got = Raised(error)
    if isinstance(got, Raised) and isinstance(got.error, TypeError | AttributeError):
        # Python names the class in these, and the check's stand-in has another name.
        assert failure.got.startswith(f"raises {type(got.error).__name__}")
    else:
        assert ADDRESS.sub("", as_shown(got)) == ADDRESS.sub("", failure.got)


@pytest.mark.parametrize("answer", mostly_slow(WRONG), ids=str)
def test_a_wrong_answer_gets_its_diagnosis_at_its_own_line_and_a_call_to_paste(answer):
    report = answer.report()
    if answer.hidden_only:
        assert report.passed
        assert_diagnosed(answer, answer.report(hidden_seeds(answer.task)[0]))
        return
    assert_diagnosed(answer, report)
    repeats = not answer.stateful and answer.diagnosis not in ("any.endless", "any.borrowed")
    if answer.state == "failed" and repeats:
        assert_pasteable(answer, report.failure)


@pytest.mark.slow
@pytest.mark.parametrize("answer", WRONG, ids=str)
def test_the_diagnosis_holds_in_the_hidden_test_and_without_pythons_wording(answer, monkeypatch):
    """Blank the message of each error that Python may have worded, as it is caught."""

    def caught(self, error):
        if isinstance(error, WORDED_BY_PYTHON):
            error.args = ()
        object.__setattr__(self, "error", error)

    monkeypatch.setattr(Raised, "__init__", caught)
    [seed] = hidden_seeds(answer.task) if answer.task in MARKED else [None]
    assert_diagnosed(answer, answer.report(seed))


@pytest.mark.parametrize("answer", mostly_slow(RIGHT), ids=str)
def test_a_right_answer_passes(answer):
    report = answer.report()
    assert report.passed, report.text


@pytest.mark.slow
@pytest.mark.parametrize("answer", RIGHT, ids=str)
def test_a_right_answer_passes_on_other_payloads(answer):
    notebook = answer.notebook()
    for seed in (*hidden_seeds(answer.task), 1, 2, 3):
        report = run_checks(answer.task, notebook, seed=seed)
        assert report.passed, report.text


def test_every_misconception_is_reached():
    assert {answer.diagnosis for answer in WRONG} - {None} == {
        code for code in MISCONCEPTIONS if code.partition(".")[0] in ("any", *TASKS)
    }


@pytest.mark.parametrize("task", TASKS)
def test_every_task_has_answers_of_both_kinds(task):
    assert task in {answer.task for answer in RIGHT} & {answer.task for answer in WRONG}


def test_the_catalogue_has_no_repeats():
    assert len({answer.cell for answer in RIGHT + WRONG}) == len(RIGHT + WRONG)
