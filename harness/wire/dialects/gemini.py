"""Gemini. It has no terminal event, and can say STOP early: a STOP counts only if it is last."""

from harness.verdict import Ending
from harness.wire.dialect import Dialect, Route
from harness.wire.draft import Draft
from harness.wire.fields import BadStream, Json, count, excerpt, field, json_text, objects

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
    if tokens := count(event.get("usageMetadata"), "candidatesTokenCount"):
        draft.output_tokens = tokens
    if blocked := field(field(event, "promptFeedback", dict), "blockReason", str):
        draft.end(blocked, Ending.filtered, f"The prompt was blocked: {excerpt(blocked)}.")
    for candidate in objects(event, "candidates"):
        if field(candidate, "index", int) == 0:
            for part in objects(field(candidate, "content", dict), "parts"):
                _read_part(part, draft)
            if reason := field(candidate, "finishReason", str):
                draft.end(reason, REASONS.get(reason, Ending.unknown))


def _read_part(part: Json, draft: Draft) -> None:
    if any(value for key, value in part.items() if key != "thoughtSignature"):
        draft.go_on()  # Thoughts and executed code are not text, but they show that more is due.
    if call := field(part, "functionCall", dict):
        if call.get("partialArgs") or call.get("willContinue"):
            raise BadStream("A tool call is unreadable: arguments in 'partialArgs' are not read.")
        arguments = json_text(field(call, "args", dict))
        draft.start_call(field(call, "name", str), field(call, "id", str), arguments)
    elif not field(part, "thought", bool):
        draft.add_text(field(part, "text", str))


DIALECT = Dialect(
    order=4,
    recognises=recognises,
    read=read,
    proof='a last finish reason of "STOP"',
    route=Route("/v1beta", "/models/{model}" + METHODS[0], METHODS, query="alt=sse"),
    body=lambda model, prompt: {"contents": [{"role": "user", "parts": [{"text": prompt}]}]},
    cap_field={"": "generationConfig.maxOutputTokens"},
    headers=lambda key, host: {"x-goog-api-key": key} if key else {},
)
