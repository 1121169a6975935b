"""The process that runs a student's cells: an IPython kernel, with limits on its output.

Its shell reports each obstacle and fault, and runs the rest of a cell after an obstacle.
"""

import ast
import builtins
import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib import import_module
from traceback import walk_tb
from types import TracebackType
from typing import Any

import zmq
from ipykernel.iostream import OutStream
from ipykernel.ipkernel import IPythonKernel
from ipykernel.kernelapp import IPKernelApp
from ipykernel.zmqshell import ZMQInteractiveShell
from IPython.core.error import StdinNotImplementedError
from traitlets import Type
from traitlets.config import Config

from harness import classroom
from harness.grading.limits import MESSAGE_BYTES, OUTPUT_CHARACTERS
from harness.grading.scoring.kernels import sandbox
from harness.grading.scoring.kernels.execute import (
    FAULT_MIME,
    NO_PERSON,
    NO_ROOM,
    OBSTACLE_MIME,
    CellFault,
    Obstacle,
)
from harness.lessons.checking.runner import WATCHERS
from harness.lessons.loading import BrokenTask, lesson_for
from harness.lessons.props.clients import scripted_client
from harness.notebook.names import as_typed, first_line, names
from harness.system.text import clip

sys.modules["debugpy"] = None  # type: ignore[assignment]  # The debugger is slow to import.

USED_BY_CELLS = ("harness.guards", "harness.testing", "harness.views", "ipywidgets", "jiter")
# These would have stopped the cell in the student's kernel too, or mean that this one is spent.
OWN_FAULTS = (
    *(ArithmeticError, AssertionError, AttributeError, IndexError, MemoryError, NameError),
    *(NotImplementedError, RecursionError, SyntaxError, TypeError, ValueError),
)


def preload(task_ids: Iterable[str], modules: Iterable[str] = ()) -> None:
    """Load early what the kit would load on first use, so that it never costs a student's time.

    This only saves time, so a module or a task that does not load is passed over.
    """
    for module in (*USED_BY_CELLS, *modules):
        with suppress(ImportError):
            import_module(module)
    props: list[object] = []
    for task_id in task_ids:
        with suppress(BrokenTask):
            props += lesson_for(task_id).props.values()
    if scripted_client in props:  # The SDK loads much of itself during its first calls.
        with suppress(Exception):
            chat = scripted_client(["a"], "stop").chat.completions
            list(chat.create(model="any", messages=[{"role": "user", "content": "a"}], stream=True))
            with chat.stream(model="any", messages=[{"role": "user", "content": "a"}]) as stream:
                stream.get_final_completion()


def serve(connection_file: str) -> None:
    config = Config()
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "nocolor"
    config.InteractiveShell.xmode = "Minimal"  # A traceback is slow to draw, and quotes the check.
    app = GradingApp.instance(
        config=config,
        kernel_class=GradingKernel,
        connection_file=connection_file,
        capture_fd_output=False,
    )
    app.outstream_class = f"{__name__}.LimitedStream"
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


def _no_live_call(*arguments: object, **options: object) -> None:
    raise RuntimeError("grading makes no live call")


class LimitedStream(OutStream):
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


