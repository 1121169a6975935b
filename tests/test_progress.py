"""Progress and predictions, as `check` and `predict` show them in a working folder."""

import html
import itertools
import json
import os
import re
import shutil
import sys

import pytest

from harness import classroom
from harness.course.merging import merge
from harness.course.update import update
from harness.course.workspace import fill, fresh
from harness.grading import check
from harness.lessons import progress
from harness.lessons.checking.report import Report
from harness.lessons.predictions import QUESTIONS, Question
from harness.notebook.answers import solution_source, solved_cells
from harness.notebook.ipynb import CHOICE_MIME, MIME
from harness.notebook.outline import GRADED, TASKS, VERSION, graded, notebook_of, versions
from harness.notebook.recognise import reference
from harness.views import progress as view
from harness.views.picture import WIDGET
from tests.grading.notebooks import solved

pytestmark = pytest.mark.shipped_course
RIGHT = solution_source(TASKS["replay"])
WRONG = "def replay(payload, cut_at, size=5):\n    return []"
FIRST = GRADED[0].path
COUNT = sum(len(each.tasks) for each in GRADED)


class Student:
    def __init__(self, folder):
        self.folder, self.shown, self.widgets = folder, [], []

    def check(self, task, source=None):
        """Run an answer and its check in a new kernel, and return the progress shown."""
        source = solution_source(TASKS[task]) if source is None else source
        scope = {"check": classroom.check, "failed": classroom.CheckFailed, "_ih": ["", source]}
        exec(solved_cells(notebook_of(TASKS[task]))["setup"], scope)
        exec(f"{source}\ntry: check({task!r})\nexcept failed: pass", scope)
        return self.reads()

    def reads(self):
        markup = view.TALLY.box.children[0].value if view.TALLY.box else ""
        return html.unescape(re.sub("<.*?>", "", re.sub(" ?</div>", "\n", markup))).strip()

    def looks(self):
        """Progress as another notebook shows it, after a restart."""
        progress._unwritten.clear()
        return self.check("retry", "")

    def save(self, task="replay", source=RIGHT, outputs=()):
        """Save the task's notebook as Jupyter would, with these outputs below the check."""
        path = self.folder / notebook_of(TASKS[task]).path
        notebook = json.loads(path.read_bytes())
        notebook["metadata"]["language_info"] = {"name": "python"}
        cells = {cell["id"]: cell for cell in notebook["cells"]}
        cells[task]["source"] = source.splitlines(keepends=True)
        cells[f"{task}_check"]["outputs"] = [{"data": bundle} for bundle in outputs]
        path.write_text(json.dumps(notebook), encoding="utf-8")

    def moves(self):
        """To another machine, with only the notebooks."""
        shutil.rmtree(self.folder / progress.JOURNALS)


@pytest.fixture
def ada(monkeypatch, tmp_path):
    fill(tmp_path)
    student = Student(tmp_path)
    monkeypatch.setattr(classroom, "_show", student.shown.append)
    monkeypatch.setattr(view, "display", lambda bundle, raw: student.widgets.append(bundle))
    monkeypatch.setattr(view, "TALLY", view._PointsWidget())
    monkeypatch.setattr(classroom, "_latest", {})
    monkeypatch.setattr(progress, "_unwritten", {})
    monkeypatch.chdir(tmp_path)
    return student


def test_a_check_shows_the_whole_course_and_links_to_the_next_notebook(ada):
    total, tasks = ada.check("replay").splitlines()
    assert total == (
        f"Course tasks so far: 1 of {COUNT} done, 10 of 100 points."
        ' Next task: "gate", in notebook 2, Build the gate.'
    )
    assert tasks.startswith("1: ✓ replay 2: ○ gate ○ save 3: ○ ")
    assert re.findall(r"[✓○] (\w+)", tasks)[:COUNT] == [t.id for n in GRADED for t in n.tasks]
    assert '<a href="02_build_the_gate.ipynb">' in ada.shown[-1]["text/html"]
    assert 'Next task: "replay", in this notebook.' in ada.check("replay", WRONG)
    assert "<a " not in ada.shown[-1]["text/html"]


def test_what_a_check_saves_is_the_same_however_far_the_student_is(ada):
    for task in ("replay", "gate", "save", "replay"):
        ada.check(task)
    assert ada.shown[0] == ada.shown[-1]
    assert "so far" not in json.dumps(ada.shown + ada.widgets)
    assert len({each[WIDGET]["model_id"] for each in ada.widgets}) == 1


