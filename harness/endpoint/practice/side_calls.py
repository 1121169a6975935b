"""Answer what an application asks beside its replies: embeddings, moderation, counts and models.

The answers are made up, but have the right shape. No fault ever stops one.
"""

import base64
import math
import re
import struct
import zlib
from collections import Counter
from collections.abc import Callable
from typing import Any

from harness.endpoint.practice.asked import at, listed, messages
from harness.endpoint.practice.writers.ollama import HEAD
from harness.endpoint.practice.writers.openai_chat import CREATED
from harness.system.text import parsed
from harness.wire.fields import Json

SideCall = Callable[[str, Json], Json]  # from a request's path and body; it may raise ValueError

SIZES = {  # of a vector, by a part of the model's name
    "3-large|gemini-embedding": 3072,
    "3-small|ada-002": 1536,
    "mxbai-embed-large|bge-m3|bge-large|mistral-embed": 1024,
    "nomic-embed|embeddinggemma|embedding-00[145]": 768,
    "minilm": 384,
}
MAX_INPUTS, MAX_SIZE = 4096, 4096
LEAST_SIMILARITY = 0.75  # A retriever drops what is under its threshold, and then asks no model.
CONTEXT = 128_000  # tokens
HARMS = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening"),
    *("illicit", "illicit/violent", "self-harm", "self-harm/instructions", "self-harm/intent"),
    *("sexual", "sexual/minors", "violence", "violence/graphic"),
)


def side_call(method: str, path: str) -> SideCall | None:
    line = f"{method} {path}"
    return next((call for form, call in CALLS.items() if re.fullmatch(form, line, re.S)), None)


def model_named(name: str) -> Json:
    """With OpenAI's fields, Anthropic's and Gemini's, since all three look at the same path."""
    return (
        {"id": name, "object": "model", "created": CREATED, "owned_by": "you"}
        | {"type": "model", "display_name": name, "created_at": HEAD["created_at"]}
        | {"lifecycle": "active", "max_input_tokens": CONTEXT}
        | {"name": f"models/{name}", "inputTokenLimit": CONTEXT, "outputTokenLimit": 8192}
        | {"supportedGenerationMethods": ["generateContent", "countTokens", "embedContent"]}
    )


def _openai_embeddings(path: str, body: Json) -> Json:
    given = listed(body.get("input"))
    is_tokens = given and all(isinstance(each, int) for each in given)  # those of one text
    inputs = [given] if is_tokens else _inputs(body, "input")
    vectors: list[Any] = _vectors(inputs, path, body, usual=1536)
    if body.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
    data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), _tokens(body))
    return {"object": "list", "data": data, "model": body.get("model", ""), "usage": usage}


def _gemini_embedding(path: str, body: Json) -> Json:
    text = _text({"contents": _inputs(body, "content")})
    return {"embedding": {"values": _vectors([text], path, body)[0]}}


def _gemini_embeddings(path: str, body: Json) -> Json:
    requests = _inputs(body, "requests")
    texts = [_text({"contents": at(each, "content")}) for each in requests]
    return {"embeddings": [{"values": each} for each in _vectors(texts, path, requests[0])]}


def _vertex_embeddings(path: str, body: Json) -> Json:
    texts = [at(each, "content") for each in _inputs(body, "instances")]
    counts = ({"truncated": False, "token_count": _tokens({"input": text})} for text in texts)
    pairs = zip(_vectors(texts, path, body.get("parameters")), counts, strict=True)
    return {"predictions": [{"embeddings": {"values": v, "statistics": s}} for v, s in pairs]}


def _ollama_embeddings(path: str, body: Json) -> Json:
    texts = _inputs(body, "input") if body.get("input") else []  # With none, it loads the model.
    vectors = _vectors(texts, path, body)
    return {"model": body.get("model"), "embeddings": vectors, "prompt_eval_count": _tokens(body)}


