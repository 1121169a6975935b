"""With no payload, the practice endpoint's reply fits the schema that was asked for."""

import json
from typing import Literal, get_type_hints

import jsonschema
import pytest
from pydantic import BaseModel, Field, TypeAdapter

from harness import PAYLOAD
from harness.endpoint import PracticeEndpoint, capture
from harness.endpoint.client.request import asking_for
from harness.endpoint.practice.written import fitting
from harness.lessons.props.live import SCHEMA
from harness.lessons.props.transfers import TRANSFER
from tests.endpoint.raw import DIALECTS
from tests.sdks import sdk


class Order(BaseModel):
    state: Literal["open", "paid"]
    stars: int = Field(ge=1, le=5)
    tags: list[str] = Field(min_length=2)
    note: str | None
    parent: "Order | None"
    parts: "list[Order]"


def asked(endpoint, schema, dialect="openai-chat"):
    extra = asking_for(schema, dialect) if schema else None
    return capture(endpoint.url, "m", "hi", dialect=dialect, extra=extra).reply()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_only_a_request_with_a_schema_gets_another_reply(dialect):
    with PracticeEndpoint(None, faults=["ok", "ok", "cap-closed@29"]) as endpoint:
        assert asked(endpoint, None, dialect).text == PAYLOAD
        assert asked(endpoint, SCHEMA, dialect).text == TRANSFER
        assert asked(endpoint, SCHEMA, dialect).text == '{"to": "alice", "amount": 125}'


def test_a_payload_that_was_given_stands_and_so_does_one_with_the_right_fields():
    with PracticeEndpoint() as endpoint:
        assert asked(endpoint, SCHEMA).text == PAYLOAD
    with PracticeEndpoint(None) as endpoint:
        plan = {"properties": {name: {} for name in json.loads(PAYLOAD)}}
        assert asked(endpoint, plan).text == PAYLOAD


@pytest.mark.parametrize(
    "schema",
    [
        Order.model_json_schema(),
        {"type": "object", "properties": {"next": {"$ref": "#"}}, "required": ["other"]},
        {"type": "array", "items": {"type": ["number", "null"], "minimum": 20_000}},
        {"oneOf": [{"const": None}, {"type": "boolean"}]},
    ],
)
def test_the_document_fits(schema):
    jsonschema.validate(fitting(schema), schema)


@pytest.mark.parametrize(
    "schema", [{"$ref": "#"}, {"type": 5}, {"enum": []}, {"type": "array", "minItems": 10**9}]
)
def test_a_schema_that_cannot_be_met_gets_a_400(schema):
    with PracticeEndpoint(None) as endpoint:
        why = asked(endpoint, schema).why
    assert "HTTP 400" in why
    assert "cannot write a reply for this schema" in why


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "module", "name"),
    [
        (
            "openai-chat",
            "openai.types.chat.completion_create_params",
            "CompletionCreateParamsStreaming",
        ),
        (
            "openai-responses",
            "openai.types.responses.response_create_params",
            "ResponseCreateParamsStreaming",
        ),
        ("anthropic", "anthropic.types.message_create_params", "MessageCreateParamsStreaming"),
    ],
)
def test_we_ask_for_a_schema_as_the_sdks_types_say(dialect, module, name):
    [(field, value)] = asking_for(SCHEMA, dialect).items()
    kind = get_type_hints(getattr(sdk(module), name))[field]
    assert TypeAdapter(kind).validate_python(value) == value


@pytest.mark.slow
def test_geminis_and_ollamas_own_sdks_ask_as_we_do():
    genai, ollama = sdk("google.genai"), sdk("ollama")
    as_json = {"response_mime_type": "application/json"}
    with PracticeEndpoint(None) as endpoint:
        with genai.Client(api_key="x", http_options={"base_url": endpoint.url}) as client:
            for way in ("response_json_schema", "response_schema"):
                config = as_json | {way: {"type": "object", "properties": SCHEMA["properties"]}}
                reply = client.models.generate_content(model="m", contents="hi", config=config)
                assert reply.text == TRANSFER
        with ollama.Client(endpoint.url) as client:
            assert client.chat("m", format=SCHEMA).message.content == TRANSFER
    ours = asking_for(SCHEMA, "gemini")["generationConfig"]
    assert endpoint.requests[0].body["generationConfig"].keys() == ours.keys()
