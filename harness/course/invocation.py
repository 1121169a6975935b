"""What the user typed to run us, so that they can paste a remedy into the same terminal."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from harness.system.text import quoted

NAME = "half-sentence"
WORKSHOP = Path(__file__).resolve().parents[2] / "workshop.py"  # Only a clone has it.


def _typed() -> str:
    # workshop.py knows best. It is removed, since a path in it is wrong in a child's folder.
    if told := os.environ.pop("HALF_SENTENCE_COMMAND", ""):
        return told
    program = sys.argv[0] if sys.argv else ""
    if Path(program).name.removesuffix(".exe") == NAME:
        # uv puts the command on our PATH, and not on the user's.
        return quoted(*_through_uv() or [program]) if "UV" in os.environ else _shortest(program)
    if Path(program).parts[-2:] == ("harness", "__main__.py"):
        return f"{_shortest(sys.executable)} -m harness"
    return through_workshop() if WORKSHOP.is_file() else NAME  # Another program imported us.


def through_workshop() -> str:
    """A command that runs workshop.py from here, and needs nothing in .venv."""
    script = WORKSHOP.name if os.path.realpath(WORKSHOP.name) == str(WORKSHOP) else WORKSHOP
    return f"{plain_python()} {quoted(script)}"


def plain_python() -> str:
    """The Python behind this environment."""
    return _shortest(getattr(sys, "_base_executable", sys.executable))


def _shortest(program: str) -> str:
    """Its bare name, if PATH leads to this very program. A shell hands a script its whole path."""
    name = Path(program).name.removesuffix(".exe")
    found = shutil.which(name)
    same = found and os.path.abspath(Path(found).parent) == os.path.abspath(Path(program).parent)
    return quoted(name if same else program)


def _through_uv() -> list[str]:
    """Such as `uvx --from URL half-sentence`, from the command line of the uv that waits for us."""
    with suppress(Exception):  # The light install has no psutil, and a system may hide processes.
        import psutil

        for parent in psutil.Process().parents()[:3]:  # Windows puts two launchers in between.
            if Path(parent.name()).stem == "uv":
                uv, *words = parent.cmdline()
                words = words[: len(words) - len(sys.argv[1:])]
                if words[:2] == ["tool", "uvx"]:  # What uvx turns into.
                    uv, words = str(Path(uv).with_stem("uvx")), words[2:]
                if NAME in words[-1]:
                    return [Path(uv).stem if shutil.which(Path(uv).stem) else uv, *words]
    return []


COMMAND = _typed()
