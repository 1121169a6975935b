"""Write OpenAI Chat Completions."""

from collections.abc import Iterator
from functools import lru_cache

from harness.endpoint.practice.writer import (
    MODEL,
    NEW_REASON,
    OVERLOADED,
    REFUSAL,
    Outgoing,
    ReplyPart,
    Writer,
    data,
)
from harness.wire.fields import Json

CREATED = 1_700_000_000
HEAD = {"id": "chatcmpl-practice", "created": CREATED, "model": MODEL}
CHUNK = HEAD | {"object": "chat.completion.chunk"}
DONE = b"data: [DONE]\n\n"  # Routers send it after an error too, so it proves nothing.
UNFINISHED = {"length": "length", "filter": "content_filter", "unknown": NEW_REASON}


def stream(reply: Outgoing) -> Iterator[bytes]:
    yield chunk({"role": "assistant", "content": ""})
    yield from map(_text_chunk, reply.pieces)
    if reply.end == "refusal-stop":
        yield from (chunk({"refusal": piece}) for piece in REFUSAL)
    for index, part in enumerate(reply.calls):
        yield chunk({"tool_calls": [{"index": index} | _call(index, part, "")]})
        for piece in part.pieces:
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    if reply.end == "cut":
        return
    if reply.end in ("error", "failed"):
        yield data(error(500, OVERLOADED))
    else:
        yield chunk({}, _reason(reply))
        if reply.form.usage:
            yield data(CHUNK | {"choices": [], "usage": _usage(reply)})
    yield DONE


def plain(reply: Outgoing) -> Json:
    message: Json = {"role": "assistant", "content": "".join(reply.pieces)}
    if calls := reply.calls:
        message["content"] = message["content"] or None
        message["tool_calls"] = [_call(index, part, part.text) for index, part in enumerate(calls)]
    if reply.end == "refusal-stop":
        message |= {"content": None, "refusal": "".join(REFUSAL)}
    choice = {"index": 0, "message": message, "finish_reason": _reason(reply)}
    return HEAD | {"object": "chat.completion", "choices": [choice], "usage": _usage(reply)}


def error(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    kind = "rate_limit_exceeded" if status == 429 else kind
    return {"error": {"message": message, "type": kind, "param": None, "code": kind}}


def chunk(delta: Json, reason: str | None = None) -> bytes:
    return data(CHUNK | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})


@lru_cache(maxsize=1000)  # A sweep writes each piece again for every stop after it.
def _text_chunk(piece: str) -> bytes:
    return chunk({"content": piece})


def _call(index: int, part: ReplyPart, arguments: str) -> Json:
    function = {"name": part.tool, "arguments": arguments}
    return {"id": part.id or f"call_{index}", "type": "function", "function": function}


def _reason(reply: Outgoing) -> str:
    return UNFINISHED.get(reply.end, "tool_calls" if reply.calls else "stop")


def _usage(reply: Outgoing) -> Json:
    read, wrote = reply.input_tokens, reply.tokens
    return {"prompt_tokens": read, "completion_tokens": wrote, "total_tokens": read + wrote}


WRITER = Writer(stream, plain, error, faults=("filter", "refusal-stop", "unknown", "cap-hidden"))
