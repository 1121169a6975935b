"""Run a case's call: its statements, and then its last expression."""

import ast
import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import CodeType
from typing import Any

from harness.lessons.evidence import bounded_list


def as_action(
    call: str, names: Mapping[str, Any], watch: "Watch | None" = None
) -> Callable[[], Any]:
    """The call, ready to run with `names` in scope."""
    setup, value = _compiled(call, watch is not None)
    scope = {**names, "list": bounded_list, "_watch": watch}

    def run() -> Any:
        exec(setup, scope)
        return eval(value, scope)

    return run


class Watch:
    """Sees each call that a case makes to the answer, to learn how the answer does not fit."""

    def __init__(self, answer: Any) -> None:
        self._answer = answer
        self.misfit: str | None = None  # a misconception, if the latest such call showed one

    def __call__(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._answer not in (function, type(getattr(function, "__self__", None))):
            return function(*args, **kwargs)
        self.misfit = None
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except (TypeError, ValueError):  # ValueError: a method with no parameter for `self`.
            self.misfit = "any.signature"
        value = function(*args, **kwargs)
        if value is None:
            self.misfit = "any.no_return"
        elif inspect.isasyncgen(value) or inspect.iscoroutine(value):
            self.misfit = "any.asynchronous"
        return value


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
