"""The items of an OpenAI Responses reply.

They stream in pieces, and then come again, whole, in the last event. The whole items fill in what
was not streamed, and must agree with what was.
"""

from collections import defaultdict, deque

from harness.system.text import parsed
from harness.verdict import Ending
from harness.wire.draft import COPY_DIFFERS, Draft, DraftCall, Mark
from harness.wire.fields import (
    Json,
    excerpt,
    field,
    json_text,
    objects,
)
from harness.wire.pieces import whole_characters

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


def is_commentary(item: Json) -> bool:
    """As in the SDK's parser, any phase but the final answer is not a part of the answer."""
    return item.get("phase") not in (None, "", "final_answer")


def start_call(item: Json, draft: Draft) -> DraftCall:
    call = draft.start_call(field(item, "name", str), field(item, "call_id", str), "")
    call.unstreamed, call.free_text = arguments_of(item), item["type"] == "custom_tool_call"
    return call


def arguments_of(whole: Json) -> str:
    return json_text(whole.get("arguments", whole.get("input")))


def read_output(output: list[Json], completed: bool, draft: Draft) -> None:
    added, done = (draft.notes.get(stage, {}) for stage in ("added", "done"))
    # Some servers leave the last event's list empty.
    final = dict(enumerate(output)) or added | done
    # A proxy may pass a field on in one copy of an item, and drop it from another.
    output = [_with_phase(item, done.get(at), added.get(at)) for at, item in final.items()]
    _read_whole_text([item for item in output if item.get("type") == "message"], draft)
    if output:
        _read_whole_calls([item for item in output if item.get("type") in CALL_ITEMS], draft)
        for item in output:
            if item.get("type") != "message" or is_commentary(item):
                draft.is_reasoning = item.get("type") in ("reasoning", "message")
    if completed:
        cut_short = [item for item in done.values() if item.get("status") == "incomplete"]
        _look_for_unfinished([*output, *cut_short], draft)
        _look_for_unanswered([*output, *(added | done).values()], draft)


def _with_phase(item: Json, *earlier: Json | None) -> Json:
    copies = (copy for copy in (item, *earlier) if copy and copy.get("id") == item.get("id"))
    return item | {"phase": next((copy["phase"] for copy in copies if copy.get("phase")), None)}


def _read_whole_text(messages: list[Json], draft: Draft) -> None:
    parts = [(is_commentary(item), part) for item in messages for part in objects(item, "content")]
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
        call = same.popleft() if same else start_call(item, draft)
        streamed, stated = str(call.arguments), arguments_of(item)
        if (value := parsed(streamed)) is None or value != parsed(stated):
            draft.add_arguments(call, _missing(streamed, stated, draft))
    if any(unmatched.values()):
        draft.doubt(Ending.error, "A tool call was streamed, but the final copy does not have it.")


def _look_for_unfinished(items: list[Json], draft: Draft) -> None:
    for item in items:
        is_content = item.get("type") in ("message", *CALL_ITEMS) and not is_commentary(item)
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
