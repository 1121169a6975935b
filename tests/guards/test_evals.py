import json
import subprocess
import sys

import pytest

from harness.guards import evaluate, run_evals
from harness.wire import Chunk, Recording
from tests.jobs.streams import body


def is_twelve(reply):
    return json.loads(reply.text) == 12


def test_only_finished_recordings_are_scored(tmp_path):
    (tmp_path / ".ipynb_checkpoints").mkdir()
    files = {
        "a.sse": body("12"),
        "b.SSE": body("13"),
        "c.sse": body("twelve"),
        "d.sse": body("12", "length"),
        "e.sse": body("12", None),
        "f.sse": b"<html>Sign in</html>\n",
        "README.md": b"notes",
        ".ipynb_checkpoints/a.sse": b"",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    Recording((Chunk(0, b"busy"),), status=503).save(tmp_path / "g.jsonl")
    seen = []
    report = run_evals(tmp_path, [is_twelve, lambda reply: seen.append(reply.text) or True])
    statuses = "passed failed failed unfinished unfinished unreadable unfinished"
    assert " ".join(result.status for result in report.results) == statuses
    assert (seen, report.score, bool(report)) == (["12", "13", "twelve"], 1 / 3, False)
    assert "is_twelve returned False" in str(report)
    assert "is_twelve raised JSONDecodeError" in str(report)
    assert "1 of 3 scored recordings passed. Not scored: 3 unfinished, 1 unreadable" in str(report)


def test_a_report_passes_only_if_every_recording_finished_and_passed(tmp_path):
    with pytest.raises(ValueError, match="no recording"):
        run_evals(tmp_path, [is_twelve])
    with pytest.raises(NotADirectoryError):
        run_evals(tmp_path / "typo", [is_twelve])
    (tmp_path / "good.sse").write_bytes(body("12"))
    for other in (body("12", None), body("12", "length"), b"<html>\n", body("12")):
        (tmp_path / "other.sse").write_bytes(other)
        report = run_evals(tmp_path, iter([is_twelve]))
        assert (report.score, bool(report)) == (1, other == body("12"))


@pytest.mark.parametrize("checks", [[], is_twelve, ["is_twelve"]])
def test_checks_are_checked(tmp_path, checks):
    with pytest.raises(TypeError, match="checks is a list"):
        evaluate(tmp_path / "a.sse", checks)


def test_the_shared_streams_are_scored_exactly_when_they_finished(shared_streams):
    for entry in json.loads((shared_streams / "index.json").read_bytes()):
        result = evaluate(shared_streams / entry["file"], [lambda reply: True])
        assert result.status == ("passed" if entry["ending"] == "complete" else "unfinished")


@pytest.mark.slow
def test_the_example_evals_run_under_pytest(root):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "examples/evals"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout
    assert "3 passed, 1 xfailed" in done.stdout
