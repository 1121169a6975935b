"""Keep keys and cookies out of recordings, which people commit and share.

A secret in a request can have any name, so only the fields that are known to be safe are saved:
what the model reads, and how it is asked to answer. The lists apply at every depth.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from harness.wire.dialects import DIALECTS

_CALL = "url method dialect body model stream stream_options include_usage store service_tier"
_CAPS = " ".join(
    path.replace(".", " ") for api in DIALECTS.values() for path in api.cap_field.values()
)
_SAMPLING = """temperature top_p top_k min_p typical_p topP topK seed n candidateCount stop
    stop_sequences stopSequences frequency_penalty presence_penalty repetition_penalty
    repeat_penalty frequencyPenalty presencePenalty logprobs top_logprobs truncation verbosity
    max_new_tokens max_tool_calls num_ctx keep_alive raw reasoning reasoning_effort effort summary
    think thinking budget_tokens thinkingConfig thinkingBudget thinkingLevel includeThoughts
    safetySettings category threshold"""
_PROMPT = """prompt suffix messages input instructions system systemInstruction contents content
    parts role text type name phase refusal image_url detail cache_control"""
_TOOLS = """tools tool_choice toolConfig functionCallingConfig mode allowedFunctionNames function
    functions functionDeclarations parallel_tool_calls tool_calls function_call functionCall
    functionResponse id call_id tool_call_id tool_use_id arguments output is_error"""
_SCHEMAS = """response_format output_config output_format format json_schema schema strict
    parameters input_schema parametersJsonSchema responseMimeType responseSchema responseJsonSchema
    $schema $ref $defs definitions title description properties required additionalProperties
    propertyOrdering items prefixItems enum const anyOf oneOf allOf not nullable pattern minimum
    maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems
    uniqueItems"""
SAFE_FIELDS = frozenset(f"{_CALL} {_CAPS} {_SAMPLING} {_PROMPT} {_TOOLS} {_SCHEMAS}".split())
NAMED_SCHEMAS = ("properties", "$defs", "definitions")  # Below these, the user chose the names.
# Not "tokens": the rate-limit headers count them, and help to explain a 429.
SECRET_HEADER = re.compile(
    r"cookie|auth|key|secret|token(?!s)|session|signature|credential|passw|jwt|bearer", re.I
)
# The user and password of a URL of any scheme. A password that people type may hold @, / or #.
USER_IN_URL = re.compile(r'(?<=://)(?:[^/?#\s"]*@|[^/?#\s":]*:(?!\d+[/?#])[^\s"@]{0,256}@)')
QUERY_IN_URL = re.compile(r"(://[^?#\s]*+)(?:[?#]\S*+)?")


def safe_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name.lower(): _bare_urls(value)
        for name, value in headers.items()
        if not SECRET_HEADER.search(name)
    }


def safe_request(request: Mapping[str, Any], parent: str = "") -> dict[str, Any]:
    return {
        name: _safe_value(name, value)
        for name, value in request.items()
        if _is_safe(parent, name, value)
    }


def texts_left_out(
    value: Any, parent: str = "", dropped: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text that `safe_request` drops, after its path from the field that is dropped."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            is_kept = not dropped and _is_safe(parent, name, item)
            yield from texts_left_out(item, name, () if is_kept else (*dropped, str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_left_out(item, parent, dropped)
    elif dropped and isinstance(value, str):
        yield dropped, value


def _is_safe(parent: str, name: str, value: Any) -> bool:
    return name in SAFE_FIELDS or (parent in NAMED_SCHEMAS and isinstance(value, Mapping))


def _safe_value(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return safe_request(value, name)
    if isinstance(value, list | tuple):
        return [_safe_value(name, item) for item in value]
    if not isinstance(value, str):
        return value
    return _bare_urls(value) if name in ("url", "image_url") else USER_IN_URL.sub("", value)


def _bare_urls(text: str) -> str:
    """A URL can carry a key before its host, or in its query."""
    return QUERY_IN_URL.sub(r"\1", USER_IN_URL.sub("", text))
