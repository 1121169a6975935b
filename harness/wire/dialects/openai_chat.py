"""OpenAI Chat Completions, and the many servers that imitate it."""

from harness.system.text import parsed
from harness.verdict import Ending
from harness.wire.completeness import look_for_a_second_reply, note_chunk
from harness.wire.dialect import AZURE_DOMAINS, Dialect, Route
from harness.wire.dialects import anthropic, gemini, openai_responses
from harness.wire.draft import COPY_DIFFERS, Draft, Mark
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

OPENAI_HOSTS = ("api.openai.com", *AZURE_DOMAINS)
REASONS = {
    "stop": Ending.complete,
    "tool_calls": Ending.complete,
    "function_call": Ending.complete,
    "eos": Ending.complete,  # Together
    "eos_token": Ending.complete,  # TGI
    "stop_sequence": Ending.complete,  # TGI
    "length": Ending.length,
    "model_length": Ending.length,
    "content_filter": Ending.filtered,
    "error": Ending.error,
    "insufficient_system_resource": Ending.error,
    "abort": Ending.error,  # vLLM
    "repetition": Ending.error,  # vLLM stopped a model that was repeating itself.
}
# OpenRouter passes on the reason of the provider behind it, which can be worse than its own.
NATIVE_REASONS = {
    reason.lower(): ending
    for reasons in (REASONS, anthropic.REASONS, gemini.REASONS, openai_responses.REASONS)
    for reason, ending in reasons.items()
} | {
    "incomplete": Ending.unknown,
    "content_filtered": Ending.filtered,
    "guardrail_intervened": Ending.filtered,
    "sensitive": Ending.filtered,
    "error_toxic": Ending.filtered,
    "network_error": Ending.error,
}
CONTENT = ("content", "tool_calls", "function_call")
REASONING = {"reasoning", "reasoning_content", "reasoning_details"}


def recognises(event: Json) -> bool:
    return "choices" in event or event.get("object") in ("chat.completion", "chat.completion.chunk")


def read(event: Json, draft: Draft) -> None:
    if usage := event.get("usage"):
        draft.output_tokens = count(usage, "completion_tokens")
    elif not recognises(event) and "id" not in event:
        raise BadStream(f"An event is not a chat completion: {excerpt(json_text(event))}.")
    for choice in objects(event, "choices"):
        if (index := field(choice, "index", int)) == 0:  # With n > 1, the choices interleave.
            _read_choice(choice, event.get("id"), draft)
        else:
            message = field(choice, "delta", dict) or field(choice, "message", dict)
            has_content = any(map(message.get, CONTENT)) or bool(choice.get("text"))
            finished = bool(choice.get("finish_reason"))
            draft.note_other_choice(index, has_content=has_content, finished=finished)
    if "x_groq" in event:
        groq = field(event, "x_groq", dict)
        draft.output_tokens = count(groq.get("usage"), "completion_tokens") or draft.output_tokens
        if groq.get("error"):
            raise provider_error(groq)


def _read_choice(choice: Json, reply_id: object, draft: Draft) -> None:
    delta, reason = field(choice, "delta", dict), field(choice, "finish_reason", str)
    only_whole = choice.get("delta") is None and choice.get("message") is not None
    is_plain_body = only_whole and draft.mark() == Mark()
    note_chunk(reply_id, bool(delta.get("role")), draft)
    if delta:
        draft.add_text(_text_and_asides(delta, draft))
        for piece in _calls(delta):
            _read_call(piece, draft)
    elif not only_whole:
        draft.add_text(field(choice, "text", str))  # the older /v1/completions
    if only_whole or reason:
        copy = field(choice, "message", dict)
        # Beside each delta, some servers put all the text so far, and others the same piece.
        if any(copy.get(key) and copy[key] != delta.get(key) for key in CONTENT) or not delta:
            _read_copy(copy, draft)
    if choice.get("error"):  # OpenRouter can report one here.
        raise provider_error(choice)
    if reason:
        draft.end(reason, REASONS.get(reason, Ending.unknown))
    if native := choice.get("native_finish_reason"):
        draft.native_reason = json_text(native)
    if draft.native_reason and draft.ending in (Ending.complete, Ending.unknown):
        _weigh_native(draft.native_reason, draft)
    if is_plain_body:
        draft.closed = True


