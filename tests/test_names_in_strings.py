"""Modules that are named in strings, which no import and no linter would miss if they moved."""

import ast
import pkgutil
import re
import subprocess
import sys

import pytest

from harness.grading.scoring.kernels.process import USED_BY_CELLS, preload
from harness.grading.scoring.steps import CHECK
from harness.lessons.loading import lesson_for
from harness.notebook.outline import TASKS
from tests.lessons.answers import WRONG

DOTTED = re.compile(r"\bharness(?:\.[A-Za-z_]\w*)+")


@pytest.mark.linux  # The warm parent is one of them.
def test_every_name_of_ours_in_a_string_resolves(root):
    named = {
        name
        for path in [*root.glob("bootstrap/*.py"), *root.glob("harness/**/*.py")]
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for name in DOTTED.findall(node.value)
    }
    limits = {name.rstrip(".") for task in TASKS for name in lesson_for(task).off_limits}
    assert limits < named
    for name in named:
        pkgutil.resolve_name(name)


@pytest.mark.parametrize("task", TASKS)
def test_what_is_off_limits_is_named_where_it_is_defined(task):
    """The checker compares the module of the running code, so an exported alias never matches."""
    for prefix in lesson_for(task).off_limits:
        name = prefix.rstrip(".")
        found = pkgutil.resolve_name(name)
        assert name in (found.__name__, f"{getattr(found, '__module__', '')}.{found.__name__}")


@pytest.mark.parametrize("task", TASKS)
def test_the_catalogue_tries_to_borrow_what_is_off_limits(task):
    """The catalogue's own test runs each of these."""
    borrowed = [each for each in WRONG if (each.task, each.diagnosis) == (task, "any.borrowed")]
    assert bool(borrowed) == bool(lesson_for(task).off_limits)


@pytest.mark.slow
def test_what_the_grader_runs_in_a_kernel_resolves(root):
    """The grader passes over a preload that fails, so only this test would notice one."""
    lines = [f"import {name}" for name in USED_BY_CELLS]
    lines += [
        f"from {preload.__module__} import preload; preload({list(TASKS)})",
        CHECK.removesuffix("("),
    ]
    if sys.platform == "linux":
        lines += [
            "from harness.grading.scoring.kernels import warm",
            "[*map(__import__, warm.LATE_IMPORTS)]",
        ]
    subprocess.run([sys.executable, "-c", "\n".join(lines)], cwd=root, check=True)
