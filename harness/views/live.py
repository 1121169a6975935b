"""The live cell's call, as a student sees it."""

import os
from getpass import getpass
from pathlib import Path
from weakref import WeakValueDictionary

from harness.endpoint.client.calls import KEY_ENV
from harness.lessons.props.live import live_or_recorded
from harness.views.markup import lines
from harness.wire import Recording

# The first version of notebook 5 draws `cut_map(reply.text[:1000])`, and text has no ending.
# While a notebook holds what go_live returned, the cut map finds the ending here.
RECORDING_OF: WeakValueDictionary[str | bytes, Recording] = WeakValueDictionary()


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