def _read_copy(message: Json, draft: Draft) -> None:
    """A whole message: that of a plain body, or a stream's final copy of its pieces."""
    draft.add_whole_text(_text_and_asides(message, draft))
    stated = Draft() if draft.calls else draft
    for position, piece in enumerate(_calls(message)):
        _read_call({**piece, "index": position}, stated)
    if stated.calls and _values(stated) != _values(draft):
        draft.doubt(Ending.error, COPY_DIFFERS)


def _text_and_asides(message: Json, draft: Draft) -> str:
    """Return the text, and note any refusal or reasoning."""
    if "refusal" in message:
        draft.add_refusal(field(message, "refusal", str))
    if not REASONING.isdisjoint(message) and any(map(message.get, REASONING)):
        draft.is_reasoning = True
    if type(message.get("content")) is not list:
        return field(message, "content", str)
    parts = objects(message, "content")  # Mistral sends typed parts.
    for part in parts:
        draft.add_refusal(field(part, "refusal", str))
        draft.is_reasoning = part.get("type") == "thinking"
    return "".join(field(part, "text", str) for part in parts if part.get("type") == "text")


def _calls(message: Json) -> list[Json]:
    calls = objects(message, "tool_calls") if "tool_calls" in message else []
    if "function_call" in message and field(message, "function_call", dict):
        return [*calls, {"index": 0, "function": message["function_call"]}]
    return calls


def _values(draft: Draft) -> list[tuple[str, str]]:
    """The calls, whatever the spacing of their arguments."""
    texts = [(call.name, call.arguments or "{}") for call in draft.tool_calls()]
    return [(name, json_text(parsed(text)) or text) for name, text in texts]


def _weigh_native(reason: str, draft: Draft) -> None:
    """Each provider has its own word for finished, so a word that we don't know is harmless."""
    if (ending := NATIVE_REASONS.get(reason.lower(), Ending.complete)) is not Ending.complete:
        draft.end(reason, ending)


def _read_call(piece: Json, draft: Draft) -> None:
    function = field(piece, "function", dict) or field(piece, "custom", dict)
    index, call_id = field(piece, "index", int), field(piece, "id", str)
    name = field(function, "name", str)
    arguments = json_text(function.get("arguments", function.get("input")))
    if not (call_id or name or arguments):  # Some servers fill in every field of every chunk.
        return
    call = draft.slots.get((index, call_id)) or draft.slots.get(index)
    # Some servers give every call the same index, or none. Then a new id or name starts a call.
    if call is None or (name and _starts_another(piece, call.id)):
        call = draft.slots[index] = draft.start_call(name, call_id, arguments)
        call.place, call.free_text = index, bool(piece.get("custom"))
    else:
        if name and name != call.name:  # Some repeat the name, and some send it in pieces.
            draft.extend_name(call, name)
        draft.add_arguments(call, arguments)
    if call_id:
        draft.slots[index, call_id] = call


def _starts_another(piece: Json, current_id: str) -> bool:
    return piece["id"] != current_id if piece.get("id") else piece.get("index") is None


DIALECT = Dialect(
    order=1,
    recognises=recognises,
    read=read,
    finish=look_for_a_second_reply,
    terminal=None,  # Some servers never send [DONE].
    proof='a finish_reason of "stop" or "tool_calls"',
    # OpenAI's SDK takes any path as the root of the API.
    route=Route(
        "/v1",
        "/chat/completions",
        ("/chat/completions",),
        versioned=".",
        sdk_base="/v1",
        azure="/deployments/{model}",
    ),
    # These hosts refuse `max_tokens` for newer models; many compatible servers know no other name.
    cap_field={"": "max_tokens"} | dict.fromkeys(OPENAI_HOSTS, "max_completion_tokens"),
    # Mistral has refused the field, and sends the counts anyway.
    asks_for_usage={"": {"stream_options": {"include_usage": True}}, "api.mistral.ai": {}},
    schema_fields=("response_format.json_schema.schema",),
    beside_schema={
        "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "strict": True}}
    },
)
