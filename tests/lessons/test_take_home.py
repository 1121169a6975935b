"""What the notebooks say of the take-home test is true, and the repairs' checks agree with it."""

from html import unescape

import pytest

from harness.lessons.checking.checker import run_checks
from harness.lessons.props.transfers import TRANSFER, Transfers
from harness.notebook.answers import solution_source, starter_of
from harness.notebook.outline import TASKS
from harness.testing import stop_report
from tests.lessons.answers import RIGHT, WRONG, cells, notebook_with, paste, solved_notebook

TEST_CELLS = {
    "mend": "05-take-home-test",
    "hunt_retry": "b-retry-test",
    "hunt_finally": "b-finally-test",
    "hunt_reasons": "b-reasons-test",
    "hunt_agent": "b-agent-test",
}
# The test takes the uncut run as right, and allows giving up. A check knows what the task asks.
SAFE_BUT_WRONG = {
    "hunt_agent: pays a fixed amount",
    "mend: saves the example",
    "hunt_agent: does not retry",
    "hunt_retry: does not retry",
    # No cut of one object is valid JSON, so the test cannot make this one save a wrong row.
    "mend: forgives a dropped stream",
}


def take_home(task, source):
    return paste(cells(task)[TEST_CELLS[task]], solved_notebook(task, source))


def test_mends_starter_commits_the_tickets_amount():
    report = take_home("mend", starter_of(TASKS["mend"]).source)
    assert not report
    assert "[('alice', 1250)]" in report.headline
    assert "[('alice', 125)]" in unescape(report._repr_html_())
    assert ">125</td>" in report._repr_html_()


@pytest.mark.slow
@pytest.mark.parametrize(
    "answer", [each for each in RIGHT + WRONG if each.task in TEST_CELLS], ids=str
)
def test_a_repair_passes_its_check_only_if_it_passes_the_take_home_test(answer):
    report = take_home(answer.task, answer.cell)
    assert bool(report) == (answer in RIGHT or str(answer) in SAFE_BUT_WRONG), report


@pytest.mark.parametrize("adapter", ["", starter_of(TASKS["live_pieces"]).source], ids=bool)
@pytest.mark.parametrize("source", [solution_source, lambda task: starter_of(task).source])
def test_mends_check_and_report_agree_when_the_adapter_was_skipped(adapter, source):
    notebook = notebook_with("mend", adapter, source(TASKS["mend"]))
    report = paste(cells("mend")[TEST_CELLS["mend"]], notebook)
    assert bool(report) == run_checks("mend", notebook).passed == (source is solution_source)
    assert report.outcomes


@pytest.mark.parametrize(
    "task", [task for task in TASKS.values() if "repair" in starter_of(task).tags], ids=str
)
def test_an_untouched_repair_is_not_attempted(task):
    report = run_checks(task.id, notebook_with(task.id, starter_of(task).source))
    assert report.state == "not_attempted"


@pytest.mark.parametrize(("task", "safe"), [("save", False), ("finish_reason", True)])
def test_notebook_3_adds_what_notebook_2_says_that_its_handler_lacks(task, safe):
    notebook, db = solved_notebook(task, solution_source(TASKS[task])), Transfers()

    def consumer(client):
        stream = client.chat.completions.create(model="m", messages=[], stream=True)
        choices = [choice for chunk in stream for choice in chunk.choices]
        pieces = [choice.delta.content or "" for choice in choices]
        if task == "save":
            notebook["save"](pieces, db)
        else:
            notebook["save_reply"](pieces, choices[-1].finish_reason, db)

    report = stop_report(consumer, TRANSFER, observe=db.rows, in_process=True)
    assert bool(report) == safe, report
    assert safe or {stop.fault.kind for g in report.groups for stop, _ in g.members} <= {
        "cap",
        "cap-closed",
        "filter-closed",
        "unknown-closed",
    }
