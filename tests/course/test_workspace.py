import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.course.workspace import fill, fresh, keep_launcher
from harness.lessons.progress import Entry, WorkingCopy
from harness.notebook.outline import NOTEBOOKS, material

GATE = "02_build_the_gate.ipynb"


@pytest.fixture
def work(tmp_path):
    fill(tmp_path / "new" / "work")
    return tmp_path / "new" / "work"


def untouched(name):
    return (material("notebooks") / name).read_bytes()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_new_folder_gets_every_notebook(work):
    names = [Path("glossary.md"), *(each.path for each in NOTEBOOKS)]
    assert contents(work) == {name: untouched(name) for name in names}
    assert os.access(work / GATE, os.W_OK)


def test_only_missing_notebooks_are_copied(work):
    (work / GATE).write_bytes(b"")
    (work / "05_go_live.ipynb").unlink()
    before = contents(work)
    fill(work)
    assert contents(work) == before | {Path("05_go_live.ipynb"): untouched("05_go_live.ipynb")}


def test_fresh_forgets_that_notebooks_prediction_and_no_other(work):
    (work / GATE).write_bytes(b"mine")
    for notebook in NOTEBOOKS[:2]:
        WorkingCopy(notebook, work).note("predict", Entry("a choice", "a stamp"))
    fresh("2", work)
    assert [bool(WorkingCopy(each, work).journal()) for each in NOTEBOOKS[:2]] == [True, False]


def test_a_file_is_not_a_working_folder(work):
    with pytest.raises(NotADirectoryError, match="is a file"):
        fill(work / GATE)


@pytest.mark.parametrize(
    "typed", ["2", "02", " 2 ", GATE, f"work/{GATE}", "02_BUILD_THE_GATE", "build the gate"]
)
def test_fresh_takes_a_number_or_a_name(work, typed):
    (work / GATE).write_bytes(b"mine")
    assert fresh(typed, work) == 0
    assert (work / GATE).read_bytes() == untouched(GATE)


def test_fresh_keeps_every_old_copy_and_says_where(work, capsys):
    for attempt in (b"first", b"second", b"third"):
        (work / GATE).write_bytes(attempt)
        fresh("2", work)
    fresh("2", work)
    assert contents(work / "old") == {
        Path("02_build_the_gate-1.ipynb"): b"first",
        Path("02_build_the_gate-2.ipynb"): b"second",
        Path("02_build_the_gate-3.ipynb"): b"third",
    }
    assert "02_build_the_gate-3.ipynb" in capsys.readouterr().out


def test_fresh_brings_back_a_deleted_notebook(work):
    (work / GATE).unlink()
    fresh("2", work)
    assert (work / GATE).read_bytes() == untouched(GATE)


def test_fresh_leaves_the_notebook_alone_if_it_cannot_keep_it(work):
    (work / GATE).write_bytes(b"mine")
    (work / "old").write_bytes(b"a file in the way")
    before = contents(work)
    with pytest.raises(FileExistsError):
        fresh("2", work)
    assert contents(work) == before


@pytest.mark.parametrize(
    ("typed", "message"), [("9", "No notebook"), ("", "No notebook"), ("gate", "More than one")]
)
def test_fresh_never_guesses(work, typed, message):
    with pytest.raises(ValueError, match=f"{message}.*02_build_the_gate"):
        fresh(typed, work)


def test_fresh_does_not_make_a_mistyped_folder(tmp_path):
    with pytest.raises(NotADirectoryError, match="no folder"):
        fresh("2", tmp_path / "wrok")


def launch(folder, *words):
    """With a Python that has none of our libraries."""
    command = [sys._base_executable, "workshop.py", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, input=b"", timeout=600)
    return done.returncode, (done.stdout + done.stderr).decode("utf-8", "replace")


def test_the_launcher_works_on_its_own_folder_and_so_do_its_remedies(tmp_path):
    fill(folder := tmp_path / "Zoë's notes")
    assert keep_launcher(folder)
    (folder / "subprocess.py").write_bytes(b"raise SystemExit('hidden')")
    (folder / GATE).write_bytes(b"mine")
    status, said = launch(folder, "update")
    assert status == 1
    assert "`python workshop.py fresh 02_build_the_gate " in said
    assert launch(folder, "fresh", "2")[0] == 0
    assert (folder / GATE).read_bytes() == untouched(GATE)


@pytest.mark.slow
def test_neither_the_launcher_nor_its_zip_is_taken_for_work(work):
    keep_launcher(work)
    before = launch(work, "check")
    assert "workshop.py" not in before[1]
    for _ in range(2):
        status, said = launch(work, "hand-in", "--student", "ada")
        assert (status, "Note" in said) == (0, False)
        (warning,) = (line for line in said.splitlines() if "Warning" in line)
        assert "attempted" in warning  # These notebooks are untouched.
    assert (work / "half-sentence-ada.zip").is_file()
    assert launch(work, "check") == before
    assert "Nothing was changed" in launch(work, "update")[1]


def test_the_launcher_follows_a_kit_that_has_moved(work, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(sys, "executable", str(work / "gone" / "python"))
        keep_launcher(work)
    assert "Start it again" in launch(work, "--help")[1]
    assert keep_launcher(work)
    assert launch(work, "--help")[0] == 0


def test_the_launcher_replaces_nothing_that_a_student_wrote(work):
    keep_launcher(work)
    for own in ((work / "workshop.py").read_bytes() + b"print(1)", b"", b"\xff"):
        (work / "workshop.py").write_bytes(own)
        assert not keep_launcher(work)
        assert (work / "workshop.py").read_bytes() == own


def test_the_kits_own_notebooks_get_no_launcher():
    assert not keep_launcher(material("notebooks"))
