"""All that the practice endpoint writes fits the strict types of the provider's own SDK."""

import json
import pkgutil
import re

import pytest
from pydantic import TypeAdapter

from harness.endpoint.practice.script import KINDS, Script, has_fault, parse_fault
from harness.endpoint.practice.writer import Form
from harness.endpoint.practice.writers import WRITERS
from harness.wire import Chunk, Recording, ToolCall, read_reply
from tests.marks import slow_after
from tests.sdks import sdk

TYPES = {  # the SDK's module, and its types for an event and for a plain body
    "openai-chat": ("openai.types.chat", "ChatCompletionChunk", "ChatCompletion"),
    "openai-responses": ("openai.types.responses", "ResponseStreamEvent", "Response"),
    "anthropic": ("anthropic.types", "RawMessageStreamEvent", "Message"),
    "gemini": ("google.genai.types", "GenerateContentResponse", "GenerateContentResponse"),
    "ollama": ("ollama", "ChatResponse", "ChatResponse"),
}
ERRORS = {
    "openai-chat": "openai.types:ErrorObject",
    "openai-responses": "openai.types:ErrorObject",
    "anthropic": "anthropic.types:ErrorObject",
}
# The other faults are cuts of these bytes, or a reason that no SDK knows, on purpose.
LEFT_OUT = ("unknown", "unknown-closed", "split", "cut", "reset", "stall")
FAULTS = [kind for kind in KINDS if kind not in LEFT_OUT]
PAYLOADS = ['{"to": "Zoë"}', [ToolCall("pay", '{"n": 1}'), ToolCall("log", "{}")]]


def written(form):
    for payload in PAYLOADS:
        for fault in (*FAULTS, "400", "429", "500", "529"):
            if has_fault(form.dialect, fault):
                body = Script(payload).respond(form, parse_fault(fault)).body
                lines = (line.removeprefix(b"data: ") for line in body.splitlines())
                yield from (json.loads(line) for line in lines if line.startswith(b"{"))


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("dialect", slow_after(1, WRITERS))
def test_each_event_and_body_is_valid(dialect, streamed):
    module, event_type, body_type = TYPES[dialect]
    types = sdk(module)
    variants = {"": getattr(types, event_type if streamed else body_type)}
    if dialect == "ollama":
        variants["response"] = types.GenerateResponse
    assert set(variants) == {"", *WRITERS[dialect].variants.values()}
    for variant, kind in variants.items():
        events = list(written(Form(dialect, streamed, variant, usage=True)))
        assert len(events) > 15
        adapter = TypeAdapter(kind)
        for event in events:
            if not event.get("error"):
                adapter.validate_json(json.dumps(event), strict=True)
            elif dialect in ERRORS:  # The other SDKs have no type for an error.
                error_type = TypeAdapter(pkgutil.resolve_name(ERRORS[dialect]))
                error_type.validate_json(json.dumps(event["error"]), strict=True)


@pytest.mark.parametrize("payload", PAYLOADS, ids=["text", "calls"])
@pytest.mark.parametrize("dialect", WRITERS)
def test_a_late_error_comes_straight_after_the_finish_reason(dialect, payload):
    form, late = Form(dialect, usage=True), parse_fault("late-error")
    script = Script(payload)
    whole = script.whole(form)
    recorded = Script(Recording((Chunk(0, whole.body.rstrip()),)))
    for response in (script.respond(form, late), recorded.respond(form, late)):
        events = response.events
        error = next(n for n, event in enumerate(events) if b"overloaded" in event)
        before = b"".join(events[:error])
        assert whole.body.startswith(before.rstrip())
        assert read_reply(before, dialect).reason == read_reply(whole.body).reason
        assert read_reply(before.rstrip().rpartition(b"\n")[0], dialect).reason is None
        assert "overloaded" in read_reply(response.body, dialect).why
    plain = Form(dialect, streamed=False)
    assert script.respond(plain, late) == script.whole(plain)


@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize("dialect", WRITERS)
def test_extra_tokens_change_the_counts_and_nothing_else(dialect, streamed):
    usual, more = (
        re.split(rb"([0-9]+)", Script("abc").whole(Form(dialect, streamed, "", True, None, n)).body)
        for n in (0, 100)
    )
    changed = {(old, new) for old, new in zip(usual, more, strict=True) if old != new}
    assert changed - {(b"4", b"204")} == {(b"1", b"101"), (b"3", b"103")}
