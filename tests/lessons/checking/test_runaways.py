"""Checks and pictures stop code that never ends, with little memory, and give that memory back."""

import itertools
import sys
import tracemalloc
import weakref

import pytest

from harness.lessons.checking import runner
from harness.lessons.checking.checker import run_checks
from harness.lessons.checking.runner import Runner
from harness.views import cut_map
from tests.lessons.checking.runaways import HOGS, LOOPS, notebook_with

MEGABYTE = 2**20


@pytest.fixture(autouse=True)
def _a_failure_must_not_fill_the_machine():
    if sys.platform != "linux":
        yield
        return
    import resource

    import psutil

    before = resource.getrlimit(resource.RLIMIT_AS)
    room = psutil.Process().memory_info().vms + 1000 * MEGABYTE
    resource.setrlimit(resource.RLIMIT_AS, (room, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_AS, before)


@pytest.mark.slow
@pytest.mark.parametrize("name", LOOPS | HOGS)
def test_a_check_stops_it(name):
    report = run_checks("gate", notebook_with((LOOPS | HOGS)[name]))
    assert report.misconception == "any.endless", report.text
    assert not tracemalloc.is_tracing()


@pytest.mark.parametrize(
    "name", ["pass", "pass under a bare except", "lists a counter", "searches on each turn"]
)
def test_a_picture_stops_a_loop_at_each_cut(name, monkeypatch):
    monkeypatch.setattr(runner, "SECONDS", 0.05)
    text = str(cut_map("[]", gate=notebook_with(LOOPS[name])["StreamGate"]))
    assert "! 3 crashed" in text
    assert "loop for ever" in text


@pytest.mark.slow
@pytest.mark.parametrize("name", HOGS)
def test_a_picture_stops_a_hog_early_and_keeps_none_of_its_memory(name):
    gate = notebook_with(HOGS[name])["StreamGate"]
    tracemalloc.start()
    try:
        picture = cut_map("[1, 2, 3]", gate=gate)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "more than 32 MB of memory, so it was stopped.\nin " in str(picture)
    assert (peak < 300 * MEGABYTE, kept < MEGABYTE) == (True, True), (peak, kept)


def test_an_outcome_holds_nothing_of_the_code_that_was_stopped():
    notebook = notebook_with(HOGS["doubles a list"])
    gates = [notebook["StreamGate"]([])]
    alive = weakref.ref(gates[0])
    outcome = Runner(notebook).run(lambda: gates.pop().finish())
    assert (outcome.out_of_memory, outcome.place.name, alive()) == (True, "finish", None)


def test_a_large_import_is_not_held_against_the_student(tmp_path, monkeypatch):
    (tmp_path / "heavy.py").write_text("TABLE = b'x' * 50_000_000", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    notebook = notebook_with("for n in range(9000): pass\nimport heavy\nreturn 'done'")
    try:
        assert Runner(notebook).run(notebook["StreamGate"]([]).finish).got == "done"
    finally:
        sys.modules.pop("heavy", None)


def test_an_iterator_that_ends_is_unchanged_and_the_real_ones_come_back():
    real = itertools.count
    notebook = notebook_with("from itertools import repeat\nreturn [*zip(count(5), repeat(0, 2))]")
    assert Runner(notebook).run(notebook["StreamGate"]([]).finish).got == [(5, 0), (6, 0)]
    assert itertools.count is notebook["count"] is real
