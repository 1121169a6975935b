import re
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness import Ending, StreamGate
from harness.endpoint import StatusError
from harness.jobs import DECISIONS, GaveUp, Ledger, StopButton, run_with_retries
from harness.wire import Chunk, Recording, Reply, read_events
from tests.jobs.streams import Watched, body, end, event

DOC = '{"a": "é"}'


def gate():
    return StreamGate(["a"])


def run(*script, request=8, new_gate=gate, **options):
    """Answer with each item in turn. Returns the result, the requests sent, and the waits."""
    sent, waits = [], []

    def send(request):
        sent.append(request)
        answer = script[min(len(sent), len(script)) - 1]
        if isinstance(answer, BaseException):
            raise answer
        return answer

    return run_with_retries(send, request, new_gate, sleep=waits.append, **options), sent, waits


def aborted_gate():
    stopped = gate()
    stopped.abort()
    return stopped


CAUSES = {
    "ok": (body(DOC), gate),
    "cut": (body(DOC, None), gate),
    "error": (b'data: {"error": {"message": "overloaded"}}\n\n', gate),
    "http_408": (StatusError(408), gate),
    "http_409": (StatusError(409), gate),
    "told_to_retry": (Recording((), status=400, headers={"x-should-retry": "true"}), gate),
    "prompt_too_long": (b'data: {"error": {"code": "context_length_exceeded"}}\n\n', gate),
    "no_quota": (StatusError(429, detail='{"error": {"code": "insufficient_quota"}}'), gate),
    "rejected": (b'data: {"error": {"type": "invalid_request_error"}}\n\n', gate),
    "http_429": (StatusError(429), gate),
    "http_5xx": (Recording((), status=529), gate),
    "length": (body(DOC, "length"), gate),
    "no_terminator": (body(DOC), lambda: StreamGate([], terminator="END")),
    "too_large": (body(DOC), lambda: StreamGate([], max_bytes=3)),
    "aborted": (body(DOC), aborted_gate),
    "refused": (event({"refusal": "No."}) + end("stop"), gate),
    "filtered": (body(DOC, "content_filter"), gate),
    "paused": (Reply(DOC, Ending.paused, []), gate),
    "unknown": ([DOC], gate),
    "invalid": (body('{"b": 1}'), gate),
    "http_other": (StatusError(404), gate),
}


def test_each_row_of_the_table_has_a_cause():
    assert {*CAUSES, "sdk_retried"} == set(DECISIONS)  # test_clients.py has that one.


