"""Run one call into a student's code, and come back whatever that code does."""

import ast
import io
import linecache
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from itertools import islice
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any

from harness.lessons.cases import Raised
from harness.lessons.checking.line_limit import Endless, Leash

MAX_LINES = 100_000
MAX_CHARGE = 400  # A line also pays for the library calls that it makes, up to this many.
MAX_ITEMS = 10_000
MAX_PRINTED = 2_000


@dataclass(frozen=True)
class Outcome:
    got: Any  # the call's value, or a Raised
    line: str  # the student's line that raised, if one did
    printed: str
    borrowed: bool  # whether the call ran the harness's own version of the task
    slip: str = ""  # a mistyped name that the student's own `except` hid, and its line


def attempt(
    call: str, names: Mapping[str, Any], notebook: dict[str, Any], off_limits: tuple[str, ...]
) -> Outcome:
    """Run `call` with `names` in scope. Code whose globals are `notebook` is the student's."""
    *statements, last = ast.parse(call).body
    assert isinstance(last, ast.Expr), f"a case must end in an expression: {call}"
    setup = compile(ast.Module(statements, []), "<check>", "exec")
    value = compile(ast.Expression(last.value), "<check>", "eval")
    scope = {**names, "list": _bounded_list}
    watch, printed = _Watch(notebook, off_limits), _Head()

    def run() -> Any:
        exec(setup, scope)
        return eval(value, scope)

    with redirect_stdout(printed), redirect_stderr(printed):
        got, error = Leash(MAX_LINES, watch.follows, watch.cost).run(run)
    line = ""
    if error is not None:
        got, line = Raised(error), _students_line(error, notebook)
    return Outcome(got, line, printed.getvalue(), watch.borrowed, watch.slip)


@contextmanager
def standing_in(notebook: dict[str, Any], supplies: Mapping[str, Any]) -> Iterator[None]:
    """Swap in working versions of other tasks, and skip any waiting that the answer does."""
    sleep, thread = time.sleep, threading.get_ident()

    def no_wait(seconds: float) -> None:
        if threading.get_ident() != thread:
            sleep(seconds)

    swaps = {name: no_wait for name, value in notebook.items() if value is sleep} | {**supplies}
    before = {name: notebook[name] for name in swaps if name in notebook}
    notebook.update(swaps)
    vars(time)["sleep"] = no_wait
    try:
        yield
    finally:
        vars(time)["sleep"] = sleep
        for name in swaps:
            notebook.pop(name, None)
        notebook.update(before)


@dataclass
class _Watch:
    notebook: dict[str, Any]
    off_limits: tuple[str, ...]
    borrowed: bool = False
    slip: str = ""
    charge: int = 0

    def follows(self, frame: FrameType) -> bool:
        if frame.f_globals is self.notebook:
            return True
        self.charge += 1
        module = frame.f_globals.get("__name__") or ""
        if module.startswith("harness"):
            self.borrowed |= f"{module}.{frame.f_code.co_qualname}".startswith(self.off_limits)
        return False

    def cost(self, frame: FrameType, event: str, arg: Any) -> int:
        if event == "exception" and not self.slip and _is_slip(arg[1]):
            self.slip = f"{_place(frame.f_code, frame.f_lineno)}  ({Raised(arg[1])!r})"
        if event != "line":
            return 0
        charge, self.charge = self.charge, 0
        return 1 + min(charge, MAX_CHARGE)


class _Head(io.StringIO):
    """Keeps the start of what is printed."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, MAX_PRINTED - self.tell())])
        return len(text)


def _bounded_list(items: Iterable[Any]) -> list[Any]:
    head = list(islice(items, MAX_ITEMS + 1))
    if len(head) > MAX_ITEMS:
        raise Endless
    return head


def _students_line(error: BaseException, notebook: dict[str, Any]) -> str:
    theirs = [(f.f_code, n) for f, n in walk_tb(error.__traceback__) if f.f_globals is notebook]
    return _place(*theirs[-1]) if theirs else ""


def _place(code: CodeType, number: int | None) -> str:
    source = linecache.getline(code.co_filename, number or 0).strip()
    return f"line {number}, in {code.co_name}: {source}".removesuffix(": ")


def _is_slip(error: BaseException) -> bool:
    """Trying `doc.keys()` on what may be a list is a test. Other unknown names are mistakes."""
    if isinstance(error, AttributeError):
        return not hasattr(dict, error.name or "")
    return isinstance(error, NameError)
