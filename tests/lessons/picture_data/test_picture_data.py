import itertools
import json
import sys
from dataclasses import dataclass
from functools import partial

import jiter
import pytest

from harness import PAYLOAD, StreamGate, SyntaxGate, sweep
from harness.lessons.picture_data.collision import collide
from harness.lessons.picture_data.cuts import MAX_LENGTH, cut_gate, cut_handler
from harness.lessons.picture_data.playback import Playback, played
from harness.lessons.props.transfers import TRANSFER
from tests.views.students import KEYS, MIXED, RETRIED, Lenient, Plain, gate_with

END = partial(StreamGate, terminator="END")


def forever(*_):
    while True:
        try:
            raise ValueError
        except Exception:
            continue


def forever_under_a_bare_except(*_):
    while True:
        try:
            return json.loads("{")
        except:  # noqa: E722
            continue


def yields_forever(*_):
    while True:
        yield ""


def raises(*_):
    raise KeyError("amount")


def lenient_save(pieces, db):
    doc = jiter.from_json(("".join(pieces) or "{").encode(), partial_mode=True)
    if "amount" in doc:
        db.insert(doc)


@pytest.mark.parametrize(
    ("payload", "gate", "whole", "wrong"),
    [
        (PAYLOAD, StreamGate, [51], []),
        ('{"é": 1}'.encode(), StreamGate, [9], []),
        ("[1]\n", Plain, [3, 4], []),
        ("12345", SyntaxGate, [5], [1, 2, 3, 4]),
        ("```json\n[1]\n```", StreamGate, [15], []),
        ("123\nEND", END, [7], []),
        ("123\nEND", SyntaxGate, [3, 4], [1, 2]),
        ("```\n[1]\n```\r\nEND\r\n", END, [16, 17, 18], []),
        ('{"a":1}\n{"a":2}', SyntaxGate, [], [7, 8]),
        ("[1, 2", Lenient, [], [1, 2, 3, 4, 5]),
        ("[1]", gate_with(parse=lambda self: self.buffer), [], [0, 1, 2, 3]),
        ("true", gate_with(parse=lambda self: int(json.loads(self.buffer))), [], [4]),
        ("", StreamGate, [], []),
    ],
)
def test_commits_are_judged_against_the_payload(payload, gate, whole, wrong):
    result = cut_gate(payload, gate=gate)
    assert (result.where("whole"), result.where("wrong")) == (whole, wrong)
    assert sorted(whole + wrong) == sweep(payload, [], gate=gate)


def test_what_is_not_json_is_compared_with_the_full_length_and_says_so():
    @dataclass
    class Number:
        value: int

    model = cut_gate("123", gate=gate_with(parse=lambda self: Number(int(self.buffer))))
    prose = cut_gate("a b", gate=gate_with(parse=lambda self: self.buffer))
    for result in (model, prose):
        assert result.where("whole") == [3]
        assert "cannot be compared" in result.note


def test_a_document_shared_between_gates_is_noted_before_it_changes():
    shared = []

    def parse(self):
        shared[:] = [int(self.buffer[1:3])]
        return shared

    assert cut_gate("[12]", gate=gate_with(parse=parse)).where("wrong") == [2]


@pytest.mark.parametrize(
    ("methods", "error"),
    [
        ({"finish": raises}, "KeyError: 'amount'\nin raises, line"),
        ({"__init__": raises}, "KeyError"),
        ({"finish": lambda self: None}, "finish() returned None, not a pair"),
        ({"finish": lambda self: "ok"}, "not a pair"),
        ({"finish": yields_forever}, "not a pair"),
        ({"finish": forever}, "loop for ever"),
        ({"finish": forever_under_a_bare_except}, "loop for ever"),
        ({"finish": lambda self: sys.exit(1)}, "SystemExit"),
    ],
)
def test_broken_gates_crash_their_cuts_and_nothing_else(methods, error):
    tracer, gate = sys.gettrace(), gate_with(**methods)
    result = cut_gate("[1, 2]", gate=gate)
    assert result.where("crashed") == list(range(7))
    assert error in result.cuts[-1].error
    assert sys.gettrace() is tracer


def test_an_error_inside_a_library_points_at_the_students_line():
    def finish(self):
        return "ok", json.loads(self.buffer)

    error = cut_gate("[]", gate=gate_with(finish=finish)).cuts[1].error
    assert error.endswith('return "ok", json.loads(self.buffer)')


def test_prints_are_kept_with_their_cut(capsys):
    result = cut_gate("[]", gate=gate_with(feed=lambda self, piece: print(piece)))
    assert [cut.printed for cut in result.cuts] == ["", "[", "[]"]
    assert capsys.readouterr().out == ""


