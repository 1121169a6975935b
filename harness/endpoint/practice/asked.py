"""Read what a request asks for: its messages, its tools, and the schema for its reply.

No two dialects use one field for different things, so the body is read without knowing its
dialect. Any field may hold anything, and one that is not understood counts as missing.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from harness.wire.dialects import DIALECTS
from harness.wire.fields import Json, json_text

Role = Literal["user", "assistant", "tool"]
ROLES: dict[str, Role] = {
    "assistant": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
}
JSON_MODES = {
    "response_format.type": "json_object",
    "text.format.type": "json_object",
    "generationConfig.responseMimeType": "application/json",
    "format": "json",
}


@dataclass(frozen=True)
class Message:
    role: Role
    text: str


def messages(body: Json) -> list[Message]:
    """In order. Instructions count as the user's, and a message of only tool calls has no text."""
    rules = (_text(at(body, place)) for place in ("system", "instructions", "systemInstruction"))
    found = [Message("user", text) for text in rules if text]
    for item in _items(body):
        results, text = _results(item), _text(item)
        found += (Message("tool", result) for result in results)
        if text or not results:
            found.append(Message(_role(item), text))
    return found


def has_result(body: Json) -> bool:
    """Whether a tool's result came back after the user last spoke."""
    return any(_role(item) == "tool" or _results(item) for item in _since_the_question(body))


def called_tools(body: Json) -> set[str]:
    """The tools that the model has called since the user last spoke.

    Some agents, such as smolagents, send a call back as the model's text and its result as the
    user's. So a tool also counts if the model's last message has its name in quotes.
    """
    called = set()
    for item in _since_the_question(body):
        for part in (item, *_parts(item), *listed(at(item, "tool_calls"))):
            called.add(_string(part, "function.name", "functionCall.name", "name"))
    said = [each.text for each in messages(body) if each.role == "assistant"]
    quoted = re.findall(r"""["']name["']: ?["']([^"']+)""", "".join(said[-1:]))
    return called.union(quoted).intersection(offered_tools(body))


def offered_tools(body: Json) -> dict[str, Json]:
    """The schema of each of the application's own tools, by name. A provider's are left out."""
    offered = {}
    for entry in listed(at(body, "tools")):
        for tool in listed(at(entry, "functionDeclarations", "function", "tools") or entry):
            schema = at(tool, "parameters", "parametersJsonSchema", "input_schema")
            is_own = schema is not None or at(tool, "type") in (None, "function")
            if is_own and (name := _string(tool, "name")):
                offered[name] = schema if isinstance(schema, dict) else {}
    return offered


def tool_choice(body: Json) -> tuple[list[str], bool]:
    """The tools that the reply may call, and whether it must call one."""
    choice = at(body, "tool_choice.allowed_tools", "tool_choice")
    choice = choice or at(body, "toolConfig.functionCallingConfig")
    mode = (choice if isinstance(choice, str) else _string(choice, "mode", "type")).lower()
    only = listed(at(choice, "allowedFunctionNames", "tools"))
    named = [at(each, "function.name", "name") or each for each in only]
    if forced := _string(choice, "function.name", "name"):
        named, mode = [forced], "required"
    allowed = [name for name in offered_tools(body) if name in named or not named]
    return [] if mode == "none" else allowed, mode in ("required", "any")


def reply_schema(dialect: str, body: Json) -> Json | None:
    """The schema that the reply must fit. It is empty if any JSON object will do."""
    if isinstance(schema := at(body, *DIALECTS[dialect].schema_fields), dict):
        return schema
    return {} if any(at(body, place) == mode for place, mode in JSON_MODES.items()) else None


def at(value: Any, *places: str) -> Any:
    """What is at the first of these dotted paths that has a value. Gemini takes snake_case too."""
    for place in places:
        found = value
        for name in place.split("."):
            snake_case = re.sub("[A-Z]", r"_\g<0>", name).lower()
            found = found.get(name, found.get(snake_case)) if isinstance(found, dict) else None
        if found is not None:
            return found
    return None


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _items(body: Json) -> Iterator[Json]:
    """Each entry of the conversation, with a role. In Responses, calls and results have none."""
    for item in listed(at(body, "messages", "contents", "input", "prompt")):
        kind = _string(item, "type")
        if isinstance(item, str):
            yield {"content": item}
        elif kind.endswith("_output"):
            yield {"role": "tool", "content": item.get("output")}
        elif kind.endswith("_call"):
            yield {"role": "assistant", "name": item.get("name")}
        elif isinstance(item, dict) and ("role" in item or kind in ("", "message")):
            yield item


def _since_the_question(body: Json) -> list[Json]:
    """A reminder from the application, sent as the system's or beside a result, is no question."""
    since: list[Json] = []
    for item in _items(body):
        is_question = item.get("role") in ("user", None) and not _results(item)
        since = [] if is_question else [*since, item]
    return since


def _role(item: Json) -> Role:
    return ROLES.get(_string(item, "role"), "user")


def _results(item: Json) -> list[str]:
    """Anthropic and Gemini put a tool's result inside a message from the user."""
    return [
        _text(part) or json_text(at(part, "functionResponse.response"))
        for part in _parts(item)
        if at(part, "type") == "tool_result" or at(part, "functionResponse") is not None
    ]


def _parts(value: Any) -> list[Any]:
    return listed(at(value, "content", "parts") if isinstance(value, dict) else value)


def _text(value: Any) -> str:
    spoken = (part for part in _parts(value) if not at(part, "thought"))
    return "".join(part if isinstance(part, str) else _string(part, "text") for part in spoken)


def _string(value: Any, *places: str) -> str:
    return found if isinstance(found := at(value, *places), str) else ""
