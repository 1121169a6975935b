"""One JupyterLab for each working folder, since two would save over each other's notebooks.

A server holds a lock in its folder, so any spelling of the path finds it, and a kill frees it.
Its port and token are in the record that Jupyter writes, which only this user can read.
"""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from harness.course.settings import use_our_settings
from harness.system.locks import AlreadyRunning, only_run

LOCK = Path(".jupyter", "lock")
PATIENCE = 120  # seconds, for another server to finish starting or stopping


@dataclass(frozen=True)
class Server:
    port: int
    token: str
    opener: Path  # A page that leads to it. In a browser's command line, others would see a token.

    def status(self) -> int:
        """The HTTP status of a file's page, or 0. /lab itself gives its error page with 200."""
        return self.ask("GET", "/lab/tree/any")[0]

    def ask(self, method: str, path: str) -> tuple[int, bytes]:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE / 2)
        with closing(connection), suppress(OSError, HTTPException):
            connection.request(method, path, headers={"Authorization": f"token {self.token}"})
            response = connection.getresponse()
            return response.status, response.read()
        return 0, b""


@contextmanager
def running_on(folder: Path) -> Iterator[Server | None]:
    """The server that has this folder. If None, the folder is ours until the block ends."""
    deadline, is_said = time.monotonic() + PATIENCE, False
    while time.monotonic() < deadline:
        with ExitStack() as stack:
            try:
                stack.enter_context(only_run(folder, folder / LOCK))
            except AlreadyRunning:
                server = next((each for _, each in _records(folder) if each.status() == 200), None)
                if not server:
                    if not is_said:
                        print("Another JupyterLab has this folder. Waiting for it.", flush=True)
                    is_said = True
                    continue
                yield server
            else:
                for record, killed in _records(folder):
                    killed.opener.unlink(missing_ok=True)
                    record.unlink(missing_ok=True)
                yield None
            return
    raise TimeoutError(
        f"A JupyterLab has {folder}, but it does not answer, or it is another user's."
        " Stop it, with Ctrl-C in its window, and start again."
    )


def restart_kernel(folder: Path, notebook: Path) -> bool:
    """Make Python forget a notebook's answers. False if no server of ours is running it."""
    with suppress(ImportError, OSError, ValueError):  # The light install has no Jupyter.
        if not (folder / LOCK).exists():
            return False
        use_our_settings(folder)  # They say where the records are.
        for _, server in _records(folder):
            status, body = server.ask("GET", "/api/sessions")
            for session in json.loads(body) if status == 200 else ():
                if folder / session["path"] == notebook:
                    kernel = session["kernel"]["id"]
                    return server.ask("POST", f"/api/kernels/{kernel}/restart")[0] == 200
    return False


def _records(folder: Path) -> Iterator[tuple[Path, Server]]:
    from jupyter_core.paths import jupyter_runtime_dir

    for path in sorted(Path(jupyter_runtime_dir()).glob("jpserver-*.json")):
        with suppress(OSError, ValueError, LookupError):  # It is half written, or has just gone.
            record = json.loads(path.read_bytes())
            if folder.samefile(record["root_dir"]):
                opener = path.with_name(f"{path.stem}-open.html")
                yield path, Server(record["port"], record["token"], opener)
