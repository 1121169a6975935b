"""Run one step of the set-up."""

import contextlib
import re
import subprocess
import sys
import time

from bootstrap.causes import StepFailed
from bootstrap.children import Spawn
from bootstrap.places import LOG

PROGRESS = re.compile(rb"(?m)^(?:Collecting|Downloading) [\w-]{1,24}|^Install\w+ \w+ packages")


def step(title: str, command: list[str], spawn: Spawn) -> None:
    """Run the command with its output in the log, and show that it is getting on."""
    started, live = time.monotonic(), sys.stderr.isatty()
    say(title + " ...", end="" if live else "\n")
    with LOG.open("ab") as log:
        earlier = log.tell()
        child = spawn(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        while child.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(1 if live else 10)
            latest = PROGRESS.findall(LOG.read_bytes()[earlier:])[-1:]
            line = f"{title}: {time.monotonic() - started:.0f} s. {b''.join(latest).decode()}"
            say("\r" + line.ljust(79) if live else "  " + line, end="" if live else "\n")
    finally:
        child.kill()
        child.wait()
        say("", end="\n" if live else "")
    if child.returncode:
        raise StepFailed(title, LOG.read_bytes()[earlier:].decode("utf-8", "replace"))


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)
