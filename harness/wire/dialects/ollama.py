"""Ollama's own API, /api/chat and /api/generate: one JSON object on each line."""

from harness.verdict import Ending
from harness.wire.dialect import Dialect, Route
from harness.wire.draft import Draft
from harness.wire.fields import BadStream, Json, count, excerpt, field, json_text, objects

REASONS = {
    "stop": Ending.complete,
    "length": Ending.length,
    "load": Ending.unknown,  # The model was loaded or unloaded, and generated nothing.
    "unload": Ending.unknown,
}


def recognises(event: Json) -> bool:
    if "done" not in event:
        return isinstance(event.get("message"), dict) and "type" not in event
    return not {"message", "response", "model", "done_reason"}.isdisjoint(event)


def read(event: Json, draft: Draft) -> None:
    if "done" not in event and not recognises(event):
        raise BadStream(f"A line is not an Ollama response: {excerpt(json_text(event))}.")
    message = field(event, "message", dict)
    draft.add_text(field(message, "content", str) or field(event, "response", str))
    for call in objects(message, "tool_calls"):
        function = field(call, "function", dict)
        arguments = json_text(function.get("arguments")) or "{}"
        draft.start_call(field(function, "name", str), field(call, "id", str), arguments)
    if field(event, "done", bool):
        draft.output_tokens = count(event, "eval_count")
        if reason := field(event, "done_reason", str):
            draft.end(reason, REASONS.get(reason, Ending.unknown))
        draft.closed = True


DIALECT = Dialect(
    order=5,
    recognises=recognises,
    read=read,
    terminal='"done": true',
    proof='a done_reason of "stop"',
    route=Route("/api", "/chat", ("/api/chat", "/api/generate"), dropped="/v1"),
    other_bodies={
        "/api/generate": lambda model, prompt: {"model": model, "prompt": prompt, "stream": True}
    },
    cap_field={"": "options.num_predict"},
    schema_fields=("format",),
)
