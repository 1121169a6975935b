"""Ollama's own API, /api/chat and /api/generate: one JSON object on each line."""

from harness.verdict import Ending
from harness.wire.dialect import Dialect, Route
from harness.wire.draft import SECOND_REPLY, Draft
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
    if message.get("thinking") or event.get("thinking"):
        draft.is_reasoning = True
    for position, call in enumerate(objects(message, "tool_calls")):
        function = field(call, "function", dict)
        arguments = json_text(function.get("arguments")) or "{}"
        made = draft.start_call(field(function, "name", str), field(call, "id", str), arguments)
        made.place = field(function, "index", int) or position
    if field(event, "done", bool):
        draft.output_tokens = count(event, "eval_count")
        if reason := field(event, "done_reason", str):
            draft.end(reason, REASONS.get(reason, Ending.unknown))
        draft.closed = True


def _finish(draft: Draft) -> None:
    """Nothing here opens a reply or names it. But a piece is at least one token, so pieces beyond
    the count, which come again later, are a first attempt that a gateway retried."""
    parts = draft.text.parts
    extra = len(parts) - (draft.output_tokens or len(parts))
    if extra > 0 and "".join(parts[:extra]) in "".join(parts[extra:]):
        draft.doubt(Ending.error, SECOND_REPLY)


DIALECT = Dialect(
    order=5,
    recognises=recognises,
    read=read,
    finish=_finish,
    terminal='"done": true',
    proof='a done_reason of "stop"',
    route=Route("/api", "/chat", ("/api/chat", "/api/generate"), dropped="/v1"),
    other_bodies={
        "/api/generate": lambda model, prompt: {"model": model, "prompt": prompt, "stream": True}
    },
    cap_field={"": "options.num_predict"},
    schema_fields=("format",),
)
