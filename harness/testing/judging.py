"""The rule for what a run may commit. A run that breaks it gets the lines of a report."""

from harness.endpoint.practice.faults import DISCONNECTS, OK, Fault
from harness.endpoint.practice.writer import Form
from harness.testing import report
from harness.testing.runs import MAX_ATTEMPTS, ConsumerRunner, Run, same


def judge_stop(runner: ConsumerRunner, form: Form, fault: Fault, run: Run, whole: Run) -> list[str]:
    """A stopped run commits nothing or, after a disconnect, what the uncut run committed."""
    if not run.forms:
        return report.no_contact(run, runner.base_url)
    if len(run.forms) > MAX_ATTEMPTS:
        return [f"It met the same fault {MAX_ATTEMPTS} times. Limit its retries."]
    for commit, expected in ((run.returned, whole.returned), (run.written, whole.written)):
        # Only None is no commit: {} and 0 are commits too.
        if commit is not None and not (fault.kind in DISCONNECTS and same(commit, expected)):
            return report.unsafe(runner.script, form, fault, run, whole)
    return []


def judge_uncut(run: Run, base_url: str, dialects: set[str | None]) -> list[str]:
    if not run.forms:
        return report.no_contact(run, base_url)
    if not any(form.dialect in dialects for form in run.forms):
        spoken = run.forms[0].dialect
        return [f'It asked for the {spoken} dialect. Pass dialect="{spoken}".']
    if run.raised:
        advice = "Check that the payload is a reply that your code accepts."
        return ["It raised, although the whole reply was sent.", report.outcome(run), advice]
    if run.returned is None and run.written is None:
        return [
            "It committed nothing, although the whole reply was sent.",
            "Return what you committed. If your code only writes, pass observe= to show what.",
        ]
    return []


def check_observer(runner: ConsumerRunner, whole: Run) -> None:
    """Raise if `observe` would miss a write, as it does when a store overwrites its one row."""
    if whole.written is None:
        raise ValueError(
            "observe showed the same before and after the uncut run, so it would miss any write. "
            "Start from an empty store, and make observe return what is in it."
        )
    if not runner.observer_clears() and not same(again := runner.run(OK).written, whole.written):
        raise ValueError(
            f"observe cannot tell one run's writes from another's: two uncut runs showed "
            f"{report.shown(whole.written)}, and then {report.shown(again)}. Make it clear "
            "the store after reading it, and leave out ids and times."
        )
