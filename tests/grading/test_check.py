"""`check`, as a student runs it."""

import pytest

from harness.grading.check import check
from harness.notebook.outline import EXTRAS, material
from tests.grading.notebooks import (
    CUT,
    GATE,
    WRONG_REPLAY,
    Draft,
    snapshot,
    solved,
    whole_set,
    write_tree,
)

pytestmark = [pytest.mark.shipped_course, pytest.mark.usefixtures("warm")]


def test_it_prints_each_task_and_its_diagnosis(tmp_path, capsys):
    wrong = Draft(CUT).write("replay", WRONG_REPLAY + r"raise OSError('\x1b[2J[red]')")
    files = {f"{CUT}.ipynb": wrong.data, f"{GATE}.IPYNB": solved(GATE).data, "pydantic.py": b""}
    before = snapshot(write_tree(tmp_path, files | {f"old/{CUT}-1.ipynb": solved(CUT).data}))
    assert check([tmp_path]) == 1
    said = capsys.readouterr().out
    for words in ("✗ replay", "expected", "[red]", "✓ gate  (15 / 15)", "not found", "25 / 100"):
        assert words in said
    assert "pydantic.py in" in said
    assert "\x1b[2J" not in said
    assert snapshot(tmp_path) == before


@pytest.mark.slow
def test_a_named_notebook_is_scored_alone(tmp_path, capsys):
    write_tree(tmp_path, {"mine.ipynb": solved(GATE).data})
    assert check([tmp_path / "mine.ipynb"]) == 0
    assert "Score: 25 / 25" in capsys.readouterr().out


@pytest.mark.slow
def test_a_finished_folder_passes(tmp_path, capsys):
    assert check([write_tree(tmp_path, whole_set())]) == 0
    assert "Score: 100 / 100" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "code"), [("solutions", 0), ("notebooks", 1)])
def test_self_study_notebooks_are_checked_for_no_marks(capsys, folder, code):
    assert check([material(folder) / notebook.path for notebook in EXTRAS]) == code
    said = capsys.readouterr().out
    assert said.count("(no marks)") == sum(bool(notebook.tasks) for notebook in EXTRAS) > 0
    assert "Score" not in said


@pytest.mark.shipped_course
def test_a_notebook_with_no_task_is_not_scored():
    with pytest.raises(ValueError, match="no task to check in drill"):
        check([material("notebooks") / "extras" / "drill.ipynb"])


@pytest.mark.parametrize(("name", "said"), [("missing", "does not exist"), ("", "No workshop")])
def test_nothing_to_check_is_an_error(tmp_path, name, said):
    with pytest.raises((ValueError, OSError), match=said):
        check([tmp_path / name])