class Shell(ZMQInteractiveShell):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._lost: list[str] = []  # The statements that were passed over.
        self._lacked = ""  # What an import or a check lacked, even if the code caught the error.
        self._in_a_file: BaseException | None = None  # What `%run` showed, and did not raise.
        self._home, self._import = os.getcwd(), builtins.__import__
        builtins.__import__ = self._importing
        WATCHERS.append(self._watch)
        self.events.register("post_run_cell", self._after_a_cell)

    def _importing(self, name: str, globals: Any = None, *more: Any, **options: Any) -> Any:
        try:
            return self._import(name, globals, *more, **options)
        except ModuleNotFoundError as error:
            in_own_file = str((globals or {}).get("__file__")).startswith(self._home)
            if globals is self.user_global_ns or in_own_file:  # Libraries try many imports.
                self._watch(error, None)
            raise

    def _watch(self, error: BaseException, trace: TracebackType | None) -> None:
        self._lacked = self._lacked or _lack(error, trace)

    def _after_a_cell(self, result: Any) -> None:
        if error := result and result.error_before_exec:
            # A syntax error's full text has the cell's file name, which is only a number.
            text = clip(f"{type(error).__name__}: {getattr(error, 'msg', error)}")
            fault = CellFault(text, getattr(error, "lineno", None) or 1, 1)
            self.display_pub.publish({FAULT_MIME: asdict(fault)})

    def safe_execfile(self, *arguments: Any, **options: Any) -> None:
        """What `%run` calls. As in the student's kernel, the cell goes on after an error."""
        options["raise_exceptions"] = True
        try:
            super().safe_execfile(*arguments, **options)  # type: ignore[no-untyped-call]
        except (Exception, SystemExit) as error:
            self._in_a_file = error
            self.showtraceback()

    async def run_ast_nodes(
        self,
        nodelist: list[ast.stmt],
        cell_name: str,
        interactivity: str = "last_expr",
        compiler: Any = compile,
        result: Any = None,
    ) -> bool:
        """Whether any statement failed."""
        statements, has_failed = list(_one_by_one(nodelist)), False
        for node in statements:
            is_last = node is statements[-1]
            self._lacked, self._in_a_file, result.error_in_exec = "", None, None
            shows = interactivity if is_last else "none"
            failed = await super().run_ast_nodes([node], cell_name, shows, compiler, result)
            error: Any = result.error_in_exec or self._in_a_file
            if self._lacked or _is_obstacle(error):
                cause = _described(error) if _is_obstacle(error) else self._lacked
                met = Obstacle(as_typed(node), cause, failed and not is_last)
                self.display_pub.publish({OBSTACLE_MIME: asdict(met)})
            elif not (failed and self._follows_from_one(error)):
                if error:  # A statement that does not compile has none: see `_after_a_cell`.
                    fault = _fault(error, node, cell_name, goes_on=not failed)
                    self.display_pub.publish({FAULT_MIME: asdict(fault)})
                if failed:
                    return True
            if failed:
                has_failed = True
                self._lost.append(as_typed(node))
        return has_failed

    def _follows_from_one(self, error: BaseException | None) -> bool:
        """As `drive.mount()` fails, once `from google.colab import drive` has."""
        return isinstance(error, NameError) and any(
            names(code).may_bind({str(error.name)}) for code in self._lost
        )


class GradingKernel(IPythonKernel):
    shell_class = Type(Shell)


class GradingApp(IPKernelApp):
    def parse_command_line(self, argv: Any = None) -> None:
        """It has none, and building the parser takes a fifth of the time to start."""

    def init_iopub(self, context: "zmq.Context[Any]") -> None:
        context.setsockopt(zmq.SNDHWM, 0)  # Or a flood of output could push out a check's record.
        super().init_iopub(context)  # type: ignore[no-untyped-call]


def _one_by_one(nodes: list[ast.stmt]) -> Iterator[ast.stmt]:
    """`import numpy, math` is two statements."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (ast.copy_location(ast.Import([each]), node) for each in node.names)
        else:
            yield node


def _is_obstacle(error: BaseException | None) -> bool:
    is_theirs = isinstance(error, OWN_FAULTS) and not isinstance(error, StdinNotImplementedError)
    return isinstance(error, Exception) and not is_theirs


def _lack(error: BaseException, trace: TracebackType | None) -> str:
    """What an error inside a check shows to be lacking, if anything.

    This is stricter than `_is_obstacle`, since checks make answers raise all kinds of error.
    """
    for each in (error, error.__cause__, error.__context__):  # A library may wrap it in its own.
        is_from_the_system = isinstance(each, OSError) and each.errno
        if each and (
            is_from_the_system or isinstance(each, ImportError | StdinNotImplementedError)
        ):
            return _described(each)
    calls = (frame.f_code for frame, _ in walk_tb(trace))
    is_a_key = isinstance(error, KeyError) and type(os.environ).__getitem__.__code__ in calls
    return f"the environment variable {error}" if is_a_key else ""


def _fault(
    error: BaseException, statement: ast.stmt, cell_name: str, *, goes_on: bool
) -> CellFault:
    first, frames = first_line(statement), walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == cell_name]
    return CellFault(_described(error), (lines and lines[-1]) or first, first, goes_on)


def _described(error: BaseException) -> str:
    if isinstance(error, StdinNotImplementedError):
        return NO_PERSON
    number = error.errno if isinstance(error, OSError) else None
    # Outside the sandbox, a full disk is a real one.
    if number == errno.EFBIG or (number == errno.ENOSPC and os.getenv("HOME") == sandbox.HOME):
        return NO_ROOM
    return clip(f"{type(error).__name__}: {error}".removesuffix(": "))


if __name__ == "__main__":
    preload(sys.argv[2:])
    serve(sys.argv[1])
