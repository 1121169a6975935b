"""Streams that collide in one buffer, and the rows that result."""

from collections.abc import Iterable
from itertools import groupby

from harness.lessons.picture_data.collision import Collision, Turn, WrittenRow, collide
from harness.lessons.picture_data.judging import GateClass, name_of
from harness.system.text import counted
from harness.views.guidance import or_what_it_needs
from harness.views.picture import Html, Picture, heading, join, lines, tag, visible

RESULTS = {  # the style, and the words
    "fed": ("refused", ""),
    "wrote": ("plain", "said ok, so this row was written:"),
    "refused": ("refused", "did not say ok, so nothing was written:"),
    "raised": ("crashed", "! an error stops this stream:"),
    "skipped": ("refused", "skipped: this stream has stopped"),
}
ROWS = {
    "right": ("whole", "✓ right", ""),
    "duplicate": ("crashed", "= duplicate", "the same row was already written"),
    "wrong": ("wrong", "✗ wrong", "that stream did not send this JSON"),
}


@or_what_it_needs
def collision(
    schedule: Iterable[tuple[str, str | bytes | None]],
    *,
    gate: GateClass,
    required: Iterable[str] = ("to", "amount"),
    shared: bool = True,
) -> Picture:
    """Show streams taking turns at one gate, or at one each unless `shared`.

    Each of at most 200 steps is (stream name, piece). A piece of None means that the stream
    calls `finish`, and writes the document if the gate says ok.
    """
    result = collide(schedule, gate=gate, required=required, shared=shared)
    gates = "all through one gate" if shared else "each through its own gate"
    subtitle = f"{name_of(gate)}, {counted(len(result.streams), 'stream')}, {gates}"
    total = f"Database: {counted(len(result.rows), 'row')}"
    columns = ("Step", "Stream", "Call", "Fed to its gate so far")
    still = join(
        [
            heading("Collision", subtitle),
            tag(
                "table",
                tag("thead", tag("tr", *(tag("th", name, scope="col") for name in columns))),
                tag("tbody", *(_step(result, n, step) for n, step in enumerate(result.steps, 1))),
            ),
            tag("div.panel", tag("p.label", total), *map(_row, result.rows)),
        ]
    )
    text = [f"Collision: {subtitle}"]
    for number, step in enumerate(result.steps, 1):
        text.append(f"{number:>3}  {visible(step.stream)}: {_call(step)}")
        if step.result == "fed":
            fed = (f"[{visible(name)}] {run}" for name, run in _runs(step))
            text.append(f"       fed so far: {' '.join(fed)}")
        else:
            said = f"       {RESULTS[step.result][1]} {lines(step.said)}".rstrip()
            text.append(said.replace("\n", "\n       "))
        if step.printed:
            text.append(f"       printed: {visible(step.printed)}")
    text.append(total)
    text += (f"  {ROWS[r.mark][1]:<12} {visible(r.document)}  ({_source(r)})" for r in result.rows)
    return Picture("\n".join(text), still)


def _call(step: Turn) -> str:
    return "finish()" if step.piece is None else f"feed({step.piece!r})"


def _runs(step: Turn) -> list[tuple[str, str]]:
    runs = groupby(step.fed, lambda fed: fed[0])
    return [(name, "".join(visible(piece) for _, piece in run)) for name, run in runs]


def _step(result: Collision, number: int, step: Turn) -> Html:
    def colour(name: str) -> str:
        return f"s{result.streams.index(name) % 4}"

    style, words = RESULTS[step.result]
    fed = (
        tag(f"span.run.{colour(name)}", tag("small", name), " ", tag("code", run))
        for name, run in _runs(step)
    )
    said = tag(f"p.{style}", tag("strong.ink", words), " ", tag("code", step.said))
    printed = tag("p.soft", "printed: ", tag("code", step.printed))
    return tag(
        "tr",
        tag("td.soft", number),
        tag("td", tag(f"span.run.{colour(step.stream)}", tag("small", step.stream))),
        tag("td", tag("code", _call(step))),
        tag(
            "td",
            join(fed) if step.result != "skipped" else "",
            said if words else "",
            printed if step.printed else "",
        ),
    )


def _source(row: WrittenRow) -> str:
    return "; ".join(filter(None, [f"written by {visible(row.stream)}", ROWS[row.mark][2]]))


def _row(row: WrittenRow) -> Html:
    style, words, _ = ROWS[row.mark]
    return tag(
        f"p.row.{style}",
        tag("strong.ink", words),
        " ",
        tag("code.big", row.document),
        " ",
        tag("span.soft", _source(row)),
    )
