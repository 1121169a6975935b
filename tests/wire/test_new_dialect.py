"""The example, followed in a copy of the package: two new files make a dialect."""

import os
import shutil
import subprocess
import sys

import pytest

EVERY_USE = """
from harness.endpoint import PracticeEndpoint, capture
from harness.wire import ToolCall, examine

with PracticeEndpoint({"n": 1}, tool="count", faults=["ok", "cap", "cut", "error"]) as endpoint:
    runs = [capture(endpoint.url, "m", "p", dialect="toy", max_tokens=7) for _ in range(4)]
    plain = capture(endpoint.url, "m", "p", dialect="toy", extra={"stream": False})
assert [run.reply().ending for run in runs] == ["complete", "length", "cut", "error"]
assert runs[0].reply().tool_calls == plain.reply().tool_calls == [ToolCall("count", '{"n":1}')]
assert endpoint.requests[0].body["limits"] == {"tokens": 7}
assert (examine(runs[0].body).dialect, examine(runs[0]).max_tokens) == ("toy", 7)
any_text = lambda url: read_reply(stream_bytes(url, "m", "p", dialect="toy")).text
assert_safe_to_stop(any_text, "yes", dialect="toy")
"""


@pytest.mark.slow
def test_a_reader_and_a_writer_are_all_that_a_dialect_takes(root, tmp_path):
    shutil.copytree(root / "harness", tmp_path / "harness")
    example = root / "examples" / "dialect"
    shutil.copy(example / "reader.py", tmp_path / "harness/wire/dialects/toy.py")
    shutil.copy(example / "writer.py", tmp_path / "harness/endpoint/practice/writers/toy.py")
    trial = (example / "trial.py").read_text(encoding="utf-8")

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONUTF8": "1", "COLUMNS": "200"}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8")

    assert 'Commit only after a why of "done"' in python("-c", trial + EVERY_USE).stderr
    assert "ollama, toy." in python("-m", "harness", "record", "--help").stdout
