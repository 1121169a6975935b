"""The live cell: when it calls, what it shows while it waits, and what its picture says."""

import _thread
import json
import os
import signal
import subprocess
import sys

import nbformat
import pytest

from harness import SyntaxGate
from harness.endpoint import PracticeEndpoint
from harness.endpoint.practice.script import KINDS
from harness.lessons.props import live as calls
from harness.lessons.props.clients import load_recording
from harness.lessons.props.gates import StreamGate as StudentsGate
from harness.lessons.props.transfers import TRANSFER
from harness.views import chunk_map, cut_map, recordings
from harness.views.recordings import go_live
from harness.wire import Chunk, Recording
from tests.endpoint.raw import DIALECTS, gateway, response
from tests.views.students import KEYS, recording

NOTHING_WHOLE = "✓ 0 committed whole"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NBGRADER_EXECUTION", raising=False)


def called(payload=TRANSFER, fault="ok", **options):
    with PracticeEndpoint(payload, faults=[fault], **options) as endpoint:
        return go_live(endpoint.url, "m", "hi")


@pytest.mark.parametrize(
    "kind", sorted(KINDS.keys() - {"ok", "split", "late-error", "refusal", "refusal-closed"})
)
def test_nothing_from_an_unfinished_reply_is_drawn_as_whole(kind, monkeypatch):
    monkeypatch.setattr(calls, "TIMEOUT", 0.3 if kind == "stall" else 30)
    result = called(fault=f"{kind}@29")
    for picture in (cut_map(result, KEYS), cut_map(result, KEYS, gate=StudentsGate)):
        assert NOTHING_WHOLE in str(picture)
        assert f"Ending     {result.reply().ending}. " in str(picture)
        assert 'class="hs-cell hs-whole' not in picture.html


def test_a_capped_reply_with_its_braces_closed():
    result = called(fault="cap-closed@29")
    told, untold = str(cut_map(result, KEYS)), str(cut_map(result, KEYS, gate=StudentsGate))
    assert 'did not finish.\n  Text       {"to": "alice", "amount": 125}\n' in told
    assert "Result     refused: ('partial', 30) The stream's ending was 'length'" in told
    assert 'Result     committed wrong: {"to": "alice", "amount": 125}' in untold
    assert "takes no ending" in untold


def test_the_released_cell_which_draws_only_the_text_is_true_too():
    capped = called(fault="cap-closed@29")
    text = capped.reply().text
    assert str(cut_map(text[:1000], KEYS)) == str(cut_map(capped, KEYS))
    finished = called(text)
    assert "✓ 1 committed whole" in str(cut_map(finished.reply().text[:1000], KEYS))


def test_a_finished_reply_is_whole_only_at_its_end():
    text = str(cut_map(recording(["125", "00"])))
    assert "✓ 1 committed whole: 5\n  ✗ 0 committed wrong" in text
    assert "✗ 4 committed wrong" in str(cut_map(recording(["125", "00"]), gate=SyntaxGate))
    assert "✗ 3 committed wrong" in str(cut_map(load_recording("number"), gate=StudentsGate))


def test_a_reply_with_no_text():
    assert "Text       (none)" in str(cut_map(called(""), KEYS))
    text = str(cut_map(called(tool="pay"), KEYS))
    assert f"Tool call  pay({TRANSFER})" in text
    assert NOTHING_WHOLE in text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("finish", "verdict"), [("stop", "committed whole"), ("length", "refused")]
)
def test_a_long_reply_is_judged_at_its_real_end(finish, verdict):
    text = json.dumps({"to": "a" * 50_000, "amount": 1})
    picture = cut_map(recording([text], finish=finish), KEYS)
    assert f"Cut {len(text)}: {verdict}" in str(picture)
    assert "only its first 300 cuts" in str(picture)
    assert len(str(picture)) < 5000
    assert f"Cut {len(text)}: " in picture.html
    picture.widget()


def test_it_says_what_it_waits_for_before_the_endpoint_answers(capsys):
    before = []
    with PracticeEndpoint(
        "a\x1b[2Jb", on_request=lambda _: before.append(capsys.readouterr())
    ) as e:
        go_live(e.url, "tiny", "hi")
        assert f"Waiting for tiny at {e.url}" in before[0].out
    assert "at most 90 seconds" in before[0].out
    assert capsys.readouterr().out.startswith("a\\x1b[2Jb\nMade one live call")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_dialect_is_found_and_one_request_reaches_the_model(dialect, capsys, tmp_path):
    with gateway(dialect) as (url, asked):
        result = go_live(f"{url}/v1", "m", "hi")
    assert asked == DIALECTS[: DIALECTS.index(dialect) + 1]
    assert result.reply().text == TRANSFER
    assert f"answered in the {dialect} dialect" in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["live-1.jsonl"]
    assert Recording.load("live-1.jsonl") == result


