"""What users stored with a release opens, whole. keep.py made the files with that release."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from harness.course.authoring.source import read_course
from harness.jobs import Attempt, CommitStore, KeyConflict, Ledger, run_units
from harness.lessons import progress
from harness.lessons.predictions import QUESTIONS, Choice, Question, earlier_choice
from harness.wire import Recording
from tests.grading.notebooks import CUT, FOOL, STEMS, read_grades

pytestmark = pytest.mark.shipped_course
HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/store.db"))
second_release = pytest.mark.parametrize("kept", ["ce51206"], indirect=True)
DOC = {"to": "Zoë", "amount": 12500}
HAND_INS = {"6447199": ("ada", "75"), "ce51206": ("bao", "70")}  # whose work/ it is, and its score
OPTIONAL = {"6447199": (), "ce51206": ("sweep",)}  # The command `check` passes over these.
# The status, the score, and each notebook's marks. ada and bao have manual marks.
ADA = ("graded", "81.5", "6.5", "25", "20", "15", "15")
BAO = ("graded", "71.5", "0", "25", "21.5", "10", "15")
CLASSES = {
    ("6447199", "graded.zip"): {"ada": ADA, "Zoë": ("needs_review", "25", "", "25", "", "", "")},
    ("ce51206", "graded-afresh.zip"): {"bao": BAO},
    ("ce51206", "graded.zip"): {
        "ada": ADA,  # upgraded from the first release
        "Zoë": ("graded", "25", "", "25", "", "", ""),  # upgraded, and her flag was reviewed
        "bao": BAO,
        "chen": ("graded", "25", "", "", "5", "15", "5"),  # wrong answers, and a reviewed flag
        "dara": ("needs_review", "20", "", "", "20", "", ""),  # the updated notebook
    },
}
COMMENTS = {"ada": "Close: cut first, then slice", "bao": "Right idea: now return it as text"}


@pytest.fixture(params=RELEASES)
def kept(request, tmp_path):
    """A copy of one release's files."""
    return shutil.copytree(HERE / request.param, tmp_path / request.param)


