"""The Stop picture gives a tick only for behaviour that it saw to be right."""

import json
from contextlib import suppress

import pytest

from harness import SyntaxGate
from harness.lessons.props.gates import OnceGate
from harness.lessons.props.transfers import TRANSFER
from harness.views import stop_button
from tests.lessons.answers import load, notebook_with, run_cell
from tests.views.students import KEYS


def gate_of(answer):
    notebook = notebook_with(answer.task) | {"SyntaxGate": SyntaxGate}
    run_cell(answer.cell, notebook)
    return notebook["OnceGate"]


def is_right_about_stop(gate_class):
    """The task's two rules, tried directly. A gate can keep them and be wrong in other ways."""
    try:
        for cut in range(len(TRANSFER) + 1):
            gate = gate_class(KEYS)
            gate.feed(TRANSFER[:cut])
            assert gate.abort() == ("aborted", 0)
            gate.feed(TRANSFER[cut:])
            assert gate.finish() == ("aborted", 0)
        gate = gate_class(KEYS)
        gate.feed(TRANSFER)
        assert gate.finish() == gate.abort() == ("ok", json.loads(TRANSFER))
    except Exception:
        return False
    with suppress(RuntimeError):
        gate.finish()
        return False
    return True


def with_abort(abort):
    return str(stop_button(type("Mine", (OnceGate,), {"abort": abort}))).split("Stop after the end")


@pytest.mark.parametrize("answer", load("commit_once", "right"), ids=str)
def test_a_right_gate_gets_both_ticks(answer):
    assert str(stop_button(gate_of(answer))).count("✓") == 2


@pytest.mark.parametrize("answer", load("commit_once", "wrong"), ids=str)
def test_a_wrong_gate_gets_both_only_if_its_fault_is_not_about_stop(answer):
    picture = stop_button(gate_of(answer))
    assert (str(picture).count("✓") == 2) == is_right_about_stop(gate_of(answer)), str(picture)
    assert picture.html.count("✓") == str(picture).count("✓")


@pytest.mark.parametrize("returned", [None, ("aborted", 0)])
def test_an_abort_that_does_nothing(returned):
    early, late = with_abort(lambda self: returned)
    assert "✗ Stop was pressed, but finish() still said ok, and a row was written." in early
    assert "✗ The row is written, but abort() did not return the ok verdict." in late


def test_an_abort_that_goes_wrong_only_after_the_last_piece():
    def abort(self):
        if self.committed is None and self.inner.finish().ok:
            return self.finish()
        return OnceGate.abort(self)

    assert "Stop after 16 of 16 pieces. ! The gate crashed" in with_abort(abort)[0]


def test_a_late_abort_that_opens_the_gate_again():
    def abort(self):
        verdict, self.committed = OnceGate.abort(self), None
        return verdict

    assert "✗ After Stop, finish() said ok again" in with_abort(abort)[1]
