"""An agent loop that runs a tool only from a finished reply."""

import json
from typing import Any

from openai import OpenAI

client = OpenAI()
payments: list[int] = []
AMOUNT = {"type": "object", "properties": {"amount": {"type": "integer"}}}
TOOLS: list[Any] = [{"type": "function", "function": {"name": "pay", "parameters": AMOUNT}}]


def pay(amount: int) -> str:
    payments.append(amount)
    return "ok"


def run(task: str) -> str | None:
    messages: list[Any] = [{"role": "user", "content": task}]
    for _ in range(5):
        with client.chat.completions.stream(model="any", messages=messages, tools=TOOLS) as stream:
            choice = stream.get_final_completion().choices[0]
        if choice.finish_reason not in ("stop", "tool_calls"):
            raise RuntimeError(f"unfinished reply: {choice.finish_reason}")
        if not choice.message.tool_calls:
            return choice.message.content
        messages.append(choice.message)
        for call in choice.message.tool_calls:
            result = pay(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("too many steps")
