"""Each real SDK gets an answer to its side calls, and is told of a route that is not served."""

import json
import math
from contextlib import suppress

import openai
import pytest

from harness import PAYLOAD
from harness.endpoint import PracticeEndpoint
from harness.endpoint.practice.endpoint import NOT_SERVED, route
from harness.endpoint.practice.messages import Incoming, Response
from harness.endpoint.practice.side_calls import CALLS
from tests.sdks import load_no_certificates, sdk

HELLO = [{"role": "user", "content": "How much do I owe?"}]
ASK = {"model": "m", "max_tokens": 99, "messages": HELLO}
STRICT = {"api_key": "x", "max_retries": 0, "_strict_response_validation": True}


@pytest.fixture(autouse=True)
def quick_clients(monkeypatch):
    load_no_certificates(monkeypatch)


@pytest.fixture(scope="module")
def failing():
    with PracticeEndpoint(faults=[500]) as endpoint:
        yield endpoint


@pytest.fixture
def url(failing):
    yield failing.url
    assert failing.requests == []


@pytest.fixture
def client(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="x", max_retries=0) as client:
        yield client


def routed(path, body=b"", *, method="POST", default=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = Incoming("", method, path, {}, body)
    return route(request, lambda form, _: Response((form.dialect.encode(),)), default=default)


def test_texts_that_share_words_are_nearest_and_none_is_far(client):
    texts = ["What does Alice owe?", "alice does owe 12500", "The weather is fine", "", "\u2603"]
    data = client.embeddings.create(model="e", input=texts).data
    assert [each.index for each in data] == [0, 1, 2, 3, 4]
    same, near, *far = (
        sum(a * b for a, b in zip(data[0].embedding, each.embedding, strict=True)) for each in data
    )
    assert same > near > max(far) >= min(far) > 0.74
    assert [math.hypot(*each.embedding) for each in data] == pytest.approx([1] * 5)
    again = client.embeddings.create(model="e", input=texts[0], encoding_format="float")
    assert again.data[0].embedding == pytest.approx(data[0].embedding)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({"input": "a"}, [1536]),
        ({"input": list(range(5000))}, [1536]),
        ({"input": [[1, 2], [3]], "dimensions": 8}, [8, 8]),
        ({"input": "a", "model": "text-embedding-3-large"}, [3072]),
        ({"input": "a", "model": "nomic-embed-text"}, [768]),
    ],
)
def test_there_is_a_vector_of_the_right_size_for_each_input(client, options, sizes):
    data = client.embeddings.create(**{"model": "e"} | options).data
    assert [len(each.embedding) for each in data] == sizes


@pytest.mark.parametrize(
    "options", [{"input": []}, {"input": ["a"] * 5000}, {"dimensions": 0}, {"dimensions": 10**9}]
)
def test_a_bad_request_for_embeddings_is_told_why(client, options):
    with pytest.raises(openai.BadRequestError, match="to 4,096"):
        client.embeddings.create(**{"model": "e", "input": "a"} | options)


@pytest.mark.slow
def test_openais_other_side_calls(url):
    with openai.OpenAI(base_url=url, **STRICT) as client:
        results = client.moderations.create(input=["a", "b"]).results
        assert [each.flagged for each in results] == [False, False]
        parts = [{"type": "text", "text": "a"}] * 2
        assert len(client.moderations.create(input=parts).results) == 1
        assert client.responses.input_tokens.count(model="m", input="a" * 400).input_tokens == 101
        assert client.models.retrieve("meta/llama").id == "meta/llama"
        assert [model.id for model in client.models.list()] == ["practice"]
    with openai.AzureOpenAI(azure_endpoint=url, api_version="1", **STRICT) as client:
        options = {"model": "text-embedding-3-large", "input": "a", "encoding_format": "float"}
        assert len(client.embeddings.create(**options).data[0].embedding) == 3072


def anthropic_clients(url):
    anthropic = sdk("anthropic")
    return [
        anthropic.Anthropic(base_url=url, **STRICT),
        anthropic.AnthropicVertex(base_url=url, region="r", project_id="p", access_token="x"),
        anthropic.AnthropicBedrock(base_url=url, aws_region="r", api_key="x"),
    ]


@pytest.mark.slow
def test_anthropics_side_calls(url):
    for client in anthropic_clients(url):
        with client:
            assert client.messages.count_tokens(model="m", messages=HELLO).input_tokens == 5
    with sdk("anthropic").Anthropic(base_url=url, **STRICT) as client:
        assert client.models.retrieve("claude").display_name == "claude"


