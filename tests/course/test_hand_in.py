import json
import zipfile

import pytest

from harness.course.hand_in import hand_in
from harness.course.packing import IDENTITY
from harness.grading.check import check
from harness.grading.records import results_folder
from harness.grading.uploads import manifest
from harness.notebook.outline import VERSION
from tests.grading.conftest import kernels, warm  # noqa: F401
from tests.grading.notebooks import (
    CUT,
    GATE,
    STEMS,
    Draft,
    answer,
    grade,
    read_grades,
    snapshot,
    solved,
    whole_set,
    write_tree,
    zipped,
)

pytestmark = [pytest.mark.shipped_course, pytest.mark.usefixtures("warm")]


def test_it_packs_the_notebooks_and_prints_their_score(tmp_path, capsys):
    files = {
        f"{CUT}.ipynb": Draft(CUT).data,
        f"{CUT}-Copy1.ipynb": solved(CUT).data,
        f"{GATE}.IPYNB": Draft(GATE, course="1").data,
        "openai/__init__.py": b"",
        ".env": b"KEY=secret",
        "notes.txt": b"private",
    }
    before = snapshot(write_tree(tmp_path / "work", files))
    assert hand_in(" ../s 1 ", tmp_path / "work", out=tmp_path / "new") == 0
    (packed,) = (tmp_path / "new").iterdir()
    with zipfile.ZipFile(packed) as archive:
        assert archive.namelist() == ["half-sentence.json", f"{CUT}.ipynb", f"{GATE}.ipynb"]
        assert archive.read(f"{CUT}.ipynb") == solved(CUT).data
        fields = json.loads(archive.read("half-sentence.json"))
    assert (fields["version"], fields["student"]) == (1, "../s 1")
    assert (fields["course"], fields["notebooks"]) == (VERSION, {CUT: VERSION, GATE: "1"})
    said = capsys.readouterr().out
    for words in ("Score: 10 / 100", "gate: not attempted", "save each notebook", str(packed)):
        assert words in said
    assert "openai in" in said
    (added,) = snapshot(tmp_path / "work").items() - before.items()
    assert added[0].name == IDENTITY


@pytest.mark.slow
def test_grade_gives_the_score_that_hand_in_printed(tmp_path, capsys):
    write_tree(tmp_path / "work", whole_set() | {f"{GATE}.ipynb": b""})
    assert hand_in("007 José", tmp_path / "work", out=tmp_path / "in") == 1
    said = capsys.readouterr().out
    assert "it is empty" in said
    assert "Score: 75 / 100" in said
    grade(tmp_path / "in", tmp_path / "out")
    assert read_grades(tmp_path / "out")["007 José"]["score"] == "75"


@pytest.mark.slow
def test_it_packs_the_files_that_answers_use_and_says_which_folder_made_it(tmp_path, capsys):
    work = {
        f"{CUT}.ipynb": Draft(CUT).write("replay", "%run mine/first.py").data,
        "mine/first.py": b"from my_tools import replay",
        "my_tools.py": answer("replay").encode(),
        "unused.py": b"KEY = 'secret'",
    }
    made = []
    for folder in ("one", "one", "two"):
        hand_in("ada", write_tree(tmp_path / folder, work), out=tmp_path / "in")
        with zipfile.ZipFile(tmp_path / "in" / "half-sentence-ada.zip") as archive:
            assert set(archive.namelist()) == {manifest.NAME, *work} - {"unused.py"}
            made.append(manifest.hand_in(archive.read(manifest.NAME)).working_folder)
    assert made[0] == made[1] != made[2]
    said = capsys.readouterr().out
    assert ("Score: 10 / 100" in said, "mine/first.py, my_tools.py" in said) == (True, True)
    grade(tmp_path / "in", tmp_path / "out")
    assert read_grades(tmp_path / "out")["ada"]["score"] == "10"


