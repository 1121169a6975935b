"""Write OpenAI Chat Completions."""

from collections.abc import Iterator

from harness.endpoint.practice.parts import (
    CREATED,
    MODEL,
    OVERLOADED,
    End,
    Form,
    Json,
    Part,
    data,
    text_of,
    tokens,
)

HEAD = {"id": "chatcmpl-practice", "created": CREATED, "model": MODEL}
CHUNK = HEAD | {"object": "chat.completion.chunk"}


def stream(parts: list[Part], end: End, form: Form) -> Iterator[bytes]:
    yield _chunk({"role": "assistant", "content": ""})
    for part in parts:
        if part.tool is None:
            yield from (_chunk({"content": piece}) for piece in part.pieces)
    for index, part in enumerate(part for part in parts if part.tool is not None):
        yield _chunk({"tool_calls": [{"index": index} | _call(index, part, "")]})
        for piece in part.pieces:
            yield _chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    if end == "cut":
        return
    if end in ("error", "failed"):
        yield data(error(500, OVERLOADED))
    else:
        yield _chunk({}, _reason(parts, end))
        if form.usage:
            yield data(CHUNK | {"choices": [], "usage": _usage(parts)})
    yield b"data: [DONE]\n\n"  # Routers send it after an error too, so it proves nothing.


def plain(parts: list[Part], end: End, form: Form) -> Json:
    message: Json = {"role": "assistant", "content": text_of(parts)}
    if calls := [part for part in parts if part.tool is not None]:
        message["content"] = message["content"] or None
        message["tool_calls"] = [_call(index, part, part.text) for index, part in enumerate(calls)]
    choice = {"index": 0, "message": message, "finish_reason": _reason(parts, end)}
    return HEAD | {"object": "chat.completion", "choices": [choice], "usage": _usage(parts)}


def error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    kind = "rate_limit_exceeded" if status == 429 else kind
    return {"error": {"message": message, "type": kind, "param": None, "code": kind}}


def _chunk(delta: Json, reason: str | None = None) -> bytes:
    return data(CHUNK | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})


def _call(index: int, part: Part, arguments: str) -> Json:
    function = {"name": part.tool, "arguments": arguments}
    return {"id": f"call_{index}", "type": "function", "function": function}


def _reason(parts: list[Part], end: End) -> str:
    if end == "length":
        return "length"
    return "tool_calls" if any(part.tool for part in parts) else "stop"


def _usage(parts: list[Part]) -> Json:
    count = tokens(parts)
    return {"prompt_tokens": 1, "completion_tokens": count, "total_tokens": count + 1}
