"""In place of a traceback, say which cell, task or library a cell needs.

This is an IPython extension, so that a kernel can load it before any cell has run.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from types import TracebackType
from typing import Any, ParamSpec

from harness.lessons.missing_cell_advice import what_is_needed, what_is_wrong, what_was_hidden
from harness.lessons.picture_data.judging import Skipped
from harness.views.picture import Picture, prose, tag

Arguments = ParamSpec("Arguments")
# What a cell raises if an answer is missing, or is wrong. NotImplementedError is a RuntimeError.
ERRORS = (
    *(NameError, ModuleNotFoundError, RuntimeError),
    *(AssertionError, AttributeError, LookupError, TypeError, ValueError),
)


def install() -> None:
    """Do so in this kernel. Outside IPython, do nothing."""
    if shell := _shell():
        load_ipython_extension(shell)


def when_redefined(code: Any, tell: Callable[[Any], None]) -> None:
    """If this is a notebook's class or function, pass on each later one that takes its name."""
    name, shell = getattr(code, "__name__", ""), _shell()

    def after_a_cell(_: object) -> None:
        nonlocal code
        if callable(now := shell.user_ns.get(name)) and now is not code:
            tell(code := now)

    if shell and shell.user_ns.get(name) is code:
        shell.events.register("post_run_cell", after_a_cell)


def _shell() -> Any:
    return (ipython := sys.modules.get("IPython")) and ipython.get_ipython()


def load_ipython_extension(shell: Any) -> None:
    """IPython has room for one handler of errors, and Colab has taken it. So ours wraps theirs."""
    if _after_a_cell in shell.events.callbacks["post_run_cell"]:
        return
    their_errors, their_handler = shell.custom_exceptions, getattr(shell, "CustomTB", None)

    def show_error(
        shell: Any, kind: type, error: BaseException, trace: TracebackType, tb_offset: object = None
    ) -> object:
        if not _reword(error, shell.user_ns) and their_handler and isinstance(error, their_errors):
            return their_handler(kind, error, trace, tb_offset=tb_offset)
        return shell.showtraceback((kind, error, trace), running_compiled_code=True)

    shell.set_custom_exc((*their_errors, *ERRORS), show_error)
    shell.events.register("post_run_cell", _after_a_cell)


def or_what_it_needs(draw: Callable[Arguments, Picture]) -> Callable[Arguments, Picture]:
    """Make a picture say which task it needs, if that task was skipped."""

    @wraps(draw)
    def picture(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Picture:
        try:
            return draw(*args, **kwargs)
        except Skipped as skipped:
            return _note(str(skipped))

    return picture


def _note(advice: str) -> Picture:
    return Picture(advice, tag("p", prose(advice)))


def _reword(error: BaseException, scope: dict[str, Any]) -> bool:
    """Whether there is advice. Only the words change: the cell fails with the same exception."""
    with suppress(Exception):  # A fault here must not hide the student's own error.
        if advice := what_is_needed(error) or what_is_wrong(scope):
            words, gap, code = advice.partition("\n\n")
            vars(error)["_render_traceback_"] = lambda: [words.replace(". ", ".\n") + gap + code]
            return True
    return False


def _after_a_cell(result: Any) -> None:
    with suppress(Exception):
        from IPython.display import display

        if result.success and (advice := what_was_hidden(result.info.raw_cell, _shell().user_ns)):
            display(_note(advice))  # type: ignore[no-untyped-call]
