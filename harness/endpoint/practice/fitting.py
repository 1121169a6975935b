"""With no payload given, a request that asks for a JSON schema gets a document that fits it."""

import json
from itertools import count
from typing import Any

from harness.replay import PAYLOAD
from harness.wire.dialects import DIALECTS
from harness.wire.fields import Json

# The start of each also looks like an answer: "al", or 125.
VALUES = {"string": "alice", "integer": 12500, "number": 12500, "boolean": True, "null": None}
DEEP = 4  # From here on, write as little as is allowed, so that a recursive schema ends.
MAX_VALUES = 10_000


def payload_for(dialect: str, body: Json) -> str:
    """PAYLOAD, unless the request asks for a schema with other fields than it has."""
    found = (_at(body, place.split(".")) for place in DIALECTS[dialect].schema_fields)
    schema = next((each for each in found if isinstance(each, dict)), None)
    if not schema or set(schema.get("properties", ())) == set(json.loads(PAYLOAD)):
        return PAYLOAD
    return json.dumps(fitting(schema), ensure_ascii=False)


def fitting(root: Json) -> Any:
    """A small value that fits the schema. It reads only the keywords that are named below."""
    written = count()

    def value(schema: Any, depth: int) -> Any:
        if next(written) > MAX_VALUES:
            raise ValueError(f"the schema needs more than {MAX_VALUES:,} values")
        schema = schema if isinstance(schema, dict) else {}
        if "$ref" in schema:
            return value(_at(root, schema["$ref"].split("/")[1:]), depth)
        if "const" in schema or "enum" in schema:
            return schema["const"] if "const" in schema else schema["enum"][0]
        kind = schema.get("type", "object" if "properties" in schema else "string")
        kinds = [schema | {"type": each} for each in kind] if isinstance(kind, list) else None
        if choices := schema.get("anyOf") or schema.get("oneOf") or kinds:
            return value(choices[0 if depth < DEEP else -1], depth)
        kind = kind.lower()  # Gemini's SDK writes OBJECT.
        if kind == "object":
            fields, required = schema.get("properties", {}), schema.get("required", [])
            names = [*fields, *required] if depth < DEEP else required
            return {name: value(fields.get(name), depth + 1) for name in dict.fromkeys(names)}
        if kind == "array":
            size = _within(int(depth < DEEP), schema, "minItems", "maxItems")
            return [value(schema.get("items"), depth + 1) for _ in range(size)]
        if kind in ("integer", "number"):
            return _within(VALUES[kind], schema, "minimum", "maximum")
        return VALUES[kind]

    return value(root, 0)


def _within(number: Any, schema: Json, least: str, most: str) -> Any:
    number = max(number, schema.get(least, number))
    return min(number, schema.get(most, number))


def _at(value: Any, path: list[str]) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value
