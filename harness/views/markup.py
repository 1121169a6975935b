"""HTML in which text stays text: whatever `tag` did not make, it escapes."""

from collections.abc import Iterable
from html import escape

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


def visible(text: str | bytes, *, blanks: bool = False) -> str:
    """One line, with escapes for control characters and for bytes that are not whole UTF-8."""
    if isinstance(text, bytes):
        text = text.decode("utf-8", "backslashreplace")
    marks = BLANKS if blanks else {}
    return "".join(marks.get(c) or (c if c.isprintable() else ascii(c)[1:-1]) for c in text)


def lines(text: str) -> str:
    """Like `visible`, but line breaks stay."""
    return "\n".join(map(visible, text.split("\n")))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _text(value: object) -> str:
    return escape(lines(str(value)))
