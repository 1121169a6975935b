import json
import zipfile

import pytest

from harness.course.hand_in import hand_in
from harness.grading.command import grade
from tests.grading.notebooks import (
    CUT,
    GATE,
    Draft,
    read_grades,
    snapshot,
    solved,
    whole_set,
    write_tree,
)


def test_it_packs_the_notebooks_and_prints_their_score(tmp_path, capsys):
    files = {
        f"{CUT}.ipynb": Draft(CUT).data,
        f"{CUT}-Copy1.ipynb": solved(CUT).data,
        f"{GATE}.ipynb": Draft(GATE).data,
        ".env": b"KEY=secret",
        "notes.txt": b"private",
    }
    before = snapshot(write_tree(tmp_path / "work", files))
    assert hand_in(" ../s 1 ", tmp_path / "work", out=tmp_path / "new") == 0
    (packed,) = (tmp_path / "new").iterdir()
    with zipfile.ZipFile(packed) as archive:
        assert archive.namelist() == ["half-sentence.json", f"{CUT}.ipynb", f"{GATE}.ipynb"]
        assert archive.read(f"{CUT}.ipynb") == solved(CUT).data
        manifest = json.loads(archive.read("half-sentence.json"))
    assert (manifest["version"], manifest["student"]) == (1, "../s 1")
    said = capsys.readouterr().out
    for words in ("Score: 10 / 100", "gate: not attempted", "save each notebook", str(packed)):
        assert words in said
    assert snapshot(tmp_path / "work") == before


@pytest.mark.slow
def test_grade_gives_the_score_that_hand_in_printed(tmp_path, capsys):
    write_tree(tmp_path / "work", whole_set() | {f"{GATE}.ipynb": b""})
    assert hand_in("007 José", tmp_path / "work", out=tmp_path / "in") == 1
    said = capsys.readouterr().out
    assert "it is empty" in said
    assert "Score: 75 / 100" in said
    grade(tmp_path / "in", tmp_path / "out")
    assert read_grades(tmp_path / "out")["007 José"]["score"] == "75"


@pytest.mark.parametrize(
    ("student", "folder", "said"),
    [
        (" ", "", "student id"),
        ("a\nb", "", "student id"),
        ("x" * 101, "", "student id"),
        ("ada", "missing", "no folder"),
        ("ada", "", "No workshop notebook"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, student, folder, said):
    with pytest.raises((ValueError, OSError), match=said):
        hand_in(student, tmp_path / folder, out=tmp_path)
    assert not list(tmp_path.iterdir())
