"""Bring an earlier task's answer into a later notebook: the student's if it passes, or else ours.

A saved notebook also holds demonstrations, scratch cells and the live call. So it is never run
whole: only the statements that give a value to a name which the answer uses.
"""

import ast
import linecache
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from harness.lessons.checking.checker import run_checks
from harness.lessons.checking.runner import Runner, Scope
from harness.lessons.loading import BrokenTask, lesson_for
from harness.lessons.progress import WorkingCopy, is_grading
from harness.notebook.answers import solved_cells, worked_in
from harness.notebook.names import Names, names, needed_by, parsed
from harness.notebook.outline import LIVE_CELL, TASKS, Task, notebook_of


class CellStatement(NamedTuple):
    cell: str  # its id
    node: ast.stmt
    names: Names


def answer_to(task: Task) -> tuple[Any, str]:
    """What the task defines, and a sentence that says whose it is."""
    notebook = notebook_of(task)
    name, file = task.defines, notebook.path.name
    try:
        lesson_for(task.id)
    except BrokenTask as error:
        return _without_its_files(task, error), f"Using our {name}. {error}."
    if is_grading():
        return _ours(task), f"Using our {name}, as grading always does."
    cells = WorkingCopy(notebook).saved().code
    if not cells:
        return _ours(task), f"Using our {name}, because {file} cannot be read from here."
    for scope in _definitions(task, cells):
        if run_checks(task.id, scope).passed:
            return scope[name], f"Using your {name}, from {file}."
    return _ours(task), (
        f"Using our {name}, because the one that is saved in {file} does not pass its check."
    )


def _ours(task: Task) -> Any:
    return lesson_for(task.id).ours or _worked(task)


def _without_its_files(task: Task, error: BrokenTask) -> Any:
    """The worked notebooks may be hidden in grading, where each check brings its own parts."""

    def missing(*arguments: object, **options: object) -> None:
        raise error

    return missing if is_grading() else _worked(task)


def _worked(task: Task) -> Any:
    return next(_definitions(task, solved_cells(worked_in(task))))[task.defines]


def _definitions(task: Task, cells: dict[str, str]) -> Iterator[Scope]:
    """A namespace for each cell that defines the answer: the task's own, and then the last."""
    statements = [
        CellStatement(cell, node, found)
        for cell, source in cells.items()
        if cell != LIVE_CELL and (tree := parsed(source))
        for node in tree.body
        if "go_live" not in (found := names(ast.unparse(node))).uses
    ]
    defining = [each.cell for each in statements if task.defines in each.names.defines]
    for cell in sorted(dict.fromkeys(reversed(defining)), key=lambda cell: cell != task.id):
        usable = [s for s in statements if s.cell == cell or task.defines not in s.names.binds]
        yield _run(task, usable, cells)


def _run(task: Task, statements: list[CellStatement], cells: dict[str, str]) -> Scope:
    """An earlier task of the same notebook may be unfinished, so it is loaded in the same way."""
    order = list(TASKS.values())
    home = notebook_of(task)
    earlier = {t.defines: t for t in order[: order.index(task)] if notebook_of(t) == home}
    statements = [each for each in statements if each.names.defines.isdisjoint(earlier)]
    needed = needed_by(task.defines, (ast.unparse(each.node) for each in statements))
    scope: Scope = {name: answer_to(earlier[name])[0] for name in needed & earlier.keys()}
    scope["__name__"] = "__main__"
    for cell, node, each in statements:
        if each.binds & needed or "*" in each.imports:
            file, source = f"<{home.path.name}, cell {cell}>", cells[cell]
            linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
            # If this fails or never ends, the check will find that the answer is not there.
            Runner(scope).run(partial(_execute, node, file, scope))
    return scope


def _execute(node: ast.stmt, file: str, scope: Scope) -> None:
    exec(compile(ast.Module([node], []), file, "exec"), scope)
