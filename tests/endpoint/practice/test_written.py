"""A request is read in every dialect, and its reply is written from what it asks for."""

import json
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from ipaddress import IPv4Address
from typing import Literal
from uuid import UUID

import jsonschema
import pytest
from pydantic import BaseModel, Field, HttpUrl

from harness.endpoint import PracticeEndpoint
from harness.endpoint.practice.asked import Message, has_result, messages, offered_tools
from harness.endpoint.practice.written import SENTENCE, fitting, likeliest_tools, reply_for
from harness.wire import ToolCall
from tests.sdks import load_no_certificates, sdk

PAY = {"type": "object", "properties": {"to": {"type": "string"}, "amount": {"type": "integer"}}}
NOTE = {"type": "object", "properties": {"text": {"type": "string"}}}
PAID = ToolCall("pay", '{"to": "alice", "amount": 12500}')
FUNCTION = {"name": "pay", "parameters": PAY}
QUESTION = {"role": "user", "content": "Pay."}
CALL = {"role": "assistant", "tool_calls": [{"function": {"name": "pay", "arguments": "{}"}}]}
RESULT = {"role": "tool", "content": "paid"}
CHAT = {
    "messages": [{"role": "system", "content": "Be brief."}, QUESTION, CALL, RESULT],
    "tools": [{"type": "function", "function": FUNCTION}, {"type": "custom", "custom": {}}],
}
BODIES = {  # Each has instructions, a question, a call and its result.
    "openai-chat": CHAT,
    "ollama": CHAT,
    "openai-responses": {
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Pay."}]},
            {"type": "function_call", "name": "pay", "arguments": "{}"},
            {"type": "function_call_output", "output": "paid"},
        ],
        "instructions": "Be brief.",
        "tools": [{"type": "web_search"}, {"type": "function", **FUNCTION}],
    },
    "anthropic": {
        "messages": [
            QUESTION,
            {"role": "assistant", "content": [{"type": "tool_use", "name": "pay", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "content": "paid"}]},
        ],
        "system": [{"type": "text", "text": "Be brief."}],
        "tools": [
            {"type": "web_search_20250305", "name": "w"},
            {"name": "pay", "input_schema": PAY},
        ],
    },
    "gemini": {
        "contents": [
            {"parts": [{"text": "Pay."}]},
            {"role": "model", "parts": [{"functionCall": {"name": "pay"}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "pay", "response": "paid"}}]},
        ],
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "tools": [{"googleSearch": {}}, {"function_declarations": [FUNCTION]}],
    },
}


def chat(*history, choice="auto", **tools):
    listed = [{"function": {"name": name, "parameters": each}} for name, each in tools.items()]
    return {"messages": [QUESTION, *history], "tools": listed, "tool_choice": choice}


@pytest.mark.parametrize("dialect", BODIES)
def test_a_call_then_text_then_a_call_for_the_next_question(dialect):
    body = deepcopy(BODIES[dialect])
    history = next(iter(body.values()))
    assert offered_tools(body) == {"pay": PAY}
    assert [(each.role, each.text) for each in messages(body)] == [
        *(("user", "Be brief."), ("user", "Pay.")),
        *(("assistant", ""), ("tool", "paid")),
    ]
    assert (has_result(body), reply_for(dialect, body)) == (True, SENTENCE)
    history.append({"role": "developer", "content": "A reminder."})
    assert has_result(body)
    history.append(history[-4])
    assert (has_result(body), reply_for(dialect, body)) == (False, PAID)


@pytest.mark.parametrize("field", ["input", "prompt"])
def test_a_bare_string_is_one_message(field):
    assert messages({field: "Hi"}) == [Message("user", "Hi")]


def spoiled(value, odd):
    """The value with each of its parts, in turn, replaced."""
    yield odd
    if isinstance(value, dict):
        yield from (value | {key: new} for key in value for new in spoiled(value[key], odd))
    elif isinstance(value, list):
        for n, item in enumerate(value):
            yield from ([*value[:n], new, *value[n + 1 :]] for new in spoiled(item, odd))


@pytest.mark.parametrize("odd", [None, 5, "x", [[]], {"type": {}}], ids=str)
def test_no_body_is_too_odd_to_read(odd):
    for whole in (*BODIES.values(), chat(choice={"function": {"name": "pay"}}, pay=PAY)):
        for body in spoiled(whole, odd):
            assert all(isinstance(each.text, str) for each in messages(body))
            assert set(likeliest_tools(body)) <= set(offered_tools(body))
            assert has_result(body) in (True, False)


def test_tools_with_a_number_lead_and_endings_come_last():
    body = chat(final_answer=PAY, now={}, note=NOTE, pay=PAY)
    assert likeliest_tools(body) == ["pay", "note", "now", "final_answer"]
    assert reply_for("ollama", body, "now") == ToolCall("now", "{}")
    assert reply_for("ollama", body, "missing") == PAID


def gemini(**config):
    return {"toolConfig": {"functionCallingConfig": config}}


NOTE_ONLY = [{"type": "function", "function": {"name": "note"}}]


