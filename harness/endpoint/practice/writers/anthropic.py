"""Write Anthropic Messages."""

from collections.abc import Iterator

from harness.endpoint.practice.writer import (
    MODEL,
    NEW_REASON,
    OVERLOADED,
    Outgoing,
    ReplyPart,
    Writer,
    named,
)
from harness.wire.fields import Json

MESSAGE = {"id": "msg_practice", "type": "message", "role": "assistant", "model": MODEL}
UNFINISHED = {"length": "max_tokens", "refusal": "refusal", "unknown": NEW_REASON}
ERRORS = {429: "rate_limit_error", 529: "overloaded_error"}


def plain(reply: Outgoing) -> Json:
    content = [_block(index, part) for index, part in enumerate(reply.parts)]
    return MESSAGE | {"content": content} | _stop(reply) | _usage(reply, reply.tokens)


def error(status: int, message: str) -> Json:
    kind = ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def _events(reply: Outgoing) -> Iterator[Json]:
    blank: Json = {"content": [], "stop_reason": None, "stop_sequence": None}
    yield {"type": "message_start", "message": MESSAGE | blank | _usage(reply, 0)}
    for index, part in enumerate(reply.parts):
        empty = _block(index, ReplyPart((), part.tool, part.id))
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        kind, field = ("input_json_delta", "partial_json") if part.tool else ("text_delta", "text")
        for piece in part.pieces:
            delta = {"type": kind, field: piece}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if index < len(reply.parts) - 1 or reply.has_reason:
            yield {"type": "content_block_stop", "index": index}
    if reply.end in ("error", "failed"):
        yield error(529, OVERLOADED)
    elif reply.end != "cut":
        yield {"type": "message_delta", "delta": _stop(reply)} | _usage(reply, reply.tokens)
        yield {"type": "message_stop"}


def _block(index: int, part: ReplyPart) -> Json:
    if part.tool is None:
        return {"type": "text", "text": part.text}
    call_id, arguments = part.id or f"toolu_{index}", part.as_object() or {}
    return {"type": "tool_use", "id": call_id, "name": part.tool, "input": arguments}


def _stop(reply: Outgoing) -> Json:
    finished = "tool_use" if reply.calls else "end_turn"
    return {"stop_reason": UNFINISHED.get(reply.end, finished), "stop_sequence": None}


def _usage(reply: Outgoing, tokens: int) -> Json:
    return {"usage": {"input_tokens": reply.input_tokens, "output_tokens": tokens}}


WRITER = Writer(
    lambda reply: map(named, _events(reply)), plain, error, faults=("refusal", "unknown")
)
