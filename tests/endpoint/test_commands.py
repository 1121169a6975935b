import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from harness import PAYLOAD
from harness.endpoint import PracticeEndpoint
from harness.endpoint.client.calls import KEY_ENV
from harness.endpoint.commands import record, serve
from harness.testing import assert_safe_to_stop
from harness.wire import Recording, read_reply
from tests.endpoint.raw import post, response
from tests.processes import OWN_CONSOLE, send

# A test run started in the background inherits a Ctrl-C that is ignored.
CLI = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    "from harness.cli import main; main()"
)


@pytest.fixture(autouse=True)
def _no_key(monkeypatch):
    monkeypatch.delenv(KEY_ENV, raising=False)


@contextmanager
def running(*arguments):
    command = [sys.executable, "-X", "utf8", "-c", CLI, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, encoding="utf-8", **pipes, **OWN_CONSOLE) as process:
        try:
            yield process
        finally:
            process.kill()


def run(*arguments):
    with running(*arguments) as process:
        output = process.communicate(timeout=300)[0]
    assert process.returncode == 0, output
    return output


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("ok", 0, "Ending: complete"),
        ("cap", 0, "Ending: length"),
        ("reset", 1, "connection broke"),
        ("401", 1, "No key was sent"),
        ("404", 1, "Check --base-url"),
        ("502", 1, "HTTP 502"),
    ],
)
def test_record_saves_whatever_came_and_says_how_it_ended(fault, code, words, tmp_path, capsys):
    with PracticeEndpoint(faults=[fault]) as endpoint:
        assert record(endpoint.url, "m", "p", tmp_path / "out", extra='{"seed": 1}') == code
    assert words in capsys.readouterr().out
    assert Recording.load(tmp_path / "out").body
    assert endpoint.requests[0].body["seed"] == 1


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (response(b"<html>Sign in</html>"), "HTML page"),
        (response(status=308, headers="Location: /v2\r\n"), "'/v2' was not followed"),
    ],
)
def test_record_explains_what_is_no_reply(provider, answer, words, tmp_path, capsys):
    assert record(provider(answer).url, "m", "p", tmp_path / "out") == 1
    assert words in capsys.readouterr().out


def test_only_the_named_variable_gives_the_key(provider, tmp_path, monkeypatch):
    server = provider(response())
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-123456")
    record(server.url, "m", "p", tmp_path / "a")
    record(server.url, "m", "p", tmp_path / "b", key_env="OPENAI_API_KEY")
    assert [r.headers["Authorization"] for r in server.requests] == [None, "Bearer sk-test-123456"]
    with pytest.raises(ValueError, match="NO_SUCH_KEY"):
        record(server.url, "m", "p", tmp_path / "c", key_env="NO_SUCH_KEY")
    with pytest.raises(ValueError, match="name of an environment variable") as pasted:
        record(server.url, "m", "p", tmp_path / "c", key_env="sk-test-123456")
    assert "sk-test" not in str(pasted.value)


@pytest.mark.parametrize("extra", ["{seed: 1}", "[]", ""])
def test_extra_must_be_an_object(provider, extra, tmp_path):
    with pytest.raises(ValueError, match="--extra must be a JSON object"):
        record(provider().url, "m", "p", tmp_path / "out", extra=extra)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_record_keeps_what_arrived(how, tmp_path):
    out = tmp_path / "out.jsonl"
    with PracticeEndpoint("kept, lost", faults=["stall@5"]) as endpoint:
        options = ["--base-url", endpoint.url, "--model", "m", "--prompt", "p", "--out", out]
        with running("record", *options) as process:
            while process.poll() is None and not (out.exists() and b"kept," in out.read_bytes()):
                time.sleep(0.02)
            send(process, how)
            output = process.communicate(timeout=60)[0]
    recording = Recording.load(out)
    assert (recording.reply().text, recording.reply().ending) == ("kept,", "cut")
    assert "interrupted" in recording.stopped
    if how == "SIGINT":
        assert (process.returncode, output) == (130, f"Interrupted. What arrived is in {out}.\n")


def test_serve_runs_on_loopback_until_ctrl_c_and_logs_no_key():
    with running("serve", "--port", 0, "--fault", "429,cut", "--fault", "ok") as process:
        url = re.search(r"http://127\.0\.0\.1:\d+$", process.stdout.readline())[0]
        path = "/v1/chat/completions?key=sk-test-123456"
        limited, cut, whole = (post(url, path=path) for _ in range(3))
        number = post(f"{url}/fault/ok", "ollama", body=b'{"format": {"type": "integer"}}')
        send(process, "SIGINT")
        output = process.stdout.read()
        assert process.wait(60) == 0
    assert (limited.status, read_reply(cut.body).ending) == (429, "cut")
    assert (read_reply(whole.body).text, read_reply(number.body).text) == (PAYLOAD, "12500")
    assert re.findall(r"openai-chat  (\w+)", output) == ["429", "cut", "ok"]
    assert "X-Fault" in output
    assert "sk-test" not in output


def test_serve_refuses_what_it_cannot_serve(tmp_path):
    page = tmp_path / "page.html"
    page.write_bytes(b"<html>Sign in</html>")
    with pytest.raises(ValueError, match="not both"):
        serve(payload="a", recording=page, faults=[], port=0)
    with pytest.raises(ValueError, match="HTML page"):
        serve(recording=page, faults=[], port=0)


@pytest.mark.live
@pytest.mark.parametrize("dialect", ["openai-chat", "openai-responses", "anthropic", "ollama"])
def test_record_inspect_and_sweep_a_real_server(live_server, dialect, tmp_path):
    url, model = live_server
    greedy = {"options": {"temperature": 0}} if dialect == "ollama" else {"temperature": 0}
    for prompt, cap, ending in [
        ("Write a long story about tea.", 6, "length"),
        ("Say hello.", 200, "complete"),
    ]:
        out = tmp_path / f"{ending}.jsonl"
        options = ["--base-url", url, "--model", model, "--dialect", dialect, "--out", out]
        options += ["--prompt", prompt, "--max-tokens", cap, "--extra", json.dumps(greedy)]
        assert f"Ending: {ending}" in run("record", *options)
        found = json.loads(run("inspect", out, "--json"))
        assert (found["dialect"], found["ending"]) == (dialect, ending)
        assert ending in run("inspect", out)
        assert len(Recording.load(out).chunks) > 1

    def consumer(base_url):
        reply = read_reply(post(base_url, dialect).body, dialect)
        return reply.text if reply.ending == "complete" else None

    assert_safe_to_stop(consumer, out, dialect=dialect)
