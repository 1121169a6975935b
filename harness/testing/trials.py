"""Try one stop: its run, the runs with a retry, and the extra runs that show why it failed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.endpoint.practice.script import CLOSED, OK, Fault
from harness.testing import baseline, results, stops
from harness.testing.model import LONGEST_RETRYING, MAX_ATTEMPTS, Reading, Session
from harness.testing.replies import Replies
from harness.testing.results import Cause, StopOutcome, failure_of, outcome_of
from harness.testing.rule import Allow, Judgement, Run, judge, rows_of, without
from harness.testing.run_function import ConsumerRunner
from harness.testing.stops import Stop
from harness.testing.uncut import Uncut


class Trials:
    """A trial can show that other stops are not worth trying. `not_tried` then says why."""

    def __init__(
        self,
        runner: ConsumerRunner,
        replies: Replies,
        uncut: Uncut,
        allow: Allow | None,
        stall: float,
        not_tried: list[str],
    ) -> None:
        self.kept: dict[Stop, Judgement] = {}  # These are not run again.
        self.is_tracing = True  # That shows a misspelt name that it hides, but it is slow.
        self.asked_again = False  # in any run
        self.saw_a_write = False  # after the stopped request
        self._runner, self._replies, self._uncut = runner, replies, uncut
        self._allow, self._stall, self._not_tried = allow, stall, not_tried
        self._dropped: list[Callable[[Stop], bool]] = []
        self._usual_mistakes: dict[int, Cause | None] = {}
        self._steady: bool | None = None  # known once a failure is

    def retries(self, stop: Stop) -> list[Fault]:
        request = self._uncut.requests[stop.turn]
        return stops.retries(stop, request.script, request.form)

    async def judge_with(self, stop: Stop, retries: Sequence[Fault] | None) -> list[Judgement]:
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
            self._not_tried.append(
                f"What it does when its retries run out. It paused between them, so after "
                f"{LONGEST_RETRYING:g} s it got HTTP 400."
            )
        self.asked_again |= len(session.stopped) > 1
        found = [first]
        if fatal or stop.retry or stop.fault.kind == "split":
            return found
        if len(session.stopped) > 1 and not (first.violation and retries):
            for retry in self.retries(stop) if retries is None else retries:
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
        if stop in self.kept:
            return self.kept[stop]
        judged = await self._judge_as(stop, Reading())
        if judged.run.session.misread:
            judged = await self._judge_as(stop, Reading(is_verbatim=True))
        # It may have meant a request in another way than we took it.
        for reading in judged.run.session.other_readings if judged.violation else ():
            if reading.goes_on or self._replies.turns or self._replies.are_written:
                other = await self._judge_as(stop, reading)
                if not (_fatal(other.run) or other.violation):
                    return other
        return judged

    async def _judge_as(self, stop: Stop, reading: Reading) -> Judgement:
        uncut, stall = self._uncut, self._stall
        session = Session(self._replies, stop, uncut.requests, stall=stall, reading=reading)
        run = await (self._runner.run_traced if self.is_tracing else self._runner.run)(session)
        if run.caught and (
            type(run.caught) is not NameError or await uncut.also_catches(run.caught)
        ):
            run.caught = None
        if _fatal(run) or not session.stopped:
            return Judgement(stop, run)

        async def by_the_rule() -> Judgement:
            earlier = await uncut.before(stop.turn, run)
            steady = uncut.steadied(run)
            ways = (steady.written, earlier.written), (steady.changed, earlier.changed)
            self.saw_a_write |= any(without(rows_of(now), rows_of(was)) for now, was in ways)
            return judge(stop, steady, uncut.run, earlier, self._allow)

        judged = await by_the_rule()
        # The difference may be a time that has moved on since. If the reply had finished, that is
        # likely, and a duration can be the same in several runs by chance.
        for _ in range(3 if judged.violation and session.stopped[0].finished else 1):
            may_be_noise = judged.violation not in (None, "repeated") and uncut.varying
            if may_be_noise and (self._steady is None or uncut.is_stale):
                await uncut.again()
                judged = await by_the_rule()
        return judged

    async def outcome(self, judged: Judgement) -> StopOutcome:
        if cause := _fatal(judged.run):
            why = f"The other stops, since each could end as {judged.stop} did."
            self._drop(lambda other: True, why)
        elif judged.run.caught or baseline.is_misspelt(judged.run.raised):
            cause = results.MISSPELT
        elif judged.violation:
            cause = await self._cause(judged)
        return outcome_of(judged, failure_of(cause, judged, self._uncut.run) if cause else None)

    async def _cause(self, judged: Judgement) -> Cause:
        if self._steady is None:
            self._steady = await self._uncut.is_steady()
        stop = judged.stop
        kind, turn = stop.fault.kind.removesuffix(CLOSED), stop.turn
        if not self._steady and any(each.finished for each in judged.run.session.exchanges):
            return results.UNSTEADY
        is_repeat, second = judged.violation == "repeated", None if stop.retry == OK else stop.retry
        if second or (is_repeat and kind == "late-error"):  # Is it the finish reason that matters?
            without_it = Stop(second or Fault("error", 0), turn)
            for other in (without_it, replace(without_it, retry=OK)):
                if (alone := await self._judge(other)).violation:
                    return await self._cause(alone)
            return results.AFTER_THE_REASON if is_repeat else results.OLD_REASON
        if is_repeat:
            return results.REPEATED
        if any(each in (judged.run.changed or ()) for each in self._uncut.too_early(turn)):
            return results.TOO_EARLY
        if self.retried(judged):
            return results.RETRY
        if judged.run.session.stopped[0].response.status == 500:  # An error, with no stream.
            kind = "500"
        if kind in results.BY_KIND:
            return results.BY_KIND[kind]
        if turn not in self._usual_mistakes:
            self._usual_mistakes[turn] = await self._usual_mistake(turn)
        return self._usual_mistakes[turn] or results.IF_IT_CHECKS.get(kind, results.UNCHECKED)

    async def _usual_mistake(self, turn: int) -> Cause | None:
        """How it treats a reply that is whole but for its finish reason. None if it refuses it."""
        capped = Stop(Fault("cap", self._uncut.requests[turn].script.size), turn)
        for judged in await self.judge_with(capped, [OK]):
            run, violation = judged.run, judged.violation
            if violation in (None, "repeated") or self.retried(judged):
                continue
            if violation == "wrong" and not judged.stop.retry:
                return results.FALLBACK
            refused = run.raised or (run.returned is None and self._uncut.run.returned is not None)
            return results.LATE if refused else results.UNCHECKED
        return None

    def retried(self, judged: Judgement) -> bool:
        asked_more = len(judged.run.session.exchanges) > len(self._uncut.requests)
        return bool(judged.stop.retry) and asked_more

    def is_dropped(self, stop: Stop) -> bool:
        return any(drops(stop) for drops in self._dropped)

    def _drop(self, which: Callable[[Stop], bool], why: str) -> None:
        self._dropped.append(which)
        self._not_tried.append(why)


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
