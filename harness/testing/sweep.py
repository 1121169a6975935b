"""One sweep: the uncut run, then each stop, and the extra runs that show why one of them failed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.endpoint.practice.script import CLOSED, OK, OPTIONAL, Fault, has_fault
from harness.endpoint.practice.written import likeliest_tools
from harness.testing import baseline, results, stops
from harness.testing.model import LONGEST_RETRYING, MAX_ATTEMPTS, Reading, Session
from harness.testing.replies import Replies
from harness.testing.report import StopReport
from harness.testing.results import Cause, StopOutcome, failure_of, outcome_of
from harness.testing.rule import Allow, Judgement, Run, judge
from harness.testing.run_function import ConsumerRunner, FunctionRunner
from harness.testing.stops import STATUSES, Stop, located, parse_stop
from harness.testing.uncut import Uncut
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
    chosen = max(tried, key=lambda each: (each.has_failed, each.can_stop, each.saw_a_write))
    for other in tried * (not chosen.has_failed):
        if other is not chosen:
            how = "which got one stop of each kind" if other.can_stop else "whose uncut run failed"
            tool = f"{other.tools_called[0]}, {how}"
            chosen.report.not_tried.append(f"All stops of {tool}: see {chosen.report.wording.tool}")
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
        self.saw_a_write = False  # in any run
        self.first_failure: StopOutcome | None = None  # of the first look
        self._plans: list[list[Stop]] = []  # one for each request
        self._looked_at: dict[Stop, Judgement] = {}
        self._wasted_retries: list[Stop] = []
        self._dropped: list[Callable[[Stop], bool]] = []
        self._usual_mistakes: dict[int, Cause | None] = {}
        self._asked_again = False
        self._steady: bool | None = None  # known once a failure is

    async def start(self) -> None:
        """Make the uncut run, and take a first look, unless the report then has a `problem`."""
        report, replies, options, uncut = self.report, self.replies, self.options, self.uncut
        blank = await baseline.empty_store(self.observed) if self.observed else None
        run = await uncut.make()
        baseline.check_replies(run)
        report.payloads = [request.script.text for request in uncut.requests]
        not_served = {route for each in self.runner.endpoints for route in each.not_served}
        report.problem = baseline.problem(
            run, replies, options.dialect, report.wording, sorted(not_served)
        )
        if report.problem:
            return
        self.can_stop, self.saw_a_write = True, run.has_written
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

    @property
    def has_failed(self) -> bool:
        is_unfinished = baseline.never_ran(self.uncut.run.raised or self.uncut.run.caught)
        return bool(self.first_failure or (self.report.problem and self.can_stop) or is_unfinished)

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
        for stop in sorted(chosen, key=stops.likelihood):
            if self._is_dropped(stop):
                continue
            retries = self._retries(stop)[:2]
            has_retried = any(each.retry and each.turn == stop.turn for each in self._looked_at)
            if stop.fault.kind in STATUSES or (has_retried and len(retries) == 1):
                retries = []
            found = await self._judge_with(stop, retries)
            self._looked_at.update((judged.stop, judged) for judged in found)
            for judged in found:
                if failure := await self._failure(judged):
                    self.first_failure = self._outcome(judged, failure)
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
            left = [stop for stop in plan if not self._is_dropped(stop)]
            yield from stops.without_twins(left, request.script, request.form)

    async def attempt(self, stop: Stop) -> list[StopOutcome]:
        if self._is_dropped(stop):
            return []
        outcomes = []
        for judged in await self._judge_with(stop, None if self.options.only is None else []):
            failure = await self._failure(judged)
            if not failure and self._retried(judged) and not judged.committed:
                self._wasted_retries += [judged.stop] * (judged.stop.retry == OK)
            outcomes.append(self._outcome(judged, failure))
        return outcomes

    def _outcome(self, judged: Judgement, failure: results.StopFailure | None) -> StopOutcome:
        if _fatal(judged.run):
            why = f"The other stops, since each could end as {judged.stop} did."
            self._drop(lambda other: True, why)
        return outcome_of(judged, failure)

    def finish(self) -> None:
        """Say what was left out, so that a pass is not taken for more than it is."""
        report, runner, uncut = self.report, self.runner, self.uncut
        if self.first_failure and not report.groups:  # The sweep ended before it got there.
            report.outcomes.append(self.first_failure)
        if report and (self.observed or runner.watch) and not self.saw_a_write:
            raise ValueError(report.wording.blind)
        report.uncut = results.uncut_rows(uncut.run, uncut.varying.names if uncut.varying else [])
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
        for endpoint in runner.endpoints:
            report.elsewhere.update(dict.fromkeys(endpoint.take_notes(report.wording.reach)))
            report.not_tried += (f"{route}, which is not served." for route in endpoint.not_served)
            endpoint.not_served.clear()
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
            "A retry that succeeds, since it never asked again.": not self._asked_again,
            wording.unseen: not (self.observed or self.runner.watch),
            f"{', '.join(lacking)}: not served for {' or '.join(dialects)}.": lacking,
            "Other payloads.": True,
        }
        return [line for line in left_out if left_out[line]]

    def _retries(self, stop: Stop) -> list[Fault]:
        request = self.uncut.requests[stop.turn]
        return stops.retries(stop, request.script, request.form)

    async def _judge_with(self, stop: Stop, retries: Sequence[Fault] | None) -> list[Judgement]:
        """Run a stop. If the consumer asks again, run it with these retries, or else with all."""
        first = await self._judge(stop)
        session, fatal = first.run.session, _fatal(first.run)
        if not (session.stopped or fatal):
            why = f"Request {stop.turn + 1}, which only the first run made."
            self._drop(lambda other: other.turn == stop.turn, why)
            return []
        if session.waited_in_vain:
            why = "Cancellation, since the consumer blocks its event loop while it waits."
            self._drop(lambda other: other.fault.kind == "cancel", why)
        if session.was_refused:
            self.report.not_tried.append(
                f"What it does when its retries run out. It paused between them, so after "
                f"{LONGEST_RETRYING:g} s it got HTTP 400."
            )
        self._asked_again |= len(session.stopped) > 1
        found = [first]
        if fatal or stop.retry or stop.fault.kind == "split":
            return found
        if len(session.stopped) > 1:
            for retry in self._retries(stop) if retries is None else retries:
                found.append(await self._judge(replace(stop, retry=retry)))
                if _fatal(found[-1].run) or (retry != OK and found[-1].violation):
                    break
        elif first.in_doubt and not first.violation:
            # If other text in the stopped reply changes the commit, the commit came from it.
            first.in_doubt = False
            if (await self._judge(replace(stop, retry=OK))).violation:
                first.violation = "unfinished"
        return found

    async def _judge(self, stop: Stop) -> Judgement:
        if stop in self._looked_at:
            return self._looked_at[stop]
        judged = await self._judge_as(stop, Reading())
        if judged.run.session.misread:
            judged = await self._judge_as(stop, Reading(is_verbatim=True))
        # It may have meant a request in another way than we took it.
        for reading in judged.run.session.other_readings if judged.violation else ():
            if reading.goes_on or self.replies.turns or self.replies.are_written:
                other = await self._judge_as(stop, reading)
                if not (_fatal(other.run) or other.violation):
                    return other
        return judged

    async def _judge_as(self, stop: Stop, reading: Reading) -> Judgement:
        uncut, stall = self.uncut, self.options.stall or 0
        session = Session(self.replies, stop, uncut.requests, stall=stall, reading=reading)
        run = await self.runner.run(session)
        self.saw_a_write |= run.has_written
        if _fatal(run) or not session.stopped:
            return Judgement(stop, run)

        async def by_the_rule() -> Judgement:
            earlier = await uncut.before(stop.turn, run)
            return judge(stop, uncut.steadied(run), uncut.run, earlier, self.options.allow)

        judged = await by_the_rule()
        # The difference may be a time that has moved on since. If the reply had finished, that is
        # likely, and a duration can be the same in several runs by chance.
        for _ in range(3 if judged.violation and session.stopped[0].finished else 1):
            if judged.violation and uncut.varying and (self._steady is None or uncut.is_stale):
                await uncut.again()
                judged = await by_the_rule()
        return judged

    async def _failure(self, judged: Judgement) -> results.StopFailure | None:
        cause = _fatal(judged.run)
        if not cause and baseline.is_misspelt(judged.run.raised):
            cause = results.MISSPELT
        elif not cause and judged.violation:
            cause = await self._cause(judged)
        return failure_of(cause, judged, self.uncut.run) if cause else None

    async def _cause(self, judged: Judgement) -> Cause:
        if self._steady is None:
            self._steady = await self.uncut.is_steady()
        stop = judged.stop
        kind, turn = stop.fault.kind.removesuffix(CLOSED), stop.turn
        if not self._steady and any(each.finished for each in judged.run.session.exchanges):
            return results.UNSTEADY
        is_repeat, second = judged.violation == "repeated", None if stop.retry == OK else stop.retry
        if second or (is_repeat and kind == "late-error"):  # Is it the finish reason that matters?
            if (without := await self._judge(Stop(second or Fault("error", 0), turn))).violation:
                return await self._cause(without)
            return results.AFTER_THE_REASON if is_repeat else results.OLD_REASON
        if is_repeat:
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
        capped = Stop(Fault("cap", self.uncut.requests[turn].script.size), turn)
        for judged in await self._judge_with(capped, [OK]):
            run, violation = judged.run, judged.violation
            if violation in (None, "repeated") or self._retried(judged):
                continue
            if violation == "wrong" and not judged.stop.retry:
                return results.FALLBACK
            refused = run.raised or (run.returned is None and self.uncut.run.returned is not None)
            return results.LATE if refused else results.UNCHECKED
        return None

    def _retried(self, judged: Judgement) -> bool:
        asked_more = len(judged.run.session.exchanges) > len(self.uncut.requests)
        return bool(judged.stop.retry) and asked_more

    def _is_dropped(self, stop: Stop) -> bool:
        return any(drops(stop) for drops in self._dropped)

    def _drop(self, which: Callable[[Stop], bool], why: str) -> None:
        self._dropped.append(which)
        self.report.not_tried.append(why)


def _fatal(run: Run) -> Cause | None:
    if run.stuck_at is not None:
        return results.TOO_LONG
    if run.left_running:
        return results.STILL_RUNNING
    if len(run.session.stopped) >= MAX_ATTEMPTS:
        return results.ENDLESS
    if run.session.overflowed:
        return results.RUNAWAY
    return None if run.session.exchanges else results.NO_REQUEST