@pytest.mark.parametrize(
    ("student", "folder", "said"),
    [
        (" ", "", "student id"),
        ("a\nb", "", "student id"),
        ("x" * 101, "", "student id"),
        ("YOUR_ID", "", "placeholder"),
        ("ada", "missing", "no folder"),
        ("ada", "", "No workshop notebook"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, student, folder, said):
    with pytest.raises((ValueError, OSError), match=said):
        hand_in(student, tmp_path / folder, out=tmp_path)
    assert not list(tmp_path.iterdir())


PLACEHOLDERS = """YOUR_ID,your_id,Your-Id,<YOUR_ID>,[your id],{YOUR_ID},$YOUR_ID,"YOUR_ID",yourid
ID,<id>,STUDENT_ID,studentId,your-student-id,YOUR_ID_HERE,YOUR_NAME
my_id,<student>,%USERNAME%,ＹＯＵＲ＿ＩＤ"""
REAL_IDS = (
    "ada,sid,ida,youri.d,Yourik,yourid42,id1234,s123456,007,student7,myra,李雷,id@uni.edu,Nam"
)


def test_every_spelling_of_a_placeholder_is_one_and_no_real_id_is():
    ids = PLACEHOLDERS.replace("\n", ",").split(",")
    assert list(filter(manifest.is_placeholder, ids + REAL_IDS.split(","))) == ids


@pytest.mark.slow
def test_released_hand_ins_with_a_placeholder_are_graded_apart_and_flagged(tmp_path):
    whose = {manifest.NAME: json.dumps({"version": 1, "student": "YOUR_ID"})}
    files = {
        "half-sentence-YOUR_ID.zip": zipped(whose | {"a.ipynb": solved(CUT, "1").data}),
        "half-sentence-YOUR_ID (1).zip": zipped(whose | {"a.ipynb": solved(GATE, "1").data}),
    }
    grade(write_tree(tmp_path / "in", files), tmp_path / "out")
    rows = read_grades(tmp_path / "out").values()
    assert sorted(row["score"] for row in rows) == ["10", "25"]
    assert all("YOUR_ID, is a placeholder" in row["notes"] for row in rows)


@pytest.mark.slow
def test_an_earlier_hand_in_inside_a_zipped_working_folder_lowers_no_mark(tmp_path):
    work = write_tree(tmp_path / "ada", {f"{CUT}.ipynb": Draft(CUT).data, "workshop.py": b""})
    hand_in("s123", work, out=work)
    write_tree(work, whole_set())
    (tmp_path / "ada.zip").write_bytes(
        zipped({f"work/{each.name}": each.read_bytes() for each in work.glob("[!.]*")})
    )
    grade(tmp_path / "ada.zip", tmp_path / "out")
    (row,) = read_grades(tmp_path / "out").values()
    assert row["score"] == "100"


@pytest.mark.slow
def test_untouched_notebooks_are_flagged_and_the_student_is_warned_first(tmp_path, capsys):
    untouched = {f"{stem}.ipynb": Draft(stem).data for stem in STEMS}
    tried = untouched | {f"{CUT}.ipynb": Draft(CUT).write("replay", "def replay(:").data}
    for student, files in {"ada": untouched, "bo": tried}.items():
        hand_in(student, write_tree(tmp_path / student, files), out=tmp_path / "in")
        warning = f"may be from the wrong folder: {(tmp_path / student).resolve()}"
        assert (warning in capsys.readouterr().out) == (files is untouched)
    grade(tmp_path / "in", tmp_path / "out")
    ada, bo = read_grades(tmp_path / "out").values()
    assert (ada["status"], bo["status"]) == ("needs_review", "graded")
    assert ada["notes"].startswith("no task was attempted")
    (note,) = results_folder.load(tmp_path / "out", "ada").notes
    assert not note.is_sure


PAST_A_LIMIT = {
    "big.py: it is larger than 1 MB": {"big.py": b"#" * 2**20 + b"\n"},
    "m50.py: a notebook may use at most 50": {f"m{n}.py": b"" for n in range(51)},
}


@pytest.mark.slow
@pytest.mark.parametrize("said", PAST_A_LIMIT)
def test_every_command_names_an_own_file_that_is_past_a_limit(tmp_path, capsys, said):
    files = PAST_A_LIMIT[said]
    *_, last = modules = [name.removesuffix(".py") for name in files]
    source = f"import {', '.join(modules)}\ndef replay(*given, size=5):\n    return {last}.go()"
    files = files | {f"{CUT}.ipynb": Draft(CUT).write("replay", source).data}
    work = write_tree(tmp_path / "in" / "loose", files)
    check([work])
    assert said in capsys.readouterr().out
    hand_in("ada", work, out=tmp_path / "in" / "zipped")
    assert said.replace(":", " is not in the zip:") in capsys.readouterr().out
    grade(tmp_path / "in", tmp_path / "out")
    rows = read_grades(tmp_path / "out")
    assert len(rows) == 2
    for student, row in rows.items():
        page = (tmp_path / "out" / "feedback" / f"{student}.html").read_text(encoding="utf-8")
        assert said.replace(":", " was left out:") in row["notes"]
        assert "Move the code that your answers need" in page
        assert ("No module named" in page, "spelling" in page) == (False, False)
    assert "An unknown name" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_no_zip_is_made_that_grading_would_refuse_for_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.course.packing.ZIP_BYTES", len(solved(CUT).data))
    work = write_tree(tmp_path / "work", {f"{CUT}.ipynb": solved(CUT).data})
    with pytest.raises(ValueError, match="grading would refuse them"):
        hand_in("ada", work, out=tmp_path / "in")
    assert not (tmp_path / "in").exists()
