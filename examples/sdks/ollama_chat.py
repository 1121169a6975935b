"""ollama. `done` is true after a cap too, so read `done_reason`."""

import json
from typing import Any

from ollama import Client


def ollama_chat(base_url: str) -> object:
    text, reason = "", None
    with Client(host=base_url) as client:
        messages: list[Any] = [{"role": "user", "content": "Make a plan, as JSON."}]
        for part in client.chat(model="any", messages=messages, stream=True):
            text += part.message.content or ""
            reason = part.done_reason
    if reason != "stop":
        raise RuntimeError(f"unfinished reply: {reason}")
    return json.loads(text)
