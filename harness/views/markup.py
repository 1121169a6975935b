"""Build HTML safely: `tag` escapes everything except what `tag` itself made."""

import re
from collections.abc import Iterable
from html import escape

from harness.system.text import escaped

BLANKS = {" ": "␣", "\n": "↵", "\t": "⇥"}


class Html(str):
    """Markup that is already safe."""


def join(parts: Iterable[object]) -> Html:
    return Html("".join(part if isinstance(part, Html) else _text(part) for part in parts))


def tag(selector: str, *children: object, **attributes: object) -> Html:
    """`tag("p.note", "a < b", aria_label="x")` is a paragraph of the class `hs-note`."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(f"hs-{word}" for word in classes)
    pairs = "".join(f' {key.replace("_", "-")}="{_text(v)}"' for key, v in attributes.items())
    return Html(f"<{name}{pairs}>{join(children)}</{name}>")


def definitions(rows: Iterable[tuple[object, object]]) -> Html:
    """A list of terms, each with its value as code."""
    return tag("dl", *(join([tag("dt", k), tag("dd", tag("code", v))]) for k, v in rows))


def prose(text: str) -> Html:
    """Text in which `this` is code."""
    parts = re.split(r"`([^`]+)`", text)
    return join(tag("code", part) if index % 2 else part for index, part in enumerate(parts))


def visible(text: str | bytes, *, blanks: bool = False) -> str:
    """One line, with escapes for control characters and for bytes that are not whole UTF-8."""
    if isinstance(text, bytes):
        text = text.decode("utf-8", "backslashreplace")
    return escaped(text.translate(str.maketrans(BLANKS)) if blanks else text)


def lines(text: str) -> str:
    """Like `visible`, but line breaks stay."""
    return "\n".join(map(visible, text.split("\n")))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _text(value: object) -> str:
    return escape(lines(str(value)))
