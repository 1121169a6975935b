"""The notebooks, the slides, the syllabus and the guide tell the same course as the outline."""

import json
import re
import shutil
import subprocess
import sys
from itertools import accumulate, pairwise
from pathlib import Path

import pytest

from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.outline import EXTRAS, GRADED
from harness.lessons.predictions import QUESTIONS

ROOT = Path(__file__).resolve().parent.parent
SYLLABUS, GUIDE, DECK = (
    (ROOT / name).read_text(encoding="utf-8")
    for name in ("syllabus.md", "docs/teaching.md", "slides/deck.md")
)
SLIDES = DECK.split("\n---\n")[1:]
SPANS = list(pairwise(accumulate((notebook.minutes for notebook in GRADED), initial=0)))
# Each block's name, its minutes as they are printed, and its notebook.
BLOCKS = [
    (f"{n}. {notebook.title}", f"{start}–{end}", notebook)
    for n, (notebook, (start, end)) in enumerate(zip(GRADED, SPANS, strict=True), 1)
]
TASKS = [task for notebook in GRADED for task in notebook.tasks]
each_block = pytest.mark.parametrize(
    ("name", "span", "notebook"), BLOCKS, ids=[notebook.stem for notebook in GRADED]
)


def table(page, heading):
    """The cells of the rows under a heading, without the table's own header."""
    section = page.split(f"# {heading}\n")[1].split("\n#")[0]
    return [[cell.strip() for cell in row.split("|")] for row in rows_of(section)][2:]


def rows_of(section):
    return re.findall(r"^\|(.*)\|$", section, re.MULTILINE)


def cells(folder, notebook):
    return json.loads((ROOT / folder / notebook.path).read_bytes())["cells"]


def source(folder, notebook):
    return "\n".join("".join(cell["source"]) for cell in cells(folder, notebook))


def points(notebook):
    return str(sum(task.points for task in notebook.tasks))


def run_sheet():
    """Each row's minute of the class, its slides, and what it says to do."""
    for clock, slides, do, *_ in table(GUIDE, "Run sheet"):
        hour, minute = map(int, clock.strip("*").split(":"))
        numbers = [int(number) for number in slides.split("–")]
        yield (hour - 10) * 60 + minute, range(numbers[0], numbers[-1] + 1), do


def rows_in(span):
    start, end = map(int, span.split("–"))
    return [row for row in run_sheet() if start <= row[0] < end]


@each_block
@pytest.mark.parametrize("folder", ["solutions", "notebooks"])
def test_a_notebook_gives_its_title_minutes_tasks_and_points(folder, name, span, notebook):
    text = source(folder, notebook)
    assert text.startswith(f"# {name}\n\n**{notebook.minutes} minutes. ")
    headings = re.findall(r"## Task: `(\w+)` \((\d+) points", text)
    assert headings == [(task.id, str(task.points)) for task in notebook.tasks]
    marks = [cell["metadata"].get("nbgrader", {}) for cell in cells(folder, notebook)]
    graded = [(mark["grade_id"], mark["points"]) for mark in marks if mark.get("grade")]
    assert graded == [(task.check_id, task.points) for task in notebook.tasks]


def test_the_syllabus_lists_the_blocks_with_the_notebooks_own_questions():
    assert table(SYLLABUS, "The five blocks") == [
        [
            span,
            f"[{name}](notebooks/{notebook.path.as_posix()})",
            re.search(r"minutes\. (.*)\*\*", source("solutions", notebook))[1],
            points(notebook),
        ]
        for name, span, notebook in BLOCKS
    ]
    assert f"In {SPANS[-1][1]} minutes" in SYLLABUS


def test_the_syllabus_lists_the_tasks_and_points():
    assert [row[:3] for row in table(SYLLABUS, "What is graded")] == [
        [f"`{task.id}`", str(number), str(task.points)]
        for number, notebook in enumerate(GRADED, 1)
        for task in notebook.tasks
    ]
    assert f"All {sum(task.points for task in TASKS)} points" in SYLLABUS


def test_the_syllabus_lists_each_self_study_notebook():
    listed = {re.search(r"\((.*)\)", link)[1]: int(n) for n, link in table(SYLLABUS, "Self-study")}
    wanted = {f"notebooks/{extra.path.as_posix()}": extra.minutes for extra in EXTRAS}
    assert listed == wanted


@pytest.mark.parametrize("page", [SYLLABUS, GUIDE], ids=["syllabus", "guide"])
def test_the_timings_are_called_estimates(page):
    assert "The timings are estimates, not yet tried with a class." in page


def test_the_plan_slide_lists_the_blocks_tasks_and_points():
    assert table(DECK, f"Five notebooks in {SPANS[-1][1]} minutes") == [
        [span, name, ", ".join(f"`{task.id}`" for task in notebook.tasks), points(notebook)]
        for name, span, notebook in BLOCKS
    ]


def test_the_slides_headers_are_the_blocks():
    headers = re.findall(r"^header: (.*)", DECK, re.MULTILINE)
    assert headers == [f"{name} · minutes {span}" for name, span, _ in BLOCKS]


