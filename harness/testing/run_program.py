"""Run the user's program for one session, and see what it printed and changed."""

import os
import queue
import re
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
from harness.system.text import clip, escaped
from harness.testing.model import Session
from harness.testing.redirect import Endpoint, for_program
from harness.testing.rule import Exited, Run
from harness.testing.waiting import Deadline, Job, Services
from harness.testing.watch import Unwatched, Watch

MAX_OUTPUT = 16 * 1024 * 1024
STYLE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")  # a colour, or a move of the cursor
BACK = re.compile(r"^.*(\r|\x1b\[([01]?G|999D))(?=[^\r\n])", re.MULTILINE)  # to the line's start
UP = re.compile(r"\x1b\[(\d{0,4})A")
UNDEFINED = re.compile(r"(name '\w+'|ReferenceError: \w+) is not defined")
ERRORS = ("Error", "Exception")
BETWEEN_READS = 0.1  # A program that has only just started is slow to take its first read.
STEP = 0.02  # Seconds. A longer wait would look for the exit less often.
MARK = "HALF_SENTENCE_RUN"  # In its environment, this marks each process that one run started.


class ProgramRunner:
    """Several threads may call `run`: one for each endpoint."""

    is_async = False

    def __init__(
        self,
        command: Sequence[str],
        endpoints: list[Endpoint],
        watch: Watch | None,
        unwatched: Unwatched,
        reach: Sequence[str],
        timeout: float,
    ) -> None:
        program = shutil.which(command[0])  # On Windows this also finds npx.cmd.
        if not program:
            raise ValueError(f"Cannot find the program {command[0]!r}, or it is not executable.")
        self.endpoints, self.watch, self.services = endpoints, watch, Services()
        self._command, self._timeout, self._unwatched = [program, *command[1:]], timeout, unwatched
        self._free: queue.SimpleQueue[tuple[Endpoint, dict[str, str]]] = queue.SimpleQueue()
        for endpoint in endpoints:
            env = for_program(endpoint, reach, os.environ)
            self._free.put((endpoint, env | {MARK: endpoint.url}))
        self.interrupted = False  # Set this to end the programs that are running.

    async def run(self, session: Session) -> Run:
        endpoint, env = self._free.get()
        endpoint.session, session.between_reads = session, BETWEEN_READS
        try:
            if self.watch:
                self.watch.reset()
            before = self._unwatched.look()
            run = self._run(session, env)
        finally:
            session.release()
            endpoint.session = None
            self._free.put((endpoint, env))
        if run.stuck_at is None:
            run.changed = (self.watch.changes() or None) if self.watch else None
            is_judged = session.stop or not (run.commits or run.raised)
            if is_judged and (names := self._unwatched.changed(before)):
                raise ValueError(
                    f"The program changed {clip(escaped(', '.join(names)), 200)}, which the sweep "
                    "does not judge, and so has not put back. Look in it for the test's reply. "
                    "Then name it with --watch, or else with --ignore."
                )
        return run

    async def run_traced(self, session: Session) -> Run:
        """An error that a program catches shows only if it logs that."""
        run = await self.run(session)
        if logged := UNDEFINED.search(run.log):
            run.caught = NameError(logged[0])
        return run

    def _run(self, session: Session, env: dict[str, str]) -> Run:
        run, deadline, older = Run(session), Deadline(self._timeout), set(psutil.pids())
        # Files, because a child that the program leaves behind would keep a pipe open.
        with TemporaryFile() as out, TemporaryFile() as errors:
            process = subprocess.Popen(
                self._command,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
                start_new_session=sys.platform != "win32",  # so that its children can be ended too
            )
            try:
                while process.returncode is None and deadline.left and not self.interrupted:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(STEP)
                status, since = process.returncode, time.monotonic()
                while status is not None and not self.interrupted:
                    jobs = {Job(name) for name in _started(process.pid, env[MARK], older).values()}
                    jobs = self.services.wait_for(jobs, since, is_uncut=not session.stop)
                    run.left_running = sorted(job.name for job in jobs)
                    if not jobs or (session.stop and not deadline.left):
                        break
                    time.sleep(STEP)
            finally:  # What is left could write in a later run, or after the files are put back.
                if process.poll() is None:
                    with suppress(psutil.NoSuchProcess):
                        kill_family(psutil.Process(process.pid))
                    process.wait()
                for left in _started(process.pid, env[MARK], older):
                    kill_family(left)
            printed, run.log = _text(out), _text(errors)
        if status is None:
            run.stuck_at = [f"a program that was killed after {self._timeout:g} s"]
        elif status:
            run.raised = Exited(f"status {status}{_why(run.log or printed)}")
        else:
            run.returned = printed or None
        return run


def _started(head: int, mark: str, older: set[int]) -> dict[psutil.Process, str]:
    """The processes that a run has left, found by their session or their mark, and their names."""
    found = {}
    for pid in set(psutil.pids()) - older:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            in_its_session = sys.platform != "win32" and os.getsid(pid) == head
            if process.status() != "zombie" and (
                in_its_session or process.environ().get(MARK) == mark
            ):
                found[process] = process.name()
    return found


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    if len(data := file.read(MAX_OUTPUT + 1)) > MAX_OUTPUT:
        raise ValueError(f"The program printed over the limit of {MAX_OUTPUT // 2**20} MiB.")
    return _on_the_screen(data.decode("utf-8", "backslashreplace").replace("\r\n", "\n"))


def _on_the_screen(text: str) -> str:
    """Without what was written over. A spinner draws more frames if a run is slower."""
    first, *rest = UP.split(text)
    lines = first.split("\n")
    for count, more in zip(rest[::2], rest[1::2], strict=True):
        lines[-int(count or 1) - 1 :] = more.split("\n")
    return STYLE.sub("", BACK.sub("", "\n".join(lines))).strip()


def _why(errors: str) -> str:
    """Runtimes put an exception's own line among others. It is the last one that starts with it."""
    lines = [line for line in errors.splitlines() if line.strip()]
    named = [line for line in lines if line.partition(":")[0].partition(" ")[0].endswith(ERRORS)]
    return f", {(named or lines)[-1].strip()}" if lines else ""