def test_bad_arguments_are_refused_before_any_gate_is_made():
    with pytest.raises(ValueError, match="at most 2,000 characters"):
        cut_gate("1" * (MAX_LENGTH + 1), gate=raises)
    with pytest.raises(TypeError, match="list of keys"):
        cut_gate(PAYLOAD, "title")
    with pytest.raises(TypeError, match="the class itself"):
        cut_gate(PAYLOAD, gate=StreamGate([]))
    with pytest.raises(TypeError, match="str or bytes"):
        cut_gate({"a": 1})
    with pytest.raises(ValueError, match='"to" and "amount"'):
        cut_handler(lenient_save, PAYLOAD)


def test_the_tickets_handler_writes_four_wrong_amounts():
    result = cut_handler(lenient_save, TRANSFER)
    assert result.where("wrong") == [27, 28, 29, 30]
    assert result.where("whole") == [31, 32]
    assert result.cuts[result.first_fault].committed == "[('alice', 1)]"


def test_a_row_written_twice_is_wrong_even_if_the_handler_then_raises():
    def save(pieces, db):
        doc = json.loads("".join(pieces))
        db.insert(doc)
        db.insert(doc)
        raises()

    result = cut_handler(save, TRANSFER)
    assert result.where("wrong") == [32]
    assert result.where("crashed") == list(range(32))


@pytest.mark.parametrize(
    ("save", "replay", "error"),
    [
        (lenient_save, yields_forever, "yield for ever"),
        (lenient_save, lambda *_: itertools.repeat("x"), "yield for ever"),
        (lenient_save, lambda *_: None, "replay returned None"),
        (lenient_save, lambda *_: [1], "replay gave 1"),
        (yields_forever, lambda *_: [], "its body never ran"),
    ],
)
def test_broken_handlers_and_replays_are_named(save, replay, error):
    assert all(error in cut.error for cut in cut_handler(save, TRANSFER, replay=replay).cuts)


def test_a_replay_that_overshoots_is_pointed_out():
    result = cut_handler(lenient_save, TRANSFER, replay=lambda payload, cut: [payload[: cut + 1]])
    assert (result.cuts[0].arrived, result.cuts[-1].arrived) == ("{", None)


def test_stop_before_and_after_the_commit():
    early, late = (played(StreamGate, TRANSFER, KEYS, late=late) for late in (False, True))
    assert (early.screen, early.rows) == (TRANSFER[:16], [])
    assert [call for call, _ in early.log] == ["abort()", "feed(the rest)", "finish()"]
    assert (early.fault, late.fault) == (None, None)
    assert (late.screen, late.rows, late.stopped_late) == (TRANSFER, [TRANSFER], True)


def test_an_abort_that_does_nothing_lets_the_row_through():
    run = Playback(gate_with(abort=lambda self: None), TRANSFER, KEYS)
    for _ in run.pieces:
        run.step()
    run.stop()
    assert (run.state, run.rows) == ("stopped", [TRANSFER])


@pytest.mark.parametrize("method", ["__init__", "feed", "finish", "abort"])
def test_a_playback_survives_a_crash_in_any_method(method):
    run = played(gate_with(**{method: raises}), TRANSFER, KEYS, late=True)
    assert run.state == "crashed"
    assert "KeyError" in run.log[-1][1]


@pytest.mark.parametrize(
    ("schedule", "gate", "shared", "marks"),
    [
        (MIXED, StreamGate, True, ["wrong"]),
        (MIXED, StreamGate, False, []),
        (RETRIED, StreamGate, True, ["right"]),
        (RETRIED, StreamGate, False, ["right", "duplicate"]),
        ([*RETRIED[:2], ("B", None)], Plain, True, ["wrong"]),  # B wrote what A sent.
        ([*RETRIED[:3], ("B", None)], Plain, True, ["right", "duplicate"]),
    ],
)
def test_rows_are_marked(schedule, gate, shared, marks):
    assert [row.mark for row in collide(schedule, gate=gate, shared=shared).rows] == marks


def test_a_stream_stops_once_the_gate_raises():
    steps = collide(RETRIED, gate=StreamGate).steps
    assert [s.result for s in steps] == ["fed", "fed", "wrote", "raised", "skipped", "skipped"]
    assert steps[3].said.startswith("RuntimeError: feed after commit")
    assert {stream for stream, _ in steps[3].fed} == {"A"}


def test_bad_schedules_are_refused():
    with pytest.raises(ValueError, match="at most 200"):
        collide(itertools.repeat(("A", "x")), gate=Plain)
    with pytest.raises(TypeError, match="stream name"):
        collide(["AB"], gate=Plain)
