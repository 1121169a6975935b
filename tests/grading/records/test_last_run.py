"""A run with nothing new does no work, and anything that could change its output is new."""

import shutil
import subprocess
import sys
from unittest.mock import Mock

import pytest

from harness.grading import command
from harness.grading.scoring import steps
from harness.grading.scoring.kernels import launch
from tests.grading.notebooks import CUT, by_hand, grade, read_grades, snapshot, solved, write_tree
from tests.grading.publish.exports import SHEETS

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course, pytest.mark.usefixtures("warm")]
UPLOAD = {"in/ada": {f"{CUT}.ipynb": solved(CUT).data}, "export.csv": SHEETS["canvas"].data()}
SAY_WHAT_WAS_LOADED = """import sys
from pathlib import Path
from harness.grading.command import grade
grade(Path(sys.argv[1]), Path(sys.argv[2]), no_sandbox=True)
print(sorted({"jinja2", "nbgrader", "sqlalchemy", "zmq"} & sys.modules.keys()))"""


@pytest.fixture
def folders(tmp_path):
    return write_tree(tmp_path, UPLOAD) / "in", tmp_path / "out"


def test_it_says_the_same_and_loads_neither_kernels_nor_nbgrader(folders, capsys):
    grade(*folders)
    said, before = capsys.readouterr().out, snapshot(folders[1])
    line = [sys.executable, "-c", SAY_WHAT_WAS_LOADED, *folders]
    again = subprocess.run(line, capture_output=True, text=True, check=True)
    assert (again.stdout, snapshot(folders[1])) == (f"{said}[]\n", before)


def test_every_change_is_noticed(folders, monkeypatch):
    source, out = folders
    monkeypatch.setattr(command, "record", recording := Mock(wraps=command.record))

    def is_noticed(**options):
        """By the next run, and not by the one after it."""
        recording.reset_mock()
        grade(source, out, **options)
        grade(source, out)
        return recording.call_count == 1

    assert (is_noticed(), is_noticed()) == (True, False)
    for path in ("grades.csv", "feedback/ada.html", "gradebook.db", "records/ada.json"):
        (out / path).unlink()
        assert (is_noticed(), (out / path).exists()) == (True, True)
    by_hand(out, "ada", "replay", score=4)
    assert (is_noticed(), read_grades(out)["ada"]["score"]) == (True, "4")
    shutil.copytree(source / "ada", source / "bo")
    assert is_noticed()
    assert is_noticed(cell_seconds=33)
    assert is_noticed(roster=source.with_name("export.csv"), column="Streams")
    assert is_noticed(reviewed=["ada"])
    monkeypatch.setattr(launch, "_kit_hash", lambda: "another kit")
    assert is_noticed()


def test_a_mark_that_is_entered_during_a_run_reaches_the_next(folders, monkeypatch):
    usual = command.record

    def record(out, *more):
        recorded = usual(out, *more)
        by_hand(out, "ada", "replay", score=4)
        return recorded

    with monkeypatch.context() as patch:
        patch.setattr(command, "record", record)
        grade(*folders)
    grade(*folders)
    assert read_grades(folders[1])["ada"]["score"] == "4"


def test_a_notebook_that_could_not_be_run_is_tried_again(folders, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(steps, "run", Mock(side_effect=OSError("no kernel")))
        grade(*folders)
    assert read_grades(folders[1])["ada"]["score"] == ""
    grade(*folders)
    assert read_grades(folders[1])["ada"]["score"] == "10"
