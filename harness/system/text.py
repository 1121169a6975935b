"""Text from outside, which may be anything: whether it is JSON, and how to show it or quote it."""

import hashlib
import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

# These can drive a terminal, or change the order in which a line is read.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
LITERALS = ("true", "false", "null", "NaN", "Infinity", "-Infinity")
# The start of a number's fraction or exponent, or of a \u escape.
HALF_A_TOKEN = re.compile(r"(?<=\d)(\.|[eE][-+]?)|(?<=\\)u[0-9a-fA-F]{0,4}")


def parsed(text: str | bytes) -> Any:
    """The JSON value, or None if the text is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def is_cut_short(text: str | bytes) -> bool:
    """Whether this is not JSON, but more text at its end could make it JSON."""
    try:
        json.loads(text)
    except UnicodeDecodeError as error:
        return error.reason in ("unexpected end of data", "truncated data")
    except json.JSONDecodeError as error:
        end = len(error.doc.rstrip(" \t\r\n\0"))  # An editor or a power cut may add these.
        rest = error.doc[error.pos : end]
        if error.msg == "Expecting value":
            return any(word.startswith(rest) for word in LITERALS)
        unclosed = error.msg.startswith("Unterminated") or (not rest and error.msg != "Extra data")
        return unclosed or bool(HALF_A_TOKEN.fullmatch(error.doc, error.pos, end))
    except (ValueError, RecursionError):  # too many digits, or nested too deeply
        pass
    return False


def escaped(text: str, *, keep_layout: bool = False) -> str:
    """The text on one line, with an escape such as \\x1b for each character that cannot be seen.

    `keep_layout` keeps line breaks, tabs, and the special spaces and joiners that names can hold.
    """
    return "".join(
        char
        if char.isprintable() or (keep_layout and not CONTROL.match(char))
        else ascii(char)[1:-1]
        for char in text
    )


def counted(number: int, noun: str) -> str:
    """Such as "1 task" or "2,000 tasks"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def clip(text: str, size: int = 400) -> str:
    """The start of a text that may be too long to show."""
    return text if len(text) <= size else f"{text[:size]}…"


def digest(data: str | bytes, length: int = 64) -> str:
    """The start of its SHA-256. Many of these are stored, so keep each caller's data and length."""
    raw = data.encode("utf-8", "replace") if isinstance(data, str) else data
    return hashlib.sha256(raw).hexdigest()[:length]


def quoted(*words: str | Path) -> str:
    """The words of a command, as this system's shell needs them, for the user to paste."""
    if os.name != "nt":
        return shlex.join(map(str, words))
    return " ".join(_for_windows(str(word)) for word in words)


def _for_windows(word: str) -> str:
    if re.fullmatch(r"[\w.:/\\-]+", word):
        return word
    # A backslash escapes a quote, so those that come before one are doubled.
    inside = re.sub(r'(\\*)("|\Z)', r"\1\1\2", word).replace('"', r"\"")
    return f'"{inside}"'
