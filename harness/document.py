"""From buffered text to a document, or to the reason why it is not one."""

import json
import math
import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

MAX_DEPTH = 500
MAX_DIGITS = 4300  # Converting digits to an int takes quadratic time.
WHITESPACE = " \t\r\n"
OPENING_FENCE = re.compile(r"(`{3,}|~{3,})[ \t]*(?:\w+[ \t]*)?\r?\n")


class Refusal(Exception):
    """The text may not be committed. The arguments are a verdict's cause and why."""


def key_list(required: Iterable[str]) -> list[str]:
    if isinstance(required, str | bytes):
        raise TypeError(f"required is a list of keys: write [{required!r}], not {required!r}")
    keys = list(required)
    if not all(isinstance(key, str) for key in keys):
        raise TypeError(f"required keys must be strings, as JSON keys are: {keys!r}")
    return keys


def require_keys(doc: Any, required: list[str]) -> None:
    if required and not isinstance(doc, dict):
        raise Refusal("not_an_object", "Keys are required, but the value is not an object.")
    if missing := [key for key in required if key not in doc]:
        raise Refusal("missing_keys", f"The object lacks {', '.join(map(repr, missing))}.")


def before_terminator(text: str, terminator: str) -> str:
    body, _, last_line = text.rstrip(WHITESPACE).rpartition("\n")
    if last_line.strip(WHITESPACE) != terminator:
        raise Refusal("no_terminator", f"The last line is not {terminator}.")
    return body


def parse(text: str) -> Any:
    """Read one whole JSON value, bare or in a closed Markdown fence."""
    text = text.strip(WHITESPACE)
    if not text:
        raise Refusal("empty", "No text arrived.")
    if fence := OPENING_FENCE.match(text):
        if not text.endswith(fence[1]):
            raise Refusal("open_fence", "The Markdown fence does not close at the end.")
        text = text[fence.end() : -len(fence[1])]
    try:
        _limit_depth(text)
        return _STRICT.decode(text)
    except json.JSONDecodeError as error:
        raise Refusal("not_json", f"The text is not one whole JSON value ({error}).") from None
    except RecursionError:
        raise Refusal("too_deep", "The value is nested too deeply to read.") from None


def _limit_depth(text: str) -> None:
    # The parser recurses in C, and under a raised recursion limit it can crash the process.
    if text.count("[") + text.count("{") <= MAX_DEPTH:
        return
    outside_strings = "".join(text.replace("\\\\", "").replace('\\"', "").split('"')[::2])
    steps = (1 if char in "[{" else -1 for char in outside_strings if char in "[]{}")
    if any(depth > MAX_DEPTH for depth in accumulate(steps)):
        raise Refusal("too_deep", f"The value is nested more than {MAX_DEPTH} deep.")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    doc = dict(pairs)
    if len(doc) < len(pairs):
        raise Refusal("duplicate_key", "An object has the same key twice.")
    return doc


def _integer(digits: str) -> int:
    if len(digits.lstrip("-")) <= MAX_DIGITS:
        try:
            return int(digits)
        except ValueError:  # The interpreter's own limit can be set lower than ours.
            pass
    raise Refusal("bad_number", "An integer has too many digits to read.")


def _finite(literal: str) -> float:
    number = float(literal)
    if not math.isfinite(number):  # 1e999 is Infinity under another name.
        raise Refusal("bad_number", "A number is NaN or infinite.")
    return number


_STRICT = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_integer, parse_float=_finite, parse_constant=_finite
)
