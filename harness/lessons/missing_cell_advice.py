"""Tell when an error means only that a task, or a cell above, has not been done yet.

A kernel does not know its notebook. So this looks for the notebook that has the lines which the
kernel has run: first among the files beside it, and then among the course's own.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from traceback import walk_tb
from typing import Any

from harness.lessons.checking.checker import cells_run, run_checks
from harness.lessons.checking.runner import Scope
from harness.lessons.props.clients import LIBRARIES, how_to_get
from harness.notebook.folder import NOTEBOOK, notebook_folder
from harness.notebook.ipynb import read_or_empty
from harness.notebook.names import names
from harness.notebook.outline import EARLIER, NOTEBOOKS, TASK_OF, TASKS, Task, material

Cells = dict[str, str]  # a notebook's code cells in order: the text of each, by its id

TAKE_A_TASK = "check|hint|mine|show_solution"
BLANK = re.compile(r"(?m)^ +raise NotImplementedError *(#.*)?$")
MAX_FILE_BYTES = 20_000_000
RUN_ABOVE = (
    "In JupyterLab, click this cell, and choose Run > Run All Above Selected Cell. "
    "Then run this cell again."
)


def what_is_needed(error: BaseException) -> str | None:
    """What to do first, in plain words. None if the error is a real mistake in the code."""
    if type(error) is ModuleNotFoundError and error.name in LIBRARIES:
        return how_to_get(error.name)
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    if not frames or str(frames[-1].f_globals.get("__name__", "__main__")) != "__main__":
        return None  # It was not raised by a notebook's code.
    function = frames[-1].f_code.co_qualname.partition(".")[0]
    if type(error) is NotImplementedError and not error.args and function in TASK_OF:
        return _unfinished(TASK_OF[function])
    if type(error) is NameError and error.name:
        return _missing(error.name, frames[-1].f_globals, in_a_function=function[0] != "<")
    return None


def what_is_wrong(scope: Scope) -> str | None:
    """If a cell of ours has raised, and uses a wrong answer: which one, and what its check says.

    A cell that the student wrote keeps its traceback, since they may be looking for the fault.
    """
    running = cells_run(scope)[-1].strip()
    worked = (*material("solutions").rglob("*.ipynb"), *EARLIER.glob("*/solutions/**/*.ipynb"))
    ours = next((cells for cells in map(_code_cells, worked) if running in cells.values()), {})
    for task in (TASKS[cell] for cell in ours if cell in TASKS):
        if task.defines in names(running).uses and (failure := run_checks(task.id, scope).failure):
            return f'This cell needs the task "{task.id}", whose check fails. {failure.problem}'
    return None


def what_was_hidden(source: str, scope: Mapping[str, Any]) -> str | None:
    """The same, for a cell that raised nothing: a `try`, or `stop_report`, caught the error."""
    if names(source).binds & TASK_OF.keys():
        return None  # It is a task's own cell, and that task's check will speak.
    for name in sorted(names(source).uses & TASK_OF.keys() - scope.keys()):
        return _missing(name, scope, in_a_function=True)
    with suppress(SyntaxError, ValueError):
        nodes = ast.walk(ast.parse(source))
        tried = (line for node in nodes if isinstance(node, ast.Try) for line in node.body)
        for name in _tasks_called(node for line in tried for node in ast.walk(line)):
            if _has_a_blank(name, scope):
                return _unfinished(TASK_OF[name])
    return None


def _tasks_called(nodes: Iterable[ast.AST]) -> list[str]:
    called = (node.func for node in nodes if isinstance(node, ast.Call))
    return [each.id for each in called if isinstance(each, ast.Name) and each.id in TASK_OF]


def _has_a_blank(name: str, scope: Mapping[str, Any]) -> bool:
    defining = (cell for cell in reversed(cells_run(scope)) if names(cell).may_bind({name}))
    return bool(BLANK.search(next(defining, "")))


def _unfinished(task: Task) -> str:
    return (
        f'This cell needs the task "{task.id}": `{task.defines}` still has the line '
        "`raise NotImplementedError`. Put your code in its place, and run that cell. "
        "Then run this cell again."
    )


def _missing(name: str, scope: Mapping[str, Any], *, in_a_function: bool) -> str | None:
    history = cells_run(scope)
    if not history:
        return None
    running = history[-1]
    if name in TASKS and (call := re.search(rf"\b({TAKE_A_TASK})\( *{name} *\)", running)):
        return f'Put the name of the task in quotes: `{call[1]}("{name}")`.'
    for cells in _likeliest_notebooks(history, str(scope.get("__session__", ""))):
        ids, setup = list(cells), names(cells.get("setup", "")).binds
        here = next((n for n, id in enumerate(ids) if cells[id].strip() == running.strip()), None)
        source = next((id for id in ids[:here] if name in names(cells[id]).binds), None)
        is_a_task = name in TASK_OF and TASK_OF[name].id == source
        # Any other name in a function is a mistake, even if some cell above happens to use it too.
        from_above = source and here is not None and (name in TASK_OF or not in_a_function)
        if not (source == "setup" or from_above or is_a_task) or name in names(running).binds:
            continue
        if not setup <= scope.keys():
            if source == "setup" and _lost_its_setup(cells, history):
                return (
                    f"This cell needs `{name}`, from the notebook's first code cell. If that cell "
                    f"has gone or has changed, put this at the top, and run it:\n\n{cells['setup']}"
                )
            task = f', from the task "{source}"' if is_a_task else ""
            return (
                f"This cell needs `{name}`{task}. Python forgets everything when it restarts, so "
                f"the cells above must run first. {RUN_ABOVE}"
            )
        if is_a_task:
            return (
                f'This cell needs the task "{source}": `{name}` is not defined yet. '
                "Run that task's cell, even if you ran it before a restart. Then run this one."
            )
        first_line = cells[str(source)].strip().partition("\n")[0]
        return (
            f"This cell needs `{name}`, from the cell above that begins `{first_line}`. "
            "Run that cell. Then run this cell again."
        )
    return None


def _lost_its_setup(ours: Cells, history: list[str]) -> bool:
    """The saved file lacks names that it should set, or running the cells above has not helped."""
    wanted, tasks = names(ours["setup"]).binds, ours.keys() & TASKS.keys()
    files = notebook_folder().glob(NOTEBOOK)
    saved = (cells for cells in map(_code_cells, files) if tasks & cells.keys())
    lacking = (not wanted <= names(cells.get("setup", "")).binds for cells in saved)
    return history[-1] in history[:-1] or any(lacking)


def _likeliest_notebooks(history: list[str], session: str) -> list[Cells]:
    """Those that have the most of the lines that were run. JupyterLab may also name the file."""
    run = {line for cell in history for line in cell.splitlines() if line.strip()}

    def likeness(path: Path, cells: Cells) -> tuple[bool, int]:
        lines = {line for cell in cells.values() for line in cell.splitlines()}
        return path.name == Path(session).name, len(run & lines)

    found = [(likeness(path, cells), cells) for path, cells in _notebooks()]
    best = max((score for score, _ in found), default=None)
    return [cells for score, cells in found if score == best]


def _notebooks() -> Iterator[tuple[Path, Cells]]:
    shipped = (material("solutions") / notebook.path for notebook in NOTEBOOKS)
    for path in (*sorted(notebook_folder().glob(NOTEBOOK)), *shipped):
        if (cells := _code_cells(path)).get("setup", "").strip():
            yield path, cells


def _code_cells(path: Path) -> Cells:
    """A file that is missing, damaged or huge has none."""
    with suppress(OSError):
        if path.stat().st_size <= MAX_FILE_BYTES:
            return read_or_empty(path).code
    return {}
