"""Notebook 5's one live call, and the recording that is used when no call is made."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from harness.endpoint.client.calls import KEY_ENV, NoReply, first_reply, requests_to_try
from harness.endpoint.client.request import HttpRequest, public_url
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


def live_or_recorded(
    base_url: str,
    model: str,
    prompt: str,
    fallback: str | Path,
    *,
    dialect: str | None = None,
    get_key: Callable[[], str | None],
    show: Callable[[str], object],
) -> tuple[Recording, str]:
    """A recording of the live call or else the fallback, and a sentence that says which.

    `get_key` is called only if a call will be made. `show` is given text while the call lasts.
    """
    base_url, model = base_url.strip(), model.strip()
    try:
        if reason := _reason_not_to_call(base_url, model):
            raise ValueError(f"{reason}, so no call was made")
        key = get_key() or None
        requests = requests_to_try(
            base_url, model, prompt, dialect=dialect, max_tokens=MAX_TOKENS, schema=SCHEMA, key=key
        )
        return _call(requests, base_url, model, show)
    except NoReply as error:
        why = f"{error}\n{error.remedy(f'{KEY_ENV}, or set ask_for_key=True').rstrip('.')}"
    except (ValueError, OSError) as error:
        why = str(error).rstrip(".")
    try:
        recording = load_recording(fallback)
        recording.reply()  # Raises, naming the cause, if this is no model's reply.
        return recording, f"{why}. Using the recording {str(fallback)!r}."
    except (ValueError, OSError) as error:
        why += f". The fallback cannot be used: {str(error).rstrip('.')}"
    return load_recording("whole"), f"{why}. Using the recording 'whole'."


def _reason_not_to_call(base_url: str, model: str) -> str:
    if not base_url:
        return "No endpoint is named"
    if not model:
        return "No model is named"
    if sys.platform == "emscripten":
        return "The browser edition makes no live calls"
    if os.environ.get("NBGRADER_EXECUTION"):  # Set by Validate, autograde and our own grading.
        return "The notebook is being validated or graded (NBGRADER_EXECUTION is set)"
    return ""


def _call(
    requests: list[HttpRequest], base_url: str, model: str, show: Callable[[str], object]
) -> tuple[Recording, str]:
    out = next(path for n in count(1) if not (path := Path(f"live-{n}.jsonl")).exists())
    asking = requests[0].mask.text(f"{model} at {public_url(base_url)}")
    try:
        show(
            f"Waiting for {asking}, for at most {TIMEOUT:g} seconds.\n"
            "To stop sooner, interrupt the cell (in JupyterLab, Kernel > Interrupt Kernel). "
            "What has arrived is kept.\n"
        )
        recording = first_reply(requests, TIMEOUT, out, show)
    except KeyboardInterrupt:
        with suppress(ValueError, OSError):  # There is no file, or it holds no model's reply.
            if (recording := Recording.load(out)).status == 200 and recording.reply():
                return recording, f"You stopped the live call. What had arrived is in {out}."
        out.unlink(missing_ok=True)
        raise ValueError("You stopped the call before a reply arrived") from None
    answered = f"The server answered in the {recording.dialect} dialect."
    return recording, f"Made one live call, and recorded it in {out}. {answered}"
