"""Write Ollama's native API."""

from collections.abc import Iterator

from harness.endpoint.practice.writer import MODEL, NEW_REASON, OVERLOADED, Outgoing, Writer, encode
from harness.wire.fields import Json

HEAD = {"model": MODEL, "created_at": "2023-11-14T22:13:20Z"}
REASONS = {"complete": "stop", "length": "length", "unknown": NEW_REASON}


def stream(reply: Outgoing) -> Iterator[bytes]:
    yield from (_line(_message(piece, [], reply)) for piece in reply.pieces)
    yield from (_line(_message("", [call], reply)) for call in _calls(reply))
    if reply.end in ("error", "failed"):
        yield _line(error(500, OVERLOADED))
    elif reply.end != "cut":
        yield _line(_message("", [], reply) | _done(reply))


def plain(reply: Outgoing) -> Json:
    return _message("".join(reply.pieces), _calls(reply), reply) | _done(reply)


def error(status: int, message: str) -> Json:
    return {"error": message}


def _line(value: Json) -> bytes:
    return encode(value) + b"\n"


def _message(text: str, calls: list[Json], reply: Outgoing) -> Json:
    tools = {"tool_calls": calls} if calls else {}
    if reply.form.variant:
        return HEAD | {"response": text, **tools, "done": False}
    return HEAD | {"message": {"role": "assistant", "content": text, **tools}, "done": False}


def _done(reply: Outgoing) -> Json:
    counts = {"prompt_eval_count": reply.input_tokens, "eval_count": reply.tokens}
    return {"done": True, "done_reason": REASONS[reply.end], **counts}


def _calls(reply: Outgoing) -> list[Json]:
    return [
        {"function": {"index": index, "name": name, "arguments": args}}
        for index, (name, args) in enumerate(reply.whole_calls)
    ]


WRITER = Writer(
    stream,
    plain,
    error,
    streams=lambda path, body: body.get("stream", True),
    content_type="application/x-ndjson",
    variants={"/api/generate": "response"},
    faults=("unknown",),
)
