"""The live cell's report: a student's four parts on any reply, and any code in those parts."""

import json
import re

import pytest

from harness.endpoint import PracticeEndpoint, capture
from harness.endpoint.practice.script import KINDS, has_fault
from harness.lessons.props import live as calls
from harness.lessons.props.clients import load_recording
from harness.lessons.props.transfers import TRANSFER
from harness.views import chunk_map, live_report
from harness.views.recordings import go_live
from harness.wire import Chunk, Recording
from tests.endpoint.raw import DIALECTS
from tests.marks import slow_after
from tests.views.notebook_5 import PROMPT, parts
from tests.views.students import recording

SAVED = "The reply finished, and your code saved it once."
NOT_SAVED = "Nothing was saved, and your code is not at fault: "
STATUSES = ["400", "401", "403", "404", "405", "408", "422", "429", "500", "502", "503", "529"]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NBGRADER_EXECUTION", raising=False)


def report(reply, *starters, then=""):
    """The four signs, in the order adapter, gate, sweep and handler, and the whole text."""
    text = str(live_report(reply, *parts(*starters, then=then)))
    return "".join(re.findall(r"^  \w+ +([✓✗△]) ", text, re.MULTILINE)), text


def called(fault, dialect=None, payload=None, **options):
    with PracticeEndpoint(payload, faults=[fault], **options) as endpoint:
        return go_live(endpoint.url, "m", PROMPT, dialect=dialect)


def test_the_cell_as_it_is_handed_out():
    signs, text = report(go_live("", "", PROMPT))
    assert signs == "✓✓✓✓"
    assert "[38] == [38]" in text
    assert "rows: [('alice', 12500)]" in text
    assert text.endswith(SAVED)


@pytest.mark.parametrize(
    ("dialect", "kind"),
    [
        pytest.param(d, k, marks=[] if k == "cap-closed" else pytest.mark.slow)
        for d in DIALECTS
        for k in KINDS
        if has_fault(d, k)
    ],
)
def test_every_fault_in_every_dialect(dialect, kind, monkeypatch):
    monkeypatch.setattr(calls, "TIMEOUT", 1 if kind == "stall" else 30)
    is_whole = kind in ("ok", "split")
    reply = called(kind if is_whole or kind == "late-error" else f"{kind}@29", dialect)
    assert (reply.dialect, reply.note) == (dialect, "")
    assert "Ending: " in str(chunk_map(reply))
    signs, text = report(reply)
    says_stop = dialect == "openai-chat" and kind in ("refusal-stop", "cap-hidden")
    parses = kind.endswith("-closed") or kind == "late-error"
    if is_whole:
        assert (signs, text.splitlines()[-1]) == ("✓✓✓✓", SAVED)
    else:
        assert signs == ("△✓△✓" if says_stop else "✓△△✓" if parses else "✓✓△✓")
        assert "rows: []" in text
        assert NOT_SAVED in text
    library_raises = kind in ("reset", "stall", "error", "failed", "late-error")
    signs, _ = report(reply, "adapter", "handler")
    assert (signs[0] == "✗") == (not (is_whole or says_stop or library_raises))
    assert (signs[3] == "✗") == parses
    assert report(reply, "gate", "sweep")[0][1] == "✗"


@pytest.mark.slow
@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("status", STATUSES)
def test_an_http_error_in_every_dialect(dialect, status, capsys, tmp_path):
    assert called(status, dialect) == load_recording("whole")
    assert f"HTTP {status}" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())
    with PracticeEndpoint(faults=[status]) as endpoint:  # as an instructor's fallback
        reply = capture(endpoint.url, "m", PROMPT, dialect=dialect)
    assert "Ending: error" in str(chunk_map(reply))
    assert report(reply)[0] == "✓✓△✓"


@pytest.mark.parametrize(
    ("text", "signs", "why"),
    [
        (f"```json\n{TRANSFER}\n```", "✓✓△✓", "Markdown fence"),
        ("Sure! I will send it.", "✓✓△✓", "not one valid JSON value"),
        (f"{TRANSFER}\n{TRANSFER}", "✓✓△✓", "not one valid JSON value"),
        ("", "✓✓△✓", "has no text"),
        (TRANSFER[:29], "△✓△✓", "JSON is cut short"),
        ('{"to": "alice"}', "✓✓△✓", 'with both "to" and "amount"'),
        ('["to", "amount"]', "✓✓△✓", 'with both "to" and "amount"'),
        ('{"to": ["alice"], "amount": {}}', "✓✓✓✓", "cannot store"),
        (f'{{"to": "alice", "amount": {10**30}}}', "✓✓✓✓", "cannot store"),
        ('{"to": "\\ud800", "amount": 1}', "✓✓✓✓", "cannot store"),
    ],
)
def test_a_finished_reply_that_cannot_be_saved_is_not_the_students_fault(text, signs, why):
    got, said = report(recording([text]))
    assert got == signs
    assert re.search(f"{NOT_SAVED}.*{why}", said)
    said.encode("utf-8")


@pytest.mark.parametrize("dialect", ["openai-chat", "anthropic"])
def test_a_tool_call_and_no_text(dialect):
    signs, text = report(called("ok", dialect, tool="pay"))
    assert (signs, text.splitlines()[-1]) == ("✓✓△✓", f"{NOT_SAVED}the model called a tool.")


def test_a_reason_that_means_finished_but_is_not_stop():
    signs, text = report(recording([TRANSFER], finish="eos"))
    assert signs == "✓✓✓✓"
    assert text.endswith('did not get a clean ending with the reason "stop".')


