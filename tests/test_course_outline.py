"""The notebooks, the slides, the syllabus and the guide tell the same course as the outline."""

import difflib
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
from harness.lessons.plan import SLOTS, WHEN_LATE
from harness.lessons.predictions import QUESTIONS

ROOT = Path(__file__).resolve().parent.parent
SYLLABUS, GUIDE, DECK = (
    (ROOT / name).read_text(encoding="utf-8")
    for name in ("syllabus.md", "docs/teaching.md", "slides/deck.md")
)
SLIDES = DECK.split("\n---\n")[1:]
HAND_IN = next(n for n, slide in enumerate(SLIDES, 1) if "\n# Hand in\n" in slide)
SPANS = list(pairwise(accumulate((notebook.minutes for notebook in GRADED), initial=0)))
# Each block's name, its minutes as they are printed, and its notebook.
BLOCKS = [
    (f"{n}. {notebook.title}", f"{start}–{end}", notebook)
    for n, (notebook, (start, end)) in enumerate(zip(GRADED, SPANS, strict=True), 1)
]
TASKS = [task for notebook in GRADED for task in notebook.tasks]
IMPORTS = re.compile(r"(?m)^(from \S+ )?import (\([^)]*\)|.*)$")
TALK = 2  # minutes in each block
SPOKEN = 130  # words in a minute
# How far a printed time may be from its estimate, so that a reworded cell does not change it.
SLACK = 1.5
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


def code_lines(cell):
    lines = (line.strip() for line in IMPORTS.sub("", "".join(cell["source"])).splitlines())
    return [line for line in lines if line and not line.startswith(("#", "raise NotImplemented"))]


def estimates(notebook, *, optional=False):
    """The minutes for each cell of one route, by its id, at the rates that the guide gives."""
    answers = {cell["id"]: code_lines(cell) for cell in cells("solutions", notebook)}
    found = {}
    for cell in cells("notebooks", notebook):
        text = "".join(cell["source"])
        if ("optional" in cell["metadata"].get("tags", [])) != optional:
            continue
        if cell["cell_type"] == "markdown":
            found[cell["id"]] = sum(any(map(str.isalnum, word)) for word in text.split()) / 150
        elif given := code_lines(cell):
            changes = difflib.ndiff(given, answers[cell["id"]])
            is_task = cell["metadata"].get("nbgrader", {}).get("solution", False)
            written = is_task * sum(change[0] == "+" for change in changes)
            found[cell["id"]] = 0.25 + len(given) / 8 + written + 0.75 * text.count("predict(")
    return found


def minute_of(clock):
    hour, minute = map(int, clock.strip("*").split(":"))
    return (hour - 9) * 60 + minute


def slide_numbers(slides):
    numbers = [int(number) for number in slides.split("–") if number]
    return range(numbers[0], numbers[-1] + 1) if numbers else range(0)


def run_sheet():
    """Each row's minute of the class, its slides, and what it says to do."""
    for clock, slides, do, *_ in table(GUIDE, "Run sheet"):
        yield minute_of(clock), slide_numbers(slides), do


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


def test_the_half_day_has_no_gaps_and_is_the_same_in_the_syllabus_and_the_guide():
    rows = table(GUIDE, "The half day")
    same = [[clock, minutes, part.replace("../", "")] for clock, minutes, part, *_ in rows]
    assert table(SYLLABUS, "The half day") == same
    *starts, end = accumulate((int(row[1]) for row in rows), initial=0)
    assert [minute_of(row[0]) for row in rows] == starts
    for page in (SYLLABUS, GUIDE):
        assert minute_of(re.search(r"ends at (\d+:\d+)", page)[1]) == end
    assert [n for row in rows for n in slide_numbers(row[3])] == list(range(1, len(SLIDES) + 1))


def test_the_half_day_gives_every_optional_part_its_estimated_time():
    parts = {f"Go deeper {n}:": estimates(each, optional=True) for n, each in enumerate(GRADED, 1)}
    parts |= {f"[{x.title}](../notebooks/{x.path.as_posix()})": estimates(x) for x in EXTRAS}
    for name, minutes in parts.items():
        [row] = [row for row in table(GUIDE, "The half day") if row[2].startswith(name)]
        _, given, _, _, estimate, lines = row
        assert abs(TALK + sum(minutes.values()) + int(lines or 0) - int(estimate)) <= SLACK, name
        assert int(given) >= int(estimate) - 2, name


