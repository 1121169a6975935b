"""One sweep: the uncut run, then each stop, and the extra runs that show why one of them failed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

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


class _JudgedRun(NamedTuple):
    stop: Stop
    run: Run
    judgement: Judgement
    fatal: Cause | None = None


class Sweep:
    """`observed` is the runner again, if it has an `observe`."""

    def __init__(
        self,
        runner: ConsumerRunner,
        replies: Replies,
        options: SweepOptions,
        observed: FunctionRunner | None = None,
    ) -> None:
        self.runner, self.replies, self.options, self.observed = runner, replies, options, observed
        self.uncut = Run(Session(replies))
        self.skipped: list[str] = []  # what could not be tried, and why
        self.notes: list[str] = []
        self.wasted_retries: list[Stop] = []
        self._dropped: list[Callable[[Stop], bool]] = []
        self._earlier: dict[int, Any] = {}
        self._usual_mistakes: dict[int, Cause | None] = {}
        self._steady: bool | None = None

    async def start(self, address: str) -> list[str]:
        """Make the uncut run. If no stop can be tried, return the lines that say why."""
        blank = await baseline.empty_store(self.observed) if self.observed else None
        self.uncut = await self.runner.run(Session(self.replies))
        run, runner = self.uncut, self.runner
        silent = all(each is None for each in (run.returned, run.written, run.raised, run.stuck_at))
        if silent and isinstance(runner, FunctionRunner):  # Tracing is too slow for every run.
            run.caught = (await runner.run_traced(Session(self.replies))).caught
        problem = baseline.problem(
            self.uncut, self.replies, self.options.dialect, address, observed=bool(self.observed)
        )
        if self.observed and not problem:
            await baseline.check_observer(self.observed, self.replies, self.uncut, blank)
        return problem or baseline.too_often(
            self.uncut, self.replies, self.options.allow, address, self.skipped
        )

    def stops(self) -> Iterator[Stop]:
        requests, options = self.uncut.session.exchanges, self.options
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
        for trial in await self._trials(stop, follow_up=self.options.only is None):
            failure = None
            if trial.fatal or trial.judgement.violation:
                cause = trial.fatal or await self._cause(trial)
                failure = failure_of(cause, *trial[:3], self.uncut)
            elif self._retried(trial) and not trial.judgement.committed:
                self.wasted_retries.append(trial.stop)
            outcomes.append(outcome_of(*trial[:3], failure))
            if trial.fatal:
                self._drop(
                    lambda stop: True,
                    f"Stops after {stop}, since each could take as long, or show as little.",
                )
        return outcomes

    async def _trials(self, stop: Stop, *, follow_up: bool) -> list[_JudgedRun]:
        """Run a stop. If the consumer asks again, also run it with a retry that succeeds."""
        first = await self._trial(stop)
        if not (first.run.session.stopped or first.fatal):
            why = f"Request {stop.turn + 1}, which only the first run made."
            self._drop(lambda other: other.turn == stop.turn, why)
            return []
        if first.run.session.waited_in_vain:
            why = "Cancellation, since the consumer blocks its event loop while it waits."
            self._drop(lambda other: other.fault.kind == "cancel", why)
        if first.fatal or stop.once or stop.fault.kind == "split":
            return [first]
        if len(first.run.session.stopped) > 1:
            return [first, await self._trial(replace(stop, once=True))] if follow_up else [first]
        if first.judgement.in_doubt and not first.judgement.violation:
            # If other text in the stopped reply changes the commit, the commit came from it.
            varied = await self._trial(replace(stop, once=True))
            if varied.judgement.violation:
                first.judgement.violation = "unfinished"
        return [first]

    async def _trial(self, stop: Stop, *, moves_on: bool = False) -> _JudgedRun:
        requests, stall = self.uncut.session.exchanges, self.options.stall or 0
        session = Session(self.replies, stop, requests, stall=stall, moves_on=moves_on)
        run = await self.runner.run(session)
        if (fatal := _fatal(run)) or not session.stopped:
            return _JudgedRun(stop, run, Judgement(), fatal)
        earlier = None if run.written is None else await self._written_before(stop.turn)
        trial = _JudgedRun(stop, run, judge(run, self.uncut, earlier, self.options.allow))
        if trial.judgement.violation and session.was_unsure and self.replies.turns and not moves_on:
            # We took a request for a retry, and it may have been the next call.
            other = await self._trial(stop, moves_on=True)
            return trial if other.fatal or other.judgement.violation else other
        return trial

    async def _written_before(self, turn: int) -> Any:
        assert self.observed
        if turn not in self._earlier:
            held = Session(self.replies, Stop(Fault(HOLD), turn), self.uncut.session.exchanges)
            try:
                self._earlier[turn] = await self.observed.written_before(held)
            except Unreadable as why:
                self._earlier[turn] = None
                self.notes.append(
                    f"observe could not be read as request {turn + 1} arrived, because {why}. "
                    "So a row that was written before that request counts as a commit too."
                )
        return self._earlier[turn]

    async def _cause(self, trial: _JudgedRun) -> Cause:
        if self._steady is None:
            self._steady = commits_the_same(
                await self.runner.run(Session(self.replies)), self.uncut
            )
        kind = trial.stop.fault.kind.removesuffix(CLOSED)
        if not self._steady:
            return results.UNSTEADY
        if trial.judgement.violation == "repeated":
            return results.REPEATED
        if self._retried(trial):
            return results.RETRY
        if kind in results.BY_KIND:
            return results.BY_KIND[kind]
        if trial.stop.turn not in self._usual_mistakes:
            self._usual_mistakes[trial.stop.turn] = await self._usual_mistake(trial.stop.turn)
        return self._usual_mistakes[trial.stop.turn] or results.IF_IT_CHECKS.get(
            kind, results.UNCHECKED
        )

    async def _usual_mistake(self, turn: int) -> Cause | None:
        """How it treats a reply that is whole but for its finish reason. None if it refuses it."""
        capped = Stop(Fault("cap", self.replies.script(turn).size), turn)
        for trial in await self._trials(capped, follow_up=True):
            run, violation = trial.run, trial.judgement.violation
            if violation in (None, "repeated") or self._retried(trial):
                continue
            if violation == "wrong" and not trial.stop.once:
                return results.FALLBACK
            refused = run.raised or (run.returned is None and self.uncut.returned is not None)
            return results.LATE if refused else results.UNCHECKED
        return None

    def _retried(self, trial: _JudgedRun) -> bool:
        return trial.stop.once and len(trial.run.session.exchanges) > len(
            self.uncut.session.exchanges
        )

    def _drop(self, which: Callable[[Stop], bool], why: str) -> None:
        self._dropped.append(which)
        self.skipped.append(why)


def _fatal(run: Run) -> Cause | None:
    if run.stuck_at is not None:
        return results.TOO_LONG
    if len(run.session.stopped) >= MAX_ATTEMPTS:
        return results.ENDLESS
    if run.session.overflowed:
        return results.RUNAWAY
    return None if run.session.exchanges else results.NO_REQUEST


def describe_coverage(sweep: Sweep, report: StopReport, *, is_command: bool = False) -> None:
    """Say what a sweep left out, so that a pass is not taken for more than it is."""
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
