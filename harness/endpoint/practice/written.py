"""Write a short reply that fits a request, for when no payload is given."""

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from itertools import count
from typing import Any

from harness.endpoint.practice.asked import (
    at,
    called_tools,
    has_result,
    offered_tools,
    reply_schema,
    tool_choice,
)
from harness.replay import PAYLOAD
from harness.wire import ToolCall
from harness.wire.fields import Json

# The start of each value also looks like an answer: "al", or 125. Real tools get these values, and
# their starts, so none is a command that does harm, a path out of the folder, or a real address.
NUMBER = 12500
NAMES = ("alice", "carol", "david", "maria", "nadia", "oscar", "tomas")
FORMATS = {
    "date": "2031-03-{day}",
    "time": "12:{day}:00Z",
    "date-time": "2031-03-{day}T12:30:00Z",
    "duration": "P{day}D",
    "email": "{name}@mail.example",
    "hostname": "{name}.example",
    "uri": "https://{name}.example/",
    "url": "https://{name}.example/",
    "ipv4": "192.0.2.{day}",
    "ipv6": "2001:db8::{day}",
    "uuid": "12500000-0000-4000-8000-{number:012}",
    "uuid4": "12500000-0000-4000-8000-{number:012}",
}
SENTENCE = f"It is {NUMBER}."
ANY_OBJECT = {"properties": {"answer": {"type": "integer"}}}
DEEP = 4  # From here on, write as little as is allowed, so that a recursive schema ends.
MAX_VALUES = 10_000

# The names of tools by which an agent ends: first the sure ones, then those that may be. A tool
# for structured output is often named after its class, and so starts with a capital.
_ENDS = re.compile(
    r"final_?(answer|result|output|response).*|structured_?output|set_model_response"
    r"|attempt_completion|task_?complete|finish|done|terminate",
    re.IGNORECASE,
)
_MAY_END = re.compile(r"^[A-Z]|final|finish|done|complete|submit|answer|respon|result|output")


def reply_for(dialect: str, body: Json, tool: str | None = None) -> str | ToolCall:
    """A call to `tool` or to the likeliest tool, and text once the result has come back.

    It raises ValueError for a schema that it cannot meet.
    """
    if name := _next_tool(body, tool):
        return ToolCall(name, _arguments(offered_tools(body)[name]))
    if (schema := reply_schema(dialect, body)) is None:
        return SENTENCE
    value = fitting(schema or ANY_OBJECT)
    is_bare = at(body, "generationConfig.responseMimeType") == "text/x.enum"
    return str(value) if is_bare else json.dumps(value, ensure_ascii=False)


def payload_for(dialect: str, body: Json) -> str:
    """PAYLOAD, unless the request asks for a schema with other fields than it has."""
    schema = reply_schema(dialect, body)
    if not schema or set(schema.get("properties", ())) == set(json.loads(PAYLOAD)):
        return PAYLOAD
    return json.dumps(fitting(schema), ensure_ascii=False)


def likeliest_tools(body: Json) -> list[str]:
    """The tools that may be called first. A cut does most harm to a number, so those lead."""
    schemas, (allowed, must_call) = offered_tools(body), tool_choice(body)

    def rank(name: str) -> tuple[int, bool, bool]:
        arguments, numbers = "{}", list[str]()
        with suppress(ValueError):
            arguments = _arguments(schemas[name])
        json.loads(arguments, parse_int=numbers.append, parse_float=numbers.append)
        return _ending(name, must_call), not numbers, arguments == "{}"

    return sorted(allowed, key=rank)


def _next_tool(body: Json, wanted: str | None) -> str | None:
    (allowed, must_call), called = tool_choice(body), called_tools(body)
    if not (called or has_result(body)):
        return wanted if wanted in allowed else next(iter(likeliest_tools(body)), None)
    left = [name for name in allowed if name not in called]
    choices = (left or allowed) if must_call else list(filter(_ENDS.fullmatch, left))
    # Of tools that look alike, take the last: frameworks add their own after the application's.
    return max(reversed(choices), key=lambda name: _ending(name, must_call), default=None)


def _ending(name: str, must_call: bool) -> int:
    """How much a tool looks like the agent's end. One that is free to answer in text needs none."""
    return 2 if _ENDS.fullmatch(name) else int(must_call and bool(_MAY_END.search(name)))


def _arguments(schema: Json) -> str:
    return json.dumps(fitting({"type": "object"} | schema), ensure_ascii=False)


def fitting(root: Json) -> Any:
    """A small value that fits the schema, or ValueError. It reads only the keywords named below."""
    try:
        return _Document(root).value(root, 0)
    except (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"the schema cannot be met: {error!r}") from None  # It can hold anything.


