"""A shell that runs the rest of a cell after a statement that meets an obstacle, and reports it."""

import ast
import builtins
import os
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ipykernel.zmqshell import ZMQInteractiveShell
from IPython.core.error import StdinNotImplementedError

from harness.grading.kernels.obstacles import MIME, Obstacle
from harness.lessons.names import as_typed, names

# These would have stopped the cell in the student's kernel too, or mean that this one is spent.
OWN_FAULTS = (
    *(ArithmeticError, AssertionError, AttributeError, IndexError, MemoryError, NameError),
    *(NotImplementedError, RecursionError, SyntaxError, TypeError, ValueError),
)


class Shell(ZMQInteractiveShell):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._lost: list[str] = []  # The statements that were passed over.
        self._unfound = ""  # Why an import failed, even if the code caught the error.
        self._home, self._import = os.getcwd(), builtins.__import__
        builtins.__import__ = self._importing

    def _importing(self, name: str, globals: Any = None, *more: Any, **options: Any) -> Any:
        try:
            return self._import(name, globals, *more, **options)
        except ModuleNotFoundError as error:
            in_own_file = str((globals or {}).get("__file__")).startswith(self._home)
            if globals is self.user_global_ns or in_own_file:  # Libraries try many imports.
                self._unfound = self._unfound or _described(error)
            raise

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
            self._unfound, result.error_in_exec = "", None
            shows = interactivity if is_last else "none"
            failed = await super().run_ast_nodes([node], cell_name, shows, compiler, result)
            error = result.error_in_exec
            if self._unfound or _is_obstacle(error):
                cause = _described(error) if _is_obstacle(error) else self._unfound
                met = Obstacle(as_typed(node), cause, failed and not is_last)
                self.display_pub.publish({MIME: asdict(met)})
            elif failed and not self._follows_from_one(error):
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


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
