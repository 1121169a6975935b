"""Starts the workshop as a student does, for the tests that need it running.

    with workshop() as lab:      # `python workshop.py`, in a copy of the checkout
        page.goto(lab.url)       # notebook 1, token included
        lab.folder               # the working folder: new each time, unless `keep_work`

The first use in a test run installs the libraries, so mark such a test slow.
"""

import atexit
import contextlib
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from socket import create_connection

import websocket

from tests.processes import running, wait_for

ROOT = Path(__file__).resolve().parents[2]
KIT = ("workshop.py", "requirements.txt", "pyproject.toml", "README.md", "LICENSE")
KIT_FOLDERS = ("bootstrap", "harness", "notebooks", "solutions")
LINK = re.compile(r"(http://127\.0\.0\.1:(\d+))/lab\S*\?token=(\w+)\s")
# The Python that a student has: the one behind this environment, without our libraries.
BARE_PYTHON = sys._base_executable
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "", "PIP_CONFIG_FILE": os.devnull}


@dataclass
class Lab:
    url: str
    origin: str
    port: int
    token: str
    folder: Path
    process: subprocess.Popen
    log: Path

    @property
    def output(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def api(self, path, body=None):
        """The JSON reply to a GET, or to a POST of `body`."""
        data = None if body is None else json.dumps(body).encode()
        return json.loads(fetch(f"{self.origin}/{path}", self.token, data) or "null")

    def run(self, code, notebook="scratch.ipynb"):
        """What the code prints in that notebook's kernel. An exception in it fails the test."""
        session = {"path": notebook, "name": notebook, "type": "notebook"}
        kernel = self.api("api/sessions", session | {"kernel": {"name": "python3"}})["kernel"]["id"]
        url = f"{self.origin.replace('http', 'ws')}/api/kernels/{kernel}/channels"
        header = {"msg_id": "1", "msg_type": "execute_request", "session": "1", "version": "5.3"}
        request = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
        direct = create_connection(("127.0.0.1", self.port), 180)  # Wine lacks websocket's options.
        options = {"header": [f"Authorization: token {self.token}"], "socket": direct}
        with contextlib.closing(websocket.create_connection(url, 180, **options)) as socket:
            socket.send(json.dumps(request | {"content": {"code": code, "silent": False}}))
            printed = ""
            while True:
                message = json.loads(socket.recv())
                content = message["content"]
                if message["parent_header"].get("msg_id") != "1":
                    continue
                assert "ename" not in content, f"{content['ename']}: {content['evalue']}"
                printed += content["text"] if content.get("name") == "stdout" else ""
                if content.get("execution_state") == "idle":
                    return printed.strip()


def fetch(url, token=None, data=None):
    request = urllib.request.Request(
        url, data, {"Authorization": f"token {token}"} if token else {}
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=180) as response:
        return response.read()


def copy_checkout(target):
    target.mkdir(parents=True)
    for name in KIT:
        shutil.copy(ROOT / name, target)
    for name in KIT_FOLDERS:
        shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    return target


def at_home(folder):
    """The variables that put Jupyter's per-user files in `folder`."""
    return {"APPDATA" if os.name == "nt" else "XDG_DATA_HOME": str(folder)}


@functools.cache
def home():
    """One for the whole test run, as a student has one for every start."""
    folder = tempfile.mkdtemp(prefix="half-sentence-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()


@functools.cache
def checkout():
    """One copy for the whole test run, so that only its first start installs anything."""
    return copy_checkout(home() / "my workshop")


@contextlib.contextmanager
def workshop(*args, env=None, keep_work=False):
    """`python workshop.py --no-browser` in `checkout()`, on a free port."""
    folder = checkout() / "work"
    if not keep_work:
        shutil.rmtree(folder, ignore_errors=True)
    command = [BARE_PYTHON, "workshop.py", "--no-browser", "--port", "0", *args]
    with serving(command, folder, cwd=checkout(), env=env) as lab:
        yield lab


def start(folder, *args, env=None):
    """`half-sentence start`, with the libraries that the tests run on."""
    command = [sys.executable, "-m", "harness", "start", str(folder), *args]
    return serving(command, folder, env=env)


@contextlib.contextmanager
def serving(command, folder, *, cwd=ROOT, env=None):
    """Run any command that starts the workshop on `folder`, until it prints its link."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        log = Path(scratch, "output")
        with running(command, log, cwd=cwd, env=at_home(home()) | (env or {})) as process:

            def link():
                is_running = process.poll() is None
                output = log.read_text(encoding="utf-8", errors="replace")
                found = LINK.search(output)
                assert found or is_running, output
                return found

            found = wait_for(link, 1200)
            yield Lab(found[0].strip(), found[1], int(found[2]), found[3], folder, process, log)
