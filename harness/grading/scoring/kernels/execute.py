"""Run cells in a kernel, and keep watch on their time, memory and output."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import psutil
import zmq
from jupyter_client.session import DELIM, Session

from harness.grading import limits
from harness.grading.scoring.kernels.launch import Launcher, Started
from harness.notebook.ipynb import MIME
from harness.system.files import is_full, write_whole

START_SECONDS = 120
WATCH_SECONDS = 0.1
TICKS_BETWEEN_ASKS = 10  # A send would block once 1000 were waiting for a kernel.
LONGEST_TICK = 1.0  # A longer gap between two looks means that the grader itself was paused.
MOST_RECORDS = 20
OUT_OF_MEMORY = f"used more than {limits.MEMORY_BYTES // limits.MEGABYTE} MB"
TOO_SLOW = "ran past the time limit, as an endless loop does"
DROPPED = f"\n[The rest was dropped. Grading keeps {limits.OUTPUT_CHARACTERS:,} characters.]"
TAKE = '__import__("shutil").copytree(__import__("os").fsdecode({!r}), ".", dirs_exist_ok=True)'


# How process.py reports a statement that failed.
OBSTACLE_MIME = "application/vnd.half-sentence.obstacle+json"
FAULT_MIME = "application/vnd.half-sentence.fault+json"
LONGEST = 200
# These take the place of Python's words, which would mislead.
NO_PERSON = "nobody can type a reply to input() or getpass() in grading"
NO_ROOM = (
    f"grading allows a notebook {limits.FILE_BYTES // limits.MEGABYTE} MB for the files that it"
    " writes"
)


@dataclass(frozen=True)
class Obstacle:
    """What a student's code may have had in their own kernel, and lacks here: a library, a file,
    a key, the network, room for files, or a person to answer `input()`."""

    code: str  # The statement that met it.
    error: str
    passed_over: bool = False  # The rest of its cell was run, as another kernel would not have.

    @property
    def described(self) -> str:
        line = self.code.partition("\n")[0]
        return f"{line[:LONGEST]} ({self.error[:LONGEST]})"


@dataclass(frozen=True)
class CellFault:
    """A mistake in the code, which is an error in any kernel.

    Lines are counted from 1, and from the cell's first line that is not blank.
    """

    error: str
    line: int
    lost_from: int  # The first line that had no effect. A cell with a syntax error never starts.
    goes_on: bool = False  # Only that line had none, as when `%run` meets an error in its file.


class Stopping(Exception):
    """The grader is shutting down, so this run must not become a mark."""


@dataclass
class Ran:
    """What one cell did. Of its output only plain text is kept, so none of it can be HTML."""

    printed: str = ""
    error: str = ""
    records: list[dict[str, Any]] = field(default_factory=list)  # What `check` reported.
    obstacles: list[Obstacle] = field(default_factory=list)
    fault: CellFault | None = None
    skipped: bool = False  # There was no time for it.
    stopped: str = ""  # Why the kernel is no longer usable, if it is not.
    seconds: float = 0.0

    def take(self, kind: str, content: dict[str, Any]) -> None:
        data = content.get("data")
        data = data if isinstance(data, dict) else {}
        if isinstance(data.get(MIME), dict):
            self.records = [*self.records, data[MIME]][-MOST_RECORDS:]
        elif isinstance(met := data.get(OBSTACLE_MIME), dict):
            code, error = (bounded(str(met.get(key))) for key in ("code", "error"))
            obstacle = Obstacle(code, error, bool(met.get("passed_over")))
            self.obstacles = [*self.obstacles, obstacle][:MOST_RECORDS]
        elif isinstance(met := data.get(FAULT_MIME), dict):
            line, lost_from = met.get("line"), met.get("lost_from")
            if isinstance(line, int) and isinstance(lost_from, int):
                error = bounded(str(met.get("error")))
                self.fault = CellFault(error, line, lost_from, bool(met.get("goes_on")))
        elif kind == "error":
            name = content.get("ename", "Error")
            self.error = self.error or bounded(f"{name}: {content.get('evalue', '')}")
            self.stopped = OUT_OF_MEMORY if name == "MemoryError" else ""
        elif len(self.printed) <= limits.OUTPUT_CHARACTERS:
            shown = f"{data['text/plain']}\n" if "text/plain" in data else ""
            self.printed = bounded(self.printed + str(content.get("text", shown)))


def bounded(text: str) -> str:
    if len(text) > limits.OUTPUT_CHARACTERS:
        text = text[: limits.OUTPUT_CHARACTERS] + DROPPED
    return text.encode("utf-8", "replace").decode("utf-8")  # Half a surrogate pair cannot be saved.


class Connection:
    """The two channels needed to run a cell. Jupyter's own client takes 0.2 s longer to start."""

    def __init__(self, context: "zmq.Context[Any]", started: Started, stopping: Event) -> None:
        self.process, self.stopping = started.process, stopping
        self.connection_file, self.session = started.connection_file, Session()
        self.shell, self.iopub = context.socket(zmq.DEALER), context.socket(zmq.SUB)
        self.iopub.subscribe(b"")
        self.family = [self.process]  # With all that it has started, when we last looked.

    def answers(self) -> bool:
        """Wait until we hear the kernel. From then on, none of its output can be missed.

        Its greeting is lost if we subscribe while it is sending, so we also keep asking.
        """
        dialled = False
        for tick in range(1, round(START_SECONDS / WATCH_SECONDS) + 1):
            dialled = dialled or self._dial()
            if dialled and tick % TICKS_BETWEEN_ASKS == 0:
                self.session.send(self.shell, "kernel_info_request")
            if self.iopub.poll(WATCH_SECONDS * 1000):
                return True
            if not self._is_alive():
                break
        return False

    def _dial(self) -> bool:
        try:
            info = json.loads(self.connection_file.read_bytes())
        except (OSError, ValueError):  # The kernel has not finished writing it.
            return False
        self.session.key = info["key"].encode("ascii")
        for name, channel in (("shell", self.shell), ("iopub", self.iopub)):
            separator = "-" if info["transport"] == "ipc" else ":"
            channel.connect(f"{info['transport']}://{info['ip']}{separator}{info[f'{name}_port']}")
        return True

    def run(self, source: str, seconds: float) -> Ran:
        ran, watched, used_before = Ran(), time.monotonic(), self._usage()[0]
        request = {"code": source, "silent": False, "allow_stdin": False, "stop_on_error": False}
        sent = self.session.send(self.shell, "execute_request", request)
        assert sent
        is_done = False
        while not (is_done or ran.stopped):
            if self.iopub.poll(WATCH_SECONDS * 1000):
                kind, content = self._receive(sent["header"]["msg_id"])
                is_done = kind == "status" and content.get("execution_state") == "idle"
                if kind in ("stream", "display_data", "execute_result", "error"):
                    ran.take(kind, content)
            if (now := time.monotonic()) - watched < WATCH_SECONDS and not is_done:
                continue
            ran.seconds, watched = ran.seconds + min(now - watched, LONGEST_TICK), now
            if not (is_done or self._is_alive()):
                ran.stopped = ran.stopped or "ended the kernel, as exit() or a crash does"
                break
            used, memory = self._usage()
            is_late = (
                used - used_before > seconds or ran.seconds > seconds * limits.CELL_CLOCK_FACTOR
            )
            if memory > limits.MEMORY_BYTES:  # Even at its end, or a later cell would be blamed.
                ran.stopped = OUT_OF_MEMORY
            elif is_late and not is_done:
                ran.stopped = TOO_SLOW
        return ran

    def give(self, files: Mapping[str, bytes]) -> None:
        """Put files in the kernel's folder. They go by the only folder that we share with it."""
        passage = self.connection_file.with_name("given")
        for path, data in files.items():
            try:
                write_whole(passage / path, data)
            except OSError as error:  # If this system only refuses its name, the code will miss it.
                if is_full(error):
                    raise
        if passage.exists():
            self.run(TAKE.format(os.fsencode(passage)), START_SECONDS)

    def _receive(self, request_id: str) -> tuple[str, dict[str, Any]]:
        """The next message's kind and content, if it is sound and answers this request."""
        frames = self.iopub.recv_multipart()
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            signature, *parts = frames[frames.index(DELIM) + 1 :]
            header, parent, _, content = map(json.loads, parts[:4])
            if signature == self.session.sign(parts[:4]) and parent["msg_id"] == request_id:
                return header["msg_type"], dict(content)
        return "", {}

    def _is_alive(self) -> bool:
        if self.stopping.is_set():
            raise Stopping
        try:
            self.family = [self.process, *self.process.children(recursive=True)]
            return bool(self.process.status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return False

    def _usage(self) -> tuple[float, int]:
        """Processor seconds and bytes. Linux limits all that was asked for, and not only used."""
        seconds, memory = 0.0, 0
        for process in self.family:
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:2])
                held = process.memory_info()
                memory += max(held.rss, getattr(held, "data", 0) * (process is self.process))
        return seconds, memory


@contextmanager
def fresh_kernel(kernels: Launcher, task_ids: Iterable[str] = ()) -> Iterator[Connection]:
    if kernels.stopping.is_set():
        raise Stopping
    with kernels.start(task_ids) as started, connected(started, kernels.stopping) as connection:
        if not connection.answers():
            raise OSError("a kernel did not start; `doctor` checks the installation")
        yield connection


@contextmanager
def connected(started: Started, stopping: Event) -> Iterator[Connection]:
    context = zmq.Context()
    context.setsockopt(zmq.RECONNECT_IVL, 5)  # We connect before a forked kernel listens.
    context.setsockopt(zmq.MAXMSGSIZE, limits.MESSAGE_BYTES)
    context.setsockopt(zmq.RCVHWM, 32)
    try:
        yield Connection(context, started, stopping)
    finally:
        context.destroy(linger=0)
