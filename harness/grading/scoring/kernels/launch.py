"""Start a fresh kernel: forked and sandboxed on Linux, and as a new process elsewhere."""

import json
import os
import secrets
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import psutil

from harness.grading.limits import MEMORY_VARIABLE
from harness.grading.scoring.kernels import sandbox
from harness.notebook.outline import PACKAGE
from harness.system.files import is_full, writing
from harness.system.processes import kill_family

CAN_FORK = sys.platform == "linux"
GRADING_KERNEL = ["python", "-m", "harness.grading.scoring.kernels.process", "{connection_file}"]
CHANNELS = ("shell", "iopub", "stdin", "control", "hb")
# Python needs these to start. Nothing else of the grader's environment is passed on.
INHERITED = ("SYSTEMROOT", "WINDIR", "COMSPEC", "LD_LIBRARY_PATH", "PYTHONHOME", MEMORY_VARIABLE)
LIST_LIBRARIES = """import pathlib, sys
found = (path.name for each in sys.path for path in pathlib.Path(each).glob("*.*-info"))
print(sys.version, sorted(set(found)))"""


@dataclass(frozen=True)
class Started:
    process: psutil.Process
    connection_file: Path  # In Jupyter's format. The kernel may not have written it yet.


class Launcher:
    """Starts kernels, for any number of threads. Get one from `launcher`."""

    def __init__(self, scratch: Path, requests: socket.socket | None, private: list[Path]) -> None:
        self.stopping = threading.Event()  # Set it, and every cell that is running is given up.
        self._scratch, self._requests, self._private = scratch, requests, private
        self._sandbox_options: list[str] = []
        self._unsandboxed = None if requests else "the sandbox needs Linux"
        self._trial = threading.Lock()
        self._user: int | None = None

    def run_as(self, user: int) -> None:
        """Where there is no sandbox, give each kernel this user id. Only root can, on Linux."""
        self._scratch.chmod(0o711)
        self._user = user

    def unsandboxed(self) -> str:
        """Why there is no sandbox, or nothing if there is one. The first call tries one out."""
        with self._trial:
            if self._unsandboxed is None:
                try:
                    options = sandbox.command(self._private)
                    with self._folder() as folder, self._forked(Path(folder), options):
                        self._sandbox_options, self._unsandboxed = options, ""
                except OSError as error:
                    if is_full(error):  # That says nothing of the sandbox.
                        raise
                    self._unsandboxed = str(error)
            return self._unsandboxed

    @cached_property
    def libraries(self) -> bytes:
        """The names and versions of a kernel's Python and its libraries.

        We ask a new process, since our own `sys.path` is not a kernel's. It depends on how we were
        started, and importing nbgrader adds setuptools' private libraries to it.
        """
        command = [sys.executable, "-P", "-c", LIST_LIBRARIES]
        env = _environment(str(self._scratch))
        return subprocess.run(command, env=env, capture_output=True, check=False).stdout

    @contextmanager
    def start(self) -> Iterator[Started]:
        options = [] if self.unsandboxed() else self._sandbox_options
        with self._folder() as name:
            if self._requests:
                kernel = self._forked(Path(name), options)
            else:
                kernel = spawned(GRADING_KERNEL, name, _environment(name))
            with kernel as started:
                yield started

    def _folder(self) -> "tempfile.TemporaryDirectory[str]":
        return tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True)

    @contextmanager
    def _forked(self, folder: Path, options: list[str]) -> Iterator[Started]:
        assert self._requests
        connection = {"transport": "ipc", "ip": str(folder / "k"), "key": secrets.token_hex(16)}
        ports = {f"{name}_port": number for number, name in enumerate(CHANNELS, 1)}
        connection_file = folder / "kernel.json"
        with writing(connection_file):
            connection_file.write_text(json.dumps(connection | ports), encoding="utf-8")
        with ExitStack() as stack:
            holder = stack.enter_context(sandbox.enclosure(options, folder)) if options else None
            env = _environment(sandbox.HOME if holder else str(folder))
            request = {"sandbox": holder, "env": env, "connection_file": str(connection_file)}
            request["user"] = None if holder else self._user
            lifeline, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
            stack.enter_context(lifeline)
            with far_end, suppress(ConnectionError):
                message = json.dumps(request).encode("utf-8")
                socket.send_fds(self._requests, [message], [far_end.fileno()])
            reply = json.loads(lifeline.recv(4096) or '{"error": "their parent process ended"}')
            if "error" in reply:
                raise OSError(f"kernels cannot start: {reply['error']}")
            try:
                yield Started(psutil.Process(reply["pid"]), connection_file)
            finally:
                lifeline.shutdown(socket.SHUT_WR)
                lifeline.recv(1)  # Returns once the kernel is gone.


