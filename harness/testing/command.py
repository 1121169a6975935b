"""The `sweep` command: run any program once for each stop."""

import shlex
import subprocess
import sys
from concurrent import futures
from contextlib import ExitStack
from pathlib import Path

from harness.system.files import write_whole
from harness.testing import uncut
from harness.testing.conversation import Replies
from harness.testing.coverage import describe_coverage
from harness.testing.endpoints import own_endpoint
from harness.testing.junit import as_junit
from harness.testing.loops import without_a_loop
from harness.testing.outcomes import Outcome
from harness.testing.programs import ProgramRunner
from harness.testing.report import StopReport, Voice
from harness.testing.sweeps import Options, Sweep

_quoted = subprocess.list2cmdline if sys.platform == "win32" else shlex.join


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
    replies, options = Replies(reply, tool), Options(only=only, stall=stall, timeout=timeout)
    flags = {"--payload": payload, "--recording": recording, "--tool": tool, "--stall": stall}
    again = [str(each) for pair in flags.items() if pair[1] is not None for each in pair]
    voice = Voice(
        lambda stop: f"{program} sweep {_quoted([*again, '--only', str(stop), '--', *command])}",
        refuse="print nothing, or exit with a status other than 0",
        allow="",
    )
    report = StopReport(_quoted(command), voice)
    with ExitStack() as stack:
        endpoints = [stack.enter_context(own_endpoint()) for _ in range(jobs)]
        runner = ProgramRunner(command, endpoints, timeout)
        swept = Sweep(runner, replies, options)
        report.problem = without_a_loop(swept.start(uncut.COMMAND))
        if not report.problem:
            report.outcomes = _try_each_stop(swept, runner, jobs)
    describe_coverage(swept, report, is_command=True)
    print(report)
    if junit_xml:
        write_whole(junit_xml, as_junit(report))
    return 0 if report else 1


def _try_each_stop(swept: Sweep, runner: ProgramRunner, jobs: int) -> list[Outcome]:
    pool = futures.ThreadPoolExecutor(jobs)
    outcomes: list[Outcome] = []
    try:
        tries = [pool.submit(lambda s: without_a_loop(swept.attempt(s)), s) for s in swept.stops()]
        for done, attempt in enumerate(tries, 1):
            while not attempt.done():  # In short waits: Ctrl-C cannot end one on Windows.
                futures.wait([attempt], 0.1)
            outcomes += attempt.result()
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
