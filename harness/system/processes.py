"""End a process and all that it started, on any system."""

import os
import signal
import sys
from contextlib import suppress

import psutil


def kill_family(head: psutil.Process) -> None:
    """Outside Windows, `head` should have been started in a session of its own."""
    family = [head]
    with suppress(psutil.Error):
        family += head.children(recursive=True)
    if sys.platform != "win32":  # Its group also holds those whose parent has gone.
        with suppress(OSError):
            os.killpg(head.pid, signal.SIGKILL)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(family, 1)  # Windows cannot delete a process's own folder.
