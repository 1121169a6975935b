"""The recipes for apps pass under a real pytest, and fail when one line is broken."""

import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
FILES = {path.name: path.read_text("utf-8") for path in (ROOT / "examples" / "apps").glob("*.py")}
UNCHECKED = "It commits without checking how the reply ended."
BUGS = [  # In this app, this text becomes that, and the sweep says this.
    ("chat.py", 'if reason == "stop" and text:', "if text:", UNCHECKED),
    (
        "chat.py",
        "await stream.close()",
        'if asyncio.current_task().cancelling(): save("assistant", text)',
        "It commits when its task is cancelled.",
    ),
    (
        "agent.py",
        'not in ("stop", "tool_calls")',
        '== "length"',
        "It takes a stream that just ends for a finished one.",
    ),
    (
        "agent.py",
        'raise RuntimeError(f"unfinished reply: {choice.finish_reason}")',
        "del messages[1:]; continue",
        "It repeats an effect.",
    ),
    ("notes.py", 'choice.finish_reason == "stop"', "choice.finish_reason", UNCHECKED),
]
NEEDS = {"chat.py": ["fastapi", "httpx"], "agent.py": [], "notes.py": ["pytest_asyncio"]}
REAL_KEY = "sk-stands-for-a-real-key"


@pytest.fixture
def provider():
    """It stands for the real provider, and keeps the key of each request that reaches it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.keys.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(401)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys = []
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def run_pytest(provider, tmp_path):
    def run(app, changed=None):
        for library in NEEDS[app]:
            if not find_spec(library):
                pytest.skip(f"needs {library}, from requirements-dev.txt")
        files = {name: FILES[name] for name in ("conftest.py", app, f"test_{app}")}
        for name, code in (files | (changed or {})).items():
            (tmp_path / name).write_text(code, encoding="utf-8")
        env = {
            "OPENAI_API_KEY": REAL_KEY,
            "OPENAI_BASE_URL": f"http://127.0.0.1:{provider.server_port}/v1",
            "no_proxy": "127.0.0.1",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")])),
            "PYTHONIOENCODING": "utf-8",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # Those of other libraries are slow to load.
            "PYTEST_PLUGINS": "pytest_asyncio.plugin" * ("pytest_asyncio" in NEEDS[app]),
        }
        return subprocess.run(
            [sys.executable, "-m", "pytest", "--tb=short", f"--basetemp={tmp_path / 'temp'}"],
            cwd=tmp_path,
            env=os.environ | env,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )

    return run


def test_every_file_is_run_and_every_app_is_broken():
    assert FILES.keys() == {"conftest.py", *NEEDS, *(f"test_{app}" for app in NEEDS)}
    assert {app for app, *_ in BUGS} == NEEDS.keys()


@pytest.mark.parametrize("app", NEEDS)
def test_a_recipe_passes_and_nothing_reaches_the_provider(app, run_pytest, provider):
    done = run_pytest(app)
    assert done.returncode == 0, done.stdout + done.stderr
    assert " 1 passed in " in done.stdout  # and so with no warning
    assert provider.keys == []


@pytest.mark.parametrize(
    ("app", "old", "new", "cause"), BUGS, ids=[f"{app}: {cause}" for app, *_, cause in BUGS]
)
def test_one_broken_line_fails_with_its_cause(app, old, new, cause, run_pytest, provider):
    assert FILES[app].count(old) == 1
    done = run_pytest(app, {app: FILES[app].replace(old, new)})
    assert done.returncode == 1, done.stdout + done.stderr
    assert re.search(rf"not safe to stop at .*\nE +{re.escape(cause)}", done.stdout), done.stdout
    assert provider.keys == []


def test_without_the_conftest_the_key_still_reaches_nobody(run_pytest, provider):
    done = run_pytest("agent.py", {"conftest.py": ""})
    assert (done.returncode, provider.keys) == (0, [])
