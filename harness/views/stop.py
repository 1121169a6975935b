"""A Stop button on a stream as it plays, with the screen and the database side by side."""

import asyncio
from collections.abc import Iterable
from typing import Any

from harness.document import key_list
from harness.lessons.picture_data.judging import GateClass, name_of
from harness.lessons.picture_data.playback import Fault, Playback, played
from harness.lessons.props.transfers import TRANSFER
from harness.system.text import counted
from harness.views.guidance import or_what_it_needs, when_redefined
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

SECONDS = 5.0
INVITATION = tag("p", "Press Start, then Stop. Then start again, and Stop after the end.")
CHANGED = tag("p.soft", "The class was defined again, so the next play uses the new one.")
FAULTS: dict[Fault, str] = {
    "crashed": "! The gate crashed.",
    "wrong row": "✗ The gate said ok, but the row is not the document that was sent.",
    "wrote after Stop": "✗ Stop was pressed, but finish() still said ok, and a row was written.",
    "finish forgot Stop": "✗ Stop was pressed, but finish() did not return ('aborted', 0).",
    "abort did not say aborted": "✗ No row was written, but abort() did not return ('aborted', 0).",
    "abort hid the commit": "✗ The row is written, but abort() did not return the ok verdict.",
    "ok twice": "✗ After Stop, finish() said ok again. A handler could write the row twice.",
    "finish forgot the commit": "✗ The row is written, but after Stop, finish() denies it.",
}


@or_what_it_needs
def stop_button(
    gate: GateClass, payload: str | bytes = TRANSFER, required: Iterable[str] = ("to", "amount")
) -> Picture:
    """Play the payload through a new `gate(required)`. Stop calls its `abort`.

    The rest of the payload still reaches the gate after Stop, as it can on a real network.
    A tick means that each call which is listed under it gave what it should. If a notebook's cell
    defines the class again, the button forgets its last play, and uses the new class.
    """
    return _StopButton(gate, payload, key_list(required))


class _StopButton(Picture):
    def __init__(self, gate: GateClass, payload: str | bytes, keys: list[str]) -> None:
        self._gate, self._payload, self._keys = gate, payload, keys
        super().__init__(*_two_plays(gate, payload, keys), self._make_controls)

    def _make_controls(self) -> Any:
        start, stop = (widgets().Button(description=word) for word in ("Start", "Stop"))
        sides = html(_sides(None))
        story = html(INVITATION, live=True)
        current: Playback | None = None

        def show(run: Playback) -> None:
            sides.value, story.value = _sides(run), _story(run)

        def wait(run: Playback) -> None:
            show(run)
            if run.state == "playing":
                # The kernel's own event loop keeps time: no thread, and no cell has to wait.
                asyncio.get_running_loop().call_later(SECONDS / (len(run.pieces) + 1), tick, run)

        def tick(run: Playback) -> None:
            if run is current:
                run.step()
                wait(run)

        def on_start(_: object) -> None:
            nonlocal current
            current = Playback(self._gate, self._payload, self._keys)
            start.description = "Start again"
            wait(current)

        def on_stop(_: object) -> None:
            if current is not None:
                current.stop()
                show(current)

        def on_redefined(gate: GateClass) -> None:
            nonlocal current
            self._gate, self._text = gate, f"Stop button: {name_of(gate)} was defined again."
            current, start.description = None, "Start"
            sides.value, story.value = _sides(None), join([CHANGED, INVITATION])

        def on_ask(_: object) -> None:
            sides.send_state("value")
            story.send_state("value")

        # Colab does not show a change that the kernel makes unasked, as `tick` does. So while the
        # stream plays, access.js keeps pressing this hidden button.
        ask = widgets().Button(layout={"display": "none"}, _dom_classes=["hs-ask"])
        ask.on_click(on_ask)
        start.on_click(on_start)
        stop.on_click(on_stop)
        when_redefined(self._gate, on_redefined)
        return frame(html(_title(self._gate)), widgets().HBox([start, stop]), sides, story, ask)


def _title(gate: GateClass) -> Html:
    return heading("Stop button", f"{name_of(gate)}, a new one for each play")


def _two_plays(gate: GateClass, payload: str | bytes, keys: list[str]) -> tuple[str, Html]:
    """What stands in for the controls: an early Stop and a late one, as text and as markup."""
    early, late = (played(gate, payload, keys, late=late) for late in (False, True))
    text, still = [f"Stop button: {name_of(gate)}"], [_title(gate)]
    midway = f"Stop after {early.shown} of {counted(len(early.pieces), 'piece')}"
    for when, run in ((midway, early), ("Stop after the end", late)):
        when = when if run.stop_was_pressed else "Before Stop was pressed"
        still += [tag("p.label", when), _sides(run), _story(run)]
        text += [
            f"{when}. {_status(run)}",
            f"  Screen     {visible(run.screen)}",
            f"  Database   {', '.join(map(visible, run.rows)) or '(no rows)'}",
            *(f"  {visible(call):<10} {lines(said)}" for call, said in run.log),
        ]
    return "\n".join(text), join(still)


def _sides(run: Playback | None) -> Html:
    rows = run.rows if run else []
    caret = ".caret" if run and run.state == "playing" else ""
    screen = tag(f"code.big{caret}", visible(run.screen) if run else "")
    table = [tag("code.big", visible(row)) for row in rows] or [tag("span.soft", "No rows")]
    return tag(
        "div.sides",
        tag("div.panel", tag("p.label", "Screen"), screen),
        tag("div.panel", tag("p.label", f"Database: {counted(len(rows), 'row')}"), *table),
    )


def _status(run: Playback) -> str:
    if run.fault:
        return FAULTS[run.fault]
    if run.state == "playing":
        return "Playing: the screen shows each piece, and the database waits."
    if run.state == "stopped":
        return "✓ Stopped. The gate said aborted, and nothing was written."
    if not run.rows:
        return "All of the text arrived, but the gate did not say ok. So nothing was written."
    if run.stopped_late:
        return "✓ Stop came after the commit, so the row stays. abort() said so."
    return "Committed. Press Stop now to see what a late Stop does."


def _story(run: Playback) -> Html:
    calls = definitions((tag("code", call), said) for call, said in run.log)
    status = _status(run)
    style = {"✓": "whole", "✗": "wrong", "!": "crashed"}.get(status[0], "refused")
    return join([tag(f"p.{style}", tag("strong.ink", status)), calls])
