"""OpenAI Responses. The JSON's `type` names the event, since some servers omit `event:` lines."""

from harness.verdict import Ending
from harness.wire.dialect import Dialect, Route
from harness.wire.draft import Draft
from harness.wire.fields import BadStream, Json, count, field, json_text, objects, provider_error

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
CALL_ITEMS = ("function_call", "custom_tool_call")
CALL_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")


def recognises(event: Json) -> bool:
    kind = event.get("type")
    return _is_plain(event) or (isinstance(kind, str) and kind.startswith("response."))


def _is_plain(event: Json) -> bool:
    return event.get("object") == "response" or ("output" in event and "status" in event)


def read(event: Json, draft: Draft) -> None:
    kind = field(event, "type", str)
    if kind == "response.output_text.delta":
        draft.add_text(field(event, "delta", str))
    elif kind == "response.refusal.delta":
        draft.add_refusal(field(event, "delta", str))
    elif kind in CALL_DELTAS:
        call = draft.slots.get(field(event, "output_index", int))
        if call is None:
            raise BadStream("Arguments came for a tool call that never began.")
        draft.add_arguments(call, field(event, "delta", str))
    elif kind in ("response.output_item.added", "response.output_item.done"):
        _read_item(event, draft)
    elif kind == "response.created":
        draft.open()
    elif kind in LAST_EVENTS:
        _read_last(field(event, "response", dict), kind.removeprefix("response."), draft)
    elif _is_plain(event):
        _read_last(event, field(event, "status", str), draft)
    elif not kind:
        raise BadStream("An event is unreadable: it has no 'type'.")


def _read_item(event: Json, draft: Draft) -> None:
    item, index = field(event, "item", dict), field(event, "output_index", int)
    if item.get("type") not in CALL_ITEMS:
        return
    name, call_id, arguments = _call(item)
    added = event["type"].endswith(".added")
    call = draft.slots.get(index)
    if added or call is None:
        call = draft.slots[index] = draft.start_call(name, call_id, "")
    if not added and not call.arguments.parts:  # Some servers send the arguments only whole.
        draft.add_arguments(call, arguments)


def _call(item: Json) -> tuple[str, str, str]:
    arguments = json_text(item.get("arguments", item.get("input")))
    return field(item, "name", str), field(item, "call_id", str), arguments


def _read_last(response: Json, event_says: str, draft: Draft) -> None:
    _read_unstreamed(objects(response, "output"), draft)
    used = draft.output_tokens = count(response.get("usage"), "output_tokens")
    cap = count(response, "max_output_tokens")
    status = field(response, "status", str) if event_says == "completed" else event_says
    details = field(response, "incomplete_details", dict)
    reason = status or event_says
    if REASONS.get(reason) is not Ending.error:
        reason = field(details, "reason", str) or reason
    if response.get("error"):
        draft.end(reason, Ending.error, str(provider_error(response)))
    elif reason == "completed" and used and cap and used >= cap:
        # Ollama says `completed` of a reply that it capped. Only the count shows it.
        why = f"The provider says 'completed', but the reply used all {cap} tokens of its cap."
        draft.end(reason, Ending.length, why)
    elif reason:
        draft.end(reason, REASONS.get(reason, Ending.unknown))
    draft.closed = True


def _read_unstreamed(output: list[Json], draft: Draft) -> None:
    """Take text, refusals and tool calls from the final response, if none were streamed."""
    had_text, had_refusal, had_calls = map(
        bool, (draft.text.parts, draft.refusal.parts, draft.calls)
    )
    for item in output:
        if item.get("type") in CALL_ITEMS and not had_calls:
            draft.start_call(*_call(item))
        elif item.get("type") == "message":
            for part in objects(item, "content"):
                draft.add_text("" if had_text else field(part, "text", str))
                draft.add_refusal("" if had_refusal else field(part, "refusal", str))


DIALECT = Dialect(
    order=2,
    recognises=recognises,
    read=read,
    terminal="response.completed",
    proof="a response.completed event",
    route=Route("/v1", "/responses", ("/responses",), versioned=".", sdk_base="/v1"),
    body=lambda model, prompt: {"model": model, "input": prompt, "stream": True},
    cap_field={"": "max_output_tokens"},
)
