"""`new-task`: add a small task that already works, in all the places that a task needs."""

import builtins
import keyword
import re
from collections.abc import Sequence
from pathlib import Path
from random import Random
from string import Template

from harness.course.authoring import notebooks
from harness.course.authoring.cells import grading, inserted, sections
from harness.course.authoring.release import in_a_clone, release
from harness.course.authoring.source import COURSE, TASK_FOLDER, Course, read_course
from harness.course.invocation import COMMAND
from harness.notebook.ipynb import Cell, dumped, new_cell, read_cell
from harness.notebook.names import names
from harness.notebook.outline import PACKAGE, Notebook
from harness.system.files import write_whole

TEXT = """## Task: `$task`

A stream has ended, and `reason` is its finish reason. Return `True` if that is `"stop"`, and \
`False` for any other value."""
ANSWER = """def $defines(reason):
    ### BEGIN SOLUTION
    return reason == "stop"
    ### END SOLUTION"""
CHECK = """from harness.classroom import check

check("$task")
### BEGIN HIDDEN TESTS
check("$task", seed=$seed)
### END HIDDEN TESTS"""
CHECKS = '''from collections.abc import Iterator
from random import Random

from harness.lessons.cases import Case, Lesson


def accepts_only_stop(rng: Random) -> Iterator[Case]:
    """the result is True for "stop", and False for any other finish reason."""
    # A case is a line that the student can paste, and what it should give. Then come the wrong
    # results that show a mistake which the .toml names. Put the smallest case first.
    yield Case("$task('stop')", True)
    # The hidden test has another seed, so draw other inputs from `rng`.
    for reason in ("length", None, f"new_reason_{rng.randrange(100)}"):
        yield Case(f"$task({reason!r})", False, {"accepts_too_much": True})


LESSON = Lesson((accepts_only_stop,))
'''
WORDING = """defines = "$task"
summary = "Tell a finished reply from its finish reason."  # for the syllabus and the slide
point = "Accept the one good value."  # for the run sheet and the slide
expect = "accepts_too_much"  # the likeliest mistake, for the run sheet
hints = [
    "Which finish reason means that the model finished?",
    "There is one good value, and no end of bad ones.",
    'Compare `reason` with `"stop"`, and return the result.',
]

# A named mistake. The student sees `name` and `says`. Then `asks` and `hint` take the place of
# the first two `hints`. `reteach` is for the instructor. A test gives `example` to the checks.
[accepts_too_much]
name = "An unfinished reply accepted"
says = 'The finish reason was not "stop", and your function returned True.'
asks = "What does your function return for a reason that you have never seen?"
hint = "Test for the good value, and not for the bad ones."
reteach = "Providers keep adding finish reasons, so accept only the good one."
example = 'def $task(reason): return reason != "length"'
"""


def new_task(
    task: str, number: int, *, points: int, minutes: int, root: Path = PACKAGE.parent
) -> int:
    """If the release fails, every file is left as it was."""
    course = read_course(in_a_clone(root))
    if number > len(course.graded):
        raise ValueError(f"There is no notebook {number}. The last is {len(course.graded)}.")
    notebook = course.graded[number - 1]
    path = Path("solutions", notebook.path)
    try:
        worked = notebooks.read(root / path)
    except ValueError as error:
        raise ValueError(f"{path.as_posix()} cannot be used: {error}") from error
    old, order = worked.cells, [each.id for each in notebook.tasks]
    lost_its_cells = task in order and task not in sections(old)
    if not lost_its_cells:
        _check_the_id(task, course, old, root)
    defines = course.wording[task].defines if lost_its_cells else task

    def filled(template: str) -> str:
        seed = Random(task).randrange(1000, 10_000)
        return Template(template).substitute(task=task, defines=defines, seed=seed)

    new = [
        new_cell("markdown", f"{task}-task", filled(TEXT)),
        new_cell("code", task, filled(ANSWER), nbgrader=grading(task, solution=True)),
        new_cell("code", f"{task}_check", filled(CHECK)),
    ]
    cells = inserted(old, list(map(read_cell, new)), task, [*order, task], 0)
    files = {path: dumped(worked.with_cells(cells))}
    checks, wording = TASK_FOLDER / f"{task}.py", TASK_FOLDER / f"{task}.toml"
    if not lost_its_cells:
        step = f'{{ task = "{task}", points = {points}, minutes = {minutes} }}'
        files[COURSE] = _with_a_step(root / COURSE, notebook, step).encode()
        files |= {checks: filled(CHECKS).encode(), wording: filled(WORDING).encode()}
    before = {name: (root / name).read_bytes() for name in (path, COURSE)}
    try:
        for name, data in files.items():
            write_whole(root / name, data)
        release(root=root)
    except ValueError:  # It has written nothing.
        for name in files.keys() - before.keys():
            (root / name).unlink()
        for name, data in before.items():
            write_whole(root / name, data)
        raise
    print(f"\nTo make {task} yours, edit these, and run `{COMMAND} release`:")
    for name, job in ((path, "text and answer"), (checks, "checks"), (wording, "hints")):
        print(f"  {name.as_posix()}: its {job}")
    print("If that notebook is open in JupyterLab, choose File > Reload Notebook from Disk.")
    return 0


def _check_the_id(task: str, course: Course, old: Sequence[Cell], root: Path) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", task) or task.endswith("_check"):
        raise ValueError(
            f"{task!r} cannot be a task's id. Use up to 30 small letters, digits and `_`, as in"
            " adds_up. Begin with a letter, and do not end with _check."
        )
    if any((root / TASK_FOLDER / f"{task}{suffix}").exists() for suffix in (".py", ".toml")):
        back = (
            "" if task in course.wording else f" If it was dropped, put its line back in {COURSE}."
        )
        raise ValueError(f"{TASK_FOLDER.as_posix()}/ already has {task}. Choose another id.{back}")
    taken = {*keyword.kwlist, *dir(builtins), *(each.defines for each in course.wording.values())}
    taken |= {name for cell in old for name in (cell.id, *names(cell.code).binds)}
    if task in taken:
        raise ValueError(f"Python or the course already uses the name {task}. Choose another id.")


def _with_a_step(path: Path, notebook: Notebook, step: str) -> str:
    """Add it on the line after the notebook's last task, so that comments and layout stay."""
    plan = path.read_text(encoding="utf-8-sig")
    last = rf"""(?m)^([ \t]*)\{{[^#\n]*\btask *= *["']{notebook.tasks[-1].id}["'][^\n]*?\}}(,?)"""
    found = re.search(last + r"([ \t]*(?:#.*)?)$", plan)
    if not found:
        raise ValueError(
            f"In {COURSE}, put the step of {notebook.tasks[-1].id} on a line of its own."
        )
    return f"{plan[: found.start(2)]},{found[3]}\n{found[1]}{step},{plan[found.end() :]}"
