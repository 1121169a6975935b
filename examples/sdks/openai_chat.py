"""openai's Chat Completions: commit only after a finish reason of "stop"."""

import json
from typing import Any

from openai import OpenAI


def openai_chat(base_url: str) -> object:
    text, reason = "", None
    with OpenAI(base_url=base_url, api_key="unused") as client:
        messages: list[Any] = [{"role": "user", "content": "Make a plan, as JSON."}]
        for chunk in client.chat.completions.create(model="any", messages=messages, stream=True):
            for choice in chunk.choices:  # A chunk that reports usage has none.
                text += choice.delta.content or ""
                reason = choice.finish_reason or reason
    if reason != "stop":
        raise RuntimeError(f"unfinished reply: {reason}")
    return json.loads(text)
