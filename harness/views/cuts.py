"""The cut map: one cell for each place where the stream could stop."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from harness.gate import StreamGate
from harness.lessons.picture_data.cuts import (
    MAX_LENGTH,
    Cut,
    CutKind,
    Cuts,
    cut_gate,
    cut_handler,
    unit_of,
)
from harness.lessons.picture_data.judging import GateClass
from harness.replay import replay
from harness.system.text import clip, counted
from harness.views.guidance import or_what_it_needs
from harness.views.picture import (
    Html,
    Picture,
    definitions,
    frame,
    heading,
    html,
    join,
    lines,
    tag,
    visible,
    widgets,
)
from harness.views.recordings import RECORDING_OF
from harness.wire import Recording, Reply

MARKS: dict[CutKind, tuple[str, str]] = {
    "refused": ("·", "refused"),
    "whole": ("✓", "committed whole"),
    "wrong": ("✗", "committed wrong"),
    "crashed": ("!", "crashed"),
}
LETTERED = 400  # Past this many cuts, the cells are too small to carry the payload's letters.
TEXT_WIDTH = 70


@or_what_it_needs
def cut_map(
    payload: str | bytes | Recording,
    required: Iterable[str] = (),
    size: int = 5,
    *,
    gate: GateClass = StreamGate,
) -> Picture:
    """Show what a new `gate(required)` commits at each cut of the payload.

    The gate needs `feed`, and a `finish` that returns a pair or a Verdict. A commit is whole
    if it equals the payload's JSON, which a fence or a terminator line may surround.
    A payload of more than 2,000 characters or bytes is a ValueError.

    Text is taken to be all that the model meant to send. A Recording knows better: its map shows
    how the reply ended, and gives that to a `finish` that takes an `ending`. A commit from a reply
    that did not finish is always wrong. A Recording may have any length.
    """
    live = RECORDING_OF.get(payload) if isinstance(payload, str) else None
    if live and live.reply().ending != "complete":
        payload = live
    return draw(cut_gate(payload, required, size, gate=gate))


@or_what_it_needs
def save_map(
    save: Callable[..., object],
    payload: str | bytes,
    *,
    replay: Callable[..., Iterable[Any]] = replay,
) -> Picture:
    """Show the rows that `save(replay(payload, cut), db)` writes at each cut, as cut_map does."""
    return draw(cut_handler(save, payload, replay=replay))


def draw(result: Cuts) -> Picture:
    faults = (n for n, cut in enumerate(result.cuts) if cut.at == result.first_fault)
    start = len(result.cuts) - 1 if result.reply else next(faults, len(result.cuts) - 1)
    still = join([_map(result, chosen=start), _detail(result, start)])
    return Picture(_text(result, start), still, lambda: _controls(result, start))


def _controls(result: Cuts, start: int) -> Any:
    slider = widgets().IntSlider(start, 0, len(result.cuts) - 1, readout=False)
    detail = html(live=True)
    box = frame(html(_map(result)), slider, detail)
    box.add_class(f"hs-{box.model_id}")

    def show(_: object = None) -> None:
        # One rule moves the ring, so that a move does not send every cell again.
        cell = f".hs-{box.model_id} .hs-cell:nth-child({slider.value + 1})"
        ring = tag("style", f"{cell} {{ outline: var(--hs-ring); z-index: 1 }}")
        detail.value = join([ring, _detail(result, slider.value)])

    slider.observe(show, "value")
    show()
    return box


def _subtitle(result: Cuts) -> str:
    length = counted(len(result.payload), unit_of(result.payload)[:-1])
    return f"{result.subject}, at {counted(len(result.cuts), 'cut')} of {length}"


def _map(result: Cuts, chosen: int | None = None) -> Html:
    lettered = len(result.cuts) <= LETTERED
    cells = (
        tag(
            f"span.cell.{cut.outcome}{'.chosen' if number == chosen else ''}",
            _last_letter(result.payload, cut.at) if lettered else "",
            tag("b", MARKS[cut.outcome][0]),
            title=f"cut {cut.at}: {MARKS[cut.outcome][1]}",
        )
        for number, cut in enumerate(result.cuts)
    )
    legend = (
        tag(
            f"span.key.{outcome}{'' if result.where(outcome) else '.none'}",
            tag("b", mark, aria_hidden="true"),
            f" {len(result.where(outcome)):,} {words} ",
        )
        for outcome, (mark, words) in MARKS.items()
    )
    label = " ".join(f"{MARKS[o][1]}: {_ranges(result.where(o)) or 'none'}." for o in MARKS)
    return join(
        [
            heading("Cut map", _subtitle(result)),
            _reply_panel(result, result.reply) if result.reply else "",
            tag("p.legend", *legend),
            tag(f"div.cells{'' if lettered else '.small'}", *cells, role="img", aria_label=label),
            tag("p.soft", result.note) if result.note else "",
        ]
    )


def _reply_facts(result: Cuts, reply: Reply) -> dict[str, str]:
    last = result.cuts[-1]
    outcome = f"{MARKS[last.outcome][1]}: {last.committed or last.error or last.said}"
    calls = ", ".join(f"{call.name}({call.arguments})" for call in reply.tool_calls)
    facts = {
        "Text": _shortened(reply.text) or "(none)",
        "Tool call": calls and f"{_shortened(calls)}. The gate is given only the text.",
        "Ending": visible(f"{reply.ending}. {clip(reply.why)}"),
        "Result": _shortened(outcome),
    }
    return {name: value for name, value in facts.items() if value}


def _reply_title(reply: Reply) -> str:
    if reply.ending == "complete":
        return "The provider says that this reply finished."
    if reply.ending == "unknown":
        return "Nothing shows that this reply finished."
    return "This reply did not finish."


def _reply_panel(result: Cuts, reply: Reply) -> Html:
    title = tag("p", tag("strong", _reply_title(reply)))
    return tag("div.panel", title, definitions(_reply_facts(result, reply).items()))


def _shortened(text: str | bytes) -> str:
    if len(text) <= MAX_LENGTH:
        return visible(text)
    return f"{visible(text[:200])} … ({len(text) - 400:,} more) … {visible(text[-200:])}"


def _last_letter(payload: str | bytes, at: int) -> Html:
    piece = payload[max(at - 1, 0) : at]
    letter = visible(piece, blanks=True)
    if len(letter) <= 1:
        return tag("code", letter)
    return tag("code.hex", piece.hex()) if isinstance(piece, bytes) else tag("code", "�")


def _facts(result: Cuts, cut: Cut) -> dict[str, str]:
    unfinished = result.reply and result.reply.ending != "complete"  # What it lost is not known.
    facts = {
        "Arrived": _shortened(result.payload[: cut.at]) or "(nothing)",
        "Lost": _shortened(result.payload[cut.at :]) or ("" if unfinished else "(nothing)"),
        "Note": "",
        "Committed": _shortened(cut.committed) or "(nothing)",
        "Because": lines(cut.said),
        "Error": lines(cut.error),
        "Printed": lines(cut.printed),
    }
    if cut.arrived is not None:
        note = f"replay should have given {_shortened(result.payload[: cut.at]) or 'nothing'}"
        facts |= {"Arrived": _shortened(cut.arrived) or "(nothing)", "Lost": "", "Note": note}
    return {name: value for name, value in facts.items() if value}


def _detail(result: Cuts, number: int) -> Html:
    cut = result.cuts[number]
    mark, words = MARKS[cut.outcome]
    facts = (
        join([tag("dt", name), tag(f"dd.{name.lower()}", tag("code", value))])
        for name, value in _facts(result, cut).items()
    )
    return tag(
        f"div.panel.{cut.outcome}",
        tag("p", tag("strong", f"Cut {cut.at}: "), tag("strong.ink", f"{mark} {words}")),
        tag("dl", *facts),
    )


def _text(result: Cuts, start: int) -> str:
    marks = "".join(MARKS[cut.outcome][0] for cut in result.cuts)
    out = [f"Cut map: {_subtitle(result)}"]
    if result.reply:
        out.append(_reply_title(result.reply))
        out += (f"  {name:<10} {fact}" for name, fact in _reply_facts(result, result.reply).items())
    out += [f"{at:>6}  {marks[at : at + TEXT_WIDTH]}" for at in range(0, len(marks), TEXT_WIDTH)]
    for outcome, (mark, words) in MARKS.items():
        where = result.where(outcome)
        out.append(f"  {mark} {len(where):,} {words}" + (f": {_ranges(where)}" if where else ""))
    out += filter(None, [result.note])
    out.append(f"Cut {result.cuts[start].at}: {MARKS[result.cuts[start].outcome][1]}")
    for name, value in _facts(result, result.cuts[start]).items():
        out.append(f"  {name:<10} {value}".replace("\n", "\n" + " " * 13))
    eventful = [cut for cut in result.cuts if cut.outcome != "refused"]
    if len(eventful) > 1:
        out.append("Every commit and crash")
        for story, cuts in groupby(eventful, _story):
            out.append(f"  {_ranges([cut.at for cut in cuts]):<10} {story}")
    return "\n".join(out)


def _story(cut: Cut) -> str:
    what = visible(cut.committed or cut.error.partition("\n")[0])
    return f"{MARKS[cut.outcome][0]} {what if len(what) <= 90 else f'{what[:40]} … {what[-45:]}'}"


def _ranges(numbers: list[int]) -> str:
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0]))
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
