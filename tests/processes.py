"""Starts a process, waits on it, and sees that it has gone."""

import contextlib
import json
import os
import subprocess
import time

import psutil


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
