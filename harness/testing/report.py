"""A sweep's report, as text and as HTML with a cut map. The HTML needs no script or style sheet.

It says what was tried, what came out, what should have, and what to do next.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from html import escape
from itertools import takewhile

from harness.endpoint.practice.script import OK, Script
from harness.system.text import counted, escaped
from harness.testing.results import (
    UNSTEADY,
    Cause,
    Mark,
    RaisedError,
    Rows,
    StopFailure,
    StopOutcome,
    rows_under,
    table,
)
from harness.testing.stops import KINDS, Stop
from harness.wire.dialects import DIALECTS

LIKELY_BUGS = (UnboundLocalError, AttributeError, TypeError)
OTHER_VALUES = 4
UNCUT, ELSEWHERE = "The uncut run", "Other addresses"
ALWAYS_SHOWN = (UNCUT, ELSEWHERE, "Notes")
BY_LUCK = "  (right by luck: the reply did not finish)"
# From the worst to the mildest: the sign, the colours, and the legend's words.
MARKS: dict[Mark, tuple[str, str, str]] = {
    "wrong": ("✗", "background-color:#cc2b2b;color:#fff", "failed"),
    "allowed": ("~", "background-color:#9a5b00;color:#fff", "allowed by your rule"),
    "whole": ("✓", "background-color:#0b7a4b;color:#fff", "committed safely"),
    "nothing": ("·", "background-color:#d6d8db;color:#1c1f23", "committed nothing"),
}
CODE = "font-family:monospace;white-space:pre-wrap;overflow-wrap:anywhere"
# JupyterLab stripes, pads and right-aligns a table, unless each cell says otherwise.
TABLE = "margin:4px 0;border-collapse:separate;border-spacing:2px;table-layout:auto;font-size:13px"
ROW = "background:none"
CELL = "padding:0 8px 0 0;text-align:left;vertical-align:top;font-weight:normal"
LONGEST_PIECE, LONGEST_VALUE = 8, 40
THEN = {"ok": ", then a whole reply", "cut": ", then a cut"}
RAISED = {  # by whether one looks like a mistake
    False: " exceptions at some stops. That is a safe way to refuse a reply.",
    True: " an exception that looks like a bug in your code. Open this to see the line.",
}
HOW_TO_READ = (
    "Each row is a way to stop. Each column is the last piece that had arrived. A square shows the "
    "worst of the stops that were tried there, and a gap means that there was none. In the last "
    "column, all of the text had arrived, and at some of those stops the finish reason too."
)


@dataclass(frozen=True)
class ReportWording:
    """The words that depend on how the consumer is run. The defaults are for a function."""

    replay: Callable[[Stop], str]  # It is empty if the reader cannot make the call.
    as_payload: Callable[[list[Script]], str]  # the replies, in a form that can be pasted
    address: str  # what the consumer was given
    connect: str = "Check that it calls the model in every run, and not through another process."
    commit: str = "Return what you committed. If it only writes, pass observe= or watch=."
    blind: str = ""  # why a sweep that never saw a write cannot pass
    unseen: str = "Writes that it does not return: pass observe= or watch=."
    tool: str = "tool="
    watch: str = "watch="
    reach: str = "reach="
    stall: str = "stall="
    refuse: str = "raise, or return None"
    allow: str = " If you mean to commit it, describe it with allow=."  # A command has none.


@dataclass(frozen=True)
class CauseGroup:
    """The failures with one cause, the most misleading first."""

    cause: Cause
    members: list[tuple[Stop, StopFailure]]

    @property
    def counts(self) -> str:
        return f"{counted(len(self.members), 'stop')}: {_kinds(stop for stop, _ in self.members)}"

    @property
    def rows(self) -> Rows:
        values = {failure.value: failure.by_luck for _, failure in self.members if failure.value}
        values.pop(self.members[0][1].value, None)
        others = [value + BY_LUCK * by_luck for value, by_luck in values.items()]
        if len(others) > OTHER_VALUES:
            others[OTHER_VALUES:] = [f"and {counted(len(others) - OTHER_VALUES, 'other value')}"]
        return self.members[0][1].rows + rows_under("elsewhere", others)


@dataclass(repr=False)
class StopReport:
    """All that a sweep found. It is true only if every stop was safe. Print it, or show it."""

    name: str
    wording: ReportWording
    outcomes: list[StopOutcome] = field(default_factory=list)
    problem: list[str] = field(default_factory=list)  # why no stop was tried
    payloads: list[str] = field(default_factory=list)  # the text of each request's reply
    uncut: Rows = field(default_factory=list)  # what the uncut run committed
    elsewhere: dict[str, None] = field(default_factory=dict)  # the other addresses that it tried
    not_tried: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.outcomes) and not self.groups

    def __repr__(self) -> str:
        lines = [self.headline, *_indented(self.problem)]
        for number, group in enumerate(self.groups, 1):
            lines += ["", f"{number}. {group.cause.title} ({group.counts})"]
            lines += _indented(self._details(*group.members[0], group.rows))
        for title, entries in self.sections.items():
            lines += ["", f"{title}:", *_indented(entries)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return _as_html(self)

    @property
    def groups(self) -> list[CauseGroup]:
        failed = [(each.stop, each.failure) for each in self.outcomes if each.failure]
        by_cause = defaultdict(list)
        for stop, failure in sorted(failed, key=lambda pair: pair[1].rank, reverse=True):
            by_cause[failure.cause].append((stop, failure))
        causes = sorted(by_cause, key=lambda cause: cause is UNSTEADY)  # It may be no fault.
        return [CauseGroup(cause, by_cause[cause]) for cause in causes]

    @property
    def headline(self) -> str:
        if not self.outcomes:
            why = "fails on the uncut reply, so " * bool(self.problem)
            return f"✗ {self.name}: {why}no stop was tried"
        tried = counted(len(self.outcomes), "stop")
        if not (groups := self.groups):
            return f"✓ {self.name}: safe at every stop that was tried ({len(self.outcomes)})"
        failed = sum(len(group.members) for group in groups)
        worst = groups[0].members[0][1].value
        commit = f", and can commit {worst}" if worst else ""
        return f"✗ {self.name}: not safe to stop. It fails {failed} of {tried}{commit}"

    @property
    def sections(self) -> dict[str, list[str]]:
        sections = {
            UNCUT: [f"{name:<12}{value}" for name, value in self.uncut],
            ELSEWHERE: list(self.elsewhere),
            "Notes": [*self._refusals(), *self.notes],
            "It raised": self._exceptions(),
            "Tried": self._tried(),
            "Not tried": self.not_tried,
        }
        return {title: entries for title, entries in sections.items() if entries}

    @property
    def raised_by_mistake(self) -> bool:
        return any(each.raised and _is_bug(each.raised) for each in self.outcomes)

    def advice(self, failure: StopFailure) -> list[str]:
        proof, wording = DIALECTS[failure.dialect].proof, self.wording
        advice = failure.cause.advice.format(proof=proof, **vars(wording))
        return [advice, *failure.notes]

    def _details(self, stop: Stop, failure: StopFailure, rows: Rows) -> list[str]:
        call = self.wording.replay(stop)
        replay = ["To replay this one case:", f"  {call}"] if call else []
        return [*table(rows), *self.advice(failure), *replay]

    def explained(self, outcome: StopOutcome) -> list[str]:
        """The lines that say why one stop failed. There are none if it passed."""
        if not (failure := outcome.failure):
            return []
        return [failure.cause.title, *self._details(outcome.stop, failure, failure.rows)]

    def first_failure(self, *, is_earliest: bool) -> str:
        """The message of an assertion, which ends the sweep at the first stop that fails."""
        for passed, outcome in enumerate(self.outcomes):
            if lines := self.explained(outcome):
                first = f", the earliest that fails ({passed} passed before it)" * is_earliest
                lines[-2:-2] = self.notes
                for title in (UNCUT, ELSEWHERE):
                    if entries := self.sections.get(title):
                        lines[-2:-2] = [f"{title}:", *_indented(entries)]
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
            if retries := sum(stop.retry == OK for stop in stops):
                lines[-1] += f"; {retries} of these with a whole reply for the next request"
        return lines

    def _refusals(self) -> list[str]:
        return [
            f"A refusal can end like any other reply, with no text. After one, it committed "
            f"{each.commit}. That does not fail, but check that you want it."
            for each in self.outcomes
            if each.stop.fault.kind == "refusal-stop"
            and each.mark == "whole"
            and not each.stop.retry
        ]

    def _exceptions(self) -> list[str]:
        """One line for each kind of exception and place. Raising is a refusal, even by mistake."""
        found: dict[tuple[type, str], list[tuple[Stop, RaisedError]]] = {}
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


def _is_bug(raised: RaisedError) -> bool:
    return issubclass(raised.kind, LIKELY_BUGS)


def _kinds(stops: Iterable[Stop]) -> str:
    counts = Counter(stop.fault.kind for stop in stops).most_common()
    return ", ".join(f"{n} {'HTTP ' * kind.isdigit()}{kind}" for kind, n in counts)


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _as_html(report: StopReport) -> str:
    parts = [f'<p style="margin:0 0 6px;font-size:15px"><b>{escape(report.headline)}</b></p>']
    parts += (_line(line, CODE) for line in report.problem)
    if report.outcomes:
        parts.append(_legend(report.outcomes))
    for turn, payload in enumerate(report.payloads):
        if outcomes := [each for each in report.outcomes if each.stop.turn == turn]:
            parts.append(
                _map(payload, outcomes, f"request {turn + 1}" * (len(report.payloads) > 1))
            )
    parts += (_group(report, group) for group in report.groups)
    for title, entries in report.sections.items():
        aside = RAISED[report.raised_by_mistake] * (title == "It raised")
        lines = "".join(_line(entry, CODE * (title == UNCUT)) for entry in entries)
        parts.append(
            f'<details{" open" * (title in ALWAYS_SHOWN)} style="margin-top:6px">'
            f"<summary><b>{title}</b>{aside}</summary>{lines}</details>"
        )
    frame = "max-width:980px;padding:12px 16px;border:1px solid #8886;border-radius:10px"
    style = f"{frame};font-size:14px;line-height:1.5"
    # These classes keep MathJax from taking the text between two $ signs for a formula.
    return f'<div class="mathjax_ignore tex2jax_ignore" style="{style}">{"".join(parts)}</div>'


def _line(text: str, style: str = "") -> str:
    return f'<div style="{style}">{escape(text)}</div>'


def _legend(outcomes: list[StopOutcome]) -> str:
    entries = [
        f'<span style="{colours};padding:1px 6px;border-radius:3px">{sign}</span> {count} {words}'
        for mark, (sign, colours, words) in MARKS.items()
        if (count := sum(each.mark == mark for each in outcomes))
    ]
    how = _line(HOW_TO_READ, "font-size:12px;margin-top:4px")
    return f"<div>{' &emsp; '.join(entries)}</div>{how}"


def _map(payload: str, outcomes: list[StopOutcome], title: str) -> str:
    """A row for each kind of stop, and a column for each amount of the payload that had arrived."""
    places = sorted({each.stop.delivered for each in outcomes})
    pieces = [payload[start:end] for start, end in zip([0, *places], places, strict=False)]
    head = "".join(
        f'<th scope="col" style="padding:0 2px;text-align:center;font-weight:normal;font-size:11px;'
        f'font-family:monospace;white-space:pre">{escape(_label(piece))}</th>'
        for piece in pieces
    )
    rows = [f'<tr style="{ROW}"><th style="{CELL}"><b>{title}</b></th>{head}</tr>']
    squares: dict[tuple[str, str], dict[int, list[StopOutcome]]] = {}
    for each in outcomes:
        then = THEN[each.stop.retry.kind] if each.stop.retry else ""
        row = squares.setdefault((each.stop.fault.kind, then), {})
        row.setdefault(each.stop.delivered, []).append(each)
    for kind, then in sorted(squares, key=lambda row: (row[1], list(KINDS).index(row[0]))):
        name = f"<b>{kind}</b>: {KINDS[kind]}{then}"
        rows.append(_row(name, (_square(squares[kind, then].get(place, [])) for place in places)))
    values = [_worst_value(each for each in outcomes if each.stop.delivered == at) for at in places]
    if any(values):
        ends = _ends(values)
        name = "The wrong value" + " ends in" * (ends != values)
        rows.append(_row(f"<b>{name}</b>", map(_value, ends)))
    return f'<div style="overflow-x:auto"><table style="{TABLE}">{"".join(rows)}</table></div>'


def _row(name: str, cells: Iterable[str]) -> str:
    head = f'<th scope="row" style="{CELL};font-size:12px;min-width:160px">{name}</th>'
    return f'<tr style="{ROW}">{head}{"".join(cells)}</tr>'


def _worst_value(outcomes: Iterable[StopOutcome]) -> str:
    failures = [each.failure for each in outcomes if each.failure and not each.failure.by_luck]
    return max(failures, key=lambda failure: failure.rank).value if failures else ""


def _ends(values: list[str]) -> list[str]:
    """Leave out the words that several values begin with, so that their columns stay narrow."""
    different = [value.split(" ")[:-1] for value in set(values) - {""}]
    same = takewhile(lambda words: len(set(words)) == 1, zip(*different, strict=False))
    shared = sum(len(words[0]) + 1 for words in same) if len(different) > 1 else 0
    return [value[shared:].rstrip(")]}") for value in values] if shared else values


def _value(value: str) -> str:
    short = _tail(value, LONGEST_VALUE)
    style = "padding:2px 0;text-align:center;vertical-align:top;font-family:monospace"
    return f'<td style="{style};font-size:10px;font-weight:bold">{escape(short)}</td>'


def _label(piece: str) -> str:
    return escaped(_tail(piece, LONGEST_PIECE)).replace(" ", "␣") or "start"


def _tail(text: str, size: int) -> str:
    return text if len(text) <= size else f"…{text[1 - size :]}"


def _square(outcomes: list[StopOutcome]) -> str:
    if not outcomes:
        return '<td style="padding:0"></td>'
    worst = min(outcomes, key=lambda each: list(MARKS).index(each.mark))
    sign, colours, words = MARKS[worst.mark]
    said = escape(f"{worst.stop}: {words} {worst.commit}".strip())
    style = f"{colours};padding:1px 5px;text-align:center;border-radius:3px"
    return f'<td title="{said}" style="{style}">{sign}</td>'


def _group(report: StopReport, group: CauseGroup) -> str:
    stop, failure = group.members[0]
    rows = "".join(
        f'<tr style="{ROW}"><th style="{CELL};white-space:nowrap">{name}</th>'
        f'<td style="{CELL};{CODE}{";font-weight:bold" * (name in ("committed", "wrote"))}">'
        f"{escape(value)}</td></tr>"
        for name, value in group.rows
    )
    panel = (
        "margin-top:8px;padding:6px 12px;border-left:4px solid #cc2b2b;background-color:#f0443e1a"
    )
    replay = (call := report.wording.replay(stop)) and f"To replay: {call}"
    return (
        f'<div style="{panel}"><b>{escape(group.cause.title)}</b> ({group.counts})'
        f'<table style="{TABLE}">{rows}</table>{"".join(map(_line, report.advice(failure)))}'
        f"{_line(replay, f'{CODE};font-size:12px;margin-top:4px')}</div>"
    )
