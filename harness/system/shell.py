"""Commands that a user can paste into their terminal."""

import os
import re
import shlex
from pathlib import Path


def quoted(*words: str | Path) -> str:
    """The words of a command, as this system's shell needs them."""
    if os.name != "nt":
        return shlex.join(map(str, words))
    return " ".join(f'"{w}"' if re.search(r"[^\w.:/\\-]", w) else w for w in map(str, words))
