"""Write Gemini's generateContent."""

from collections.abc import Iterator

from harness.endpoint.practice.parts import (
    MODEL,
    OVERLOADED,
    End,
    Form,
    Json,
    Part,
    encode,
    text_of,
    tokens,
)

REASONS = {"complete": "STOP", "length": "MAX_TOKENS"}
ERRORS = {404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def stream(parts: list[Part], end: End, form: Form) -> Iterator[bytes]:
    for part in parts:
        if part.tool is None:
            yield from (_event(_response([{"text": piece}])) for piece in part.pieces)
        elif call := _calls([part]):
            yield _event(_response(call))
    if end in ("error", "failed"):
        yield encode(error(503, OVERLOADED)) + b"\n"  # With no `data:`, as Gemini sends it.
    elif end != "cut":
        yield _event(_last([{"text": ""}], parts, end))


def plain(parts: list[Part], end: End, form: Form) -> Json:
    text, calls = text_of(parts), _calls(parts)
    return _last([{"text": text}, *calls] if text or not calls else calls, parts, end)


def error(status: int, message: str) -> Json:
    name = ERRORS.get(status, "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT")
    return {"error": {"code": status, "message": message, "status": name}}


def _event(value: Json) -> bytes:
    return b"data: %b\r\n\r\n" % encode(value)


def _response(content: list[Json], **ending: str) -> Json:
    candidate = {"content": {"parts": content, "role": "model"}, "index": 0, **ending}
    return {"candidates": [candidate], "modelVersion": MODEL}


def _last(content: list[Json], parts: list[Part], end: End) -> Json:
    count = tokens(parts)
    usage = {"promptTokenCount": 1, "candidatesTokenCount": count, "totalTokenCount": count + 1}
    return _response(content, finishReason=REASONS[end]) | {"usageMetadata": usage}


def _calls(parts: list[Part]) -> list[Json]:
    return [
        {"functionCall": {"name": part.tool, "args": arguments}}
        for part in parts
        if part.tool and (arguments := part.as_object()) is not None
    ]
