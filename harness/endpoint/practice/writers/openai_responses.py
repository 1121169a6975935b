"""Write OpenAI Responses."""

from collections.abc import Iterator

from harness.endpoint.practice.writer import MODEL, OVERLOADED, Outgoing, Part, Writer, named
from harness.endpoint.practice.writers.openai_chat import CREATED, error
from harness.wire.fields import Json

STATUS = {"complete": "completed", "length": "incomplete", "failed": "failed"}
FAILURE = {"code": "server_error", "message": OVERLOADED}


def stream(reply: Outgoing) -> Iterator[bytes]:
    for number, (kind, fields) in enumerate(_events(reply)):
        yield named({"type": kind, "sequence_number": number} | fields)


def plain(reply: Outgoing) -> Json:
    return _response(STATUS[reply.end]) | {
        "output": [_finished_item(reply, index) for index in range(len(reply.parts))],
        "error": FAILURE if reply.end == "failed" else None,
        "incomplete_details": {"reason": "max_output_tokens"} if reply.end == "length" else None,
        "usage": {
            "input_tokens": 1,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": reply.tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.tokens + 1,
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
            yield "response.content_part.added", place | {"part": _text("")}
            for piece in part.pieces:
                yield "response.output_text.delta", place | {"delta": piece, "logprobs": []}
        else:
            for piece in part.pieces:
                yield "response.function_call_arguments.delta", place | {"delta": piece}
        if index == len(reply.parts) - 1 and reply.end not in ("complete", "length"):
            break
        # These arrive after a cap too, so they prove nothing.
        if part.tool is None:
            yield "response.output_text.done", place | {"text": part.text, "logprobs": []}
            yield "response.content_part.done", place | {"part": _text(part.text)}
        else:
            call = {"name": part.tool, "arguments": part.text}
            yield "response.function_call_arguments.done", place | call
        item = _finished_item(reply, index)
        yield "response.output_item.done", {"output_index": index, "item": item}
    if reply.end == "error":
        yield "error", FAILURE | {"param": None}
    elif reply.end != "cut":
        yield f"response.{STATUS[reply.end]}", {"response": plain(reply)}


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


def _item(index: int, part: Part, status: str) -> Json:
    item = {"id": f"item_{index}", "status": status}
    if part.tool is None:
        return item | {"type": "message", "role": "assistant", "content": []}
    call = {"call_id": f"call_{index}", "name": part.tool, "arguments": ""}
    return item | {"type": "function_call"} | call


def _finished_item(reply: Outgoing, index: int) -> Json:
    part, whole = reply.parts[index], reply.end == "complete" or index < len(reply.parts) - 1
    content = {"content": [_text(part.text)]} if part.tool is None else {"arguments": part.text}
    return _item(index, part, "completed" if whole else "incomplete") | content


def _text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


WRITER = Writer(stream, plain, error)
