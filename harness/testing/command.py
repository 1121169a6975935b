"""The `sweep` command: run any program once for each stop. It commits what it prints or writes."""

import signal
import sys
from concurrent import futures
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

from harness.endpoint.practice.script import Script
from harness.system.files import write_output
from harness.system.text import escaped, quoted
from harness.testing.redirect import own_endpoint
from harness.testing.replies import Replies
from harness.testing.report import ReportWording, StopReport
from harness.testing.results import NO_REQUEST, StopOutcome
from harness.testing.run_function import without_a_loop
from harness.testing.run_program import ProgramRunner
from harness.testing.sweep import Sweep, SweepOptions, begin
from harness.testing.waiting import TIMEOUT, result_of
from harness.testing.watch import ENDINGS, Unwatched, Watch

REFUSE = "print nothing, or exit with a status other than 0"
NOTHING_WATCHED = "Nothing that is watched changed after the request. Give --watch what it writes."


def sweep(
    command: list[str],
    *,
    payload: str | None,
    recording: Path | None,
    tool: str | None,
    watch: list[Path],
    ignore: list[str],
    reach: list[str],
    jobs: int,
    junit_xml: Path | None,
    stall: float | None,
    timeout: float | None,
    only: str | None,
    program: str = "half-sentence",
) -> int:
    """Print the report, and return 0 if every stop was safe, or else 1."""
    if payload is not None and recording:
        raise ValueError("Give --payload or --recording, not both.")
    if junit_xml and junit_xml.is_dir():
        raise ValueError(f"--junit-xml needs a file, and {junit_xml} is a folder.")
    if watch and jobs > 1:
        raise ValueError("Runs that are made at once would share the watched files: drop --jobs.")
    replies = Replies(recording if payload is None else payload, tool)
    options = SweepOptions(only=only, stall=stall, timeout=timeout)

    def new_sweep(replies: Replies) -> Sweep:
        once = {"--payload": payload, "--recording": recording, "--tool": replies.tool}
        pairs = [*once.items(), ("--stall", stall), *(("--watch", path) for path in watch)]
        pairs += [("--ignore", glob) for glob in ignore] + [("--reach", host) for host in reach]
        again = [str(word) for pair in pairs if pair[1] is not None for word in pair]
        wording = ReportWording(
            lambda stop: f"{program} sweep {quoted(*again, '--only', str(stop), '--', *command)}",
            _as_flags,
            address="a model",
            connect="If it has a cache, empty that, and name it with --watch. If not, let its SDK "
            "read the base URL from a variable, such as OPENAI_BASE_URL.",
            commit=NOTHING_WATCHED
            if watch
            else "Print what you committed, or name it with --watch.",
            blind=NOTHING_WATCHED,
            unseen="Writes outside its folder: name them with --watch.",
            tool="--tool",
            watch="--watch",
            reach="--reach",
            stall="--stall",
            refuse="write nothing. Also " * bool(watch) + REFUSE,
            allow="",
        )
        return Sweep(runner, replies, options, StopReport(quoted(*command), wording))

    is_ending = False

    def end(*_: object) -> None:
        """Only once: a second Ctrl-C would leave the program writing as the files are put back."""
        nonlocal is_ending
        if not is_ending:
            is_ending = True
            raise KeyboardInterrupt

    with ExitStack() as stack:
        for number in ENDINGS:
            if signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, end))
        endpoints = [stack.enter_context(own_endpoint()) for _ in range(jobs)]
        watched = stack.enter_context(Watch(watch, ignore)) if watch else None
        unwatched, seconds = Unwatched(Path.cwd(), watch, ignore), timeout or TIMEOUT + (stall or 0)
        runner = ProgramRunner(command, endpoints, watched, unwatched, reach, seconds)
        swept = without_a_loop(begin(new_sweep, replies))
        _try_each_stop(swept, runner, jobs)
        swept.finish()
    print(swept.report)
    if junit_xml:
        write_output(junit_xml, _as_junit(swept.report))
    return 0 if swept.report else 1


def _as_flags(scripts: list[Script]) -> str:
    """Only the first can be given to the command. A tool's result always gets a written reply."""
    parts = [script.parts[0] for script in scripts]
    flags = (quoted(*(("--tool", p.tool) if p.tool else ()), "--payload", p.text) for p in parts)
    return ", then ".join(dict.fromkeys(flags))


def _try_each_stop(swept: Sweep, runner: ProgramRunner, jobs: int) -> None:
    """A whole sweep takes minutes, so the first failure is shown as soon as there is one."""
    outcomes, shown = swept.report.outcomes, swept.first_failure
    if shown and shown.failure and shown.failure.cause is NO_REQUEST:  # Nothing was seen to fail.
        raise ValueError(" ".join([NO_REQUEST.title, *swept.report.advice(shown.failure)]))
    stops = list(swept.stops())
    if shown and stops:
        _show_failure(swept.report, shown)
    pool = futures.ThreadPoolExecutor(jobs)
    try:
        tries = [pool.submit(lambda s: without_a_loop(swept.attempt(s)), s) for s in stops]
        for done, attempt in enumerate(tries, 1):
            if not (found := result_of(attempt)):  # It was left out.
                continue
            outcomes += found
            failed = {each.stop: each for each in (shown, *outcomes) if each and each.failure}
            if failed and not shown and done < len(tries):
                _show_failure(swept.report, shown := next(iter(failed.values())))
            _show_progress(done, len(tries), len(outcomes) - done, len(failed))
    finally:
        runner.interrupted = True
        pool.shutdown(cancel_futures=True)


def _show_failure(report: StopReport, outcome: StopOutcome) -> None:
    lines = [f"✗ Not safe to stop at {outcome.stop}", *report.explained(outcome)]
    print("\r" * sys.stderr.isatty() + "\n  ".join(lines), file=sys.stderr)
    print(
        "The other stops follow. It is safe to end here with Ctrl-C.", file=sys.stderr, flush=True
    )


def _show_progress(done: int, total: int, retries: int, failed: int) -> None:
    """A terminal gets one line that changes. A log gets a line for each tenth.

    A stop with another retry counts too, and it takes a run to find that there is one.
    """
    line = f"{done + retries}/{total + retries} stops tried, {failed} failed"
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
