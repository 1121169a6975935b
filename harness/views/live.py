"""The live cell's call, as a student sees it."""

import os
from getpass import getpass
from pathlib import Path

from harness.endpoint.client.calls import KEY_ENV
from harness.lessons.props.live import live_or_recorded
from harness.wire import Recording


def go_live(
    base_url: str,
    model: str,
    prompt: str,
    *,
    fallback: str | Path = "whole",
    ask_for_key: bool = False,
) -> Recording:
    """Make one call and record it. With no endpoint, or a dead one, use `fallback` and say so.

    The key, if one is needed, comes from HALF_SENTENCE_API_KEY or from a hidden prompt.
    """
    key = getpass("Key: ") if ask_for_key and base_url.strip() else os.environ.get(KEY_ENV)
    recording, note = live_or_recorded(base_url, model, prompt, key or None, fallback)
    print(note)
    return recording
