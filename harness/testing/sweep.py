"""One sweep: the uncut run, then each stop, and the extra runs that show why one of them failed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from harness.endpoint.practice.script import CLOSED, OPTIONAL, Fault, has_fault
from harness.testing import baseline, results
from harness.testing.model import HOLD, MAX_ATTEMPTS, Replies, Session
from harness.testing.report import StopReport
from harness.testing.results import Cause, StopOutcome, failure_of, outcome_of
from harness.testing.rule import Allow, Judgement, Run, commits_the_same, judge
from harness.testing.run_function import ConsumerRunner, FunctionRunner, Unreadable
from harness.testing.stops import Stop, located, parse_stop, plan
from harness.testing.waiting import PATIENCE

MAX_SECONDS = 3600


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
        self.report, self.uncut = report, Run(Session(replies))
        self._wasted_retries: list[Stop] = []
        self._dropped: list[Callable[[Stop], bool]] = []
        self._earlier: dict[int, Any] = {}
        self._usual_mistakes: dict[int, Cause | None] = {}
        self._steady: bool | None = None

    async def start(self) -> None:
        """Make the uncut run. If no stop can be tried, the report's `problem` says why."""
        blank = await baseline.empty_store(self.observed) if self.observed else None
        self.uncut = await self.runner.run(Session(self.replies))
        run, runner = self.uncut, self.runner
        silent = all(each is None for each in (run.returned, run.written, run.raised, run.stuck_at))
        if silent and isinstance(runner, FunctionRunner):  # Tracing is too slow for every run.
            run.caught = (await runner.run_traced(Session(self.replies))).caught
        report, replies, options = self.report, self.replies, self.options
        report.payloads = [request.script.text for request in run.session.exchanges]
        problem = baseline.problem(
            run, replies, options.dialect, report.wording, observed=bool(self.observed)
        )
        if self.observed and not problem:
            await baseline.check_observer(self.observed, replies, run, blank)
        report.problem = problem or baseline.too_often(
            run, replies, options.allow, report.wording, report.not_tried
        )

    def stops(self) -> Iterator[Stop]:
        requests, options = self.uncut.session.exchanges, self.options
        if self.report.problem:
            return
        if options.only is not None:
            stop = parse_stop(options.only)
            if stop.turn >= len(requests):
                raise ValueError(f"only stops request {stop.turn + 1} of {len(requests)}.")
            if stop.fault.kind == "cancel" and not self.runner.is_async:
                raise ValueError("only takes a cancel for an async consumer, and this is not one.")
            yield located(stop, requests[stop.turn].script, requests[stop.turn].form)
            return
        for request in requests:
            yield from plan(
                request.script,
                request.form,
                request.turn,
                every_byte=options.every_byte,
                stall=options.stall is not None,
                cancel=self.runner.is_async,
            )

    async def attempt(self, stop: Stop) -> list[StopOutcome]:
        if any(drops(stop) for drops in self._dropped):
            return []
        outcomes = []
        for judged in await self._judge_with_retry(stop, follow_up=self.options.only is None):
            failure, fatal = None, _fatal(judged.run)
            if fatal or judged.violation:
                failure = failure_of(fatal or await self._cause(judged), judged, self.uncut)
            elif self._retried(judged) and not judged.committed:
                self._wasted_retries.append(judged.stop)
            outcomes.append(outcome_of(judged, failure))
            if fatal:
                why = f"Stops after {stop}, since each could take as long, or show as little."
                self._drop(lambda other: True, why)
        return outcomes

    def finish(self) -> None:
        """Say what was left out, so that a pass is not taken for more than it is."""
        report = self.report
        if wasted := self._wasted_retries:
            report.notes.append(
                f"At {len(wasted)} stop(s), such as {wasted[0]}, its retry got the whole reply "
                "and it still committed nothing. That is safe, but it may keep text from the "
                "failed attempt."
            )
        for job in self.observed.background.endless if self.observed else ():
            report.notes.append(
                f"{job.co_qualname} ran in the background for over {PATIENCE:g} s, so the sweep "
                "stopped waiting for it."
            )
        never_tried = [] if report.problem else self._never_tried()
        report.not_tried = list(dict.fromkeys(report.not_tried + never_tried))

    def _never_tried(self) -> list[str]:
        options, wording = self.options, self.report.wording
        if options.only is not None:
            return [f"Any stop but {options.only}."]
        dialects = sorted({request.form.dialect for request in self.uncut.session.exchanges})
        lacking = [kind for kind in OPTIONAL if not any(has_fault(each, kind) for each in dialects)]
        retried = any(outcome.stop.once for outcome in self.report.outcomes)
        left_out = {
            f"A silence: give {wording.stall} its seconds.": not options.stall,
            "Cancellation, which is only for an async function.": not self.runner.is_async,
            "A retry that succeeds, since it never asked again.": not retried,
            wording.unseen: not self.observed,
            f"{', '.join(lacking)}: not served for {' or '.join(dialects)}.": lacking,
            "HTTP error statuses, an error after the finish reason, and other payloads.": True,
        }
        return [line for line in left_out if left_out[line]]

    async def _judge_with_retry(self, stop: Stop, *, follow_up: bool) -> list[Judgement]:
        """Run a stop. If the consumer asks again, also run it with a retry that succeeds."""
        first = await self._judge(stop)
        session, fatal = first.run.session, _fatal(first.run)
        if not (session.stopped or fatal):
            why = f"Request {stop.turn + 1}, which only the first run made."
            self._drop(lambda other: other.turn == stop.turn, why)
            return []
        if session.waited_in_vain:
            why = "Cancellation, since the consumer blocks its event loop while it waits."
            self._drop(lambda other: other.fault.kind == "cancel", why)
        if fatal or stop.once or stop.fault.kind == "split":
            return [first]
        if len(session.stopped) > 1:
            return [first, await self._judge(replace(stop, once=True))] if follow_up else [first]
        if first.in_doubt and not first.violation:
            # If other text in the stopped reply changes the commit, the commit came from it.
            varied = await self._judge(replace(stop, once=True))
            if varied.violation:
                first.violation = "unfinished"
        return [first]

    async def _judge(self, stop: Stop, *, moves_on: bool = False) -> Judgement:
        requests, stall = self.uncut.session.exchanges, self.options.stall or 0
        session = Session(self.replies, stop, requests, stall=stall, moves_on=moves_on)
        run = await self.runner.run(session)
        if _fatal(run) or not session.stopped:
            return Judgement(stop, run)
        earlier = None if run.written is None else await self._written_before(stop.turn)
        judged = judge(stop, run, self.uncut, earlier, self.options.allow)
        if judged.violation and session.was_unsure and self.replies.turns and not moves_on:
            # We took a request for a retry, and it may have been the next call.
            other = await self._judge(stop, moves_on=True)
            return judged if _fatal(other.run) or other.violation else other
        return judged

    async def _written_before(self, turn: int) -> Any:
        assert self.observed
        if turn not in self._earlier:
            held = Session(self.replies, Stop(Fault(HOLD), turn), self.uncut.session.exchanges)
            try:
                self._earlier[turn] = await self.observed.written_before(held)
            except Unreadable as why:
                self._earlier[turn] = None
                self.report.notes.append(
                    f"observe could not be read as request {turn + 1} arrived, because {why}. "
                    "So a row that was written before that request counts as a commit too."
                )
        return self._earlier[turn]

    async def _cause(self, judged: Judgement) -> Cause:
        if self._steady is None:
            again = await self.runner.run(Session(self.replies))
            self._steady = commits_the_same(again, self.uncut)
        kind, turn = judged.stop.fault.kind.removesuffix(CLOSED), judged.stop.turn
        if not self._steady:
            return results.UNSTEADY
        if judged.violation == "repeated":
            return results.REPEATED
        if self._retried(judged):
            return results.RETRY
        if kind in results.BY_KIND:
            return results.BY_KIND[kind]
        if turn not in self._usual_mistakes:
            self._usual_mistakes[turn] = await self._usual_mistake(turn)
        return self._usual_mistakes[turn] or results.IF_IT_CHECKS.get(kind, results.UNCHECKED)

    async def _usual_mistake(self, turn: int) -> Cause | None:
        """How it treats a reply that is whole but for its finish reason. None if it refuses it."""
        capped = Stop(Fault("cap", self.replies.script(turn).size), turn)
        for judged in await self._judge_with_retry(capped, follow_up=True):
            run, violation = judged.run, judged.violation
            if violation in (None, "repeated") or self._retried(judged):
                continue
            if violation == "wrong" and not judged.stop.once:
                return results.FALLBACK
            refused = run.raised or (run.returned is None and self.uncut.returned is not None)
            return results.LATE if refused else results.UNCHECKED
        return None

    def _retried(self, judged: Judgement) -> bool:
        asked_more = len(judged.run.session.exchanges) > len(self.uncut.session.exchanges)
        return judged.stop.once and asked_more

    def _drop(self, which: Callable[[Stop], bool], why: str) -> None:
        self._dropped.append(which)
        self.report.not_tried.append(why)


def _fatal(run: Run) -> Cause | None:
    if run.stuck_at is not None:
        return results.TOO_LONG
    if len(run.session.stopped) >= MAX_ATTEMPTS:
        return results.ENDLESS
    if run.session.overflowed:
        return results.RUNAWAY
    return None if run.session.exchanges else results.NO_REQUEST
