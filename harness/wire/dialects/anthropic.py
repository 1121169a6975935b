"""Anthropic Messages."""

from harness.verdict import Ending
from harness.wire.dialect import Dialect, Route, chat
from harness.wire.draft import SECOND_REPLY, Draft
from harness.wire.fields import BadStream, Json, count, field, json_text, objects

REASONS = {
    "end_turn": Ending.complete,
    "stop_sequence": Ending.complete,
    "tool_use": Ending.complete,
    "max_tokens": Ending.length,
    "model_context_window_exceeded": Ending.length,
    "refusal": Ending.refused,
    "pause_turn": Ending.paused,
    "compaction": Ending.paused,
    "server_timeout": Ending.paused,
    "schema_enforcement_failed": Ending.error,
}


def recognises(event: Json) -> bool:
    kind = event.get("type")
    return isinstance(kind, str) and kind.startswith(("message", "content_block_"))


def read(event: Json, draft: Draft) -> None:
    kind = field(event, "type", str)
    if kind == "content_block_delta":
        _read_delta(event, draft)
    elif kind == "content_block_start":
        _start_block(field(event, "index", int), field(event, "content_block", dict), draft)
    elif kind == "content_block_stop":
        _stop_block(field(event, "index", int), field(event, "incomplete", bool), draft)
    elif kind == "message_start":
        _start_message(field(event, "message", dict), draft)
    elif kind == "message_delta":
        _read_reason(field(event, "delta", dict), event.get("usage"), draft)
    elif kind == "message_stop":
        draft.closed = True
    elif kind == "message":  # a plain body
        _start_message(event, draft)
        draft.closed = True
    elif not kind:
        raise BadStream("An event is unreadable: it has no 'type'.")


def _start_message(message: Json, draft: Draft) -> None:
    draft.open()
    # This field says that a block may be withdrawn at its end, so none is passed on before that.
    draft.notes["may_withdraw"] = message.get("incomplete_content") is not None
    for index, block in enumerate(objects(message, "content")):
        _start_block(index, block, draft)
        _stop_block(index, False, draft)
    if message.get("stop_reason") is not None:
        _read_reason(message, message.get("usage"), draft)


def _start_block(index: int, block: Json, draft: Draft) -> None:
    kind = field(block, "type", str)
    # A block can be taken back only if its content is not mixed with another's.
    blocks = draft.notes.setdefault("open_blocks", set())
    draft.notes["withdrawable"] = None if blocks else (index, draft.mark())
    blocks.add(index)
    if draft.notes.get("may_withdraw"):
        draft.held_from = draft.mark()
    draft.slots[index] = None  # A server's own tools stream JSON too, and are not ours to run.
    if kind != "text":
        draft.is_reasoning = kind.endswith("thinking")
    if kind in ("text", "tool_use"):
        # A gateway that retries may drop the second `message_start`, but the indexes start over.
        if (kinds := draft.notes.setdefault("kinds", {})).get(index) == kind:
            raise BadStream(SECOND_REPLY)
        kinds[index], draft.open_parts[index] = kind, f"block {index}, which never ends"
    if kind == "text":
        draft.add_text(field(block, "text", str))
    elif kind == "tool_use":
        call = draft.start_call(field(block, "name", str), field(block, "id", str), "")
        call.unstreamed = json_text(block.get("input")) or "{}"
        draft.slots[index] = call


def _read_delta(event: Json, draft: Draft) -> None:
    delta = field(event, "delta", dict)
    kind, index = field(delta, "type", str), field(event, "index", int)
    if index not in draft.open_parts and index in draft.notes.get("kinds", ()):
        draft.doubt(Ending.error, f"More content came for block {index} after its end.")
    if kind == "text_delta":
        draft.add_text(field(delta, "text", str))
    elif kind == "input_json_delta":
        if index not in draft.slots:
            raise BadStream("Arguments came for a tool call that never began.")
        if call := draft.slots[index]:
            draft.add_arguments(call, field(delta, "partial_json", str))
    elif not kind:
        raise BadStream("An event is unreadable: its delta has no 'type'.")


def _stop_block(index: int, incomplete: bool, draft: Draft) -> None:
    draft.notes.get("open_blocks", set()).discard(index)
    draft.open_parts.pop(index, None)
    began, mark = draft.notes.pop("withdrawable", None) or (None, None)
    draft.held_from = None
    if not incomplete:
        # Only now does "no arguments" mean {}. Before the stop, it means that they were cut off.
        if call := draft.slots.get(index):
            draft.add_whole_arguments(call, call.unstreamed)
    elif mark and began == index:  # The reply stopped, or another model writes this block again.
        draft.withdraw(mark)
        draft.slots.pop(index, None)
        draft.notes.get("kinds", {}).pop(index, None)
    else:
        draft.doubt(Ending.error, f"Block {index} is marked incomplete, and cannot be left out.")


def _read_reason(source: Json, usage: object, draft: Draft) -> None:
    draft.output_tokens = count(usage, "output_tokens")
    if reason := field(source, "stop_reason", str):
        draft.end(reason, REASONS.get(reason, Ending.unknown))


def _headers(key: str, host: str) -> dict[str, str]:
    # Its SDK has used both headers for the key, and compatible servers know only one.
    keys = {"x-api-key": key, "Authorization": f"Bearer {key}"} if key else {}
    return {"anthropic-version": "2023-06-01", **keys}


DIALECT = Dialect(
    order=3,
    recognises=recognises,
    read=read,
    terminal="message_stop",
    proof='a stop_reason of "end_turn", "stop_sequence" or "tool_use"',
    route=Route("/v1", "/messages", ("/messages",), versioned=r"/v\d\w*$"),
    body=lambda model, prompt: chat(model, prompt) | {"max_tokens": 4096},  # It demands a cap.
    cap_field={"": "max_tokens"},
    schema_fields=("output_config.format.schema", "output_format.schema"),
    beside_schema={"output_config": {"format": {"type": "json_schema"}}},
    headers=_headers,
)