@pytest.mark.parametrize(
    ("choice", "first", "second"),
    [
        *((each, None, None) for each in ("none", {"type": "none"}, gemini(mode="NONE"))),
        *((each, "pay", None) for each in (None, {"type": "auto"}, gemini(mode="AUTO"))),
        *((each, "pay", "note") for each in ("required", {"type": "any"}, gemini(mode="ANY"))),
        (NOTE_ONLY[0], "note", "note"),
        ({"type": "function", "name": "note"}, "note", "note"),
        ({"type": "tool", "name": "note"}, "note", "note"),
        (gemini(mode="ANY", allowedFunctionNames=["note"]), "note", "note"),
        ({"allowed_tools": {"mode": "auto", "tools": NOTE_ONLY}}, "note", None),
        (
            {"type": "allowed_tools", "mode": "required", "tools": [{"name": "note"}]},
            "note",
            "note",
        ),
    ],
)
def test_the_choice_of_tool_is_honoured(choice, first, second):
    fields = choice | {"tool_choice": None} if "toolConfig" in (choice or "") else {}
    for history, name in [((), first), ((CALL, RESULT), second)]:
        body = chat(*history, choice=choice, note=NOTE, pay=PAY) | fields
        assert getattr(reply_for("openai-chat", body, "pay"), "name", None) == name


@pytest.mark.parametrize(
    ("choice", "ending"),
    [("required", "final_result"), ("required", "Receipt"), ("auto", "final_answer")],
)
def test_an_agent_that_ends_by_a_tool_comes_to_its_end(choice, ending):
    tools = {ending: PAY, "pay": PAY, "note": NOTE}
    assert reply_for("ollama", chat(choice=choice, **tools)) == PAID
    said = {"role": "assistant", "content": "Calling tools: [{'function': {'name': 'pay'}}]"}
    for history in [(CALL, RESULT), (said, {"role": "user", "content": "Observation: paid"})]:
        assert reply_for("ollama", chat(*history, choice=choice, **tools)).name == ending


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("openai-chat", {"response_format": {"type": "json_object"}}),
        ("openai-responses", {"text": {"format": {"type": "json_object"}}}),
        ("gemini", {"generationConfig": {"responseMimeType": "application/json"}}),
        ("ollama", {"format": "json"}),
    ],
)
def test_plain_json_mode_gets_an_object(dialect, body):
    assert reply_for(dialect, body) == '{"answer": 12500}'


class Strict(BaseModel):
    day: date
    moment: datetime
    hour: time
    span: timedelta
    id: UUID
    page: HttpUrl
    address: IPv4Address
    short: str = Field(max_length=2)
    long: str = Field(min_length=30)
    currency: str = Field(pattern="^[A-Z]{3}$")
    postcode: str = Field(pattern=r"^\d{5}$")
    order: str = Field(pattern=r"^ORD-\d+$", examples=["ORD-7"])
    share: float = Field(gt=0, lt=1)
    other_share: float = Field(gt=0, lt=1)
    debt: int = Field(lt=0)
    large: int = Field(gt=10**6, multiple_of=7)
    price: Decimal
    maybe: int | None = Field(le=10)
    pair: tuple[int, str]
    kinds: set[Literal["a", "b"]] = Field(min_length=2)


def test_the_values_pass_a_validator_and_all_differ():
    schema = Strict.model_json_schema()
    document = fitting(schema)
    Strict.model_validate_json(json.dumps(document))
    jsonschema.validate(document, schema)
    assert None not in document.values()
    assert len(set(map(str, document.values()))) == len(document)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"allOf": [NOTE, PAY]}, {"text": "alice", "to": "carol", "amount": 12500}),
        ({"anyOf": [{"type": "null"}, {"type": "integer"}], "maximum": 9}, 9),
        ({"type": "ARRAY", "min_items": "2", "items": {"type": "NUMBER"}}, [12500, 23600]),
        ({"type": "number", "multipleOf": 0.25, "exclusiveMaximum": 1}, 0.75),
        ({"type": "string", "format": "email"}, "alice@mail.example"),
        ({"type": "string", "description": "Format: date"}, "2031-03-12"),
        ({"type": "boolean", "default": False}, False),
    ],
)
def test_other_ways_to_write_a_schema(schema, value):
    assert fitting(schema) == value


def test_a_schema_that_cannot_be_met_is_a_value_error():
    impossible = {"properties": {"n": {"type": "integer", "minimum": 2, "maximum": 1}}}
    with pytest.raises(ValueError, match="allows no value"):
        reply_for("ollama", chat(pay=impossible))


@pytest.mark.slow
def test_geminis_own_loop_calls_a_function_once(monkeypatch):
    load_no_certificates(monkeypatch)
    paid = []

    def pay(to: str, amount: int) -> str:
        paid.append((to, amount))
        return "paid"

    with (
        PracticeEndpoint(lambda body: reply_for("gemini", body)) as endpoint,
        sdk("google.genai").Client(api_key="x", http_options={"base_url": endpoint.url}) as client,
    ):
        reply = client.chats.create(model="m", config={"tools": [pay]}).send_message("Pay.")
    assert (paid, reply.text) == ([("alice", 12500)], SENTENCE)
