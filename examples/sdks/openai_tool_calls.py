"""openai's Chat Completions, async, for a tool call. Sweep it with tool="save_plan"."""

import json

from openai import AsyncOpenAI


async def openai_tool_calls(base_url: str) -> object:
    arguments, reason = dict[int, str](), None
    async with AsyncOpenAI(base_url=base_url, api_key="unused") as client:
        stream = await client.chat.completions.create(
            model="any",
            messages=[{"role": "user", "content": "Save a plan."}],
            tools=[{"type": "function", "function": {"name": "save_plan"}}],
            stream=True,
        )
        async for chunk in stream:
            for choice in chunk.choices:
                for call in choice.delta.tool_calls or []:
                    piece = (call.function and call.function.arguments) or ""
                    arguments[call.index] = arguments.get(call.index, "") + piece
                reason = choice.finish_reason or reason
    if reason not in ("tool_calls", "stop"):  # A forced call can end with "stop".
        raise RuntimeError(f"unfinished reply: {reason}")
    if reason == "tool_calls" and not arguments:
        raise RuntimeError("the call was lost")
    return [json.loads(text) for text in arguments.values()]
