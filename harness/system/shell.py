"""Commands that a user can paste into their terminal."""

import os
import re
import shlex
from pathlib import Path


def quoted(*words: str | Path) -> str:
    """The words of a command, as this system's shell needs them."""
    if os.name != "nt":
        return shlex.join(map(str, words))
    return " ".join(_for_windows(str(word)) for word in words)


def _for_windows(word: str) -> str:
    if re.fullmatch(r"[\w.:/\\-]+", word):
        return word
    # A backslash escapes a quote, so those that come before one are doubled.
    inside = re.sub(r'(\\*)("|\Z)', r"\1\1\2", word).replace('"', r"\"")
    return f'"{inside}"'
