"""Write Gemini's generateContent."""

from collections.abc import Iterator

from harness.endpoint.practice.writer import MODEL, NEW_REASON, OVERLOADED, Outgoing, Writer, encode
from harness.wire.fields import Json

REASONS = {"complete": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY", "unknown": NEW_REASON}
ERRORS = {404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def stream(reply: Outgoing) -> Iterator[bytes]:
    contents = [*({"text": piece} for piece in reply.pieces), *_calls(reply)]
    yield from (_event(_response([content])) for content in contents)
    if reply.end in ("error", "failed"):
        yield encode(error(503, OVERLOADED)) + b"\n"  # With no `data:`, as Gemini sends it.
    elif reply.end != "cut":
        yield _event(_last([{"text": ""}], reply))


def plain(reply: Outgoing) -> Json:
    text, calls = "".join(reply.pieces), _calls(reply)
    return _last([{"text": text}, *calls] if text or not calls else calls, reply)


def error(status: int, message: str) -> Json:
    name = ERRORS.get(status, "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT")
    return {"error": {"code": status, "message": message, "status": name}}


def _event(value: Json) -> bytes:
    return b"data: %b\r\n\r\n" % encode(value)


def _response(content: list[Json], **ending: str) -> Json:
    candidate = {"content": {"parts": content, "role": "model"}, "index": 0, **ending}
    return {"candidates": [candidate], "modelVersion": MODEL}


def _last(content: list[Json], reply: Outgoing) -> Json:
    read, wrote = reply.input_tokens, reply.tokens
    usage = {
        "promptTokenCount": read,
        "candidatesTokenCount": wrote,
        "totalTokenCount": read + wrote,
    }
    return _response(content, finishReason=REASONS[reply.end]) | {"usageMetadata": usage}


def _calls(reply: Outgoing) -> list[Json]:
    return [{"functionCall": {"name": name, "args": args}} for name, args in reply.whole_calls]


WRITER = Writer(
    stream,
    plain,
    error,
    streams=lambda path, body: not path.endswith(":generateContent"),
    faults=("filter", "unknown"),
)