def test_with_no_ipywidgets_a_pass_is_kept_and_no_total_is_shown(ada, monkeypatch):
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "ipywidgets", None)
        assert ada.check("replay") == ""
    assert ada.widgets == []
    assert '<a href="02_build_the_gate.ipynb">' in ada.shown[-1]["text/html"]
    assert "10 of 100" in ada.looks()


def test_a_pass_outlives_its_kernel_and_says_so_until_it_is_saved(ada):
    ada.check("replay")
    assert "✓ replay" in ada.looks()
    assert "Save notebook 1" in ada.looks()
    ada.save()  # With its outputs cleared.
    assert "✓ replay" in ada.looks()
    assert "Save notebook" not in ada.looks()


def test_a_later_failure_takes_the_points_away(ada):
    ada.check("replay")
    passed = ada.shown[-1:]
    ada.save(outputs=passed)
    ada.check("replay", WRONG)
    assert f"0 of {COUNT} done, 0 of 100" in ada.looks()
    ada.save(source=WRONG, outputs=passed)  # The failure was in a cell that was then deleted.
    assert "○ replay" in ada.looks()


def test_a_check_run_before_its_answer_loses_nothing(ada):
    ada.check("replay")
    assert '"replay" passed earlier' in ada.check("replay", "")
    ada.save(outputs=ada.shown[-1:])
    assert "✓ replay" in ada.looks()


def test_the_notebooks_alone_carry_progress_and_choices(ada):
    ada.check("replay")
    chosen = classroom.predict("cut").choose("B")._repr_mimebundle_()
    ada.save(outputs=[ada.shown[-1], chosen])
    ada.moves()
    assert "✓ replay" in ada.looks()
    assert "You chose B" in str(classroom.predict("cut"))
    ada.save()  # Running a cell clears its output, and autosave may come just then.
    assert "You chose B" in str(classroom.predict("cut"))


def test_a_fresh_notebook_starts_again(ada):
    ada.check("replay")
    ada.check("fool")
    classroom.predict("cut").choose("B")
    ada.save(outputs=ada.shown[:1])
    fresh("1", ada.folder)
    os.utime(ada.folder / FIRST, (1, 1))  # Some file systems' clocks are too coarse for a test.
    assert f"1 of {COUNT} done, 5 of 100" in ada.looks()
    assert "You chose" not in str(classroom.predict("cut"))


def test_a_pressed_choice_outlives_its_kernel_but_not_a_change_of_question(ada, monkeypatch):
    prediction = classroom.predict("cut")
    assert CHOICE_MIME not in prediction._saved("")
    prediction.widget().children[1].children[1].click()
    assert CHOICE_MIME in prediction._saved("")
    progress._unwritten.clear()
    assert "You chose A" in str(classroom.predict("cut"))
    assert "You chose" not in str(classroom.predict("prefixes"))
    monkeypatch.setitem(QUESTIONS, "cut", Question("Another?", QUESTIONS["cut"].choices))
    assert "You chose" not in str(classroom.predict("cut"))


def test_released_notebooks_keep_their_own_tasks_and_points(ada, root):
    for notebook in GRADED[2], GRADED[4]:
        shutil.copy(root / "tests/promises/6447199/work" / notebook.path, ada.folder)
    shown = ada.looks()
    assert "3 of 9 done, 35 of 100 points" in shown
    assert "3: ✓ sweep ○ fool ✓ terminator 4:" in shown
    assert "5: ✓ live_pieces" in shown
    assert "mend" not in shown


OLDEST_FIRST = list(reversed(versions()))
UPDATES = [
    (*earlier, VERSION)
    for count in range(1, len(OLDEST_FIRST))
    for earlier in itertools.combinations(OLDEST_FIRST[:-1], count)
]


def finishes_and_updates(ada, courses):
    for notebook in graded(courses[0]):
        draft = solved(notebook.stem, notebook.course)
        for task in notebook.tasks:
            record = Report(task.id, None, "passed", 1, 1).record()
            draft.cell(task.check_id)["outputs"] = [{"data": {MIME: record}}]
        data = draft.data
        for pair in itertools.pairwise(courses):
            data = merge(data, *(reference(versions()[each][notebook.stem]) for each in pair))
        (ada.folder / notebook.path).write_bytes(data)


