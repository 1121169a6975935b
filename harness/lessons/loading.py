"""Load a task's checks. An instructor may have written them, so a fault costs only that task."""

import ast
import re
import runpy
import tomllib
from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from random import Random
from traceback import extract_tb

from harness.lessons.cases import Case, Check, Lesson
from harness.lessons.checking.runner import as_action
from harness.lessons.misconceptions import FOLDER, MISCONCEPTIONS, UNREADABLE

MODULE = "harness.lessons.tasks.{}"


class BrokenTask(Exception):
    """A fault in a task's own files, which no answer can mend."""

    def _render_traceback_(self) -> list[str]:
        return [f"{self}.", "Your answer is not the cause. Tell your instructor, and go on."]


@cache
def lesson_for(task_id: str) -> Lesson:
    with _blamed_on(task_id):
        _look_over(FOLDER / f"{task_id}.py")
        lesson: Lesson = import_module(MODULE.format(task_id)).LESSON
    return lesson


def cases_of(
    task_id: str, check: Check, seed: int | None, mistakes: Container[str] = MISCONCEPTIONS
) -> Iterator[Case]:
    with _blamed_on(task_id):
        for case in check(Random(f"{seed} {check.__name__}")):
            try:
                as_action(case.call, {})
            except (SyntaxError, AssertionError, ValueError):
                why = f"its case {case.call!r} is not Python that ends in an expression"
                raise _broken(task_id, why) from None
            for name in case.tells:
                if name not in mistakes and f"{task_id}.{name}" not in mistakes:
                    why = f"it names the mistake {name}, which {task_id}.toml lacks"
                    raise _broken(task_id, why)
            yield case


def fault_of(task_id: str, folder: Path = FOLDER) -> str:
    """Load the task afresh, and make all its cases. Empty if that works."""
    path = folder / f"{task_id}.py"
    try:
        with _blamed_on(task_id):
            _look_over(path)
            checks = runpy.run_path(str(path), run_name=MODULE.format(task_id))["LESSON"].checks
            # A new task is not yet in the outline, so its wording has not been read.
            wording = tomllib.loads(path.with_suffix(".toml").read_text(encoding="utf-8-sig"))
            for check in checks:
                list(cases_of(task_id, check, None, {*wording, *MISCONCEPTIONS}))
    except BrokenTask as error:
        return str(error)
    return ""


def imported(node: ast.AST) -> set[str]:
    """The packages that this code imports anywhere, unless it is ready for them to be missing."""
    match node:
        case ast.Import(names):
            return {each.name.partition(".")[0] for each in names}
        case ast.ImportFrom(str(module), level=0):
            return {module.partition(".")[0]}
        case ast.Try(handlers=handlers) if any(map(_expects_no_module, handlers)):
            return set()
    return {name for child in ast.iter_child_nodes(node) for name in imported(child)}


def library_name(name: str) -> str:
    """As pip compares it: `Own.Library` and `own_library` are both `own-library`."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _expects_no_module(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else ""
    return "ImportError" in caught or "ModuleNotFoundError" in caught


def _look_over(path: Path) -> None:
    """An import inside a function would fail during a check, and look like a wrong answer."""
    if fault := UNREADABLE.get(path.with_suffix(".toml")):
        raise _broken(path.stem, fault)
    for name in sorted(imported(ast.parse(path.read_bytes(), path))):
        if not find_spec(name):
            raise _broken(path.stem, f"{path.name} imports {name}, which is not installed here")


@contextmanager
def _blamed_on(task_id: str) -> Iterator[None]:
    try:
        yield
    except BrokenTask:
        raise
    except (Exception, SystemExit) as error:
        places = [(each.filename, each.lineno) for each in extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((str(error.filename), error.lineno))
        own = (f"line {n} of {Path(f).name}" for f, n in places if Path(f).parent.name == "tasks")
        *_, place = f"{task_id}.py", *own
        said = error.msg if isinstance(error, SyntaxError) else error
        raise _broken(task_id, f"{place} raises {type(error).__name__}: {said}") from error


def _broken(task_id: str, why: str) -> BrokenTask:
    return BrokenTask(f"The check of {task_id} cannot run, because {why.rstrip('.')}")
