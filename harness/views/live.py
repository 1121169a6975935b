"""The live cell as a student sees it: the call, and what their code did with the reply."""

import os
from collections.abc import Callable
from getpass import getpass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from harness.endpoint.client.calls import KEY_ENV
from harness.lessons.picture_data.live import run_parts
from harness.lessons.picture_data.student_code import GateClass
from harness.lessons.props.live import live_or_recorded
from harness.views.guidance import or_what_it_needs
from harness.views.markup import join, lines, tag, visible
from harness.views.picture import Picture, heading
from harness.wire import Recording

# The first version of notebook 5 draws `cut_map(reply.text[:1000])`, and text has no ending.
# While a notebook holds what go_live returned, the cut map finds the ending here.
RECORDING_OF: WeakValueDictionary[str | bytes, Recording] = WeakValueDictionary()
MARKS = {"right": ("whole", "✓"), "wrong": ("wrong", "✗"), "note": ("crashed", "△")}


def go_live(
    base_url: str,
    model: str,
    prompt: str,
    *,
    dialect: str | None = None,
    fallback: str | Path = "whole",
    ask_for_key: bool = False,
) -> Recording:
    """Make one call, show its text as it arrives, and record it.

    With no endpoint, or a dead one, use `fallback` and say so. The same holds while the notebook
    is validated or graded. If you interrupt the call, you get what had arrived.
    The API key, if one is needed, comes from HALF_SENTENCE_API_KEY or from a hidden prompt.
    With no `dialect`, a URL that ends in a dialect's route means that dialect. For any other URL,
    each dialect's route is tried in turn, for as long as the server answers 404 or 405.
    """
    last_shown = "\n"

    def get_key() -> str | None:
        return getpass("API key: ") if ask_for_key else os.environ.get(KEY_ENV)

    def show(text: str) -> None:
        nonlocal last_shown
        last_shown = text or last_shown
        print(lines(text), end="", flush=True)

    recording, note = live_or_recorded(
        base_url, model, prompt, fallback, dialect=dialect, get_key=get_key, show=show
    )
    show(f"{note}\n" if last_shown.endswith("\n") else f"\n{note}\n")
    RECORDING_OF[recording.reply().text[:1000]] = recording
    return recording


@or_what_it_needs
def live_report(
    recording: Recording,
    adapter: Callable[..., Any],
    gate: GateClass,
    sweep: Callable[..., Any],
    handler: Callable[..., Any],
) -> Picture:
    """Run a recorded reply through your four parts, and show what each did. It makes no call.

    The gate and the sweep get the recorded text, even if your adapter raises.
    """
    result = run_parts(recording, adapter, gate, sweep, handler)
    subtitle = f"Ending: {result.reply.ending}. {visible(result.reply.why)}"
    text, rows = [f"Your code on this reply. {subtitle}"], []
    for part, row in result.rows.items():
        style, sign = MARKS[row.mark]
        mark, meaning = f"{sign} {row.mark}", row.meaning.split("\n")
        said = [visible(line) for line in (row.did, *meaning) if line]
        text.append(f"  {part:<9}{mark:<9}" + f"\n{'':20}".join(said))
        did = [tag("div", tag("code", visible(row.did))), *(tag("div", line) for line in meaning)]
        verdict = tag("td", tag("strong.ink", mark), style="white-space: nowrap")
        rows.append(tag(f"tr.{style}", tag("th", part, scope="row"), verdict, tag("td", *did)))
    parts = [
        heading("Your code on this reply", subtitle),
        tag("table", tag("tbody", *rows)),
        tag("div.panel", tag("p", tag("strong", result.closing))),
    ]
    return Picture("\n".join([*text, visible(result.closing)]), join(parts))
