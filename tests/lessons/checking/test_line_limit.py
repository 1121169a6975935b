import gc
import json
import sys

import pytest

from harness import replay
from harness.lessons.cases import Endless
from harness.lessons.checking.limits import LineLimit


def follows(frame):
    return frame.f_code.co_filename == __file__


def retries_under_a_bare_except():
    while True:
        try:
            return json.loads("{")
        except:  # noqa: E722
            continue


def spins_under_a_bare_except():
    while True:
        try:
            while True:
                spun = True  # noqa: F841
        except:  # noqa: E722
            pass


def survives_the_stop():
    try:
        while True:
            spun = True  # noqa: F841
    except:  # noqa: E722
        return "done"


@pytest.mark.parametrize("lines", range(100, 108))  # So that the stop lands on every line.
@pytest.mark.parametrize(
    "loop", [retries_under_a_bare_except, spins_under_a_bare_except, survives_the_stop]
)
def test_a_stop_leaves_nothing_behind(loop, lines):
    before = sys.gettrace(), sys.getprofile()
    value, error = LineLimit(lines, follows).run(loop)
    assert (value, type(error)) == (None, Endless)
    assert (sys.gettrace(), sys.getprofile()) == before
    assert sys.exc_info() == (None, None, None)


def test_a_generator_that_outlives_the_call_is_left_alone_under_a_debugger():
    def pieces():
        yield "first"
        yield "second"

    events, left_over, trace = [], pieces(), sys.gettrace()
    LineLimit(10, follows, lambda frame, event, arg: events.append(event) or 1).run(
        left_over.__next__
    )
    assert "line" in events
    events.clear()
    sys.settrace(lambda frame, event, arg: None)
    try:
        rest = list(left_over)
    finally:
        sys.settrace(trace)
    assert (rest, events) == (["second"], [])


def test_a_call_that_ends_gives_its_value_or_its_exception():
    assert LineLimit(10, follows).run(lambda: 7) == (7, None)
    assert type(LineLimit(10, follows).run(lambda: next(iter(())))[1]) is StopIteration


def test_an_interrupt_gets_through():
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        LineLimit(10, follows).run(interrupted)


def test_an_earlier_calls_garbage_is_not_taken_for_this_calls_work():
    """Closing an abandoned `replay` would look like a call of the harness's own version."""
    entered = []

    def make_garbage():
        for _ in range(10 * gc.get_threshold()[0]):
            entered.append([])

    gc.collect()
    cycle = [replay("abc", 3, 1)]
    next(cycle[0])
    cycle.append(cycle)
    del cycle
    LineLimit(10, lambda frame: entered.append(frame.f_globals["__name__"])).run(make_garbage)
    assert "harness.replay" not in entered
    assert gc.isenabled()
