"""The help below a failed check gives away a little more at each step."""

import pytest

from harness.lessons.misconceptions import HINTS, MISCONCEPTIONS, help_steps
from harness.notebook.answers import new_lines, solution_source, worked_cell
from harness.notebook.outline import GRADED, TASKS

IN_THE_CLASS = [task for notebook in GRADED for task in notebook.tasks + notebook.deeper]


@pytest.mark.parametrize("task", TASKS.values(), ids=lambda task: task.id)
def test_the_steps_end_with_what_to_do_and_the_answer(task):
    _, *shuffled, what_to_do, answer = help_steps(task, None)
    assert (what_to_do.words[-1], answer.code) == (HINTS[task.id][-1], solution_source(task))
    lines = [line.strip() for line in new_lines(worked_cell(task)) if line.strip()]
    assert len(shuffled) == (len(lines) >= 4)
    for step in shuffled:
        assert step.code.splitlines() != lines
        assert sorted(step.code.splitlines()) == sorted(lines)


@pytest.mark.shipped_course
@pytest.mark.parametrize("task", IN_THE_CLASS, ids=lambda task: task.id)
def test_the_first_step_is_a_question_about_this_failure(task):
    codes = [code for code in MISCONCEPTIONS if code.startswith(f"{task.id}.")]
    assert {help_steps(task, code)[0].title for code in (None, *codes)} == {"A question"}
    for code in codes:
        first, *_, what_to_do, _ = help_steps(task, code)
        assert first.words == (MISCONCEPTIONS[code].asks,)
        assert MISCONCEPTIONS[code].hint in what_to_do.words
