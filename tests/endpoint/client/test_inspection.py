import json

import pytest

from harness import StreamGate
from harness.endpoint.commands import inspect
from harness.jobs import run_with_retries
from harness.wire import Chunk, Recording, compare, examine
from tests.wire.bodies import STREAMS, chat, sse

CAPPED, WHOLE = (STREAMS / "local" / f"chat-json-{end}.sse" for end in ("length", "stop"))


def run(size, reason=None, *, cap=None, tokens=None, seconds=0.1):
    body = sse(chat("x" * size, reason), {"choices": [], "usage": {"completion_tokens": tokens}})
    return examine(Recording((Chunk(seconds, body),), request={"body": {"max_tokens": cap}}))


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("", "empty"),
        ("Well,", "prose"),
        ('```json\n{"a": 1}\n```', "whole"),
        ("12", "bare_number"),
        ('{"a": [1]', "closed_but_invalid"),
        ('{"a": 1,\n', "dangling_comma"),
        ('{"a": "b\\",', "open_string"),
        ('{"a": 1', "unclosed"),
    ],
)
def test_shapes(text, shape):
    assert examine(sse(chat(text))).shape == shape


def test_advice_weighs_the_shape_against_the_ending():
    assert "does not prove" in examine(sse(chat("{}", "length"))).advice
    broken = examine(Recording.load(STREAMS / "made" / "stop-with-broken-arguments.sse"))
    assert (broken.ending, broken.advice[:13]) == ("complete", "Do not commit")
    limited = examine(Recording((Chunk(0.1, b'{"error": "slow down"}'),), status=429))
    assert ("Retry-After" in limited.advice, limited.shape) == (True, "empty")
    assert examine(b'{"title": "half",').shape == "dangling_comma"


def failed(status, error, **headers):
    return Recording(
        (Chunk(0, json.dumps({"error": error}).encode()),), status=status, headers=headers
    )


DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}


@pytest.mark.parametrize(
    ("capture", "outcome"),
    [
        (sse(chat("{}", "stop")), "ok"),
        (sse(chat('{"a": ', "stop")), "invalid"),
        (sse(chat("{}")), "cut"),
        (sse(chat("{}", "length")), "length"),
        (sse(chat("{}", "content_filter")), "filtered"),
        (sse(chat("{}", "new")), "unknown"),
        (sse({"error": "overloaded"}), "error"),
        (sse({"error": {"code": 402}}), "no_quota"),
        (sse({"type": "error", "code": "context_length_exceeded"}), "prompt_too_long"),
        (sse({"error": {"code": 400, "status": "INVALID_ARGUMENT"}}), "rejected"),
        (sse({"error": {"type": "invalid_request_error", "code": "tool_use_failed"}}), "error"),
        (failed(429, {"message": "You exceeded your current quota"}), "http_429"),
        (failed(429, {"type": "insufficient_quota"}), "no_quota"),
        (failed(429, {"details": [DAILY, {"retryDelay": "3s"}]}), "no_quota"),
        (failed(429, {"message": "Request too large for m on tokens per min"}), "prompt_too_long"),
        (failed(503, {}, **{"x-should-retry": "false"}), "rejected"),
        (failed(409, {}), "http_409"),
        (failed(401, {"type": "invalid_request_error"}), "http_other"),
        (Recording((Chunk(0, b"<html>"),), status=502), "http_5xx"),
        (Recording((Chunk(0, b"the prompt is too long"),), status=500), "prompt_too_long"),
    ],
)
def test_the_advice_is_what_the_retry_runner_does(capture, outcome):
    found = examine(capture)
    result = run_with_retries(lambda _: capture, 0, lambda: StreamGate([]), sleep=lambda _: None)
    assert found.outcome == result.outcome == outcome
    assert ("retry" in found.advice.lower()) == (len(result.attempts) > 1)


def test_the_advice_names_the_wait_in_the_errors_body():
    assert "wait 37 s" in examine(failed(429, {"details": [{"retryDelay": "37s"}]})).advice


def test_round_sizes():
    assert examine(WHOLE.read_bytes()[:4096]).round_size == "the body is 4,096 bytes"
    assert run(65535).round_size == "the content is 65,535 bytes"
    assert run(77, "length", tokens=256).round_size == "the reply is 256 tokens"
    assert run(77).round_size is None


@pytest.mark.parametrize(
    ("one", "other", "limit"),
    [
        (run(50, "length"), run(300, "stop"), "cap"),
        (run(50, "stop"), run(300, "length"), "cap"),
        (run(50, "length", cap=9, tokens=9), run(300, "length", cap=60, tokens=60), "cap"),
        (run(50, "length", cap=9, tokens=9), run(57, "length", cap=9, tokens=9), "cap"),
        (run(50, "length", cap=9, tokens=9), run(57, "length", cap=60, tokens=9), "ceiling"),
        (run(50, "length", cap=9), run(50, "length", cap=60), "ceiling"),
        (run(50, "stop"), run(300, "length", cap=900, tokens=60), "ceiling"),
        (run(700), run(705), "ceiling"),
        (run(50, "stop"), run(4096), "ceiling"),
        (run(50, seconds=30.0), run(300, seconds=30.1), "timeout"),
        (run(50), run(300), "neither"),
        (run(50), run(300, "stop"), "neither"),
        (run(50, "stop"), run(50, "stop"), "neither"),
        (examine(b"<html>"), examine(b"<html>"), "neither"),
        (run(50, "stop"), run(300), "unclear"),
        (run(50, "length"), run(50, "length"), "unclear"),
    ],
)
def test_two_runs_in_either_order(one, other, limit):
    assert compare(one, other).limit == compare(other, one).limit == limit


def test_the_report_and_its_json(capsys):
    assert inspect(CAPPED, WHOLE) == 0
    report = capsys.readouterr().out
    for words in ("openai-chat", "length", "inside a string", "closes tidily", "a token cap"):
        assert words in report
    inspect(CAPPED, WHOLE, as_json=True)
    found = json.loads(capsys.readouterr().out)
    assert (found["ending"], found["body_bytes"]) == ("length", CAPPED.stat().st_size)
    assert (found["other"]["ending"], found["comparison"]["limit"]) == ("complete", "cap")
    with pytest.raises(ValueError, match="named twice"):
        inspect(CAPPED, CAPPED)


@pytest.mark.parametrize("as_json", [False, True])
def test_a_capture_cannot_flood_or_drive_the_terminal(tmp_path, capsys, as_json):
    nasty = "\x1b[2J\x9b\u202e\r" * 50_000
    body = sse(chat(nasty, nasty), {"error": {"message": nasty}})
    Recording((Chunk(1.0, body),)).save(tmp_path / "error")
    Recording((), stopped=nasty).save(tmp_path / "stopped")
    inspect(tmp_path / "error", tmp_path / "stopped", as_json=as_json)
    report = capsys.readouterr().out
    assert report.replace("\n", "").isprintable()
    assert len(report) < 8000


def test_an_html_page_is_named(tmp_path, capsys):
    (tmp_path / "page").write_bytes(b"<html>Bad gateway</html>")
    assert inspect(tmp_path / "page") == 1
    assert "HTML page" in capsys.readouterr().out
