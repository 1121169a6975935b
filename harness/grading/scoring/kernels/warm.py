"""The warm parent: imports the libraries once, then forks a kernel for each notebook. Linux only.

It is a process of its own, and never sees a submission, so a kernel inherits nothing from the
grader or from another student. Each request brings a socket, called the lifeline. We send the
kernel's process id over it, and kill the kernel when it closes, even if the grader has crashed.
"""

import gc
import json
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager

from harness.grading.limits import FILE_BYTES, MEMORY_BYTES, MEMORY_MARGIN
from harness.grading.scoring.kernels import process, sandbox
from harness.grading.scoring.kernels.process import preload
from harness.lessons.loading import BrokenTask, cases_of, lesson_for

# What a kernel would import while it starts.
LATE_IMPORTS = (
    *("ipykernel.debugger", "IPython.core.completerlib", "IPython.extensions.storemagic"),
    *("IPython.core.debugger", "IPython.core.oinspect", "tornado.platform.asyncio"),
    *("IPython.core.logger", "faulthandler", "importlib.readers"),
)
MOST_CASES = 1000  # Of one check. A faulty task may make them for ever.
RESOURCE_LIMITS = {
    resource.RLIMIT_DATA: MEMORY_BYTES + MEMORY_MARGIN,
    resource.RLIMIT_FSIZE: FILE_BYTES,
    resource.RLIMIT_CORE: 0,
}


def serve(requests: socket.socket, task_ids: list[str]) -> None:
    gc.disable()  # Little of what is loaded is garbage.
    preload(task_ids, LATE_IMPORTS)
    _compile_once(task_ids)
    gc.freeze()  # Or each child's collector would touch, and so copy, all these pages.
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, handles, _, _ = socket.recv_fds(requests, 65536, 1)
        if not request:
            return
        with socket.socket(fileno=handles[0]) as lifeline:
            _fork(partial(_keep, json.loads(request), lifeline), closing=requests)


def _compile_once(task_ids: list[str]) -> None:
    """Fill the caches that every kernel would: of Python's tokenizer, and of the visible cases."""
    TransformerManager().transform_cell("x = 1")  # type: ignore[no-untyped-call]
    for task_id in task_ids:
        with suppress(BrokenTask):
            for check in lesson_for(task_id).checks:
                list(islice(cases_of(task_id, check, None), MOST_CASES))


def _fork(job: Callable[[], None], *, closing: socket.socket) -> int:
    if child := os.fork():
        return child
    try:
        closing.close()
        job()
    finally:
        os._exit(0)


def _keep(request: dict[str, Any], lifeline: socket.socket) -> None:
    """Start one kernel, and stay outside its process namespace to end it."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        if request["sandbox"]:
            sandbox.enter(request["sandbox"])
        child = _fork(partial(_become_kernel, request), closing=lifeline)
    except OSError as error:
        lifeline.send(json.dumps({"error": str(error)}).encode("utf-8"))
        return
    with suppress(OSError):
        lifeline.send(json.dumps({"pid": child}).encode("utf-8"))
        lifeline.recv(1)
    os.kill(child, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(child, signal.SIGKILL)
    os.waitpid(child, 0)


def _become_kernel(request: dict[str, Any]) -> None:
    os.setsid()
    os.chdir(request["env"]["HOME"])
    os.environ.update(request["env"])
    with open(os.devnull, "r+b") as null:
        for standard in (0, 1, 2):
            os.dup2(null.fileno(), standard)
    for kind, limit in RESOURCE_LIMITS.items():
        with suppress(ValueError):  # The limit that we inherited is lower already.
            resource.setrlimit(kind, (limit, limit))
    with suppress(OSError), open("/proc/self/oom_score_adj", "wb") as rank:
        rank.write(b"1000")  # If memory runs out, Linux ends a kernel, and not the grader.
    if user := request["user"]:
        os.chown(".", user, user)
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    process.serve(request["connection_file"])


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
    os._exit(0)  # Unloading the libraries would only keep the grader waiting.
