"""OpenAI Responses. The JSON's `type` names the event, since some servers omit `event:` lines."""

from harness.verdict import Ending
from harness.wire.completeness import CAPPED
from harness.wire.dialect import Dialect, Route
from harness.wire.draft import Draft
from harness.wire.fields import (
    BadStream,
    Json,
    count,
    field,
    objects,
    provider_error,
)
from harness.wire.response_items import (
    CALL_ITEMS,
    arguments_of,
    is_commentary,
    read_output,
    start_call,
)

REASONS = {  # a status, or the reason that comes with the status `incomplete`
    "completed": Ending.complete,
    "max_output_tokens": Ending.length,
    "max_messages": Ending.length,
    "reasoning_deadline_exceeded": Ending.length,
    "content_filter": Ending.filtered,
    "steered": Ending.paused,
    "queued": Ending.paused,
    "in_progress": Ending.paused,
    "failed": Ending.error,
    "cancelled": Ending.error,
}
LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "response.cancelled")
CALL_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")
CALLS_DONE = ("response.function_call_arguments.done", "response.custom_tool_call_input.done")


def recognises(event: Json) -> bool:
    kind = event.get("type")
    return _is_plain(event) or (isinstance(kind, str) and kind.startswith("response."))


def _is_plain(event: Json) -> bool:
    return event.get("object") == "response" or ("output" in event and "status" in event)


def read(event: Json, draft: Draft) -> None:
    kind, index = field(event, "type", str), field(event, "output_index", int)
    if kind == "response.output_text.delta":
        if not is_commentary(draft.notes.get("added", {}).get(index, {})):
            draft.add_text(field(event, "delta", str))
    elif kind == "response.refusal.delta":
        draft.add_refusal(field(event, "delta", str))
    elif kind in CALL_DELTAS:
        if (call := draft.slots.get(index)) is None:
            raise BadStream("Arguments came for a tool call that never began.")
        draft.add_arguments(call, field(event, "delta", str))
    elif kind in CALLS_DONE:
        if call := draft.slots.get(index):
            draft.add_whole_arguments(call, arguments_of(event))
    elif kind in ("response.output_item.added", "response.output_item.done"):
        _read_item(field(event, "item", dict), index, kind.rpartition(".")[2], draft)
    elif kind == "response.created":
        draft.open()
    elif kind in LAST_EVENTS:
        _read_last(field(event, "response", dict), kind.removeprefix("response."), draft)
    elif _is_plain(event):
        _read_last(event, field(event, "status", str), draft)
    elif not kind:
        raise BadStream("An event is unreadable: it has no 'type'.")


def _read_item(item: Json, index: int, stage: str, draft: Draft) -> None:
    draft.notes.setdefault(stage, {})[index] = item
    if item.get("type") in CALL_ITEMS:
        call = draft.slots.get(index)
        if stage == "added" or call is None:
            call = draft.slots[index] = start_call(item, draft)
        if stage == "done":
            draft.add_whole_arguments(call, arguments_of(item))


def _read_last(response: Json, event_says: str, draft: Draft) -> None:
    status = field(response, "status", str) if event_says == "completed" else event_says
    reason = status or event_says
    if REASONS.get(reason) is not Ending.error:
        reason = field(field(response, "incomplete_details", dict), "reason", str) or reason
    draft.output_tokens = count(response.get("usage"), "output_tokens")
    # Ollama says `completed` of a reply that it capped. Only the count shows it.
    if (cap := count(response, "max_output_tokens")) and (draft.output_tokens or 0) >= cap:
        draft.doubt(Ending.length, CAPPED.format(cap))
    if not draft.closed:
        read_output(objects(response, "output"), reason == "completed", draft)
    if response.get("error"):
        draft.reason = reason
        raise provider_error(response)
    if reason:
        draft.end(reason, REASONS.get(reason, Ending.unknown))
    draft.closed = True


DIALECT = Dialect(
    order=2,
    recognises=recognises,
    read=read,
    terminal="response.completed",
    proof="a response.completed event",
    route=Route("/v1", "/responses", ("/responses",), versioned=".", sdk_base="/v1", azure=""),
    body=lambda model, prompt: {"model": model, "input": prompt, "stream": True},
    cap_field={"": "max_output_tokens"},
    schema_fields=("text.format.schema",),
    beside_schema={"text": {"format": {"type": "json_schema", "name": "reply", "strict": True}}},
)
