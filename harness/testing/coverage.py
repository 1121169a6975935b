"""Say what a sweep left out, so that a pass is not taken for more than it is."""

from harness.endpoint.practice.script import OPTIONAL, has_fault
from harness.testing.background import PATIENCE
from harness.testing.report import StopReport
from harness.testing.sweeps import Sweep


def describe_coverage(sweep: Sweep, report: StopReport, *, is_command: bool = False) -> None:
    requests, options = sweep.uncut.session.exchanges, sweep.options
    report.payloads = [request.script.text for request in requests]
    report.notes = list(sweep.notes)
    if wasted := sweep.wasted_retries:
        report.notes.append(
            f"At {len(wasted)} stop(s), such as {wasted[0]}, its retry got the whole reply and it "
            "still committed nothing. That is safe, but it may keep text from the failed attempt."
        )
    for job in sweep.observed.background.endless if sweep.observed else ():
        report.notes.append(
            f"{job.co_qualname} ran in the background for over {PATIENCE:g} s, so the sweep "
            "stopped waiting for it."
        )
    report.not_tried = list(dict.fromkeys(sweep.skipped))
    if report.problem:
        return
    if options.only is not None:
        report.not_tried.append(f"Any stop but {options.only}.")
        return
    dialects = sorted({request.form.dialect for request in requests})
    lacking = [kind for kind in OPTIONAL if not any(has_fault(each, kind) for each in dialects)]
    retried = any(outcome.stop.once for outcome in report.outcomes)
    left_out = {
        f"A silence: give {'--stall' if is_command else 'stall='} its seconds.": not options.stall,
        "Cancellation, which is only for an async function.": not sweep.runner.is_async,
        "A retry that succeeds, since it never asked again.": not retried,
        "Writes that it does not return: pass observe=.": not (sweep.observed or is_command),
        "Writes that it does not print.": is_command,
        f"{', '.join(lacking)}: not served for {' or '.join(dialects)}.": lacking,
        "HTTP error statuses, an error after the finish reason, and other payloads.": True,
    }
    report.not_tried += [line for line in left_out if left_out[line]]