def test_each_task_has_one_slide_with_its_id_and_points():
    found = re.findall(r"_class: task\n_footer: (.*)\n-->\n\n# (.*)", DECK)
    assert found == [
        (f'{task.points} points · `check("{task.id}")` · `hint("{task.id}")`', task.id)
        for task in TASKS
    ]


def test_the_run_sheet_goes_through_every_slide_in_order():
    minutes, slides, _ = zip(*run_sheet(), strict=True)
    assert list(minutes) == sorted(set(minutes))
    assert [n for some in slides for n in some] == list(range(1, len(SLIDES) + 1))


def test_the_hand_in_is_inside_the_class():
    *_, (minute, slides, do) = run_sheet()
    end = SPANS[-1][1]
    assert "# Hand in" in SLIDES[slides[0] - 1]
    assert minute <= end - 5
    assert f"End at {10 + end // 60}:{end % 60:02}" in do


@each_block
def test_the_run_sheet_gives_a_block_its_minutes_slides_and_tasks(name, span, notebook):
    rows = rows_in(span)
    minute, slides, do = rows[0]
    assert span.startswith(f"{minute}–")
    assert do.startswith(f"**{name}.**")
    assert slides[0] == 1 or f"header: {name}" in SLIDES[slides[0] - 1]
    tasks = [(task, slides) for _, slides, do in rows for task in re.findall(r"Task `(\w+)`", do)]
    assert [task for task, _ in tasks] == [task.id for task in notebook.tasks]
    for task, slides in tasks:
        assert any(f"\n# {task}\n" in SLIDES[n - 1] for n in slides), task


@each_block
def test_a_blocks_prediction_is_the_notebooks_and_has_the_right_answer(name, span, notebook):
    question = QUESTIONS[re.search(r'predict\("(\w+)"\)', source("solutions", notebook))[1]]
    choices = "\n".join(f"{n}. {choice.text}" for n, choice in enumerate(question.choices, 1))
    letter = "ABCD"[[choice.right for choice in question.choices].index(True)]
    [slides] = [slides for _, slides, do in rows_in(span) if f"Predict ({letter})" in do]
    wanted = f"{question.text}\n\n{choices}\n\n<!--\nAnswer: {letter}."
    assert wanted in "".join(SLIDES[n - 1] for n in slides)


def test_the_guide_quotes_real_misconceptions_for_every_task():
    rows = table(GUIDE, "Expected wrong answers")
    real = [
        [f"`{code.split('.')[0]}`", each.name, each.reteach]
        for code, each in MISCONCEPTIONS.items()
    ]
    assert [row for row in rows if row not in real] == []
    assert {row[0] for row in rows} == {f"`{task.id}`" for task in TASKS}


@pytest.mark.slow
def test_the_manuals_steps_add_a_task_that_releases_and_scores(tmp_path):
    manual = (ROOT / "docs/tasks.md").read_text(encoding="utf-8")
    entry, checks, wording, new_cells, samples = re.findall(
        r"```(?:text|python|toml|json)\n(.*?)```", manual.partition("## Release")[0], re.DOTALL
    )
    if "adds_up" in {task.id for task in TASKS}:
        pytest.skip("this course already has the manual's example")
    for folder in ("harness", "solutions", "notebooks", "tests/lessons"):
        shutil.copytree(ROOT / folder, tmp_path / folder)

    def replace(name, old, new):
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert text.count(old) == 1
        (tmp_path / name).write_text(text.replace(old, new), encoding="utf-8")

    def command(*arguments, module="harness"):
        python = [sys.executable, "-X", "utf8", "-m", module]
        return subprocess.run(
            [*python, *arguments], cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300
        )

    replace("harness/lessons/outline.py", '"TerminatorGate"),', f'"TerminatorGate"), {entry}')
    (tmp_path / "harness/lessons/tasks/adds_up.py").write_text(checks, encoding="utf-8")
    (tmp_path / "harness/lessons/tasks/adds_up.toml").write_text(wording, encoding="utf-8")
    solution = "solutions/03_fool_the_gate.ipynb"
    stretch = '{\n   "cell_type": "markdown",\n   "id": "03-stretch-task"'
    replace(solution, stretch, new_cells + stretch)

    assert command("release").returncode == 0
    released = (tmp_path / "notebooks/03_fool_the_gate.ipynb").read_text(encoding="utf-8")
    assert "def adds_up" in released
    assert "sum(doc" not in released
    assert "seed=2024" not in released
    (tmp_path / "tests/lessons/catalogue/adds_up.toml").write_text(samples, encoding="utf-8")
    tried = command("tests/lessons/test_catalogue.py", "-k", "adds_up", module="pytest")
    assert tried.returncode == 0, tried.stdout
    right = command("check", solution)
    assert right.returncode == 0, right.stdout + right.stderr
    assert "adds_up" in right.stdout
    replace(solution, "return sum(doc", "return True or sum(doc")
    wrong = command("check", solution)
    assert wrong.returncode == 1
    assert "A short list accepted" in wrong.stdout
