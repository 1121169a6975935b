"""What a stopped run is held against: the uncut run, and what it wrote before each request."""

import threading
import time
from dataclasses import replace
from typing import Any

from harness.endpoint.practice.script import Fault
from harness.system.text import clip, escaped
from harness.testing.baseline import times_held
from harness.testing.model import HOLD, Exchange, Session
from harness.testing.replies import Replies
from harness.testing.rule import Run, commits_the_same, without
from harness.testing.run_function import ConsumerRunner, FunctionRunner, Unreadable
from harness.testing.stops import Stop
from harness.testing.watch import OPAQUE, Change, Varying

CLOCK = (1, 60, 3600)  # A saved time may show seconds, or only minutes or the date.
SETTLE = 0.2  # Seconds for a write that another thread makes while the request goes out.


class Uncut:
    """`varying` is there if ids and times are to be left out, and so must be learned. They are for
    watched files and for a program, where the user has no function in which to leave them out."""

    def __init__(self, runner: ConsumerRunner, replies: Replies, notes: list[str]) -> None:
        self.run = self._first = Run(Session(replies))
        self.varying = Varying() if runner.watch or not isinstance(runner, FunctionRunner) else None
        self._runner, self._replies, self._notes = runner, replies, notes
        self._latest: Run | None = None
        self._written: dict[int, Any] = {}
        self._changed: dict[int, list[Change]] = {}
        self._learning = threading.Lock()  # A command's runs may overlap.
        self._editions = 0
        self._made_at, self._moved = 0.0, set[int]()  # the units that another uncut run saw move
        self._to_the_end: list[Change] = []  # of the run that `_changed` is from

    @property
    def requests(self) -> list[Exchange]:
        return self.run.session.exchanges

    async def make(self) -> Run:
        run = self.run = self._first = await self._runner.run(Session(self._replies))
        self._made_at = time.time()
        is_silent = not (run.commits or run.raised) and run.stuck_at is None
        if is_silent and isinstance(self._runner, FunctionRunner):  # Too slow for every run.
            run.caught = (await self._runner.run_traced(Session(self._replies))).caught
        return run

    async def also_catches(self, error: BaseException) -> bool:
        """Some code looks for a name on purpose, and then it does so with no stop too."""
        traced = await self._runner.run_traced(Session(self._replies, None, self.requests))
        return str(traced.caught) == str(error)

    async def again(self) -> None:
        """Make another uncut run, and learn what differs. A clock may have moved on by now."""
        self._editions += bool(self.varying)
        session = Session(self._replies, None, self.requests, edition=self._editions)
        if is_noted := self._runner.watch and not self._changed:
            session.on_request = self._note_changes
        self._moved |= self._units_moved()
        self._latest = await self._runner.run(session)
        if is_noted:
            self._to_the_end = self._latest.changed or []
        with self._learning:
            if self.varying and not self._latest.raised:
                texts = [part.text for each in self.requests for part in each.script.parts]
                self.varying.learn(self._in_one(self._first), self._in_one(self._latest), texts)
                self.run = self.steadied(self._first)

    @property
    def is_stale(self) -> bool:
        """Whether the clock has moved in a way that no uncut run has shown yet."""
        return not self._units_moved() <= self._moved

    def _units_moved(self) -> set[int]:
        return {unit for unit in CLOCK if time.time() // unit != self._made_at // unit}

    async def is_steady(self) -> bool:
        if not self._latest:
            await self.again()
        assert self._latest
        latest = self.steadied(self._latest)
        ours, theirs = self.run.changed or [], latest.changed or []
        if places := {each.where for each in without(ours, theirs) + without(theirs, ours)}:
            self._notes.append(
                f"Two uncut runs differ in {clip(escaped(', '.join(sorted(places))), 200)}. "
                "If the reply is not saved there, watch less, or give the command --ignore."
            )
        return commits_the_same(latest, self.run)

    def steadied(self, run: Run) -> Run:
        """Without what is known to differ from run to run."""
        if not (self.varying and self.varying.names):
            return run
        changed = self.varying.without(run.changed or []) or None
        result = self.varying.without(self._as_changes(run.returned))
        return replace(run, changed=changed, returned=result[0].value if result else None)

    async def before(self, turn: int, run: Run) -> Run:
        """What is written by the time that this request arrives, in the ways that `run` wrote.

        To change or remove what was there is a commit. An earlier reply can excuse that, and so
        can housekeeping: an index, say, that is written anew at each start and then left alone.
        """
        if not run.has_written:
            return run
        earlier = [each.script.text for each in self.requests[:turn]]

        def is_excused(change: Change) -> bool:
            assert self.varying
            is_opaque = any(each.how == OPAQUE for each in self.varying.without([change]))
            if not change.destroys or (is_opaque and change in self._to_the_end):
                return True
            is_new = change not in self._changed.get(0, [])
            return is_new and any(times_held(change.value, text) for text in earlier)

        changed = list(filter(is_excused, self._changed.get(turn, [])))
        written = None if run.written is None else await self._written_before(turn)
        changed = self.steadied(Run(run.session, changed=changed)).changed or []
        changed = [each for each in changed if not self._is_an_empty_answer(each)]
        return Run(run.session, written=written, changed=changed)

    def too_early(self, turn: int) -> list[Change]:
        """The changes that come before this request, although only its reply could excuse them."""
        early = self.steadied(Run(self.run.session, changed=self._changed.get(turn))).changed or []
        return [each for each in early if each.destroys or self._is_an_empty_answer(each)]

    def _is_an_empty_answer(self, early: Change) -> bool:
        """Whether it is a row that waits for the reply, with no status to say so."""
        row = early.value
        ends = [each.value for each in self.run.changed or [] if each.where == early.where]
        if not isinstance(row, dict) or row in ends:
            return False
        filled = {key for key in row if row[key] == ""}
        others = (end for end in ends if isinstance(end, dict) and end.keys() == row.keys())
        return any(all(end[key] == row[key] for key in row.keys() - filled) for end in others)

    def _note_changes(self, turn: int) -> None:
        assert self._runner.watch
        time.sleep(SETTLE)
        self._changed.setdefault(turn, self._runner.watch.changes())

    async def _written_before(self, turn: int) -> Any:
        assert isinstance(self._runner, FunctionRunner)
        if turn not in self._written:
            held = Session(self._replies, Stop(Fault(HOLD), turn), self.requests)
            try:
                self._written[turn] = await self._runner.written_before(held)
            except Unreadable as why:
                self._written[turn] = None
                self._notes.append(
                    f"observe could not be read as request {turn + 1} arrived, because {why}. "
                    "So a row that was written before that request counts as a commit too."
                )
        return self._written[turn]

    def _in_one(self, run: Run) -> list[Change]:
        return [*(run.changed or []), *self._as_changes(run.returned)]

    def _as_changes(self, returned: Any) -> list[Change]:
        is_function = isinstance(self._runner, FunctionRunner)
        where = "the returned value" if is_function else "standard output"
        return [] if returned is None else [Change(where, returned)]
