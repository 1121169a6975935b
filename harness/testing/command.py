"""The `sweep` command: run any program once for each stop. What it prints is its commit."""

import os
import queue
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent import futures
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from xml.etree import ElementTree

import psutil

from harness.system.files import write_output
from harness.system.processes import kill_family
from harness.system.text import escaped, quoted
from harness.testing.model import Replies, Session
from harness.testing.redirect import Endpoint, for_sdks, own_endpoint
from harness.testing.report import ReportWording, StopReport
from harness.testing.results import StopOutcome
from harness.testing.rule import Exited, Run
from harness.testing.run_function import without_a_loop
from harness.testing.sweep import Sweep, SweepOptions
from harness.testing.waiting import result_of

MAX_OUTPUT = 16 * 1024 * 1024
ERRORS = ("Error", "Exception")
BETWEEN_READS = 0.1  # A program that has only just started is slow to take its first read.


def sweep(
    command: list[str],
    payload: str | None,
    recording: Path | None,
    tool: str | None,
    jobs: int,
    junit_xml: Path | None,
    stall: float | None,
    timeout: float,
    only: str | None,
    program: str = "half-sentence",
) -> int:
    """Print the report, and return 0 if every stop was safe, or else 1."""
    reply = recording if payload is None else payload
    if reply is None or (payload is not None and recording):
        raise ValueError("Give the reply to serve: either --payload TEXT or --recording FILE.")
    if junit_xml and junit_xml.is_dir():
        raise ValueError(f"--junit-xml needs a file, and {junit_xml} is a folder.")
    replies, options = Replies(reply, tool), SweepOptions(only=only, stall=stall, timeout=timeout)
    flags = {"--payload": payload, "--recording": recording, "--tool": tool, "--stall": stall}
    again = [str(each) for pair in flags.items() if pair[1] is not None for each in pair]
    wording = ReportWording(
        lambda stop: f"{program} sweep {quoted(*again, '--only', str(stop), '--', *command)}",
        address="the address in its environment",
        connect="Let its SDK read the base URL from a variable, such as OPENAI_BASE_URL.",
        commit="Print what you committed, and exit with 0.",
        unseen="Writes that it does not print.",
        stall="--stall",
        refuse="print nothing, or exit with a status other than 0",
        allow="",
    )
    report = StopReport(quoted(*command), wording)
    with ExitStack() as stack:
        endpoints = [stack.enter_context(own_endpoint()) for _ in range(jobs)]
        runner = _ProgramRunner(command, endpoints, timeout)
        swept = Sweep(runner, replies, options, report)
        without_a_loop(swept.start())
        report.outcomes = _try_each_stop(swept, runner, jobs)
    swept.finish()
    print(report)
    if junit_xml:
        write_output(junit_xml, _as_junit(report))
    return 0 if report else 1


class _ProgramRunner:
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
        env = {**os.environ, **for_sdks(endpoint.url, os.environ)}
        return subprocess.Popen(
            self._command,
            env={name: value for name, value in env.items() if value is not None},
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
    named = [line for line in lines if line.partition(":")[0].partition(" ")[0].endswith(ERRORS)]
    return f", {(named or lines)[-1].strip()}" if lines else ""


def _try_each_stop(swept: Sweep, runner: _ProgramRunner, jobs: int) -> list[StopOutcome]:
    pool = futures.ThreadPoolExecutor(jobs)
    outcomes: list[StopOutcome] = []
    try:
        tries = [pool.submit(lambda s: without_a_loop(swept.attempt(s)), s) for s in swept.stops()]
        for done, attempt in enumerate(tries, 1):
            outcomes += result_of(attempt)
            _show_progress(done, len(tries), sum(bool(each.failure) for each in outcomes))
    finally:
        runner.interrupted = True
        pool.shutdown(cancel_futures=True)
    return outcomes


def _show_progress(done: int, total: int, failed: int) -> None:
    """A terminal gets one line that changes. A log gets a line for each tenth."""
    line = f"{done}/{total} stops tried, {failed} failed"
    if sys.stderr.isatty():
        print(f"\r{line}", end="\n" * (done == total), file=sys.stderr, flush=True)
    elif done * 10 // total > (done - 1) * 10 // total:
        print(line, file=sys.stderr, flush=True)


def _as_junit(report: StopReport) -> bytes:
    """JUnit XML, with one test case for each stop."""
    cases: list[tuple[str, list[str]]] = [("uncut", report.problem)]
    for outcome in report.outcomes:
        cases.append((str(outcome.stop), report.explained(outcome)))
    name = escaped(report.name)  # XML cannot hold a control character, even as an entity.
    counts = {"tests": str(len(cases)), "failures": str(sum(bool(lines) for _, lines in cases))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name, errors="0")
    for title, lines in cases:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=title)
        if lines:
            failed = ElementTree.SubElement(case, "failure", message=escaped(lines[0]))
            failed.text = "\n".join(map(escaped, lines))
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return written + b"\n"