@pytest.mark.slow
def test_anthropic_on_vertex_and_bedrock():
    with PracticeEndpoint() as endpoint:
        direct, vertex, bedrock = anthropic_clients(endpoint.url)
        with direct, vertex, bedrock:
            for client in (vertex, bedrock):
                assert client.messages.create(**ASK).content[0].text == PAYLOAD
            with vertex.messages.stream(**ASK) as stream:
                assert stream.get_final_text() == PAYLOAD
            with pytest.raises(sdk("anthropic").NotFoundError, match="stream is not served"):
                bedrock.messages.create(**ASK, stream=True)
    assert [request.dialect for request in endpoint.requests] == ["anthropic"] * 3


@pytest.mark.slow
@pytest.mark.parametrize("vertexai", [False, True])
def test_geminis_side_calls(url, vertexai):
    options = {"api_key": "x", "vertexai": vertexai, "http_options": {"base_url": url}}
    with sdk("google.genai").Client(**options) as client:

        def sizes(model, contents, **config):
            reply = client.models.embed_content(model=model, contents=contents, config=config)
            return [len(each.values) for each in reply.embeddings]

        assert sizes("text-embedding-005", ["a", "b"]) == [768, 768]
        assert sizes("gemini-embedding-001", "a") == [3072]
        for model in ("gemini-embedding-001", "gemini-embedding-2"):
            assert sizes(model, "a", output_dimensionality=8) == [8]
        assert client.models.count_tokens(model="m", contents="a" * 400).total_tokens == 101
        assert client.models.get(model="gemini").name == "models/gemini"


@pytest.mark.slow
def test_ollamas_side_calls(url):
    with sdk("ollama").Client(url) as client:
        assert list(map(len, client.embed("all-minilm", ["a", "b"]).embeddings)) == [384, 384]
        assert client.embed("m", "a").embeddings == [client.embeddings("m", "a").embedding]
        assert "tools" in client.show("m").capabilities
    assert b'"version"' in routed("/api/version", method="GET").body


@pytest.mark.parametrize("odd", [None, 5, "\ud800", [], [None], [[{}]], {"parts": 5}], ids=ascii)
def test_no_body_breaks_a_side_call(odd):
    fields = ("input", "content", "requests", "instances", "parameters", "prompt", "model")
    for call in CALLS.values():
        with suppress(ValueError):  # That is a 400.
            json.dumps(call("/models/m", dict.fromkeys(fields, odd)))


@pytest.mark.parametrize(
    ("call", "what"),
    [
        (lambda c: c.images.generate(model="m", prompt="a"), "POST /v1/images/generations"),
        (lambda c: c.files.create(file=b"a", purpose="batch"), "POST /v1/files"),
        (lambda c: c.batches.retrieve("b", extra_query={"key": "secret"}), "GET /v1/batches/b"),
    ],
)
def test_an_sdk_is_told_what_is_not_served(client, call, what):
    with pytest.raises(openai.NotFoundError, match=f"{what} is not served") as caught:
        call(client)
    assert caught.value.response.headers[NOT_SERVED] == what


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1beta/interactions", {"model": "m", "input": "a"}),
        ("/v1/audio/speech", {"model": "m", "input": "a", "voice": "v"}),
        ("/v1/audio/transcriptions", b"--a form"),
        ("/v1/completions", {"model": "m", "prompt": "a"}),
        ("/v1/threads", {}),
        ("/v1/threads/t/messages", HELLO[0]),
        ("/v1/messages/batches", {"requests": []}),
        ("/v1/models/imagen:predict", {"instances": [{"prompt": "a"}]}),
        ("/model/m/converse", {"messages": HELLO}),
        ("/model/m/invoke", {"inputText": "a"}),
        ("/model/m/invoke-with-response-stream", ASK | {"anthropic_version": "1"}),
    ],
)
def test_another_api_is_not_served_whatever_the_default(path, body):
    for default in (None, "openai-chat", "openai-responses", "anthropic", "gemini", "ollama"):
        response = routed(path, body, default=default)
        assert (response.status, response.headers[NOT_SERVED]) == (404, f"POST {path}")


def test_a_chat_request_to_any_path_gets_the_default():
    for body in (b"", {}, {"stream": True}, ASK):
        assert routed("/mine", body, default="ollama").body == b"ollama"
    assert routed("", {"contents": []}, default="gemini").body == b"gemini"
    assert routed("/mine", ASK, default="gemini").status == routed("/mine", ASK).status == 404


@pytest.mark.parametrize("path", ["/", "/v1", "/v1/fault/ok", "/v1/v1/models", "/api/tags", "/up"])
def test_any_other_get_lists_the_model(path):
    assert json.loads(routed(path, method="GET").body)["data"][0]["id"] == "practice"


def test_a_path_is_made_safe_for_a_header():
    what = routed("/é\r\n\ud800" + "a" * 999).headers[NOT_SERVED]
    assert what == "POST /%C3%A9%0D%0A%3F".ljust(120, "a")
