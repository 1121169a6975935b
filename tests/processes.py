"""Starts a process, waits on it, and sees that it has gone."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil

# Windows sends Ctrl-C to a whole console, so a process that is to get one needs its own.
OWN_CONSOLE = {"creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0)}
CTRL_C_IN_ITS_CONSOLE = """
import ctypes, sys
windows = ctypes.windll.kernel32
windows.FreeConsole()
assert windows.AttachConsole(int(sys.argv[1]))
windows.SetConsoleCtrlHandler(None, True)
assert windows.GenerateConsoleCtrlEvent(0, 0)
"""


def send(process, how):
    """Send "SIGINT" as a terminal's Ctrl-C does, or "SIGKILL" or "SIGTERM"."""
    if os.name != "nt":
        process.send_signal(getattr(signal, how))
    elif how == "SIGINT":
        subprocess.run([sys.executable, "-c", CTRL_C_IN_ITS_CONSOLE, str(process.pid)], check=True)
    else:
        process.kill()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s"
        time.sleep(0.05)
    return result


def jupyter_info(server, runtime, seconds):
    """What a Jupyter server writes about itself in its `runtime` folder, once it has started."""

    def started():
        assert server.poll() is None, "JupyterLab exited"
        return any(runtime.glob("jpserver-*-open.html"))  # Written after the JSON.

    wait_for(started, seconds)
    return json.loads(next(runtime.glob("jpserver-*.json")).read_bytes())


@contextlib.contextmanager
def running(command, log, *, cwd, env):
    """A process whose output goes to `log`. Nothing that it started outlives the block."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            **OWN_CONSOLE,
        )
    try:
        yield process
    finally:
        family = descendants(process)
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(60)
        for member in (*family, process):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def descendants(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        if process.poll() is None:
            return psutil.Process(process.pid).children(recursive=True)
    return []


def is_gone(member):
    try:
        return not member.is_running() or member.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