def command(folder, *arguments, status=0):
    line = [sys.executable, "-X", "utf8", "-m", "harness", *map(str, arguments)]
    done = subprocess.run(line, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def _this_checkout(root, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(root))


def saved_verdicts(folder):
    """Whether each task passed when the student ran its check, from the saved outputs."""
    cells = (c for path in folder.rglob("*.ipynb") for c in json.loads(path.read_bytes())["cells"])
    bundles = (output.get("data", {}) for cell in cells for output in cell.get("outputs", ()))
    records = filter(None, (b.get("application/vnd.half-sentence.check+json") for b in bundles))
    return {record["task"]: record["state"] for record in records}


@pytest.mark.slow
def test_worked_notebooks_get_the_verdicts_that_they_got_then(kept):
    then = saved_verdicts(kept / "work")
    assert set(then.values()) == {"passed", "failed", "not_attempted"}
    said = command(kept, "check", "work", "work/extras", status=1)
    expected = {"passed": "✓ {}", "failed": "✗ {}: ", "not_attempted": "✗ {}: not attempted"}
    marked = [task for task in then if task not in OPTIONAL[kept.name]]
    assert [task for task in marked if expected[then[task]].format(task) not in said] == []
    assert said.count("not attempted") == list(then.values()).count("not_attempted")
    assert f"Score: {HAND_INS[kept.name][1]} / 100" in said
    assert "Note:" not in said


@second_release
def test_the_optional_sweep_still_passes_its_check(kept, monkeypatch, capsys):
    cells = json.loads((kept / "work" / f"{FOOL}.ipynb").read_bytes())["cells"]
    text = {cell["id"]: "".join(cell["source"]) for cell in cells}
    monkeypatch.chdir(kept)
    exec("\n".join(text[cell] for cell in ("setup", "sweep", "sweep_check")), {})
    assert "✓ sweep" in capsys.readouterr().out


@pytest.mark.slow
def test_worked_notebooks_keep_their_score_through_an_update(kept):
    command(kept, "update", "work")
    assert f"Score: {HAND_INS[kept.name][1]} / 100" in command(kept, "check", "work", status=1)


@second_release
@pytest.mark.parametrize("again", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_updated_notebook_keeps_the_marks_of_its_first_version(kept, again):
    if again:
        command(kept, "update", "updated")
    said = command(kept, "check", f"updated/{FOOL}.ipynb", status=1)
    assert f"{FOOL}  20 / 25" in said
    assert re.findall(r"✓ (\w+)  \((\d+)", said) == [("sweep", "10"), ("terminator", "10")]


@second_release
def test_progress_alone_knows_which_checks_passed(kept, monkeypatch):
    clear_outputs(kept / "work")
    monkeypatch.chdir(kept / "work")
    marked = {"gate", "save", "finish_reason", "terminator", "retry", "live_pieces", "mend"}
    extras = {"sweep", "hunt_retry", "hunt_agent", "proof", "window"}
    assert progress.passed_so_far() == marked | extras
    shutil.rmtree(".progress")
    assert progress.passed_so_far() == set()


@second_release
@pytest.mark.parametrize("kept_in", [".progress", "the notebook"])
def test_a_prediction_keeps_its_choice(kept, kept_in, monkeypatch):
    """A choice holds only while its question has the same words, so those were kept too."""
    asked = json.loads((kept / "question.json").read_bytes())
    question = Question(asked["text"], tuple(Choice(**each) for each in asked["choices"]))
    monkeypatch.setitem(QUESTIONS, "cut", question)
    monkeypatch.chdir(kept / "work")
    if kept_in == ".progress":
        clear_outputs(kept / "work")
    else:
        shutil.rmtree(".progress")
    assert earlier_choice("cut") == 1


def clear_outputs(folder):
    for path in folder.rglob("*.ipynb"):
        notebook = json.loads(path.read_bytes())
        for cell in notebook["cells"]:
            cell.get("outputs", []).clear()
        path.write_text(json.dumps(notebook), encoding="utf-8")


@pytest.mark.slow
def test_a_hand_in_is_graded_under_its_id(kept):
    student, score = HAND_INS[kept.name]
    command(kept, "grade", "--no-sandbox", f"half-sentence-{student}.zip", "--out", "results")
    rows = read_grades(kept / "results")
    assert {id: (row["status"], row["score"]) for id, row in rows.items()} == {
        student: ("graded", score)
    }


@second_release
@pytest.mark.slow
def test_a_working_folder_hands_in_as_the_same_student_again(kept):
    """The id in .progress/ tells a second hand-in from that of a namesake."""
    path = kept / "work" / f"{FOOL}.ipynb"
    path.write_bytes(path.read_bytes().replace(b"return 98765", b"return '98765'"))
    (kept / "uploads").mkdir()
    shutil.move(kept / "half-sentence-bao.zip", kept / "uploads" / "half-sentence-bao (1).zip")
    command(kept, "hand-in", "--student", "bao", "work")
    shutil.move(kept / "half-sentence-bao.zip", kept / "uploads")
    command(kept, "grade", "--no-sandbox", "uploads", "--out", "results")
    rows = read_grades(kept / "results")
    assert {id: row["score"] for id, row in rows.items()} == {"bao": "75"}


def grades(folder):
    """The rows of grades.csv. A mistake's name may be reworded, but it must still have one."""
    return {
        student: row
        | {"name": "", "notes": re.sub(r"failed \(.+?\)", "failed (NAME)", row["notes"])}
        for student, row in read_grades(folder).items()
    }


def gradebook(folder):
    marks = "SELECT id, auto_score, manual_score, needs_manual_grade FROM grade"
    with closing(sqlite3.connect(folder / "gradebook.db")) as book:
        return {*book.execute(marks), *book.execute("SELECT id, manual_comment FROM comment")}


@pytest.mark.slow
@pytest.mark.parametrize("upload", ["a late student", "the same hand-in"])
@pytest.mark.parametrize(("kept", "archive"), CLASSES, indirect=["kept"])
def test_a_graded_class_keeps_its_students_marks_and_comments(kept, archive, upload):
    out, uploads, marks = kept / "graded", kept / "uploads", CLASSES[kept.name, archive]
    with zipfile.ZipFile(kept / archive) as opened:
        opened.extractall(out)
    rows, book = grades(out), gradebook(out)
    uploads.mkdir()
    if upload == "a late student":
        shutil.copy(kept / "work" / f"{CUT}.ipynb", uploads / "late.ipynb")
    else:
        shutil.copy(kept / f"half-sentence-{HAND_INS[kept.name][0]}.zip", uploads)
    shutil.rmtree(out / "feedback")
    (out / "grades.csv").unlink()
    command(kept, "grade", "--no-sandbox", uploads, "--out", out)
    now = grades(out)
    assert now.keys() - {"late"} == marks.keys()
    columns = ("status", "score", *STEMS)
    assert {id: tuple(now[id][column] for column in columns) for id in marks} == marks
    assert rows.items() <= now.items()
    assert book <= gradebook(out)
    for student in marks.keys() & COMMENTS.keys():
        feedback = (out / "feedback" / f"{student}.html").read_text(encoding="utf-8")
        assert COMMENTS[student] in feedback
        assert "def live_pieces(" in feedback


@second_release
def test_a_course_file_keeps_its_tasks_points_and_minutes(kept, root):
    shutil.copytree(root / "harness/lessons/tasks", kept / "harness/lessons/tasks")
    course = read_course(kept)
    assert [(n.minutes, {t.id: t.points for t in n.tasks}) for n in course.graded] == [
        (10, {"replay": 10}),
        (20, {"gate": 15, "save": 10}),
        (20, {"fool": 5, "finish_reason": 10, "terminator": 10}),
        (20, {"commit_once": 15, "retry": 10}),
        (20, {"live_pieces": 5, "mend": 10}),
    ]
    assert [(task, minutes) for task, _, minutes in course.when_late()] == [
        ("fool", 2),
        ("terminator", 6),
        ("commit_once", 8),
        ("retry", 7),
        ("live_pieces", 4),
    ]
    assert [task for part in course.plan.parts for task in part.tasks] == [
        *("sweep", "hunt_retry", "hunt_finally", "hunt_reasons", "hunt_agent"),
        *("proof", "blame", "resume", "window", "tool_call", "evals"),
    ]
    assert (course.clock(0), sum(part.minutes for part in course.plan.parts)) == ("9:00", 230)


def test_a_recording_keeps_every_field(kept):
    path = kept / "recording.jsonl"
    head, *chunks, _ = map(json.loads, path.read_bytes().splitlines())
    recording = Recording.load(path)
    assert [(c.at, c.data.decode()) for c in recording.chunks] == [
        (c["at"], c["text"]) for c in chunks
    ]
    del head["half_sentence_recording"]
    assert {name: getattr(recording, name) for name in head} == head
    reply = recording.reply()
    assert (reply.text, reply.ending) == ('{"to": "Zoë", "amount": 1250', "length")
    assert recording.stopped is None


def test_inspect_gives_scripts_the_fields_that_it_gave_then(kept):
    then = json.loads((kept / "inspect.json").read_bytes())
    now = json.loads(command(kept, "inspect", "recording.jsonl", "--json"))
    prose = ("why", "advice")
    assert all(now[name] for name in prose)
    assert {name: now[name] for name in then if name not in prose} == {
        name: value for name, value in then.items() if name not in prose
    }


def test_a_ledger_keeps_its_rows_and_takes_more(kept):
    ledger = Ledger(kept / "ledger.jsonl")
    stored = [json.loads(line) for line in ledger.path.read_bytes().splitlines()]
    ledger.append(Attempt("third", 1, "ok"))
    *rows, added = ledger.rows()
    for row, fields in zip(rows, stored, strict=True):
        del fields["ledger"]
        assert {name: getattr(row, name) for name in fields} == fields
    summary = ledger.summary()
    assert (added.request_id, summary.transport_retries, summary.unreadable_lines) == (
        "third",
        2,
        [],
    )


def test_a_store_keeps_its_rows_and_their_keys(kept):
    store = CommitStore(kept / "store.db")
    assert store.rows() == {"first": DOC, "second": DOC}
    assert (store.commit("first", DOC), store.commit("third", DOC)) == (False, True)
    with pytest.raises(KeyConflict):
        store.commit("second", {})


def test_a_checkpoint_resumes_after_its_finished_units(kept):
    results = run_units(["first", "second", "third"], str.upper, kept / "checkpoint.jsonl")
    assert results == [DOC, DOC, "THIRD"]
