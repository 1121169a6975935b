"""Run a task's cases on the answer in a notebook, with working versions of the other tasks."""

import ast
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType
from typing import Any

from harness.lessons.cases import Case, Lesson
from harness.lessons.checking.runner import Outcome, Runner
from harness.lessons.evidence import bounded_list
from harness.notebook.outline import Task

Scope = dict[str, Any]


class CaseRunner:
    """Runs calls to the answer that `notebook`, a namespace, gives to a task."""

    def __init__(self, task: Task, lesson: Lesson, notebook: Scope) -> None:
        self.task, self.lesson, self.notebook = task, lesson, notebook
        self.answer = notebook[task.defines]
        self.names = {**lesson.props, task.defines: self.answer}  # all that a call can use

    def run(self, case: Case, watch: Callable[..., Any] | None = None) -> Outcome:
        return self.within_limits(as_action(case.call, self.names, watch))

    def within_limits(self, action: Callable[[], Any]) -> Outcome:
        with standing_in(self.notebook, self.lesson.supplies):
            return Runner(self.notebook, self.lesson.off_limits).run(action)


@contextmanager
def standing_in(notebook: Scope, supplies: Mapping[str, Any]) -> Iterator[None]:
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


def as_action(
    call: str, names: Mapping[str, Any], watch: Callable[..., Any] | None = None
) -> Callable[[], Any]:
    """The call, ready to run with `names` in scope: its statements, then its last expression."""
    setup, value = _compiled(call, watch is not None)
    scope = {**names, "list": bounded_list, "_watch": watch}

    def run() -> Any:
        exec(setup, scope)
        return eval(value, scope)

    return run


@lru_cache(maxsize=2048)
def _compiled(call: str, watched: bool) -> tuple[CodeType, CodeType]:
    tree = ast.parse(call)
    if watched:  # Each `f(x)` becomes `_watch(f, x)`.
        for node in [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
            node.func, node.args = ast.Name("_watch", ast.Load()), [node.func, *node.args]
    *statements, last = ast.fix_missing_locations(tree).body if watched else tree.body
    assert isinstance(last, ast.Expr), f"a case must end in an expression: {call}"
    setup = compile(ast.Module(statements, []), "<check>", "exec")
    return setup, compile(ast.Expression(last.value), "<check>", "eval")
