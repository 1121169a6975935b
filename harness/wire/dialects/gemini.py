"""Gemini. It has no terminal event, and can say STOP early: a STOP counts only if it is last."""

import json
import re
from typing import Any

from harness.system.text import parsed
from harness.verdict import Ending
from harness.wire.completeness import look_for_a_second_reply, note_chunk
from harness.wire.dialect import Dialect, Route
from harness.wire.draft import NO_ARGUMENTS, Draft, Pieces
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
STEP = re.compile(r"""\.([^.\[]++)|\[(\d{1,9})\]|\[('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\]""")
MAX_STEPS = 100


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
        arguments.root.update(field(piece, "args", dict))
    for value in objects(piece, "partialArgs"):
        arguments.add(value)
    goes_on = field(piece, "willContinue", bool) or arguments.open
    text = "" if goes_on else arguments.as_json()  # A part of them must never look whole.
    if call:
        draft.add_arguments(call, text)
    else:
        call = draft.start_call(name, call_id, text)
    if goes_on:
        draft.notes["open_call"] = call, arguments
        draft.open_parts[call.index] = "a tool call's arguments"


class PartialArguments:
    """A call's arguments, built from `partialArgs`: values, each with a JSON path.

    A path is `$`, then steps such as `.name`, `[0]` and `['a name']`. Text can come in several
    pieces under one path.
    """

    def __init__(self) -> None:
        self.root: Json = {}
        self.open: set[tuple[str | int, ...]] = set()  # paths whose text will continue

    def as_json(self) -> str:
        return json.dumps(self.root, ensure_ascii=False, separators=(",", ":"), default=_text)

    def add(self, piece: Json) -> None:
        path = field(piece, "jsonPath", str)
        steps = _steps(path)
        values = [piece[key] for key in ("numberValue", "boolValue") if piece.get(key) is not None]
        if piece.get("stringValue") is not None or not (values or "nullValue" in piece):
            text = self._place(path, steps, Pieces())
            if more := field(piece, "stringValue", str):
                text.add(more)
        else:
            self._place(path, steps, values[0] if values else None)
        (self.open.add if field(piece, "willContinue", bool) else self.open.discard)(steps)

    def _place(self, path: str, steps: tuple[str | int, ...], value: Any) -> Any:
        """Put the value at its path, unless one is there. Return what is there now."""
        node: Any = self.root
        for step, after in zip(steps, [*steps[1:], None], strict=True):
            new = value if after is None else [] if isinstance(after, int) else {}
            if isinstance(step, str) and isinstance(node, dict):
                node = node.setdefault(step, new)
            elif isinstance(step, int) and isinstance(node, list) and step <= len(node):
                node += [new] * (step == len(node))
                node = node[step]
            else:
                raise _unreadable(path, "does not fit the arguments so far")
        if type(node) is not type(value) or not (isinstance(node, Pieces) or node == value):
            raise _unreadable(path, "has two values")
        return node


def _text(pieces: Pieces) -> str:
    pieces.release()
    return str(pieces)


def _steps(path: str) -> tuple[str | int, ...]:
    rest = path.removeprefix("$") if path.startswith("$") else f".{path}"
    steps: list[str | int] = []
    at = 0
    while len(steps) < MAX_STEPS and (step := STEP.match(rest, at)):
        name, index, quoted = step.groups()
        steps.append(name or (int(index) if index else _unquoted(quoted, path)))
        at = step.end()
    if not steps or at < len(rest):
        raise _unreadable(path, f"is not a path of up to {MAX_STEPS} steps")
    return tuple(steps)


def _unquoted(quoted: str, path: str) -> str:
    """A path's strings are JSON's, except that they may be in single quotes."""
    inner = re.sub(r"""\\.|\"""", lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), quoted[1:-1])
    if not isinstance(name := parsed(f'"{inner}"'), str):
        raise _unreadable(path, "has a name that cannot be read")
    return name


def _unreadable(path: str, what: str) -> BadStream:
    return BadStream(f"A tool call is unreadable: {excerpt(path)} {what}.")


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
