"""Take values out of a server's JSON, in which any field may hold anything.

A missing or null field is empty. One of the wrong type makes the event unreadable:
if we skipped it, we would lose content and still call the reply complete.
"""

import json
from typing import Any, TypeVar

T = TypeVar("T", str, int, bool, list[Any], dict[str, Any])
Json = dict[str, Any]
KINDS = {str: "text", int: "a whole number", bool: "a boolean", list: "a list", dict: "an object"}


class BadStream(Exception):
    """The server sent an error, or something unreadable. It becomes the ending `error`."""

    def __init__(self, why: str, error: Json | None = None) -> None:
        super().__init__(why)
        self.error = error  # the provider's own, if it sent one


def field(parent: Json, key: str, kind: type[T]) -> T:
    value = parent.get(key)
    if type(value) is kind:
        return value
    if value is None:
        return kind()
    if kind is int and type(value) is float and value.is_integer():  # JSON has one kind of number.
        return field({key: int(value)}, key, kind)
    raise BadStream(f"An event is unreadable: its {key!r} is not {KINDS[kind]}.")


def objects(parent: Json, key: str) -> list[Json]:
    items = field(parent, key, list)
    for item in items:
        if type(item) is not dict:
            raise BadStream(f"An event is unreadable: its {key!r} is not a list of objects.")
    return items


def count(parent: object, key: str) -> int | None:
    """A token count. It is not content, so a malformed one is only missing."""
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if type(value) is int else None


def json_text(value: object) -> str:
    """Arguments as JSON text. Some servers send the text, and others the value."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def excerpt(text: str | bytes, size: int = 80) -> str:
    """The start of a server's text, quoted, with its control characters escaped."""
    if isinstance(text, bytes):
        text = text[: 4 * size + 4].decode("utf-8", "replace")
    return repr(text[:size]) + ("..." if len(text) > size else "")


def error_object(body: object) -> Json:
    """The error in an error's body or event, as an object however it was sent."""
    if isinstance(body, list) and body:  # Gemini's array form
        body = body[0]
    if isinstance(body, dict) and isinstance(body.get("error"), dict | str):
        body = body["error"]
    return body if isinstance(body, dict) else {"message": json_text(body)}


def provider_error(body: object) -> BadStream:
    error = error_object(body)
    if isinstance(words := error.get("message"), str):
        labels = (error.get(key) for key in ("status", "code", "type"))
        label = next((word for word in labels if isinstance(word, str) and word != "error"), "")
        words = f"{label}: {words}" if label else words
    else:
        words = json_text(error)
    why = f"The provider sent an error{': ' + excerpt(words, 400) if words else ''}."
    return BadStream(why, error)