@pytest.mark.parametrize("courses", UPDATES, ids="-".join)
def test_full_marks_outlive_each_update_and_a_save_but_not_a_change_of_answer(ada, courses):
    finishes_and_updates(ada, courses)
    assert "100 of 100" in ada.looks()
    assert "hand them in" in ada.looks()
    ada.save(source=solved(FIRST.stem, courses[0]).source("replay"))
    assert "100 of 100" in ada.looks()
    new = {
        task for each in GRADED for task in each.tasks if task.id not in progress.passed_so_far()
    }
    for task in new:
        assert "100 of 100" in ada.check(task.id, f"def {task.defines}(*_): return 0")
    ada.save(source=WRONG)
    assert " 90 of 100" in ada.looks()


@pytest.mark.slow
def test_after_an_update_the_points_are_those_that_check_gives(ada, root):
    shutil.copytree(root / "tests/promises/6447199/work", ada.folder, dirs_exist_ok=True)
    update(ada.folder)
    results = check.score(check.saved_work([ada.folder]), list(GRADED))
    assert f" {sum(result.points for result in results)} of 100" in ada.looks()


def test_without_the_earlier_versions_an_updated_notebook_counts_as_this_one(ada, monkeypatch):
    finishes_and_updates(ada, UPDATES[0])
    monkeypatch.setattr(progress, "versions", lambda: {VERSION: versions()[VERSION]})
    passed = {task.id for each in graded(UPDATES[0][0]) for task in each.tasks}
    points = sum(task.points for each in GRADED for task in each.tasks if task.id in passed)
    assert f" {points} of 100" in ada.looks()


def test_extra_tasks_and_notebooks_earn_no_points(ada, monkeypatch):
    ada.check("replay")
    extra = next(task.id for each in GRADED for task in each.deeper)
    assert f"Extra (no points): ✓ {extra}" in ada.check(extra)
    monkeypatch.chdir(ada.folder / "extras")
    shown = ada.check("window")
    assert f"1 of {COUNT} done, 10 of 100 points" in shown
    assert "(no points): ✓ window ○ tool_call ○ evals" in shown
    ada.check("tool_call")
    assert 'Next task: "gate", in notebook 2' in ada.check("evals")
    assert not (ada.folder / "extras" / progress.JOURNALS).exists()


DAMAGE = [b"", b"\xff", b'{"version": 1, "entr', b"[]", b'{"version": 1, "entries": {"a": 1}}']


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_files_fail_no_check(ada, damage):
    ada.check("replay", WRONG)
    (stored,) = (ada.folder / progress.JOURNALS).iterdir()
    stored.write_bytes(damage)
    (ada.folder / GRADED[1].path).write_bytes(damage)
    assert "10 of 100" in ada.check("replay")
    assert "✓ replay" in ada.looks()


def test_a_newer_kits_journal_is_left_alone(ada):
    ada.check("replay", WRONG)
    (stored,) = (ada.folder / progress.JOURNALS).iterdir()
    stored.write_bytes(b'{"version": 2}')
    assert "✓ replay" in ada.check("replay").partition("so far")[2]
    assert stored.read_bytes() == b'{"version": 2}'


def test_where_nothing_can_be_written_the_kernel_remembers(ada):
    (ada.folder / progress.JOURNALS).touch()  # Unlike a folder's mode, this also stops root.
    ada.check("replay")
    assert f"2 of {COUNT} done, 15 of 100" in ada.check("fool")


def test_with_no_notebooks_in_reach_it_speaks_only_of_this_one(ada, monkeypatch):
    (elsewhere := ada.folder / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    shown = ada.check("fool")
    assert "This notebook's tasks so far: 1 of 3 done, 5 of 25 points." in shown
    assert "replay" not in shown
    assert list(elsewhere.iterdir()) == []


@pytest.mark.parametrize("how", ["validate", "autograde"])
def test_grading_neither_reads_nor_writes_progress(ada, monkeypatch, how):
    monkeypatch.setenv("NBGRADER_EXECUTION", how)
    read = []
    monkeypatch.setattr("harness.lessons.progress.stamp_of", read.append)
    view.load_ipython_extension(None)
    assert ada.check("replay") == ""
    classroom.predict("cut").choose("A")
    assert read == []
    assert not (ada.folder / progress.JOURNALS).exists()


@pytest.mark.parametrize("name", ["solutions", "notebooks"])
def test_the_kits_own_folders_are_not_written_to(ada, monkeypatch, root, name):
    monkeypatch.chdir(root / name)
    assert "10 of 100" in ada.check("replay")
    assert not (root / name / progress.JOURNALS).exists()
