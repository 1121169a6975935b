"""Is a repair cell still as the notebook gave it? Not every kernel keeps a cell's source."""

import ast
from collections.abc import Mapping
from types import CodeType, FunctionType
from typing import Any

from harness.lessons.progress import is_grading, working_folder
from harness.lessons.saved import read_saved
from harness.notebook.answers import starter_source
from harness.notebook.outline import Task, notebook_of


def is_untouched(task: Task, notebook: Mapping[str, Any]) -> bool:
    """Whether each name that the starter defines still has the starter's code or value."""
    saved = read_saved(working_folder() / notebook_of(task).path)
    if is_grading() and not saved.stamp:  # The grader has the cell's source, and knows its version.
        return False
    try:  # What one version gives to repair may be a student's own mistake in another.
        source = starter_source(task, saved.course)
    except (OSError, KeyError):  # We lack that version, or it lacks this task.
        return False
    if source is None:
        return False
    whole = ast.parse(source).body
    # IPython compiles a cell one statement at a time, which can give other bytecode.
    for parts in ([whole], [[statement] for statement in whole]):
        scope = dict(notebook)
        try:
            for part in parts:
                exec(compile(ast.Module(part, []), "<starter>", "exec"), scope)
            if all(_same(value, notebook[name]) for name, value in scope.items()):
                return True
        except Exception:  # The notebook lacks a name, or holds something that cannot be compared.
            return False
    return False


def _same(given: Any, theirs: Any) -> bool:
    return given is theirs or bool(_meaning(given) == _meaning(theirs))


def _meaning(value: Any) -> Any:
    """What a value is, without its file, its line numbers and its comments."""
    if isinstance(value, FunctionType):
        return _meaning(value.__code__), value.__defaults__, value.__kwdefaults__
    if isinstance(value, CodeType):
        names = value.co_names, value.co_varnames
        return value.co_code, value.co_exceptiontable, names, [*map(_meaning, value.co_consts)]
    return type(value), value