def test_the_guide_gives_the_estimate_for_each_block():
    printed = re.findall(r"\d+", re.search(r"The five blocks come to (.*?) minutes", GUIDE)[1])
    for minutes, notebook in zip(printed, GRADED, strict=True):
        assert abs(TALK + sum(estimates(notebook).values()) - int(minutes)) <= SLACK, notebook.stem


@pytest.mark.parametrize("page", [SYLLABUS, GUIDE], ids=["syllabus", "guide"])
def test_the_timings_are_called_estimates(page):
    assert "The timings are estimates, not yet tried with a class." in page


def test_the_slides_headers_are_the_blocks_and_then_go_deeper():
    *headers, last = re.findall(r"^header: (.*)", DECK, re.MULTILINE)
    assert headers == [f"{name} · minutes {span}" for name, span, _ in BLOCKS]
    assert last.startswith("Go deeper · optional")
    assert f"header: {last}" in SLIDES[HAND_IN]


def test_each_task_has_one_slide_with_its_id_and_points():
    found = re.findall(r"_class: task\n_footer: (.*)\n-->\n\n# (.*)", DECK)
    assert found == [
        (f'{task.points} points · `check("{task.id}")` · `hint("{task.id}")`', task.id)
        for task in TASKS
    ]


def test_the_run_sheet_goes_through_every_slide_up_to_the_hand_in():
    minutes, slides, _ = zip(*run_sheet(), strict=True)
    assert list(minutes) == sorted(set(minutes))
    assert [n for some in slides for n in some] == list(range(1, HAND_IN + 1))


def test_the_boards_plan_is_the_run_sheet():
    rows = pairwise(run_sheet())
    planned = {do.split("`")[1]: (start, end) for (start, _, do), (end, *_) in rows if "Task" in do}
    assert planned == SLOTS
    assert list(SLOTS) == [task.id for task in TASKS]


def test_the_board_drops_what_the_guide_drops():
    advice = re.findall(r"(?m)^(?:\d\.|If .* late,) (.*) This saves about (\d+) minutes", GUIDE)
    assert [(text[0].upper() + text[1:], int(saves)) for text, saves in advice] == [
        (drop.advice, drop.saves) for drop in WHEN_LATE
    ]
    assert all(f"`{drop.task}`" in drop.advice for drop in WHEN_LATE)


def test_the_hand_in_is_inside_the_class():
    *_, (minute, slides, do) = run_sheet()
    assert list(slides) == [HAND_IN]
    assert minute + 3 <= minute_of(re.search(r"End at (\d+:\d+)", do)[1]) == SPANS[-1][1]


@each_block
def test_what_the_notes_say_aloud_fits_the_time_for_talk(name, span, notebook):
    slides = [SLIDES[n - 1] for _, some, _ in rows_in(span) for n in some]
    words = " ".join(re.findall(r"^Say: (.*)", "".join(slides), re.MULTILINE)).split()
    assert 0 < len(words) <= TALK * SPOKEN


@each_block
def test_the_run_sheet_gives_a_task_the_time_that_its_cells_need(name, span, notebook):
    starts = [minute for minute, _, _ in run_sheet()]
    minutes = estimates(notebook)
    for task in notebook.tasks:
        [start] = [minute for minute, _, do in rows_in(span) if f"Task `{task.id}`" in do]
        given = starts[starts.index(start) + 1] - start
        assert given >= minutes[task.id] + minutes[task.check_id], task.id


def test_a_late_class_keeps_the_finish_reason_and_the_repair():
    late = GUIDE.partition("**When you are late**")[2].partition("**When a student")[0]
    assert "homework" in late
    for task in ("finish_reason", "mend"):
        assert f"Task `{task}`. **Never drop this.**" in GUIDE
        assert task not in late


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
    key_points = '{\n   "cell_type": "markdown",\n   "id": "03-key-points"'
    replace(solution, key_points, new_cells + key_points)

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
