"""Sweep one call, and give its row. A sweep that proves nothing raises, and gives no row."""

import ast
import json
from contextlib import suppress
from typing import TypedDict

from pydantic_core import to_jsonable_python

from harness.testing import results, stop_report
from harness.testing.report import StopReport
from harness.testing.results import StopFailure, shown
from harness.testing.stops import Stop
from libraries.calls import Call
from libraries.second_opinion import STOPS, commit_after

TIMEOUT = 60  # seconds for one run; the first also pays for a library's late imports


class Row(TypedDict):
    label: str
    partial: bool
    stops: int
    wrong: int  # stops that gave a value other than the whole reply's
    lucky: int  # stops that gave the right value, from a reply that did not finish
    worst: str
    after: str  # the stop that gave the worst value on both servers


class Unsound(Exception):
    """The figures cannot be trusted. The message says why."""


def measure(call: Call) -> Row:
    report = stop_report(
        call.consumer, call.payload, dialect=call.dialect, tool=call.tool, timeout=TIMEOUT
    )
    found = [pair for group in report.groups for pair in group.members]
    failures = [failure for _, failure in sorted(found, key=_badness, reverse=True)]
    if not report.outcomes or any(
        not each.value or each.cause in (*results.FATAL, results.UNSTEADY) for each in failures
    ):
        raise Unsound(f"{call.label} could not be swept.\n{report}")
    _check_whole(call, report)
    worst = failures[0].value if failures else ""
    return Row(
        label=call.label,
        partial=call.partial,
        stops=len(report.outcomes),
        wrong=sum(not each.by_luck for each in failures),
        lucky=sum(each.by_luck for each in failures),
        worst=worst,
        after=_confirm(call, found, worst) if failures else "",
    )


def _badness(found: tuple[Stop, StopFailure]) -> tuple[object, ...]:
    """The report's own order, but braces that the sweep closed must not outrank a real cut."""
    stop, failure = found
    is_closed = stop.fault.kind.endswith("-closed")
    return not failure.by_luck, not is_closed, failure.rank, stop.delivered


def _check_whole(call: Call, report: StopReport) -> None:
    """A sweep takes the uncut run's value on trust, so a call that returns a constant passes it."""
    value = commit_after(call, "ok", call.payload)
    document = json.loads(call.payload)
    # instructor asks for a list under the key "tasks", and returns only the list.
    is_whole = to_jsonable_python(value) in (call.payload, document.get("tasks", document))
    swept = {each.commit for each in report.outcomes if each.stop.fault.kind == "split"}
    if not is_whole or swept != {shown(value)}:
        raise Unsound(
            f"{call.label} must return the whole reply. It gave {', '.join(swept)} in the sweep, "
            f"and {shown(value)} on the plain server."
        )


def _confirm(call: Call, found: list[tuple[Stop, StopFailure]], worst: str) -> str:
    """Name a stop after which the plain server gives the worst value too."""
    found = [(stop, failure) for stop, failure in found if failure.value == worst]
    for kind, words in STOPS.items():
        texts = [
            dict(failure.rows)["arrived"] for stop, failure in found if stop.fault.kind == kind
        ]
        for text in dict.fromkeys(texts):
            with suppress(Exception):  # A call that raises here confirms nothing.
                if shown(commit_after(call, kind, ast.literal_eval(text))) == worst:
                    return words
    raise Unsound(f"{call.label} gave {worst} at {found[0][0]}, but not on the plain server.")
