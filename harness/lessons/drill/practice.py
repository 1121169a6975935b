"""A learner's rounds: the stages of one, what is dealt next, and what they find and miss.

Each step is written to the journal, so a restart goes on with the same round.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from random import Random
from typing import Any, Literal, get_args

from harness.lessons.drill.handlers import FAULTS, PAIRS, Attempt, Stream, deal, service_for
from harness.lessons.drill.judging import (
    MAX_SOURCE,
    Program,
    Trial,
    check_stream,
    try_repair,
    try_stream,
)
from harness.lessons.progress import Journal, is_grading, working_folder
from harness.notebook.folder import NOTEBOOK, notebook_folder
from harness.notebook.ipynb import Json
from harness.testing.report import StopReport

SAFE_SHARE = 1 / 4
GAP = 3  # rounds, before a kind of fault or a service's names can come again
FLUENT = 8, 10, 2  # so many right, of so many rounds running, on so many days
Stage = Literal["judge", "break", "repair", "done"]
Result = Literal["first try", "later", "missed"]


@dataclass(frozen=True)
class Round:
    skeleton: str
    fault: str
    seed: int
    is_safe: bool  # Then the fault's safe twin is dealt.
    stage: Stage = "judge"
    said_safe: bool = False
    streams: int = 0  # how many were sent
    stream: Stream = ()  # the last of them, or the witness if that was shown
    shown: str = ""  # the first stage whose answer was asked for
    draft: str = ""  # of the repair
    day: str = ""  # of the latest step

    @property
    def result(self) -> Result:
        if self.is_safe:
            return "first try" if self.said_safe else "missed"
        if self.said_safe or self.shown:
            return "missed"
        return "first try" if self.streams == 1 else "later"


def _round(stored: Json) -> Round:
    """Raises an error for anything that the drill could not have written."""
    found = replace(Round(**stored), stream=tuple(Attempt(*each) for each in stored["stream"]))
    kinds, usual = ([*map(type, vars(each).values())] for each in (found, Round("", "", 0, False)))
    if kinds != usual or found.stage not in get_args(Stage):
        raise ValueError(stored)
    return found


def next_round(done: Sequence[Round], today: str, rng: Random) -> Round:
    """Every second fault is one that was missed, if any is due. The others are left to chance,
    which favours the least seen: a fixed order could be counted.

    Whether the handler is safe is a toss of its own, so the rounds so far say nothing of that.
    """
    faulty = [each for each in done if not each.is_safe]
    seen = Counter(each.fault for each in faulty)
    free = sorted(FAULTS.keys() - {each.fault for each in faulty[-GAP:]})
    due = [fault for fault in _due(faulty, today) if fault in free] * (len(faulty) % 2 == 0)
    (fault,) = due[:1] or rng.choices(free, [1 / (seen[each] + 1) for each in free])
    # In other code than the last time, and under names that were not seen lately.
    lately = {each.skeleton: at for at, each in enumerate(done)}
    lately |= {each.skeleton: len(done) for each in [r for r in faulty if r.fault == fault][-1:]}
    having = [skeleton for skeleton, its_fault in PAIRS if its_fault == fault]
    skeleton = min(rng.sample(having, len(having)), key=lambda each: lately.get(each, -1))
    used = [service_for(each.seed) for each in done[-GAP:]]
    while service_for(seed := rng.randrange(10**9)) in used:
        pass
    return Round(skeleton, fault, seed, rng.random() < SAFE_SHARE)


def _due(faulty: Iterable[Round], today: str) -> list[str]:
    """A missed fault is due until it is found, and again on another day. The oldest is first."""
    missed_on: dict[str, str] = {}
    latest: dict[str, Round] = {}
    for each in faulty:
        latest.pop(each.fault, None)
        latest[each.fault] = each
        if each.result == "missed":
            missed_on[each.fault] = each.day
    return [
        fault
        for fault, last in latest.items()
        if last.result == "missed" or last.day == missed_on.get(fault) != today
    ]


def tally(done: Iterable[Round]) -> dict[str, Counter[Result]]:
    """By fault. The safe handlers are under the empty name."""
    results = defaultdict[str, Counter[Result]](Counter)
    for each in done:
        results["" if each.is_safe else each.fault][each.result] += 1
    return results


def good_days(done: Iterable[Round]) -> int:
    """How many days count towards FLUENT."""
    (right, rounds, _), days = FLUENT, defaultdict(list)
    for each in done:
        days[each.day].append(each.result == "first try")
    return sum(
        any(sum(day[end - rounds : end]) >= right for end in range(rounds, len(day) + 1))
        for day in days.values()
    )


class Practice:
    """The round that was begun, or else a new one. A step out of turn raises ValueError."""

    def __init__(self) -> None:
        self.journal = Journal(working_folder(), "drill-rounds", _round, only_record=True)
        rounds = list(self.journal.entries().values())
        self.done = [each for each in rounds if each.stage == "done"]
        self.number = len(self.done) + 1
        # A kit may have lost the skeleton of a round that was begun.
        begun = [r for r in rounds[-1:] if r.stage != "done" and (r.skeleton, r.fault) in PAIRS]
        self.round = begun[0] if begun else next_round(self.done, _today(), Random())
        self.handler = deal(self.round.skeleton, self.round.fault, self.round.seed)
        self.source = self.handler.safe if self.round.is_safe else self.handler.faulty
        self.program = Program(self.handler, self.source)
        self.trial = self._try(self.round.stream) if self.round.stream else None  # the latest
        self.repaired: Trial | StopReport | None = None  # the verdict on the latest repair
        self.repairs: list[str] = []  # those that were checked since this was made
        if not begun:
            self._keep()

    @property
    def is_current(self) -> bool:
        """False once another tab, or another cell, has gone on."""
        return list(self.journal.entries().values())[-1:] in ([], [self.round])

    def judge(self, *, is_safe: bool) -> None:
        """A learner who says unsafe is not told whether it is: a stream has to show that."""
        self._expect("judge")
        self._keep(said_safe=is_safe, stage="done" if is_safe and self.round.is_safe else "break")

    def send(self, stream: Stream) -> None:
        self._expect("break")
        check_stream(self.handler, stream)
        self.trial = trial = self._try(stream)
        streams = self.round.streams + (not trial.is_lucky)  # That one was on the right track.
        self._keep(stream=stream, streams=streams, stage="repair" if trial.problem else "break")

    def write(self, draft: str) -> None:
        self._expect("repair")
        self._keep(draft=draft[:MAX_SOURCE])

    def repair(self, source: str) -> None:
        self.write(source)
        self.repaired, self.repairs = None, [*self.repairs, source]
        self.repaired = try_repair(self.handler, source, self.round.stream)
        if isinstance(self.repaired, StopReport) and self.repaired:
            self._keep(stage="done")

    def give_up(self) -> None:
        self._expect("break", "repair")
        self.repaired, shown = None, self.round.shown or self.round.stage
        if self.round.is_safe or self.round.stage == "repair":
            self._keep(shown=shown, stage="done")
        else:
            self.trial = self._try(self.handler.witness)
            self._keep(shown=shown, stage="repair", stream=self.handler.witness)

    def _try(self, stream: Stream) -> Trial:
        return try_stream(self.handler, self.program, stream)

    def _expect(self, *stages: Stage) -> None:
        if self.round.stage not in stages:
            raise ValueError("That is not this round's next step.")

    def _keep(self, **changes: Any) -> None:
        self.round = replace(self.round, **changes, day=_today())
        if self.round.stage == "done":
            self.round = replace(self.round, draft="")
            self.done.append(self.round)
        self.journal.note(str(self.number), self.round, write=not is_grading() and _has_a_disk())


def _has_a_disk() -> bool:
    """Without HTTPS, a browser's Python sees no notebooks, and has only memory to write in."""
    return sys.platform != "emscripten" or any(notebook_folder().glob(NOTEBOOK))


def _today() -> str:
    return date.today().isoformat()
