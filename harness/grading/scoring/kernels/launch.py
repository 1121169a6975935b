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
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import psutil

from harness.grading.limits import MEMORY_BYTES, MEMORY_VARIABLE
from harness.grading.scoring.kernels import sandbox
from harness.notebook.outline import PACKAGE, Notebook, file_of, versions
from harness.system.files import writing
from harness.system.processes import kill_family
from harness.system.text import digest

T = TypeVar("T")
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

    def __init__(self, scratch: Path, stack: ExitStack, task_ids: list[str], private: list[Path]):
        self.stopping = threading.Event()  # Set it, and every cell that is running is given up.
        self.unsandboxed = "the sandbox needs Linux"  # Why there is none, or else nothing.
        self._scratch, self._stack, self._task_ids = scratch, stack, task_ids
        self._forks, self._warming = CAN_FORK, threading.Lock()
        self._requests: socket.socket | None = None
        self._sandbox_options: list[str] = []
        self._user: int | None = None
        if self._forks:
            try:
                self._sandbox_options = sandbox.tried(private, scratch, _environment(str(scratch)))
                self.unsandboxed = ""
            except OSError as error:
                self.unsandboxed = str(error)

    def run_as(self, user: int) -> None:
        """Where there is no sandbox, give each kernel this user id. Only root can, on Linux."""
        self._scratch.chmod(0o711)
        self._user = user

    @cached_property
    def environment_hash(self) -> str:
        """Of all that decides what a notebook does in a kernel, other than its own code.

        For the libraries we ask a new process, since our own `sys.path` is not a kernel's. It
        depends on how we were started, and importing nbgrader adds setuptools' libraries to it.
        """
        command, env = (
            [sys.executable, "-P", "-c", LIST_LIBRARIES],
            _environment(str(self._scratch)),
        )
        libraries = subprocess.run(command, env=env, capture_output=True, check=False).stdout
        return digest(repr((_kit_hash(), libraries, MEMORY_BYTES, not self.unsandboxed)))

    def warm_up(self) -> None:
        """Start the warm parent, where there can be one. The first kernel would otherwise do so."""
        with self._warming:
            if self._forks and not self._requests:
                parent = _warm_parent(self._scratch, self._task_ids)
                self._requests = self._stack.enter_context(parent)

    @contextmanager
    def start(self, task_ids: Iterable[str] = ()) -> Iterator[Started]:
        """A kernel that is not forked must load these tasks for itself."""
        self.warm_up()
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            if self._forks:
                kernel = self._forked(Path(name))
            else:
                kernel = spawned([*GRADING_KERNEL, *task_ids], name, _environment(name))
            with kernel as started:
                yield started

    @contextmanager
    def in_parallel(
        self, jobs: Iterable[Callable[[], T]], threads: int | None = None
    ) -> Iterator[Iterator[T]]:
        """Start these jobs, and give each result as it is ready. The block's end stops the rest."""
        pool = ThreadPoolExecutor(threads or cores())
        try:
            yield _finished(set(map(pool.submit, jobs)))
        finally:
            self.stopping.set()
            pool.shutdown(cancel_futures=True)
            self.stopping.clear()

    @contextmanager
    def _forked(self, folder: Path) -> Iterator[Started]:
        assert self._requests
        options = self._sandbox_options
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
def launcher(
    notebooks: Iterable[Notebook] = (), *, private: Iterable[Path] = ()
) -> Iterator[Launcher]:
    """Where it can, it loads these notebooks' tasks once for all kernels, and hides `private`."""
    task_ids = [task.id for notebook in notebooks for task in notebook.tasks]
    # A Unix socket's whole path must fit in 107 bytes.
    short = "/tmp" if CAN_FORK and len(os.fsencode(tempfile.gettempdir())) > 60 else None
    with (
        tempfile.TemporaryDirectory(prefix="hs-", dir=short, ignore_cleanup_errors=True) as scratch,
        ExitStack() as stack,
    ):
        yield Launcher(Path(scratch), stack, task_ids, list(private))


def cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def _finished(running: set[Future[T]]) -> Iterator[T]:
    """A future leaves the set with its result, so that the result can be freed."""
    while running:  # Each wait is short, since Ctrl-C cannot end a wait for a lock on Windows.
        for future in wait(running, 0.1, FIRST_COMPLETED).done:
            running.remove(future)
            yield future.result()


@cache
def _kit_hash() -> str:
    """Of the kit's code, and of its notebooks with their hidden tests."""
    code = (p for p in PACKAGE.rglob("*") if p.suffix in (".py", ".toml", ".jsonl", ".html"))
    every = [notebook for each in versions().values() for notebook in each.values()]
    notebooks = (file_of(each, kind) for each in every for kind in ("notebooks", "solutions"))
    return digest(b"".join(path.read_bytes() for path in (*sorted(code), *notebooks)))


@contextmanager
def _warm_parent(scratch: Path, task_ids: Iterable[str]) -> Iterator[socket.socket]:
    requests, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with requests:
        with far_end:
            command = [sys.executable, "-m", "harness.grading.scoring.kernels.warm"]
            parent = subprocess.Popen(
                [*command, str(far_end.fileno()), *task_ids],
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
