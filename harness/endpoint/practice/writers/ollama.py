"""Write Ollama's native API."""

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

HEAD = {"model": MODEL, "created_at": "2023-11-14T22:13:20Z"}
REASONS = {"complete": "stop", "length": "length"}


def stream(parts: list[Part], end: End, form: Form) -> Iterator[bytes]:
    for part in parts:
        if part.tool is None:
            yield from (_line(_message(piece, [], form)) for piece in part.pieces)
        elif call := _calls([part]):
            yield _line(_message("", call, form))
    if end in ("error", "failed"):
        yield _line(error(500, OVERLOADED))
    elif end != "cut":
        yield _line(_message("", [], form) | _done(parts, end))


def plain(parts: list[Part], end: End, form: Form) -> Json:
    return _message(text_of(parts), _calls(parts), form) | _done(parts, end)


def error(status: int, message: str) -> Json:
    return {"error": message}


def _line(value: Json) -> bytes:
    return encode(value) + b"\n"


def _message(text: str, calls: list[Json], form: Form) -> Json:
    tools = {"tool_calls": calls} if calls else {}
    if form.generate:
        return HEAD | {"response": text, **tools, "done": False}
    return HEAD | {"message": {"role": "assistant", "content": text, **tools}, "done": False}


def _done(parts: list[Part], end: End) -> Json:
    counts = {"prompt_eval_count": 1, "eval_count": tokens(parts)}
    return {"done": True, "done_reason": REASONS[end], **counts}


def _calls(parts: list[Part]) -> list[Json]:
    return [
        {"function": {"name": part.tool, "arguments": arguments}}
        for part in parts
        if part.tool and (arguments := part.as_object()) is not None
    ]
