"""anthropic. After a cut the message has no `stop_reason`. For a tool call, require "tool_use"."""

import json
from typing import Any

from anthropic import Anthropic


def anthropic_messages(base_url: str) -> object:
    messages: list[Any] = [{"role": "user", "content": "Make a plan, as JSON."}]
    with (
        Anthropic(base_url=base_url, api_key="unused") as client,
        client.messages.stream(model="any", max_tokens=1024, messages=messages) as stream,
    ):
        message = stream.get_final_message()
    if message.stop_reason not in ("end_turn", "stop_sequence"):
        raise RuntimeError(f"unfinished reply: {message.stop_reason}")
    return json.loads("".join(block.text for block in message.content if block.type == "text"))
