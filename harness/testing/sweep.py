"""One sweep: the uncut run, a first look, each stop, and then what the report must still say."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.endpoint.practice.script import CLOSED, OK, OPTIONAL, has_fault
from harness.endpoint.practice.written import likeliest_tools
from harness.testing import baseline, stops
from harness.testing.replies import Replies
from harness.testing.report import StopReport
from harness.testing.results import StopOutcome, shown, uncut_rows
from harness.testing.rule import Allow, commits_the_same
from harness.testing.run_function import ConsumerRunner, FunctionRunner
from harness.testing.stops import STATUSES, Stop, located, parse_stop
from harness.testing.trials import Trials
from harness.testing.uncut import Uncut
from harness.testing.waiting import PATIENCE

MAX_SECONDS = 3600
ERROR_BRANCHES = ("cap", "cut", "reset", "error", "429", "filter")  # Other stops share theirs.


@dataclass(frozen=True)
class SweepOptions:
    dialect: str | None = None  # None accepts any
    every_byte: bool = False
    only: str | None = None
    allow: Allow | None = None
    stall: float | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        for name in ("stall", "timeout"):
            if (seconds := getattr(self, name)) is None:
                continue
            if isinstance(seconds, bool) or not isinstance(seconds, int | float):
                raise TypeError(f"{name} must be a number of seconds, not {seconds!r:.60}")
            if not 0 < seconds <= MAX_SECONDS:
                raise ValueError(f"{name} must be above 0 and at most {MAX_SECONDS} seconds.")
        kind = None if self.only is None else parse_stop(self.only).fault.kind
        if kind == "stall" and self.stall is None:
            raise ValueError(f"only takes {self.only!r} together with stall, the seconds to wait.")


async def begin(new_sweep: Callable[[Replies], "Sweep"], replies: Replies) -> "Sweep":
    """Start a sweep. With no payload, an agent may offer several tools, and any could be the unsafe
    one. So each gets a first look. The sweep goes on with one that failed, or else one that wrote.
    """
    first = new_sweep(replies)
    await first.start()
    tried = [first]
    if replies.are_written and not (replies.tool or first.options.only):
        for tool in first.other_tools():
            if tried[-1].has_failed:
                break
            tried.append(new_sweep(Replies(None, tool)))
            await tried[-1].start()
    chosen = max(tried, key=lambda it: (it.has_failed, it.can_stop, not it.blind_spot))
    for other in tried:
        if other is not chosen and not chosen.has_failed:
            ran = other.can_stop and not baseline.refused_call(other.uncut.run)
            how = "passed one stop of each kind" if ran else "did not take made-up arguments"
            chosen.report.not_tried.append(
                f"The tool {other.tools_called[0]}, which {how}. To sweep it, give "
                f"{chosen.report.wording.tool} its name."
            )
    return chosen


class Sweep:
    """Call `start`, then `attempt` for each of `stops`, then `finish`. They fill in `report`.

    `observed` is the runner again, if it has an `observe`.
    """

    def __init__(
        self,
        runner: ConsumerRunner,
        replies: Replies,
        options: SweepOptions,
        report: StopReport,
        observed: FunctionRunner | None = None,
    ) -> None:
        self.runner, self.replies, self.options, self.observed = runner, replies, options, observed
        self.report, self.uncut = report, Uncut(runner, replies, report.notes)
        self.can_stop = False  # whether the uncut run went to its end, and committed
        self.first_failure: StopOutcome | None = None  # of the first look
        self._plans: list[list[Stop]] = []  # one for each request
        self._not_served_uncut: set[str] = set()
        self._wasted_retries: list[Stop] = []
        self._trials = Trials(
            runner, replies, self.uncut, options.allow, options.stall or 0, report.not_tried
        )

    async def start(self) -> None:
        """Make the uncut run, and take a first look, unless the report then has a `problem`."""
        report, replies, options, uncut = self.report, self.replies, self.options, self.uncut
        blank = await baseline.empty_store(self.observed) if self.observed else None
        for endpoint in self.runner.endpoints:
            endpoint.not_served.clear()
        run = await uncut.make()
        baseline.check_replies(run)
        report.payloads = [request.script.text for request in uncut.requests]
        self._not_served_uncut = self._not_served()
        report.problem = baseline.problem(
            run, replies, options.dialect, report.wording, sorted(self._not_served_uncut)
        )
        if report.problem:
            return
        self.can_stop = True
        if self.observed and run.written is not None:
            await baseline.check_observer(self.observed, replies, run, blank)
        if self.runner.watch:
            await uncut.again()
        report.problem = baseline.too_often(
            uncut.run, replies, options.allow, report.wording, report.not_tried
        )
        if not report.problem and options.only is None:
            ways = {"stall": options.stall is not None, "cancel": self.runner.is_async}
            self._plans = [
                stops.plan(each.script, each.form, each.turn, every_byte=options.every_byte, **ways)
                for each in uncut.requests
            ]
            await self._first_look()
            self._trials.is_tracing = any(each.run.caught for each in self._trials.kept.values())

    @property
    def has_failed(self) -> bool:
        is_unfinished = baseline.never_ran(self.uncut.run.raised or self.uncut.run.caught)
        return bool(self.first_failure or (self.report.problem and self.can_stop) or is_unfinished)

    @property
    def blind_spot(self) -> str:
        """Why there can be no pass, although no stop failed. It is empty if there can."""
        run, wording = self.uncut.run, self.report.wording
        # A row from before the request shows the right store only if the reply shows elsewhere.
        is_enough = run.has_written and (self.options.only or run.returned is not None)
        if (self.observed or self.runner.watch) and not (self._trials.saw_a_write or is_enough):
            return wording.blind
        if self.replies.are_written and (said := baseline.refused_call(run)):
            return (
                f"The tool {self.tools_called[0]} answered made-up arguments with {shown(said)}, "
                f"so its work was not tested. Give {wording.tool} and a payload that it accepts."
            )
        if routes := ", ".join(sorted(self._not_served() - self._not_served_uncut)):
            return f"After a stop it called {routes}, which is not served. Stub that call."
        errors = (each.raised.message for each in self.report.outcomes if each.raised)
        if self.report.elsewhere and any(re.search(r"\b403\b", error) for error in errors):
            notes = " ".join(self.report.elsewhere)
            return f"After a stop it ended at HTTP 403, so what follows was not tested. {notes}"
        return ""

    def _not_served(self) -> set[str]:
        return {route for endpoint in self.runner.endpoints for route in endpoint.not_served}

    @property
    def tools_called(self) -> list[str]:
        parts = (part for request in self.uncut.requests for part in request.script.parts)
        return [part.tool for part in parts if part.tool] or [self.replies.tool or "no tool"]

    def other_tools(self) -> list[str]:
        offered = (tool for each in self.uncut.requests for tool in likeliest_tools(each.body))
        return [tool for tool in dict.fromkeys(offered) if tool not in self.tools_called]

    async def _first_look(self) -> None:
        """Try one stop of each kind, and a retry once. The whole sweep uses these runs again."""
        chosen = [
            stop
            for plan, request in zip(self._plans, self.uncut.requests, strict=True)
            for stop in stops.one_of_each_kind(plan, request.script, request.form)
        ]
        trials = self._trials
        for stop in sorted(chosen, key=stops.likelihood):
            if trials.is_dropped(stop):
                continue
            trials.is_tracing = stop.fault.kind.removesuffix(CLOSED) in ERROR_BRANCHES
            retries = trials.retries(stop)[:2]
            has_retried = any(each.retry and each.turn == stop.turn for each in trials.kept)
            if stop.fault.kind in STATUSES or (has_retried and retries == [OK]):
                retries = []
            found = await trials.judge_with(stop, retries)
            trials.kept.update((judged.stop, judged) for judged in found)
            for judged in found:
                if (outcome := await trials.outcome(judged)).failure:
                    self.first_failure = outcome
                    return

    def stops(self) -> Iterator[Stop]:
        requests, only = self.uncut.requests, self.options.only
        if only is not None and not self.report.problem:
            stop = parse_stop(only)
            if stop.turn >= len(requests):
                raise ValueError(f"only stops request {stop.turn + 1} of {len(requests)}.")
            if stop.fault.kind == "cancel" and not self.runner.is_async:
                raise ValueError("only takes a cancel for an async consumer, and this is not one.")
            yield located(stop, requests[stop.turn].script, requests[stop.turn].form)
        for plan, request in zip(self._plans, requests, strict=False):
            left = [stop for stop in plan if not self._trials.is_dropped(stop)]
            yield from stops.without_twins(left, request.script, request.form)

    async def attempt(self, stop: Stop) -> list[StopOutcome]:
        trials, uncut, outcomes = self._trials, self.uncut.run, []
        if trials.is_dropped(stop):
            return []
        for judged in await trials.judge_with(stop, None if self.options.only is None else []):
            outcomes.append(await trials.outcome(judged))
            is_idle = outcomes[-1].mark == "nothing" and not commits_the_same(judged.run, uncut)
            if judged.stop.retry == OK and trials.retried(judged) and is_idle:
                self._wasted_retries.append(judged.stop)
        return outcomes

    def finish(self) -> None:
        """Say what was left out, so that a pass is not taken for more than it is."""
        report, runner, uncut = self.report, self.runner, self.uncut
        if self.first_failure and not report.groups:  # The sweep ended before it got there.
            report.outcomes.append(self.first_failure)
        for endpoint in runner.endpoints:
            report.elsewhere.update(dict.fromkeys(endpoint.take_notes(report.wording.reach)))
        if report and self.blind_spot:
            raise ValueError(self.blind_spot)
        report.uncut = uncut_rows(uncut.run, uncut.varying.names if uncut.varying else [])
        if self.replies.are_written and uncut.requests:
            scripts = [request.script for request in uncut.requests]
            report.uncut.append(("replies", report.wording.as_payload(scripts)))
        if wasted := self._wasted_retries:
            report.notes.append(
                f"At {len(wasted)} stop(s), such as {wasted[0]}, its retry got the whole reply "
                "and it still committed nothing. That is safe, but it may keep text from the "
                "failed attempt."
            )
        report.notes += (
            f"{name} ran in the background for over {PATIENCE:g} s, so the sweep stopped waiting "
            "for it."
            for name in sorted(job.name for job in runner.services.known)
        )
        report.notes += runner.watch.recovered if runner.watch else []
        report.not_tried += (f"{route}, which is not served." for route in self._not_served())
        never_tried = [] if report.problem else self._never_tried()
        report.not_tried = list(dict.fromkeys(report.not_tried + never_tried))

    def _never_tried(self) -> list[str]:
        options, wording = self.options, self.report.wording
        if options.only is not None:
            return [f"Any stop but {options.only}."]
        dialects = sorted({request.form.dialect for request in self.uncut.requests})
        lacking = [kind for kind in OPTIONAL if not any(has_fault(each, kind) for each in dialects)]
        left_out = {
            f"A silence: give {wording.stall} its seconds.": not options.stall,
            "Cancellation, which is only for an async function.": not self.runner.is_async,
            "A retry that succeeds, since it never asked again.": not self._trials.asked_again,
            wording.unseen: not (self.observed or self.runner.watch),
            f"{', '.join(lacking)}: not served for {' or '.join(dialects)}.": lacking,
            "Other payloads.": True,
        }
        return [line for line in left_out if left_out[line]]
