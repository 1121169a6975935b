"""Run cells in a kernel, and keep watch on their time, memory and output."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import psutil
import zmq
from jupyter_client.session import DELIM, Session

from harness.grading import limits
from harness.grading.kernels.launch import Launcher, Started
from harness.lessons.checking.report import MIME

START_SECONDS = 120
WATCH_SECONDS = 0.1
MOST_RECORDS = 20


class Stopping(Exception):
    """The grader is shutting down, so this run must not become a mark."""


@dataclass
class Ran:
    """What one cell did. Of its output only plain text is kept, so none of it can be HTML."""

    printed: str = ""
    error: str = ""
    records: list[dict[str, Any]] = field(default_factory=list)  # What `check` reported.
    stopped: str = ""  # Why the kernel is no longer usable, if it is not.
    seconds: float = 0.0

    def take(self, kind: str, content: dict[str, Any]) -> None:
        data = content.get("data")
        data = data if isinstance(data, dict) else {}
        if isinstance(data.get(MIME), dict):
            self.records = [*self.records, data[MIME]][-MOST_RECORDS:]
        elif kind == "error":
            self.error = bounded(f"{content.get('ename', 'Error')}: {content.get('evalue', '')}")
        elif len(self.printed) <= limits.OUTPUT_CHARACTERS:
            shown = f"{data['text/plain']}\n" if "text/plain" in data else ""
            self.printed = bounded(self.printed + str(content.get("text", shown)))


def bounded(text: str) -> str:
    if len(text) > limits.OUTPUT_CHARACTERS:
        text = text[: limits.OUTPUT_CHARACTERS] + "\n[The rest was dropped.]"
    return text.encode("utf-8", "replace").decode("utf-8")  # Half a surrogate pair cannot be saved.


class Connection:
    """The two channels needed to run a cell. Jupyter's own client takes 0.2 s longer to start."""

    def __init__(self, context: "zmq.Context[Any]", started: Started, stopping: Event) -> None:
        self.process, self.stopping = started.process, stopping
        self.connection_file, self.session = started.connection_file, Session()
        self.shell, self.iopub = context.socket(zmq.DEALER), context.socket(zmq.SUB)
        self.iopub.subscribe(b"")

    def answers(self) -> bool:
        """Wait until the kernel greets us. From then on, none of its output can be missed."""
        dialled = False
        for _ in range(round(START_SECONDS / WATCH_SECONDS)):
            dialled = dialled or self._dial()
            if self.iopub.poll(WATCH_SECONDS * 1000):
                return True
            if self._usage() is None:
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
        ran, began = Ran(), time.monotonic()
        watched, used_before = began, None
        request = {"code": source, "silent": False, "allow_stdin": False, "stop_on_error": False}
        sent = self.session.send(self.shell, "execute_request", request)
        assert sent
        while not ran.stopped:
            if self.iopub.poll(WATCH_SECONDS * 1000):
                kind, content = self._receive(sent["header"]["msg_id"])
                if kind == "status" and content.get("execution_state") == "idle":
                    break
                if kind in ("stream", "display_data", "execute_result", "error"):
                    ran.take(kind, content)
            if (now := time.monotonic()) - watched < WATCH_SECONDS:
                continue
            watched = now
            if (usage := self._usage()) is None:
                ran.stopped = "ended the kernel, as exit() or a crash does"
                break
            used, memory = usage
            used_before = used if used_before is None else used_before
            if memory > limits.MEMORY_BYTES:
                ran.stopped = f"used more than {limits.MEMORY_BYTES // limits.MEGABYTE} MB"
            elif used - used_before > seconds or now - began > seconds * limits.CELL_CLOCK_FACTOR:
                ran.stopped = "ran past the time limit, as an endless loop does"
        return ran

    def _receive(self, request_id: str) -> tuple[str, dict[str, Any]]:
        """The next message's kind and content, if it is sound and answers this request."""
        frames = self.iopub.recv_multipart()
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            signature, *parts = frames[frames.index(DELIM) + 1 :]
            header, parent, _, content = map(json.loads, parts[:4])
            if signature == self.session.sign(parts[:4]) and parent["msg_id"] == request_id:
                return header["msg_type"], dict(content)
        return "", {}

    def _usage(self) -> tuple[float, int] | None:
        """Processor seconds and bytes, of the kernel and all it started. None if it has ended."""
        if self.stopping.is_set():
            raise Stopping
        try:
            if self.process.status() == psutil.STATUS_ZOMBIE:
                return None
            family = [self.process, *self.process.children(recursive=True)]
        except psutil.NoSuchProcess:
            return None
        seconds, memory = 0.0, 0
        for process in family:
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:2])
                memory += process.memory_info().rss
        return seconds, memory


@contextmanager
def fresh_kernel(kernels: Launcher) -> Iterator[Connection]:
    if kernels.stopping.is_set():
        raise Stopping
    with kernels.start() as started, connected(started, kernels.stopping) as connection:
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