@pytest.mark.parametrize(
    ("end", "named", "tried"),
    [
        ("/v1/messages/", None, "anthropic"),
        ("/api/generate", None, "ollama"),
        ("/v1beta/models/m:streamGenerateContent?alt=sse", None, "gemini"),
        ("", "openai-responses", "openai-responses"),
    ],
)
def test_a_dialect_that_is_named_is_the_only_one_tried(end, named, tried):
    with gateway("openai-chat") as (url, asked):
        assert go_live(url + end, "m", "hi", dialect=named) == load_recording("whole")
    assert asked == [tried]


def test_when_no_route_answers_the_servers_words_are_shown(provider, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("HALF_SENTENCE_API_KEY", "sk-test-123456")
    server = provider(response(b'{"error": "no model m for \\u0073k-test-123456"}', status=404))
    assert go_live(server.url, "m", "hi") == load_recording("whole")
    out = capsys.readouterr().out
    assert out.count("HTTP 404 'no model m for **************'") == 5
    assert "anthropic at /v1/messages" in out
    assert "Check the model's name" in out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (400, b'{"error": {"message": "no response_format here"}}', "asks for a JSON schema"),
        (401, b"who are you", "HALF_SENTENCE_API_KEY, or set ask_for_key=True"),
        (307, b"", "redirect is not followed"),
        (200, b"<html>Sign in</html>\n", "an HTML page"),
    ],
)
def test_any_other_failure_ends_the_search(provider, status, body, words, capsys, tmp_path):
    server = provider(response(body, b"\n", status=status))
    assert go_live(server.url, "m", "hi") == load_recording("whole")
    assert len(server.requests) == 1
    assert words in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_a_mistyped_dialect_makes_no_call(capsys):
    with gateway("ollama") as (url, asked):
        assert go_live(url, "m", "hi", dialect="olama") == load_recording("whole")
    assert asked == []
    assert "'olama' is not a dialect" in capsys.readouterr().out


def test_the_chunk_map_draws_a_call_that_was_withdrawn():
    events = [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "a"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use"}},
        {
            "type": "content_block_delta",
            "index": 1,
            "delta": {"type": "input_json_delta", "partial_json": "{"},
        },
        {"type": "content_block_stop", "index": 1, "incomplete": True},
    ]
    chunks = tuple(Chunk(0, f"data: {json.dumps(event)}\n\n".encode()) for event in events)
    assert "Arguments of a withdrawn call" in str(chunk_map(Recording(chunks)))


def test_stopping_the_cell_keeps_what_arrived(monkeypatch):
    shown = []

    def stop_once_the_text_is_shown(text, **_):
        shown.append(text)
        if text and "".join(shown).endswith(TRANSFER[:29]):
            _thread.interrupt_main()

    monkeypatch.setattr(recordings, "print", stop_once_the_text_is_shown, raising=False)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = called(fault="stall@29")
    finally:
        signal.signal(signal.SIGINT, before)
    assert (result.reply().text, result.reply().ending) == (TRANSFER[:29], "cut")
    assert Recording.load("live-1.jsonl") == result
    assert "You stopped the live call" in shown[-1]


@pytest.mark.parametrize("mode", ["validate", "autograde"])
def test_grading_makes_no_call_and_asks_for_no_api_key(mode, monkeypatch, capsys):
    monkeypatch.setenv("NBGRADER_EXECUTION", mode)
    monkeypatch.setattr(recordings, "getpass", pytest.fail)
    with PracticeEndpoint() as endpoint:
        assert go_live(endpoint.url, "m", "hi", ask_for_key=True) == load_recording("whole")
    assert endpoint.requests == []
    assert "no call was made" in capsys.readouterr().out


@pytest.mark.slow
def test_the_real_validate_makes_no_call(root, tmp_path):
    with PracticeEndpoint() as endpoint:
        source = (
            "from harness.classroom import go_live\n"
            f"go_live({endpoint.url!r}, 'm', 'hi')\n"
            f"go_live({endpoint.url!r}, 'm', 'hi', ask_for_key=True).save('ran.jsonl')"
        )
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python"}
        nbformat.write(notebook, "live.ipynb")
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        subprocess.run(
            [sys.executable, "-m", "nbgrader", "validate", "live.ipynb"],
            env={**os.environ, "PYTHONPATH": str(root), "PATH": path},
            check=True,
        )
    assert (tmp_path / "ran.jsonl").exists()
    assert endpoint.requests == []
