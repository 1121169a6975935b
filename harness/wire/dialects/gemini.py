"""Gemini. It has no terminal event, and can say STOP early: a STOP counts only if it is last."""

from harness.verdict import Ending
from harness.wire.dialect import Dialect, Route
from harness.wire.draft import NO_ARGUMENTS, Draft
from harness.wire.fields import BadStream, Json, count, excerpt, field, json_text, objects
from harness.wire.partial_args import PartialArguments
from harness.wire.seams import look_for_a_second_reply, note_chunk

REASONS = {
    "STOP": Ending.complete,
    "MAX_TOKENS": Ending.length,
    "SAFETY": Ending.filtered,
    "RECITATION": Ending.filtered,
    "LANGUAGE": Ending.filtered,
    "BLOCKLIST": Ending.filtered,
    "PROHIBITED_CONTENT": Ending.filtered,
    "SPII": Ending.filtered,
    "IMAGE_SAFETY": Ending.filtered,
    "IMAGE_PROHIBITED_CONTENT": Ending.filtered,
    "IMAGE_RECITATION": Ending.filtered,
    "ESCALATION": Ending.filtered,
    "MODEL_ARMOR": Ending.filtered,
    "PUP_LIMITED_DISABLED": Ending.filtered,
    "CONTINUATION": Ending.paused,
    "MALFORMED_FUNCTION_CALL": Ending.error,
    "MALFORMED_RESPONSE": Ending.error,
    "UNEXPECTED_TOOL_CALL": Ending.error,
    "TOO_MANY_TOOL_CALLS": Ending.error,
    "MISSING_THOUGHT_SIGNATURE": Ending.error,
    "NO_IMAGE": Ending.error,
    "IMAGE_OTHER": Ending.error,
    "OTHER": Ending.error,
    "FINISH_REASON_UNSPECIFIED": Ending.error,
}
METHODS = (":streamGenerateContent", ":generateContent")
KEYS = {"candidates", "promptFeedback", "usageMetadata", "modelVersion", "responseId"}


def recognises(event: Json) -> bool:
    return not KEYS.isdisjoint(event)


def read(event: Json, draft: Draft) -> None:
    if not recognises(event):
        raise BadStream(f"An event is not a Gemini response: {excerpt(json_text(event))}.")
    note_chunk(event.get("responseId"), True, draft)
    if count(event.get("usageMetadata"), "thoughtsTokenCount") and draft.is_reasoning is None:
        draft.is_reasoning = True  # The thoughts themselves are sent only on request.
    if tokens := count(event.get("usageMetadata"), "candidatesTokenCount"):
        draft.output_tokens = tokens
    if blocked := field(field(event, "promptFeedback", dict), "blockReason", str):
        draft.end(blocked, Ending.filtered, f"The prompt was blocked: {excerpt(blocked)}.")
    for candidate in objects(event, "candidates"):
        parts = objects(field(candidate, "content", dict), "parts")
        reason = field(candidate, "finishReason", str)
        if index := field(candidate, "index", int):
            has_content = any(part.get("text") or part.get("functionCall") for part in parts)
            draft.note_other_choice(index, has_content=has_content, finished=bool(reason))
            continue
        for part in parts:
            _read_part(part, draft)
        if reason:
            draft.end(reason, REASONS.get(reason, Ending.unknown))


def _read_part(part: Json, draft: Draft) -> None:
    if any(value for key, value in part.items() if key != "thoughtSignature"):
        draft.go_on()  # Thoughts and executed code are not text, but they show that more is due.
        if "text" not in part or part.get("thought"):
            draft.is_reasoning = field(part, "thought", bool)
    if part.get("functionCall") is not None:
        _read_call(field(part, "functionCall", dict), draft)
    elif not field(part, "thought", bool):
        draft.add_text(field(part, "text", str))


def _read_call(piece: Json, draft: Draft) -> None:
    """A call is one part, or goes on until a part that lacks `willContinue`, even an empty one."""
    name, call_id = field(piece, "name", str), field(piece, "id", str)
    call, arguments = draft.notes.pop("open_call", (None, PartialArguments()))
    draft.open_parts.clear()
    if call and (name not in ("", call.name) or call_id not in ("", call.id or call_id)):
        raise BadStream("A tool call began before the one before it had ended.")
    if not (call or piece):
        return
    if not (isinstance(args := piece.get("args"), str) and args.strip() in NO_ARGUMENTS):
        arguments.update(field(piece, "args", dict))
    for value in objects(piece, "partialArgs"):
        arguments.add(value)
    goes_on = field(piece, "willContinue", bool) or arguments.awaits_more
    text = "" if goes_on else arguments.as_json()  # A part of them must never look whole.
    if call:
        draft.add_arguments(call, text)
    else:
        call = draft.start_call(name, call_id, text)
    if goes_on:
        draft.notes["open_call"] = call, arguments
        draft.open_parts[call.index] = "a tool call's arguments"


DIALECT = Dialect(
    order=4,
    recognises=recognises,
    read=read,
    finish=look_for_a_second_reply,
    proof='a last finish reason of "STOP"',
    route=Route("/v1beta", "/models/{model}" + METHODS[0], METHODS, query="alt=sse"),
    body=lambda model, prompt: {"contents": [{"role": "user", "parts": [{"text": prompt}]}]},
    cap_field={"": "generationConfig.maxOutputTokens"},
    schema_fields=("generationConfig.responseJsonSchema", "generationConfig.responseSchema"),
    beside_schema={"generationConfig": {"responseMimeType": "application/json"}},
    headers=lambda key, host: {"x-goog-api-key": key} if key else {},
)
