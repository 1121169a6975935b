"""The catalogue of answers, and a way to run one as its notebook would.

catalogue/<task>.toml holds the answers to one task, each under a name that says what it does:

    [wrong."slices the whole payload"]
    diagnosis = "replay.overshoot"   # leave it out if the report must name no misconception
    cell = '''...the whole answer cell...'''

    [right."returns a list"]
    cell = '''...'''

A wrong answer may also have `state` (if not "failed"), `shows` (text that its report must hold),
`stateful = true` (it keeps state between calls, so the same call gives another value each time)
and `hidden_only = true` (it passes the visible check, and fails only with a seed).

The `example` of a named mistake is a wrong answer too, so a new task needs no file here.
"""

import ast
import linecache
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path

import pytest

from harness.lessons.checking.checker import run_checks
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.notebook.answers import solution_source, worked_in
from harness.notebook.outline import TASKS, read_ours

CATALOGUE = Path(__file__).with_name("catalogue")


@dataclass(frozen=True)
class Answer:
    task: str
    name: str
    cell: str
    diagnosis: str | None = None
    state: str = "failed"
    shows: str = ""
    hidden_only: bool = False
    stateful: bool = False

    def __str__(self):
        return f"{self.task}: {self.name}"

    def notebook(self):
        return notebook_with(self.task, self.cell)

    def report(self, seed=None):
        return run_checks(self.task, self.notebook(), seed=seed)


def load(task, kind):
    """The "right" or the "wrong" answers to a task."""
    path = CATALOGUE / f"{task}.toml"
    table = tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    defaults = {"state": "passed"} if kind == "right" else {}
    found = [Answer(task, name, **defaults, **entry) for name, entry in table.get(kind, {}).items()]
    if kind == "right":
        return found or [
            Answer(task, "the worked answer", solution_source(TASKS[task]), **defaults)
        ]
    named = ((code, each) for code, each in MISCONCEPTIONS.items() if code.startswith(f"{task}."))
    return found + [Answer(task, code, each.example, code) for code, each in named if each.example]


RIGHT = [answer for task in TASKS for answer in load(task, "right")]
WRONG = [answer for task in TASKS for answer in load(task, "wrong")]


def mostly_slow(answers):
    """As test parameters. The plain suite tries one answer for each task and diagnosis.

    It leaves out an answer that never ends, since that runs until the check's limit stops it.
    """
    answers = list(answers)
    first = {(each.task, each.diagnosis): each for each in reversed(answers)}.values()
    plain = {each for each in first if each.diagnosis != "any.endless"}
    return [pytest.param(each, marks=[pytest.mark.slow] * (each not in plain)) for each in answers]


@cache
def cells(task, folder="solutions"):
    """The source of each cell in a task's notebook, by its id."""
    stored = read_ours(worked_in(TASKS[task]), folder).cells
    return {cell.id: cell.source for cell in stored}


def hidden_seeds(task):
    return [int(seed) for seed in re.findall(r"seed=(\d+)", cells(task)[TASKS[task].check_id])]


def run_cell(source, notebook):
    """Like IPython, keep the source in the history, and where a traceback can find it."""
    name = f"<cell {hash(source)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    notebook.setdefault("_ih", []).append(source)
    exec(compile(source, name, "exec"), notebook)


def notebook_with(task, *sources):
    """The namespace of a task's notebook, after its setup cell and then these."""
    notebook = {"__name__": "__main__"}
    if any("SyntaxGate" in source for source in sources):  # The first version's notebooks had it.
        run_cell("from harness import SyntaxGate", notebook)
    for source in (cells(task)["setup"], *sources):
        run_cell(source, notebook)
    return notebook


def solved_notebook(task, *sources):
    """The same, with the solutions to the notebook's earlier tasks run first."""
    above = takewhile(lambda cell_id: cell_id != task, cells(task))
    earlier = (cells(task)[each] for each in above if each.removesuffix("-given") in TASKS)
    return notebook_with(task, *earlier, *sources)


def paste(source, notebook):
    """What a new cell with this source would show: the value of its last expression."""
    *statements, last = ast.parse(source).body
    exec(compile(ast.Module(statements, []), "<check>", "exec"), notebook)
    return eval(compile(ast.Expression(last.value), "<check>", "eval"), notebook)
