"""A report as static HTML, with a cut map. It needs no script and no style sheet."""

from collections.abc import Iterable
from html import escape
from itertools import takewhile

from harness.system.text import escaped
from harness.testing.outcomes import Mark, Outcome
from harness.testing.report import Group, StopReport
from harness.testing.stops import KINDS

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
RAISED = {  # by whether one looks like a mistake
    False: " exceptions at some stops. That is a safe way to refuse a reply.",
    True: " an exception that looks like a bug in your code. Open this to see the line.",
}
HOW_TO_READ = (
    "Each row is a way to stop. Each column is the last piece that had arrived. A square shows the "
    "worst of the stops that were tried there, and a gap means that there was none. In the last "
    "column, all of the text had arrived, and at some of those stops the finish reason too."
)


def as_html(report: StopReport) -> str:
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
        parts.append(
            f'<details{" open" * (title == "Notes")} style="margin-top:6px">'
            f"<summary><b>{title}</b>{aside}</summary>{''.join(map(_line, entries))}</details>"
        )
    frame = "max-width:980px;padding:12px 16px;border:1px solid #8886;border-radius:10px"
    style = f"{frame};font-size:14px;line-height:1.5"
    # These classes keep MathJax from taking the text between two $ signs for a formula.
    return f'<div class="mathjax_ignore tex2jax_ignore" style="{style}">{"".join(parts)}</div>'


def _line(text: str, style: str = "") -> str:
    return f'<div style="{style}">{escape(text)}</div>'


def _legend(outcomes: list[Outcome]) -> str:
    entries = [
        f'<span style="{colours};padding:1px 6px;border-radius:3px">{sign}</span> {count} {words}'
        for mark, (sign, colours, words) in MARKS.items()
        if (count := sum(each.mark == mark for each in outcomes))
    ]
    how = _line(HOW_TO_READ, "font-size:12px;margin-top:4px")
    return f"<div>{' &emsp; '.join(entries)}</div>{how}"


def _map(payload: str, outcomes: list[Outcome], title: str) -> str:
    """A row for each kind of stop, and a column for each amount of the payload that had arrived."""
    places = sorted({each.stop.delivered for each in outcomes})
    pieces = [payload[start:end] for start, end in zip([0, *places], places, strict=False)]
    head = "".join(
        f'<th scope="col" style="padding:0 2px;text-align:center;font-weight:normal;font-size:11px;'
        f'font-family:monospace;white-space:pre">{escape(_label(piece))}</th>'
        for piece in pieces
    )
    rows = [f'<tr style="{ROW}"><th style="{CELL}"><b>{title}</b></th>{head}</tr>']
    squares: dict[tuple[str, bool], dict[int, list[Outcome]]] = {}
    for each in outcomes:
        row = squares.setdefault((each.stop.fault.kind, each.stop.once), {})
        row.setdefault(each.stop.delivered, []).append(each)
    for kind, once in sorted(squares, key=lambda row: (row[1], list(KINDS).index(row[0]))):
        name = f"<b>{kind}</b>: {KINDS[kind]}{', then a whole reply' * once}"
        rows.append(_row(name, (_square(squares[kind, once].get(place, [])) for place in places)))
    values = [_worst_value(each for each in outcomes if each.stop.delivered == at) for at in places]
    if any(values):
        ends = _ends(values)
        name = "The wrong value" + " ends in" * (ends != values)
        rows.append(_row(f"<b>{name}</b>", map(_value, ends)))
    return f'<div style="overflow-x:auto"><table style="{TABLE}">{"".join(rows)}</table></div>'


def _row(name: str, cells: Iterable[str]) -> str:
    head = f'<th scope="row" style="{CELL};font-size:12px;min-width:160px">{name}</th>'
    return f'<tr style="{ROW}">{head}{"".join(cells)}</tr>'


def _worst_value(outcomes: Iterable[Outcome]) -> str:
    failures = [each.failure for each in outcomes if each.failure and not each.failure.by_luck]
    return max(failures, key=lambda failure: failure.rank).value if failures else ""


def _ends(values: list[str]) -> list[str]:
    """Leave out the words that several values begin with, so that their columns stay narrow."""
    different = [value.split(" ")[:-1] for value in set(values) - {""}]
    same = takewhile(lambda words: len(set(words)) == 1, zip(*different, strict=False))
    shared = sum(len(words[0]) + 1 for words in same) if len(different) > 1 else 0
    return [value[shared:].rstrip(")]}") for value in values] if shared else values


def _value(value: str) -> str:
    short = value if len(value) <= LONGEST_VALUE else f"…{value[1 - LONGEST_VALUE :]}"
    style = "padding:2px 0;text-align:center;vertical-align:top;font-family:monospace"
    return f'<td style="{style};font-size:10px;font-weight:bold">{escape(short)}</td>'


def _label(piece: str) -> str:
    short = piece if len(piece) <= LONGEST_PIECE else f"…{piece[1 - LONGEST_PIECE :]}"
    return escaped(short).replace(" ", "␣") or "start"


def _square(outcomes: list[Outcome]) -> str:
    if not outcomes:
        return '<td style="padding:0"></td>'
    worst = min(outcomes, key=lambda each: list(MARKS).index(each.mark))
    sign, colours, words = MARKS[worst.mark]
    said = escape(f"{worst.stop}: {words} {worst.commit}".strip())
    style = f"{colours};padding:1px 5px;text-align:center;border-radius:3px"
    return f'<td title="{said}" style="{style}">{sign}</td>'


def _group(report: StopReport, group: Group) -> str:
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
    replay = f"To replay: {report.voice.replay(stop)}"
    return (
        f'<div style="{panel}"><b>{escape(group.cause.title)}</b> ({group.counts})'
        f'<table style="{TABLE}">{rows}</table>{"".join(map(_line, report.advice(failure)))}'
        f"{_line(replay, f'{CODE};font-size:12px;margin-top:4px')}</div>"
    )
