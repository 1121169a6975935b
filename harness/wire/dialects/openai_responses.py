"""OpenAI Responses. The JSON's `type` names the event, since some servers omit `event:` lines.

A reply's items stream in pieces, and then come again, whole, in the last event. The whole items
fill in what was not streamed, and must agree with what was.
"""

from collections import defaultdict, deque

from harness.system.text import parsed
from harness.verdict import Ending
from harness.wire.completeness import CAPPED
from harness.wire.dialect import Dialect, Route
from harness.wire.draft import COPY_DIFFERS, Draft, DraftCall, Mark, whole_characters
from harness.wire.fields import (
    BadStream,
    Json,
    count,
    excerpt,
    field,
    json_text,
    objects,
    provider_error,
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
CALL_ITEMS = ("function_call", "custom_tool_call")
# These wait for the client, and so does any other item that has a `call_id` and no answer...
CLIENT_ITEMS = (
    "mcp_approval_request",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
)
HOSTED_ITEMS = ("clock_call", "program")  # ...except these, which the server always runs.


def recognises(event: Json) -> bool:
    kind = event.get("type")
    return _is_plain(event) or (isinstance(kind, str) and kind.startswith("response."))


def _is_plain(event: Json) -> bool:
    return event.get("object") == "response" or ("output" in event and "status" in event)


def read(event: Json, draft: Draft) -> None:
    kind, index = field(event, "type", str), field(event, "output_index", int)
    if kind == "response.output_text.delta":
        if not _is_commentary(draft.notes.get("added", {}).get(index, {})):
            draft.add_text(field(event, "delta", str))
    elif kind == "response.refusal.delta":
        draft.add_refusal(field(event, "delta", str))
    elif kind in CALL_DELTAS:
        if (call := draft.slots.get(index)) is None:
            raise BadStream("Arguments came for a tool call that never began.")
        draft.add_arguments(call, field(event, "delta", str))
    elif kind in CALLS_DONE:
        if call := draft.slots.get(index):
            draft.add_whole_arguments(call, _arguments_of(event))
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
            call = draft.slots[index] = _start_call(item, draft)
        if stage == "done":
            draft.add_whole_arguments(call, _arguments_of(item))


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
        _read_output(objects(response, "output"), reason == "completed", draft)
    if response.get("error"):
        draft.reason = reason
        raise provider_error(response)
    if reason:
        draft.end(reason, REASONS.get(reason, Ending.unknown))
    draft.closed = True


def _read_output(output: list[Json], completed: bool, draft: Draft) -> None:
    added, done = (draft.notes.get(stage, {}) for stage in ("added", "done"))
    # Some servers leave the last event's list empty.
    final = dict(enumerate(output)) or added | done
    # A proxy may pass a field on in one copy of an item, and drop it from another.
    output = [_with_phase(item, done.get(at), added.get(at)) for at, item in final.items()]
    _read_whole_text([item for item in output if item.get("type") == "message"], draft)
    if output:
        _read_whole_calls([item for item in output if item.get("type") in CALL_ITEMS], draft)
        for item in output:
            if item.get("type") != "message" or _is_commentary(item):
                draft.is_reasoning = item.get("type") in ("reasoning", "message")
    if completed:
        cut_short = [item for item in done.values() if item.get("status") == "incomplete"]
        _look_for_unfinished([*output, *cut_short], draft)
        _look_for_unanswered([*output, *(added | done).values()], draft)


def _is_commentary(item: Json) -> bool:
    """As in the SDK's parser, any phase but the final answer is not a part of the answer."""
    return item.get("phase") not in (None, "", "final_answer")


def _start_call(item: Json, draft: Draft) -> DraftCall:
    call = draft.start_call(field(item, "name", str), field(item, "call_id", str), "")
    call.unstreamed, call.free_text = _arguments_of(item), item["type"] == "custom_tool_call"
    return call


def _arguments_of(whole: Json) -> str:
    return json_text(whole.get("arguments", whole.get("input")))


def _with_phase(item: Json, *earlier: Json | None) -> Json:
    copies = (copy for copy in (item, *earlier) if copy and copy.get("id") == item.get("id"))
    return item | {"phase": next((copy["phase"] for copy in copies if copy.get("phase")), None)}


def _read_whole_text(messages: list[Json], draft: Draft) -> None:
    parts = [(_is_commentary(item), part) for item in messages for part in objects(item, "content")]
    if not draft.refusal.parts:
        draft.add_refusal("".join(field(part, "refusal", str) for _, part in parts))
    answer = "".join(field(part, "text", str) for commentary, part in parts if not commentary)
    if any(commentary for commentary, _ in parts) and not answer.startswith(str(draft.text)):
        calls = draft.tool_calls()  # The phase came too late to keep the commentary out.
        draft.withdraw(Mark())
        for call in calls:
            draft.start_call(call.name, call.id, call.arguments)
    draft.add_whole_text(answer, may_add=True)


def _read_whole_calls(items: list[Json], draft: Draft) -> None:
    unmatched: dict[tuple[str | None, str], deque[DraftCall]] = defaultdict(deque)
    final_ids = {field(item, "call_id", str) for item in items}
    for call in draft.calls:  # Some servers give a call a new id at the end, so its name must do.
        unmatched[call.id if call.id in final_ids else None, call.name].append(call)
    for item in items:
        name = field(item, "name", str)
        same = unmatched[field(item, "call_id", str), name] or unmatched[None, name]
        call = same.popleft() if same else _start_call(item, draft)
        streamed, stated = str(call.arguments), _arguments_of(item)
        if (value := parsed(streamed)) is None or value != parsed(stated):
            draft.add_arguments(call, _missing(streamed, stated, draft))
    if any(unmatched.values()):
        draft.doubt(Ending.error, "A tool call was streamed, but the final copy does not have it.")


def _look_for_unfinished(items: list[Json], draft: Draft) -> None:
    for item in items:
        is_content = item.get("type") in ("message", *CALL_ITEMS) and not _is_commentary(item)
        if is_content and item.get("status") in ("incomplete", "in_progress"):
            draft.doubt(Ending.error, f"A {item['type']} item has the status {item['status']!r}.")


def _look_for_unanswered(items: list[Json], draft: Draft) -> None:
    """A response is `completed` even if it waits for the client."""
    answered = {
        field(item, "call_id", str) or field(item, "approval_request_id", str)
        for item in items
        if field(item, "type", str).endswith(("_output", "_response"))
    } - {""}
    for call in draft.calls:
        call.answered = call.id in answered
    for item in filter(_is_for_the_client, items):
        if (field(item, "call_id", str) or field(item, "id", str)) not in answered:
            kind = excerpt(field(item, "type", str))
            draft.doubt(Ending.paused, f"The reply waits for your answer to its {kind} item.")


def _is_for_the_client(item: Json) -> bool:
    kind = item.get("type")
    if kind in (*CALL_ITEMS, *HOSTED_ITEMS) or item.get("execution") == "server":
        return False
    return kind in CLIENT_ITEMS or item.get("execution") == "client" or bool(item.get("call_id"))


def _missing(streamed: str, stated: str, draft: Draft) -> str:
    """What the whole item has beyond its pieces. Some servers send content only whole."""
    stated = whole_characters(stated)
    if stated.startswith(streamed):
        return stated[len(streamed) :]
    if stated and stated.strip() != streamed.strip():
        draft.doubt(Ending.error, COPY_DIFFERS)
    return ""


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