class _Document:
    """Writes the values of one document, each unlike the others where the schema allows that."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._written, self._strings, self._numbers = count(), count(), count()
        self._used: set[str] = set()

    def value(self, schema: Any, depth: int) -> Any:
        if next(self._written) > MAX_VALUES:
            raise ValueError(f"the schema needs more than {MAX_VALUES:,} values")
        schema = self._merged(schema)
        if "const" in schema or "enum" in schema:
            return self._unused([schema["const"]] if "const" in schema else schema["enum"])
        kind = schema.get("type", "object" if "properties" in schema else "string")
        kinds = [{"type": each} for each in kind] if isinstance(kind, list) else None
        if choices := at(schema, "anyOf", "oneOf") or kinds:
            ranked = sorted(choices, key=lambda each: str(at(each, "type")).lower() == "null")
            rest = {k: v for k, v in schema.items() if k not in ("anyOf", "any_of", "oneOf")}
            return self.value({"allOf": [rest, ranked[0 if depth < DEEP else -1]]}, depth)
        kind = kind.lower()  # Gemini's SDK writes OBJECT.
        if kind == "object":
            fields, required = schema.get("properties") or {}, schema.get("required") or []
            names = [*fields, *required] if depth < DEEP else required
            return {name: self.value(fields.get(name), depth + 1) for name in dict.fromkeys(names)}
        if kind == "array":
            leading = schema.get("prefixItems", [])
            size = _size(len(leading) or int(depth < DEEP), schema, "Items")
            items = [*leading, *[schema.get("items")] * size][:size]
            return [self.value(item, depth + 1) for item in items]
        if kind in ("integer", "number"):
            return self._number(schema, is_whole=kind == "integer")
        if kind == "boolean":  # An option such as dry_run is best left as it is.
            return schema.get("default") is not False
        return None if kind == "null" else self._string(schema)

    def _merged(self, schema: Any) -> Json:
        """One schema, with what its `$ref` and `allOf` say written into it."""
        merged = dict(schema) if isinstance(schema, dict) else {}
        others = list(merged.pop("allOf", ()))
        if "$ref" in merged:
            others.append(self._root)
            for name in merged.pop("$ref").split("/")[1:]:
                others[-1] = others[-1][int(name) if isinstance(others[-1], list) else name]
        for other in map(self._merged, others):
            both = {
                "properties": (merged.get("properties") or {}) | (other.get("properties") or {}),
                "required": (merged.get("required") or []) + (other.get("required") or []),
            }
            merged |= other | {key: value for key, value in both.items() if value}
        return merged

    def _number(self, schema: Json, *, is_whole: bool) -> Any:
        wanted = NUMBER + 11_100 * next(self._numbers)
        keys = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
        least, most, above, below, multiple = (_exact(at(schema, key)) for key in keys)
        steps = [multiple] if multiple else [Fraction(1, 10**digits) for digits in range(7)]
        found: list[Fraction] = []
        for step in [Fraction(steps[0].numerator)] if is_whole else steps:
            lows = [math.ceil(least / step)] if least is not None else []
            lows += [above // step + 1] if above is not None else []
            highs = [most // step] if most is not None else []
            highs += [math.ceil(below / step) - 1] if below is not None else []
            nearest = min([max([wanted // step, *lows]), *highs])
            for n in (nearest + offset for offset in (0, -1, -2, -3, 1, 2, 3)):
                if max([n, *lows]) == n == min([n, *highs]):
                    found.append(n * step)
        return self._unused(int(n) if n.denominator == 1 else float(n) for n in found)

    def _string(self, schema: Json) -> Any:
        number = next(self._strings)
        name = NAMES[number % len(NAMES)] + str(number // len(NAMES) or "")
        # For a provider that takes no `format`, a framework moves it into the description.
        described = re.search(r"\b[Ff]ormat: ([\w-]+)", str(schema.get("description")))
        if form := FORMATS.get(schema.get("format") or (described[1] if described else "")):
            return form.format(name=name, number=number, day=12 + number % 17)
        size = _size(len(name), schema, "Length")
        text, digits = ((each * size)[:size] for each in (name, str(NUMBER + number)))
        if "pattern" not in schema:
            return text
        for given in (schema.get("default"), *schema.get("examples", ()), schema.get("example")):
            if isinstance(given, str):
                return given
        guesses = (each[:n] for n in range(size, 0, -1) for each in (text, text.upper(), digits))
        with suppress(re.error):  # It is a pattern for JavaScript.
            return next((each for each in guesses if re.search(schema["pattern"], each)), text)
        return text

    def _unused(self, choices: Iterable[Any]) -> Any:
        ranked = sorted(choices, key=lambda each: (each is None, repr(each) in self._used))
        if not ranked:
            raise ValueError("the schema allows no value")
        self._used.add(repr(ranked[0]))
        return ranked[0]


def _size(wanted: int, schema: Json, unit: str) -> int:
    least, most = at(schema, f"min{unit}") or 0, at(schema, f"max{unit}")
    if int(least) > MAX_VALUES:  # Gemini writes these two numbers as strings.
        raise ValueError(f"the schema's min{unit} is over {MAX_VALUES:,}")
    return min(max(wanted, int(least)), MAX_VALUES if most is None else int(most))


def _exact(number: object) -> Fraction | None:
    """As it was written: the float 0.1 is not quite a tenth."""
    return Fraction(str(number)) if type(number) in (int, float) else None