@pytest.mark.parametrize("outcome", CAUSES)
def test_each_row_of_the_table_is_reached_and_obeyed(outcome):
    answer, new_gate = CAUSES[outcome]
    result, sent, waits = run(answer, new_gate=new_gate, shrink=lambda n: n // 2)
    action, meaning = DECISIONS[outcome]
    assert sent == {"retry": [8, 8, 8], "shrink": [8, 4, 2]}.get(action, [8])
    assert len(waits) == (2 if action == "retry" else 0)
    assert [row.outcome for row in result.attempts] == [outcome] * len(sent)
    assert (result.outcome, bool(result), result.request) == (outcome, outcome == "ok", sent[-1])
    assert meaning in result.why


def test_the_docs_print_the_table(root):
    page = (root / "docs" / "harness.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (commit|retry|shrink|stop) \| (.*) \|$", page, re.M)
    printed = [(each, action) for action, cell in rows for each in re.findall(r"`(\w+)`", cell)]
    assert printed == [(outcome, action) for outcome, (action, _) in DECISIONS.items()]


def test_a_retry_starts_from_scratch_and_each_attempt_is_in_the_ledger(tmp_path):
    ledger = Ledger(tmp_path / "ledger")
    script = body('{"a": ', None), body("12}", "length"), body(DOC)
    result, _, _ = run(*script, shrink=lambda n: 1, ledger=ledger, request_id="r")
    assert result.doc == {"a": "é"}
    assert ledger.rows() == result.attempts
    assert [
        (r.request_id, r.attempt, r.outcome, r.finish_reason, r.bytes) for r in ledger.rows()
    ] == [
        ("r", 1, "cut", None, 6),
        ("r", 2, "length", "length", 3),
        ("r", 3, "ok", "stop", 11),
    ]


@pytest.mark.parametrize(
    "source",
    [
        [bytes([byte]) for byte in body(DOC)],
        list(read_events(body(DOC))),
        Recording((Chunk(0, body(DOC)),)),
        Reply(DOC, Ending.complete, []),
        ["", DOC[:3], DOC[3:], Ending.complete],
    ],
)
def test_a_stream_may_come_in_any_form(source):
    assert run(source)[0].doc == {"a": "é"}


def test_giving_up_says_why_and_has_no_document():
    result, _, waits = run(ConnectionError("refused"), max_attempts=6, backoff=1, max_wait=5)
    assert all(top / 2 <= wait <= top for wait, top in zip(waits, [1, 2, 4, 5, 5], strict=True))
    with pytest.raises(GaveUp, match=r"attempt 6 of 6.*refused"):
        _ = result.doc


def test_retry_after_is_honoured_and_a_long_one_ends_the_run():
    assert run(StatusError(429, 7), body(DOC))[2] == [7]
    result, sent, waits = run(Recording((), status=503, headers={"Retry-After": "3600"}))
    assert (sent, waits) == ([8], [])
    assert "3600 s" in result.why


class Ask:
    def __init__(self):
        self.size = 3


@pytest.mark.parametrize(
    ("request_", "shrink", "sends"),
    [
        (8, None, 1),
        (8, lambda n: None, 1),
        (8, lambda n: n, 1),
        ({"n": [8]}, dict, 1),
        (Ask(), lambda ask: ask, 1),
        (8, {8: 4, 4: 8}.get, 2),
        ([1, 2, 3], lambda items: items[:2], 2),
        ({"n": 8}, lambda ask: ask.update(n=4) or ask, 2),
    ],
)
def test_a_capped_request_is_never_sent_again(request_, shrink, sends):
    result, sent, _ = run(body(DOC, "length"), request=request_, shrink=shrink, max_attempts=9)
    assert (len(sent), result.outcome) == (sends, "length")


def breaking(data, error):
    yield data
    raise error


def test_a_cap_counts_even_if_the_connection_then_breaks():
    result, sent, _ = run(breaking(body(DOC, "length"), ConnectionResetError()))
    assert (result.outcome, sent) == ("length", [8])


@pytest.mark.parametrize("first", [DOC, body(DOC, None)])
def test_a_break_in_mid_stream_is_a_cut(first):
    result, _, _ = run(breaking(first, TimeoutError("late")), max_attempts=1)
    assert (result.outcome, result.attempts[0].bytes) == ("cut", 11)
    assert "late" in result.why


class MyError(Exception):
    status_code = 500


@pytest.mark.parametrize(
    "bug", [KeyError("x"), FileNotFoundError("prompt.txt"), MyError(), KeyboardInterrupt()]
)
def test_a_bug_is_raised_and_never_retried(bug):
    with pytest.raises(type(bug)):
        run(bug, body(DOC))
    stream = Watched(breaking(body("{", None), bug))
    with pytest.raises(type(bug)):
        run(stream, body(DOC))
    assert stream.closed


@pytest.mark.parametrize(
    "options",
    [
        {"max_attempts": 0},
        {"backoff": -1},
        {"max_wait": float("nan")},
        {"shrink": 2},
        {"ledger": "ledger.jsonl"},
        {"stop": Event()},
        {"new_gate": gate()},
    ],
)
def test_bad_options_are_refused_before_anything_is_sent(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        run(AssertionError("sent"), **options)


def test_one_gate_cannot_serve_two_attempts():
    only = gate()
    with pytest.raises(ValueError, match="new gate"):
        run(b"", new_gate=lambda: only)


def test_stop_before_the_run_sends_nothing():
    stop = StopButton()
    stop.press()
    result, sent, _ = run(body(DOC), stop=stop)
    assert (result.verdict, result.attempts, sent) == (("aborted", 0), [], [])


@pytest.mark.parametrize("at", range(4))
def test_stop_anywhere_in_a_stream_closes_it_and_commits_nothing(at):
    stop, closed = StopButton(), []

    def pieces():
        try:
            for index, piece in enumerate(
                [body('{"a": ', None), body("1}", None), end("stop"), b""]
            ):
                if index == at:
                    stop.press()
                yield piece
        finally:
            closed.append(True)

    result, sent, _ = run(pieces(), body(DOC), stop=stop)
    assert (result.outcome, result.ok, sent, closed) == ("aborted", False, [8], [True])


def test_stop_from_another_thread_ends_an_hour_of_backoff(monkeypatch):
    stop, waiting = StopButton(), Event()
    wait = stop._wait
    monkeypatch.setattr(stop, "_wait", lambda seconds: (waiting.set(), wait(min(seconds, 120))))
    with ThreadPoolExecutor() as pool:
        options = {"backoff": 3600, "max_wait": 3600, "stop": stop}
        running = pool.submit(run_with_retries, lambda _: b"", 8, gate, **options)
        assert waiting.wait(60)
        stop.press()
        result = running.result(60)
    assert (result.outcome, [row.outcome for row in result.attempts]) == ("aborted", ["cut"])