@contextmanager
def launcher(*, task_ids: Iterable[str] = (), private: Iterable[Path] = ()) -> Iterator[Launcher]:
    """Where it can, it preloads these tasks once for all kernels, and hides `private` from them."""
    # A Unix socket's whole path must fit in 107 bytes.
    short = "/tmp" if CAN_FORK and len(os.fsencode(tempfile.gettempdir())) > 60 else None
    with (
        tempfile.TemporaryDirectory(prefix="hs-", dir=short, ignore_cleanup_errors=True) as scratch,
        _warm_parent(Path(scratch), task_ids) if CAN_FORK else nullcontext() as requests,
    ):
        yield Launcher(Path(scratch), requests, list(private))


@contextmanager
def _warm_parent(scratch: Path, task_ids: Iterable[str]) -> Iterator[socket.socket]:
    requests, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with requests:
        with far_end:
            parent = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "harness.grading.scoring.kernels.warm",
                    str(far_end.fileno()),
                    *task_ids,
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd=scratch,
                env=_environment(str(scratch)),
                pass_fds=[far_end.fileno()],
                start_new_session=True,  # Ctrl-C is the grader's to handle.
            )
        try:
            yield requests
        finally:
            parent.kill()
            parent.wait()


@contextmanager
def spawned(argv: list[str], folder: str | None, env: dict[str, str]) -> Iterator[Started]:
    """A kernel from the command in a kernel.json, run by this Python.

    The kernel picks its own ports. Jupyter's manager would pick them seconds earlier, and the
    kernel dies if another program takes one meanwhile.
    """
    with tempfile.TemporaryDirectory(prefix="hs-", ignore_cleanup_errors=True) as private:
        connection_file = Path(private, "kernel.json")
        values = {"python": sys.executable, "{connection_file}": str(connection_file)}
        with _start([values.get(part, part) for part in argv], folder, env) as it:
            process = psutil.Process(it.pid)
            try:
                yield Started(process, connection_file)
            finally:
                kill_family(process)


def _start(command: list[str], folder: str | None, env: dict[str, str]) -> subprocess.Popen[Any]:
    """Start a kernel that ends when we do, and does not get our Ctrl-C.

    On Windows, Jupyter's launcher passes on every handle that can be inherited. That includes the
    pipe of a program that another thread is starting, which then waits until the kernel ends.
    """
    quiet = subprocess.DEVNULL
    start = partial(subprocess.Popen, command, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet)
    if sys.platform != "win32":
        return start(env=env | {"JPY_PARENT_PID": str(os.getpid())}, start_new_session=True)
    import _winapi

    us = _winapi.OpenProcess(_winapi.SYNCHRONIZE, True, os.getpid())
    try:
        return start(
            env=env | {"JPY_PARENT_PID": str(us)},  # Here the kernel expects a handle.
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": [us]}),
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,
        )
    finally:
        _winapi.CloseHandle(us)


def _environment(home: str) -> dict[str, str]:
    # A package inside site-packages is found anyway, and that folder must stay last in line.
    paths = [str(PACKAGE.parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    installed = {Path(folder).resolve() for folder in site.getsitepackages()}
    return {
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), home),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
        "PYTHONPATH": os.pathsep.join(
            os.path.abspath(path) for path in paths if path and Path(path) not in installed
        ),
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",  # The same answer gets the same mark every time.
        "PYTHONBREAKPOINT": "0",
        "PIP_NO_INDEX": "1",  # %pip install ends at once, and changes nothing, sandbox or not.
        "PIP_DRY_RUN": "1",
        "NBGRADER_EXECUTION": "autograde",
    }
