"""The words of a sweep: what was tried, what came out, what should have, and what to do next."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from harness.testing.causes import Cause
from harness.testing.outcomes import Failure, Outcome, Raised
from harness.testing.stops import Stop
from harness.wire.dialects import DIALECTS

LIKELY_BUGS = (NameError, AttributeError, TypeError, ImportError)
UNDEFINED_NAME = re.compile(r"\b(NameError|ReferenceError):")  # in what a program printed
OTHER_VALUES = 4
BY_LUCK = "  (right by luck: the reply did not finish)"


@dataclass(frozen=True)
class Voice:
    """The words that differ between a function and a command."""

    replay: Callable[[Stop], str]
    refuse: str = "raise, or return None"
    allow: str = " If you mean to commit it, describe it with allow=."


@dataclass(frozen=True)
class Group:
    """The failures with one cause, the most misleading first."""

    cause: Cause
    members: list[tuple[Stop, Failure]]

    @property
    def counts(self) -> str:
        return f"{_count(len(self.members), 'stop')}: {_kinds(stop for stop, _ in self.members)}"

    @property
    def rows(self) -> list[tuple[str, str]]:
        values = {failure.value: failure.by_luck for _, failure in self.members if failure.value}
        values.pop(self.members[0][1].value, None)
        others = [value + BY_LUCK * by_luck for value, by_luck in values.items()]
        more = [("" if n else "elsewhere", value) for n, value in enumerate(others[:OTHER_VALUES])]
        if len(others) > OTHER_VALUES:
            more.append(("", f"and {_count(len(others) - OTHER_VALUES, 'other value')}"))
        return self.members[0][1].rows + more


@dataclass(repr=False)
class StopReport:
    """All that a sweep found. It is true only if every stop was safe. Print it, or show it."""

    name: str
    voice: Voice
    outcomes: list[Outcome] = field(default_factory=list)
    problem: list[str] = field(default_factory=list)  # why no stop was tried
    payloads: list[str] = field(default_factory=list)  # the text of each request's reply
    not_tried: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.outcomes) and not self.groups

    def __repr__(self) -> str:
        lines = [self.headline, *_indented(self.problem)]
        for number, group in enumerate(self.groups, 1):
            lines += ["", f"{number}. {group.cause.title} ({group.counts})"]
            lines += _indented(self.details(*group.members[0], group.rows))
        for title, entries in self.sections.items():
            lines += ["", f"{title}:", *_indented(entries)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from harness.testing.picture import as_html  # It imports this module.

        return as_html(self)

    @property
    def groups(self) -> list[Group]:
        failed = [(each.stop, each.failure) for each in self.outcomes if each.failure]
        groups: dict[Cause, Group] = {}
        for stop, failure in sorted(failed, key=lambda pair: pair[1].rank, reverse=True):
            groups.setdefault(failure.cause, Group(failure.cause, [])).members.append(
                (stop, failure)
            )
        return list(groups.values())

    @property
    def headline(self) -> str:
        if not self.outcomes:
            why = "fails on the uncut reply, so " * bool(self.problem)
            return f"✗ {self.name}: {why}no stop was tried"
        tried = _count(len(self.outcomes), "stop")
        if not (groups := self.groups):
            return f"✓ {self.name}: safe at every stop that was tried ({len(self.outcomes)})"
        failed = sum(len(group.members) for group in groups)
        worst = groups[0].members[0][1].value
        commit = f", and can commit {worst}" if worst else ""
        return f"✗ {self.name}: not safe to stop. It fails {failed} of {tried}{commit}"

    @property
    def sections(self) -> dict[str, list[str]]:
        sections = {
            "Notes": [*self._refusals(), *self.notes],
            "It raised": self._exceptions(),
            "Tried": self._tried(),
            "Not tried": self.not_tried,
        }
        return {title: entries for title, entries in sections.items() if entries}

    @property
    def raised_by_mistake(self) -> bool:
        return any(each.raised and _is_bug(each.raised) for each in self.outcomes)

    def advice(self, failure: Failure) -> list[str]:
        proof, voice = DIALECTS[failure.dialect].proof, self.voice
        advice = failure.cause.advice.format(proof=proof, refuse=voice.refuse, allow=voice.allow)
        return [advice, *failure.notes]

    def details(self, stop: Stop, failure: Failure, rows: list[tuple[str, str]]) -> list[str]:
        table = [f"  {name:<12}{value}" for name, value in rows]
        replay = ["To replay this one case:", f"  {self.voice.replay(stop)}"]
        return [*table, *self.advice(failure), *replay]

    def first_failure(self, *, is_earliest: bool) -> str:
        """The message of an assertion, which ends the sweep at the first stop that fails."""
        for passed, outcome in enumerate(self.outcomes):
            if failure := outcome.failure:
                first = f", the earliest that fails ({passed} passed before it)" * is_earliest
                lines = [failure.cause.title, *self.details(outcome.stop, failure, failure.rows)]
                lines[-2:-2] = self.notes
                headline = f"✗ {self.name}: not safe to stop at {outcome.stop}{first}"
                return "\n".join([headline, *_indented(lines)])
        return repr(self)

    def _tried(self) -> list[str]:
        lines = []
        for turn in range(len(self.payloads)):
            stops = [each.stop for each in self.outcomes if each.stop.turn == turn]
            request = f"request {turn + 1}: " * (len(self.payloads) > 1)
            if stops:
                lines.append(request + _kinds(stops))
            if retries := sum(stop.once for stop in stops):
                lines[-1] += f"; {retries} of these with a whole reply for the next request"
        return lines

    def _refusals(self) -> list[str]:
        return [
            f"A refusal can end like any other reply, with no text. After one, it committed "
            f"{each.commit}. That does not fail, but check that you want it."
            for each in self.outcomes
            if each.stop.fault.kind == "refusal-stop"
            and each.mark == "whole"
            and not each.stop.once
        ]

    def _exceptions(self) -> list[str]:
        """One line for each kind of exception and place. Raising is a refusal, even by mistake."""
        found: dict[tuple[type, str], list[tuple[Stop, Raised]]] = {}
        for each in self.outcomes:
            if raised := each.raised:
                # With no line to tell them apart, as in another program, the words have to.
                which = raised.place or re.sub(r"\d+", "", raised.message)[:50]
                found.setdefault((raised.kind, which), []).append((each.stop, raised))
        lines = []
        for cases in sorted(found.values(), key=lambda each: not _is_bug(each[0][1])):
            stop, raised = cases[0]
            what = ": ".join(filter(None, (raised.kind.__name__, raised.message)))
            place = f"{raised.place}; " if raised.place else ""
            warning = " This looks like a bug on the failure path." * _is_bug(raised)
            lines.append(f"{len(cases)} × {what} ({place}first at {stop}){warning}")
        return lines


def _is_bug(raised: Raised) -> bool:
    return issubclass(raised.kind, LIKELY_BUGS) or bool(UNDEFINED_NAME.search(raised.message))


def _kinds(stops: Iterable[Stop]) -> str:
    return ", ".join(
        f"{n} {kind}" for kind, n in Counter(s.fault.kind for s in stops).most_common()
    )


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]
