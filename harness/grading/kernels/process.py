"""The process that runs a student's cells: an IPython kernel, with limits on its output."""

import os
import sys
from typing import Any

import zmq
from ipykernel.iostream import OutStream
from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp
from traitlets import Type
from traitlets.config import Config

from harness import classroom
from harness.grading.kernels.shell import Shell
from harness.grading.limits import MESSAGE_BYTES, OUTPUT_CHARACTERS

sys.modules["debugpy"] = None  # type: ignore[assignment]  # The debugger is slow to import.


class Stream(OutStream):
    """stdout or stderr. Past the limit, printing costs next to nothing and is dropped."""

    written = 0

    def write(self, string: str) -> int:
        if self.written <= OUTPUT_CHARACTERS:
            # Half a surrogate pair would raise in the thread that sends every message.
            super().write(string[: OUTPUT_CHARACTERS + 1].encode("utf-8", "replace").decode())
        self.written += len(string)
        return len(string)

    def close(self) -> None:
        """Stay open, since the checks that follow flush it."""


class Kernel(IPythonKernel):
    shell_class = Type(Shell)


class GradingApp(IPKernelApp):
    def init_iopub(self, context: "zmq.Context[Any]") -> None:
        context.setsockopt(zmq.SNDHWM, 0)  # Or a flood of output could push out a check's record.
        super().init_iopub(context)  # type: ignore[no-untyped-call]


def _no_live_call(*arguments: object, **options: object) -> None:
    raise RuntimeError("grading makes no live call")


def serve(connection_file: str) -> None:
    config = Config()
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "nocolor"
    config.InteractiveShell.xmode = "Minimal"  # A traceback is slow to draw, and quotes the check.
    app = GradingApp.instance(
        config=config, kernel_class=Kernel, connection_file=connection_file, capture_fd_output=False
    )
    app.outstream_class = f"{__name__}.Stream"
    app.initialize([])  # type: ignore[no-untyped-call]
    assert app.shell

    pack = app.session.pack

    def pack_if_small(part: object) -> bytes:
        packed: bytes = pack(part)
        return packed if len(packed) <= MESSAGE_BYTES else b"{}"

    streams: tuple[Any, Any] = sys.stdout, sys.stderr

    def restore_streams() -> None:
        sys.stdout, sys.stderr = streams
        for stream in streams:
            stream.written = 0

    app.session.pack = pack_if_small
    app.shell.events.register("post_execute", restore_streams)
    app.shell.ask_exit = lambda: os._exit(0)  # exit() would take effect in some later cell.
    vars(classroom)["go_live"] = _no_live_call  # In case an answer's own cell calls it.
    app.start()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    serve(sys.argv[1])
