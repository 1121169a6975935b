"""Run a command of the kit with .venv's Python, after setting that up if need be."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from bootstrap.causes import StepFailed, cause_of
from bootstrap.install import is_ready, set_up
from bootstrap.places import PYTHON, ROOT, WINDOWS
from bootstrap.steps import say
from bootstrap.typed import typed_command

CLI = "from harness.cli import main; main()"
# A file's tests stay together, and in order. Sorting by their number would put the slowest last.
EVERY_CORE = ["--numprocesses=auto", "--dist=loadfile", "--no-loadscope-reorder"]


def main(args: list[str], usage: str) -> int | str:
    """The exit status, or a message to exit with."""
    try:
        return launch(args, usage)
    except KeyboardInterrupt:
        say("\nStopped. Run the same command to set up again.")
        return 130
    except StepFailed as error:
        return f"{error}\nThen run the same command again."
    except OSError as error:
        return f"Could not set up the workshop in {ROOT}: {error}\n{cause_of(str(error))}"


def launch(args: list[str], usage: str) -> int:
    for name in ("PYTHONHOME", "PYTHONPATH"):  # They would bring in another Python's libraries.
        os.environ.pop(name, None)
    if not sys.stderr.isatty():  # As the commands do, so that one pipe has one encoding.
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if args in (["-h"], ["--help"]):
        print(usage.replace("python workshop.py", typed_command()), flush=True)
        if not is_ready():
            return 0
        args = ["--help"]
    elif not args or args[0].startswith("-"):
        args.insert(0, "start")
    if not is_ready():
        set_up()
    if args[0] != "test":  # Before PATH changes, since that decides what `python` means.
        os.environ["HALF_SENTENCE_COMMAND"] = typed_command()
    os.environ.pop("UV_RUN_RECURSION_DEPTH", None)  # JupyterLab's terminals are not run by uv.
    os.environ["PATH"] = str(PYTHON.parent) + os.pathsep + os.environ.get("PATH", "")
    if args[0] != "test":
        if Path.cwd() != ROOT:
            os.environ["HALF_SENTENCE_WORK"] = str(ROOT / "work")
        return become(["-c", CLI], args)
    if not any(os.path.exists(arg.split("::")[0]) for arg in args[1:]):
        os.chdir(ROOT)
    return become(["-m", "pytest", *EVERY_CORE], args[1:])


def become(program: list[str], args: list[str]) -> int:
    """Hand over to .venv's Python, so that Ctrl-C and other signals go straight to it."""
    command = [str(PYTHON), "-P", *program, *args]
    if WINDOWS:  # It has no true exec, but sends Ctrl-C to every process in the console.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call(command)
    os.execv(PYTHON, command)
