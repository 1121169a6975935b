"""Notebook 5's one live call, and the recording that is used when no call is made."""

import sys
from itertools import count
from pathlib import Path
from typing import Any

from harness.endpoint.client.calls import KEY_ENV, capture
from harness.lessons.props.clients import load_recording
from harness.wire import Recording

MAX_TOKENS = 200
TIMEOUT = 90.0
# Without a schema, a small model answers in prose.
SCHEMA = {
    "type": "object",
    "properties": {"to": {"type": "string"}, "amount": {"type": "integer"}},
    "required": ["to", "amount"],
    "additionalProperties": False,
}
ASK_FOR_JSON: dict[str, Any] = {
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "transfer", "strict": True, "schema": SCHEMA},
    }
}


def live_or_recorded(
    base_url: str, model: str, prompt: str, key: str | None, fallback: str | Path
) -> tuple[Recording, str]:
    """A recording of the live call or else the fallback, and a sentence that says which."""
    try:
        return _call(base_url.strip(), model.strip(), prompt, key)
    except (ValueError, OSError) as error:
        why = str(error).rstrip(".")
    try:
        recording = load_recording(fallback)
        recording.reply()  # Raises, naming the cause, if this is no model's reply.
        return recording, f"{why}. Using the recording {str(fallback)!r}."
    except (ValueError, OSError) as error:
        why += f". The fallback cannot be used: {str(error).rstrip('.')}"
    return load_recording("whole"), f"{why}. Using the recording 'whole'."


def _call(base_url: str, model: str, prompt: str, key: str | None) -> tuple[Recording, str]:
    if not base_url:
        raise ValueError("No endpoint is named, so no call was made")
    if not model:
        raise ValueError("No model is named, so no call was made")
    if sys.platform == "emscripten":
        raise ValueError("The browser edition makes no live calls")
    out = next(path for n in count(1) if not (path := Path(f"live-{n}.jsonl")).exists())
    recording = capture(
        base_url,
        model,
        prompt,
        max_tokens=MAX_TOKENS,
        extra=ASK_FOR_JSON,
        key=key,
        timeout=TIMEOUT,
        out=out,
    )
    if recording.status in (401, 403):
        raise ValueError(f"The endpoint wants a valid key: set {KEY_ENV}, or ask_for_key=True")
    if recording.status != 200:
        said = recording.body[:200].decode("utf-8", "replace").strip()
        raise ValueError(f"The endpoint answered HTTP {recording.status}: {said!r}")
    recording.reply()  # Raises, naming the cause, if this is no model's reply.
    return recording, f"Made one live call, and recorded it in {out}."