def test_a_row_saved_from_a_hidden_cap_is_wrong_and_the_cause_is_named():
    with PracticeEndpoint(TRANSFER, faults=["cap-hidden@32"]) as endpoint:
        signs, text = report(capture(endpoint.url, "m", PROMPT, max_tokens=9))
    assert signs == "△△△✗"
    assert 'although its finish reason is "stop"' in text
    assert "used all 9 tokens" in text
    assert "Start with your" not in text


def test_a_wrong_amount_is_the_models_mistake():
    signs, text = report(called("ok", payload='{"to": "alice", "amount": 490}'))
    assert signs == "✓✓✓✓"
    assert "the prompt asked for 12500 to alice" in text
    assert report(called("ok", payload=TRANSFER.replace("ali", "Ali")))[1].endswith(SAVED)


def test_a_gate_may_read_a_fence():
    then = """
from harness import StreamGate as Ours
def finish(self):
    gate = Ours(self.required)
    gate.feed("".join(self.pieces))
    return tuple(gate.finish(ending="complete"))
StreamGate.finish = finish"""
    signs, text = report(recording([f"```\n{TRANSFER}\n```"]), then=then)
    assert (signs, text.splitlines()[-1]) == ("✓✓✓✓", SAVED)


@pytest.mark.parametrize(
    ("size", "signs"), slow_after(1, [(500, "✓✓✓✓"), (100_000, "✓✓△✓"), (300_000, "")])
)
def test_a_long_reply_is_not_taken_for_a_loop(size, signs):
    text = json.dumps({"to": "a" * (size - 23), "amount": 1})
    step = size // 250
    got, said = report(recording([text[at : at + step] for at in range(0, size, step)]))
    assert got == signs
    assert ("was not run" in said) == (not signs)
    assert len(said) < 1500


def endless(then, signs):
    return pytest.param(then, signs, "loop for ever", marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("then", "signs", "words"),
    [
        ("def live_pieces(c, p): return None", "✗✓✓✗", "It returned None"),
        ("def live_pieces(c, p): yield 5", "✗✓✓✗", "It yielded 5"),
        ("def live_pieces(c, p): yield 'a'", "✗✓✓✗", "The reply's text is"),
        ("def live_pieces(c, p): raise RuntimeError", "✗✓✓✗", "must not raise"),
        endless("def live_pieces(c, p):\n  while True: yield ''", "✗✓✓✗"),
        ("StreamGate.finish = lambda self: True", "✓✗✗✗", "not a pair"),
        ("StreamGate.finish = lambda self: ('ok', {})", "✓✗✗✗", "not the document"),
        ("StreamGate.finish = lambda self: ('partial', 0)", "✓✗✗✗", "must say ok"),
        ("def sweep(*a, **k): return {38}", "✓✓✗✓", "not a list of cuts"),
        endless("def sweep(*a, **k):\n  while True: pass", "✓✓✗✓"),
        ("def sweep(text): pass", "✓✓✗✓", "TypeError"),
        ("def handle_refund(c, db): raise SystemExit", "✓✓✓✗", "SystemExit"),
        ("def handle_refund(c, db): db.insert({'to': 1, 'amount': 2})", "✓✓✓✗", "one row"),
        endless("def handle_refund(c, db):\n  while True: list(live_pieces(c, ''))", "✓✓✓✗"),
    ],
)
def test_broken_code_gets_a_row_and_no_traceback(then, signs, words):
    got, text = report(load_recording("whole"), then=then)
    assert got == signs
    assert words in text
    first = ("adapter", "gate", "sweep", "handler")[signs.index("✗")]
    assert f"Start with your {first}" in text


def test_a_slip_is_not_taken_for_a_refusal():
    signs, text = report(load_recording("dropped"), then="def live_pieces(c, p): yield c.typo")
    assert signs == "✗✓△✗"
    assert "in live_pieces, line" in text


def test_the_starters_of_the_gate_and_the_sweep():
    assert report(load_recording("whole"), "gate")[0] == "✓✗✗✗"
    assert "[] != [38]" in report(load_recording("whole"), "sweep")[1]


def test_a_blank_names_its_task():
    _, text = report(load_recording("whole"), then="def sweep(*a, **k): raise NotImplementedError")
    assert text.startswith('This cell needs the task "sweep"')


def test_a_body_that_is_no_reply():
    assert "an HTML page" in report(Recording((Chunk(0, b"<html>Sign in</html>"),)))[1]


def test_the_picture_says_what_the_text_says_and_escapes_the_reply():
    picture = live_report(recording(["<img src=x>\x1b"], finish="length"), *parts("adapter"))
    assert "<img" not in picture.html
    assert "\x1b" not in picture.html + str(picture)
    for words in ("✗ wrong", "✓ right", "△ note", str(picture).splitlines()[-1]):
        assert words in picture.html


@pytest.mark.live
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "ollama"])
def test_a_real_model_never_makes_right_code_look_wrong(live_server, dialect, capsys):
    reply = go_live(*live_server, PROMPT, dialect=dialect)
    assert f"answered in the {dialect} dialect" in capsys.readouterr().out
    assert f"Ending: {reply.reply().ending}" in str(chunk_map(reply)).replace("called ", "")
    assert re.fullmatch("[✓△]{4}", report(reply)[0])
    if dialect != "anthropic":  # On that route, Ollama ignores the schema.
        assert re.match(r'\s*{\s*"(to|amount)"', reply.reply().text)
