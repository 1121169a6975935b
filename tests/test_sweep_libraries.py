"""The logic of tools/sweep_libraries.py, with stand-ins for the libraries. Nothing is installed."""

import importlib
import json
import subprocess
import sys
from functools import partial
from urllib.request import ProxyHandler, build_opener

import jiter
import pytest

PAYLOAD = '{"n": 125}'  # short, so that a sweep is quick
OPENER = build_opener(ProxyHandler({}))


@pytest.fixture
def tool(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "tools")
    return importlib.import_module


@pytest.fixture
def measure(tool):
    call = partial(tool("libraries.calls").Call, "stand-in", payload=PAYLOAD)
    return lambda consumer: tool("libraries.measuring").measure(call(consumer))


@pytest.fixture
def script(tool, tmp_path, monkeypatch):
    """The command, with copies of the two files that it writes."""
    module = tool("sweep_libraries")
    for name in ("PAGE", "RESULTS"):
        (tmp_path / name).write_bytes(getattr(module, name).read_bytes())
        monkeypatch.setattr(module, name, tmp_path / name)
    monkeypatch.setattr(module, "install", lambda name: sys.executable)
    return module


def read(base_url):
    """The reply's text, its finish reason, and the model's name."""
    with OPENER.open(f"{base_url}/chat/completions", b'{"stream": true}') as response:
        chunks = [json.loads(line[6:]) for line in response if line.startswith(b"data: {")]
    choices = [chunk["choices"][0] for chunk in chunks]
    text = "".join(choice["delta"].get("content", "") for choice in choices)
    return text, choices[-1]["finish_reason"], chunks[0]["model"]


def careful(base_url):
    text, reason, _ = read(base_url)
    return json.loads(text) if reason == "stop" else None


def lenient(base_url):
    return jiter.from_json(read(base_url)[0].encode(), partial_mode=True)


def lenient_only_in_the_sweep(base_url):
    text, reason, model = read(base_url)
    return text if reason == "stop" or model != "any" else None


def test_a_careful_call_has_no_finding(measure):
    row = measure(careful)
    assert row["stops"] > 0
    assert (row["wrong"], row["lucky"], row["worst"]) == (0, 0, "")


def test_a_lenient_call_gets_its_worst_value_from_a_real_stop(measure, tool):
    row = measure(lenient)
    assert 0 < row["lucky"] < row["wrong"] < row["stops"]
    assert row["worst"] == repr({"n": 12})
    assert row["after"] == tool("libraries.second_opinion").STOPS["cut"]


@pytest.mark.parametrize(
    "consumer",
    [lenient_only_in_the_sweep, lambda url: 1 / 0, lambda url: careful(url) and "constant"],
    ids=["not confirmed", "always raises", "never the reply"],
)
def test_a_sweep_that_proves_nothing_gives_no_row(measure, tool, consumer):
    with pytest.raises(tool("libraries.measuring").Unsound):
        measure(consumer)


def test_the_page_shows_the_results_and_links_to_the_code_that_was_swept(script, tool):
    results = json.loads(script.RESULTS.read_text("utf-8"))
    assert script.PAGE.read_text("utf-8") == script.render(results)
    module_of, listing = tool("libraries.environments").module_of, tool("libraries.listing")
    assert {name: result["listing"] for name, result in results.items()} == {
        name: listing.safe_listing(module_of(name)) for name in script.LIBRARIES
    }


def test_naming_one_library_keeps_the_others(script, monkeypatch):
    before = json.loads(script.RESULTS.read_text("utf-8"))
    newer = before["litellm"] | {"versions": {"litellm": "99.0"}}
    monkeypatch.setattr(script, "run_probe", lambda name, python: newer)
    script.main(["litellm"])
    after = json.loads(script.RESULTS.read_text("utf-8"))
    assert after == before | {"litellm": newer}
    assert script.PAGE.read_text("utf-8") == script.render(after)


def test_a_probe_that_fails_is_named_and_nothing_is_written(script, monkeypatch):
    before = script.PAGE.read_bytes(), script.RESULTS.read_bytes()
    monkeypatch.setitem(script.LIBRARIES, "absent", ["absent"])
    with pytest.raises(SystemExit, match=r"(?s)absent.*ModuleNotFoundError"):
        script.main(["absent"])
    assert (script.PAGE.read_bytes(), script.RESULTS.read_bytes()) == before


def test_a_probe_gets_no_key_and_no_proxy(tool, tmp_path):
    mine = {"PATH": "kept", "SOME_KEY": "mine", "HTTPS_PROXY": "mine", "LANGSMITH_TRACING": "mine"}
    variables = tool("libraries.offline").variables(mine, tmp_path)
    assert variables["PATH"] == "kept"
    assert "mine" not in variables.values()


def test_a_probe_that_asks_for_another_host_gives_no_result(root, tmp_path):
    """The events are only announced, so no socket is opened. The stand-in hides each error."""
    code = """if True:
        import sys
        from libraries import probe

        def stand_in(name):
            for event in [
                ("socket.connect", None, ("127.0.0.1", 80)),
                ("socket.connect", None, ("192.0.2.1", 80)),
                ("socket.getaddrinfo", b"example.invalid", 80, 0, 0, 0),
            ]:
                try:
                    sys.audit(*event)
                except PermissionError:
                    print("refused")
            return {}

        probe.probe = stand_in
        probe.main("any", sys.argv[1])
    """
    command = [sys.executable, "-c", code, tmp_path / "result"]
    done = subprocess.run(command, cwd=root / "tools", capture_output=True, text=True)
    assert done.stdout.split() == ["refused"] * 2
    assert done.returncode == 1
    assert all(host in done.stderr for host in ("192.0.2.1", "example.invalid"))
    assert not (tmp_path / "result").exists()
