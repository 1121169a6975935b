"""Flags that choose the suites, and fixtures for what a machine may lack."""

import os
import sys
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer
from types import SimpleNamespace

import pytest

from tests.browsers import launched
from tests.shipped import IS_SHIPPED, WHY_SKIPPED

sys.modules.setdefault("rfc3987_syntax", None)  # As the command does: it is slow to import.

ROOT = Path(__file__).resolve().parent.parent
ON_REQUEST = ("slow", "live", "wine", "release")
SYSTEMS = {
    "windows": os.name == "nt",
    "posix": os.name == "posix",
    "linux": sys.platform == "linux",
}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")
    parser.addoption("--live", action="store_true", help="also call a real model server")
    parser.addoption("--release", action="store_true", help="also run the checks before a release")
    parser.addoption("--wine", metavar="CLONE", help="also use this fresh clone under Wine")
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test skips")


def pytest_collection_modifyitems(config, items):
    left_out = [marker for marker in ON_REQUEST if not config.getoption(marker)]
    left_out += [system for system, is_this in SYSTEMS.items() if not is_this]
    dropped = {item for item in items if any(map(item.get_closest_marker, left_out))}
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]
    if not IS_SHIPPED:
        for item in items:
            if item.get_closest_marker("shipped_course"):
                item.add_marker(pytest.mark.skip(WHY_SKIPPED))


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("no_skips") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\n--no-skips: a test was skipped, so this run fails", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared_streams():
    folder = ROOT.parent / "shared" / "streams"
    if not (folder / "index.json").is_file():
        pytest.skip("needs the third-party recordings in ../shared/streams")
    return folder


@pytest.fixture(scope="session")
def live_server():
    """The root URL (no /v1) of a running Ollama server, and the name of its model."""
    url, model = (os.environ.get(f"HALF_SENTENCE_LIVE_{name}") for name in ("URL", "MODEL"))
    if not (url and model):
        pytest.skip("needs a model server: set HALF_SENTENCE_LIVE_URL and HALF_SENTENCE_LIVE_MODEL")
    return url.rstrip("/"), model


@pytest.fixture
def browser():
    """Headless Chromium, driven by Playwright."""
    # Not shared between tests: while Playwright is open, asyncio.run cannot start.
    with launched("chromium") as chromium:
        yield chromium


@pytest.fixture
def provider():
    """`provider(*pieces)` starts a server that sends these bytes; a float is a pause."""
    over = threading.Event()

    def start(*pieces, tls=None):
        pieces, requests = list(pieces), []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
                with suppress(OSError):
                    for piece in pieces:
                        over.wait(piece) if isinstance(piece, float) else self.wfile.write(piece)

        server = stack.enter_context(TCPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = stack.enter_context(tls.wrap_socket(server.socket, server_side=True))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}"
        return SimpleNamespace(url=url, requests=requests, pieces=pieces)

    with ExitStack() as stack:
        yield start
        over.set()
