"""Run a program for one session. What it prints is its commit, if it exits with 0."""

import os
import queue
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO

import psutil

from harness.system.processes import kill_family
from harness.testing import environment
from harness.testing.endpoints import Endpoint
from harness.testing.runs import Exited, Run
from harness.testing.session import Session

MAX_OUTPUT = 16 * 1024 * 1024
BETWEEN_READS = 0.1  # A program that has only just started is slow to take its first read.


class ProgramRunner:
    """Several threads may call `run`: one for each endpoint."""

    is_async = False

    def __init__(self, command: Sequence[str], endpoints: list[Endpoint], timeout: float) -> None:
        program = shutil.which(command[0])  # On Windows this also finds npx.cmd.
        if not program:
            raise ValueError(f"Cannot find the program {command[0]!r}, or it is not executable.")
        self._command, self._timeout = [program, *command[1:]], timeout
        self._free: queue.SimpleQueue[Endpoint] = queue.SimpleQueue()
        for endpoint in endpoints:
            self._free.put(endpoint)
        self.interrupted = False  # Set this to end the programs that are running.

    async def run(self, session: Session) -> Run:
        endpoint = self._free.get()
        endpoint.session, session.between_reads = session, BETWEEN_READS
        try:
            # Files, because a child that the program leaves behind would keep a pipe open.
            with TemporaryFile() as out, TemporaryFile() as errors:
                status = self._wait(self._start(endpoint, out, errors))
                printed, log = _text(out), _text(errors)
        finally:
            session.release()
            endpoint.session = None
            self._free.put(endpoint)
        if status is None:
            return Run(session, stuck_at=[f"a program that was killed after {self._timeout:g} s"])
        if status:
            return Run(session, raised=Exited(f"status {status}{_why(log)}"), log=log)
        return Run(session, returned=printed or None, log=log)

    def _start(
        self, endpoint: Endpoint, out: IO[bytes], errors: IO[bytes]
    ) -> subprocess.Popen[bytes]:
        env = dict(os.environ)
        environment.apply(environment.for_sdks(endpoint.url, env), env)
        return subprocess.Popen(
            self._command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=errors,
            start_new_session=sys.platform != "win32",  # so that its children can be ended too
        )

    def _wait(self, process: subprocess.Popen[bytes]) -> int | None:
        end = time.monotonic() + self._timeout
        try:
            while time.monotonic() < end and not self.interrupted:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(0.02)  # A longer wait would look for the exit less often.
            return None
        finally:
            if process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    kill_family(psutil.Process(process.pid))
                process.wait()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    if len(data := file.read(MAX_OUTPUT + 1)) > MAX_OUTPUT:
        raise ValueError(f"The program printed over the limit of {MAX_OUTPUT // 2**20} MiB.")
    return data.decode("utf-8", "backslashreplace").strip()


def _why(errors: str) -> str:
    """Runtimes put an exception's own line among others. It is the last one that starts with it."""
    lines = [line for line in errors.splitlines() if line.strip()]
    named = [line for line in lines if line.partition(":")[0].partition(" ")[0].endswith(_KINDS)]
    return f", {(named or lines)[-1].strip()}" if lines else ""


_KINDS = ("Error", "Exception")
