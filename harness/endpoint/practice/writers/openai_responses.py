"""Write OpenAI Responses."""

from collections.abc import Iterator

from harness.endpoint.practice.writer import (
    MODEL,
    NEW_REASON,
    OVERLOADED,
    REFUSAL,
    Outgoing,
    ReplyPart,
    Writer,
    named,
)
from harness.endpoint.practice.writers.openai_chat import CREATED, error
from harness.wire.fields import Json

INCOMPLETE = {"length": "max_output_tokens", "filter": "content_filter", "unknown": NEW_REASON}
STATUS = {"complete": "completed", "refusal-stop": "completed", "failed": "failed"}
STATUS |= dict.fromkeys(INCOMPLETE, "incomplete")
REFUSED = {"type": "refusal", "refusal": "".join(REFUSAL)}
FAILURE = {"code": "server_error", "message": OVERLOADED}

Events = list[tuple[str, Json]]


def stream(reply: Outgoing) -> Iterator[bytes]:
    for number, (kind, fields) in enumerate(_events(reply)):
        yield named({"type": kind, "sequence_number": number} | fields)


def plain(reply: Outgoing) -> Json:
    reason = INCOMPLETE.get(reply.end)
    return _response(STATUS[reply.end]) | {
        "output": [_finished_item(reply, index) for index in range(len(reply.parts))],
        "error": FAILURE if reply.end == "failed" else None,
        "incomplete_details": {"reason": reason} if reason else None,
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.input_tokens + reply.tokens,
        },
    }


def _events(reply: Outgoing) -> Iterator[tuple[str, Json]]:
    yield "response.created", {"response": _response("in_progress")}
    for index, part in enumerate(reply.parts):
        item = _item(index, part, "in_progress")
        yield "response.output_item.added", {"output_index": index, "item": item}
        place = {"item_id": item["id"], "output_index": index}
        if part.tool is None:
            place["content_index"] = 0
        streaming, closing = _content(reply, part)
        yield from ((f"response.{kind}", place | fields) for kind, fields in streaming)
        if index == len(reply.parts) - 1 and not reply.has_reason:
            break
        # These arrive after a cap too, so they prove nothing.
        yield from ((f"response.{kind}", place | fields) for kind, fields in closing)
        item = _finished_item(reply, index)
        yield "response.output_item.done", {"output_index": index, "item": item}
    if reply.end == "error":
        yield "error", FAILURE | {"param": None}
    elif reply.end != "cut":
        yield f"response.{STATUS[reply.end]}", {"response": plain(reply)}


def _content(reply: Outgoing, part: ReplyPart) -> tuple[Events, Events]:
    """The events that stream one item's content, and those that close it."""
    if part.tool is not None:
        deltas: Events = [("function_call_arguments.delta", {"delta": p}) for p in part.pieces]
        call = {"name": part.tool, "arguments": part.text}
        return deltas, [("function_call_arguments.done", call)]
    done: tuple[str, Json]
    if reply.end == "refusal-stop":
        empty: Json = REFUSED | {"refusal": ""}
        deltas = [("refusal.delta", {"delta": piece}) for piece in REFUSAL]
        done = "refusal.done", {"refusal": REFUSED["refusal"]}
    else:
        empty = _text("")
        deltas = [("output_text.delta", {"delta": p, "logprobs": []}) for p in part.pieces]
        done = "output_text.done", {"text": part.text, "logprobs": []}
    closed = "content_part.done", {"part": _message(reply, part)}
    return [("content_part.added", {"part": empty}), *deltas], [done, closed]


def _response(status: str) -> Json:
    return {
        "id": "resp_practice",
        "object": "response",
        "created_at": CREATED,
        "model": MODEL,
        "status": status,
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def _item(index: int, part: ReplyPart, status: str) -> Json:
    item = {"id": f"item_{index}", "status": status}
    if part.tool is None:
        return item | {"type": "message", "role": "assistant", "content": []}
    call = {"call_id": part.id or f"call_{index}", "name": part.tool, "arguments": ""}
    return item | {"type": "function_call"} | call


def _finished_item(reply: Outgoing, index: int) -> Json:
    part = reply.parts[index]
    whole = STATUS.get(reply.end) == "completed" or index < len(reply.parts) - 1
    content = {"arguments": part.text} if part.tool else {"content": [_message(reply, part)]}
    return _item(index, part, "completed" if whole else "incomplete") | content


def _message(reply: Outgoing, part: ReplyPart) -> Json:
    return REFUSED if reply.end == "refusal-stop" else _text(part.text)


def _text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


WRITER = Writer(stream, plain, error, faults=("filter", "refusal-stop", "unknown", "cap-hidden"))
