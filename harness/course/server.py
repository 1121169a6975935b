"""Give each working folder one Jupyter of its own, which none of the user's settings reach.

Jupyter and IPython take settings from two places: variables, and folders that variables name. So
we drop all of their variables, and then name our own folders. Our settings are the files in
jupyter/, beside this one. Their kernel runs `python`, which Jupyter takes to mean the Python that
the server itself runs on.

Two servers would save over each other's notebooks. So a server holds a lock in its folder: any
spelling of the path finds it, and a kill frees it. Its port and token are in the record that
Jupyter writes, which only this user can read.
"""

import json
import os
import re
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from harness.system.locks import AlreadyRunning, only_run

SETTINGS = Path(__file__).resolve().parent / "jupyter"
THEIRS = re.compile("JUPYTER|JPY?_|IPY|NBFORMAT|NBGRADER|TRAITLETS|PYTHONSTARTUP")
A_HUBS = ("JUPYTERHUB_", "JUPYTER_", "JPY_")  # Its administrator sets these for every server.
LOCK = Path(".jupyter", "lock")
PATIENCE = 120  # seconds, for another server to finish starting or stopping


def use_our_settings(folder: Path, *, on_a_hub: bool = False) -> None:
    """For this process and all that it starts. The working folder gets only JupyterLab's layout.

    Tokens stay in the user's home, since the working folder may be shared, or handed in whole.
    """
    for name in list(os.environ):
        if THEIRS.match(name) and not (on_a_hub and name.startswith(A_HUBS)):
            del os.environ[name]
    from jupyter_core import paths  # Only now, since it reads some of them as it is imported.

    home = Path(paths.jupyter_data_dir(), "half-sentence")
    home.mkdir(0o700, parents=True, exist_ok=True)  # IPython keeps every cell that is run.
    places = {
        "JUPYTER_CONFIG_PATH": SETTINGS,
        "JUPYTER_PATH": SETTINGS,
        "JUPYTER_CONFIG_DIR": home / "config",
        "JUPYTER_DATA_DIR": home,
        "IPYTHONDIR": home / "ipython",
        "JUPYTERLAB_SETTINGS_DIR": folder / ".jupyter/lab/user-settings",
        "JUPYTERLAB_WORKSPACES_DIR": folder / ".jupyter/lab/workspaces",
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]),
    }
    if {"JUPYTER_CONFIG_DIR", "JUPYTERHUB_DISABLE_USER_CONFIG"} & os.environ.keys():
        del places["JUPYTER_CONFIG_DIR"]  # The hub has chosen, and a student can write to ours.
    os.environ.update({name: str(place) for name, place in places.items()})
    if not on_a_hub:  # No variable names these. Another Python's pip fills the ones in /usr/local.
        installed = Path(sysconfig.get_path("data"))
        paths.SYSTEM_CONFIG_PATH[:] = [str(installed / "etc" / "jupyter")]
        paths.SYSTEM_JUPYTER_PATH[:] = [str(installed / "share" / "jupyter")]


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