def _vectors(texts: list[Any], path: str, options: Any, usual: int = 768) -> list[list[float]]:
    model = f"{at(options, 'model')} {path}".lower()  # Azure and Gemini name it in the path.
    usual = next((size for name, size in SIZES.items() if re.search(name, model)), usual)
    size = at(at(options, "embedContentConfig") or options, "dimensions", "outputDimensionality")
    size = usual if size is None else size
    if type(size) is not int or not 2 <= size <= MAX_SIZE:
        raise ValueError(f"The dimensions must be a whole number from 2 to {MAX_SIZE:,}.")
    return [_vector(str(text), size) for text in texts]


def _vector(text: str, size: int) -> list[float]:
    """Of length 1. All texts share the first number, and each word adds to one of the others."""
    words = re.findall(r"\w+", text.lower()) or [""]
    counts = Counter(zlib.crc32(word.encode("utf-8")) % (size - 1) + 1 for word in words)
    scale = math.sqrt(1 - LEAST_SIMILARITY) / math.hypot(*counts.values())
    vector = [math.sqrt(LEAST_SIMILARITY)] + [0.0] * (size - 1)
    for place, count in counts.items():
        vector[place] = count * scale
    return vector


def _moderation(path: str, body: Json) -> Json:
    inputs = _inputs(body, "input")
    harmless = {
        "flagged": False,
        "categories": dict.fromkeys(HARMS, False),
        "category_scores": dict.fromkeys(HARMS, 0.0),
        "category_applied_input_types": {harm: ["text"] for harm in HARMS},
    }
    count = 1 if isinstance(inputs[0], dict) else len(inputs)  # Objects are parts of one input.
    return {"id": "modr-practice", "model": "practice", "results": [harmless] * count}


def _bedrock_tokens(path: str, body: Json) -> Json:
    inner = parsed(base64.b64decode(str(at(body, "input.invokeModel.body") or "")))
    return {"inputTokens": _tokens(inner or at(body, "input.converse"))}


def _tokens(body: Json) -> int:
    return len(_text(at(body, "generateContentRequest") or body)) // 4 + 1


def _text(body: Json) -> str:
    return " ".join(message.text for message in messages(body))


def _inputs(body: Json, name: str) -> list[Any]:
    if not 0 < len(inputs := listed(body.get(name))) <= MAX_INPUTS:
        raise ValueError(f"The request's {name} must have from 1 to {MAX_INPUTS:,} entries.")
    return inputs


OLLAMA_MODEL = {
    "template": "{{ .Prompt }}",
    "details": {"format": "gguf", "family": "llama", "families": ["llama"]},
    "model_info": {"general.architecture": "llama", "llama.context_length": CONTEXT},
    "capabilities": ["completion", "tools"],
}
CALLS: dict[str, SideCall] = {  # The first that matches the method and the path is taken.
    "POST .*/api/embed": _ollama_embeddings,
    "POST .*/api/embeddings": lambda path, body: {
        "embedding": _vectors([body.get("prompt")], path, body)[0]
    },
    "POST .*/embeddings": _openai_embeddings,
    "POST .*:embedContent": _gemini_embedding,
    "POST .*:batchEmbedContents": _gemini_embeddings,
    "POST .*/(text|gemini)[^/]{0,20}embedding[^/]{0,40}:predict": _vertex_embeddings,
    "POST .*/moderations": _moderation,
    "POST .*/responses/input_tokens": lambda path, body: {
        "object": "response.input_tokens",
        "input_tokens": _tokens(body),
    },
    "POST .*/(messages/count_tokens|count-tokens:rawPredict)": lambda path, body: {
        "input_tokens": _tokens(body)
    },
    "POST .*/count-tokens": _bedrock_tokens,
    "POST .*:countTokens": lambda path, body: {"totalTokens": _tokens(body)},
    "POST .*/api/show": lambda path, body: OLLAMA_MODEL,
    "GET .*/api/version": lambda path, body: {"version": "0.12.0"},
    "GET .*/models/.+": lambda path, body: model_named(path.partition("/models/")[2]),
}
