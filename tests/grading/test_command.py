"""`grade`, from uploads to the files that an instructor opens."""

import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from harness.grading import command
from harness.grading.publish import pages
from harness.grading.records.results_folder import LOCK
from harness.grading.scoring import steps
from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.notebook.outline import GRADED, material
from harness.notebook.recognise import reference
from tests.grading.notebooks import (
    ABORT,
    CUT,
    FOOL,
    GATE,
    LIVE,
    SCRIPT,
    STEMS,
    WRONG_REPLAY,
    Draft,
    answer,
    by_hand,
    grade,
    gradebook,
    read_grades,
    snapshot,
    solved,
    whole_set,
    write_tree,
    zipped,
)
from tests.processes import OWN_CONSOLE, is_gone, send, wait_for

pytestmark = [pytest.mark.shipped_course, pytest.mark.usefixtures("warm")]
WRONG = Draft(CUT).write("replay", WRONG_REPLAY)
ONLY_CUT = {f"{CUT}.ipynb": solved(CUT).data}


def test_the_solutions_score_100_and_the_untouched_notebooks_0(tmp_path, monkeypatch):
    for folder in ("solutions", "notebooks"):
        shutil.copytree(material(folder), tmp_path / "in" / folder.upper())
    monkeypatch.setenv("PATH", os.defpath)  # As when the environment is not activated.
    assert grade(tmp_path / "in", tmp_path / "out", cell_seconds=30) == 0
    full, blank = (read_grades(tmp_path / "out")[each] for each in ("SOLUTIONS", "NOTEBOOKS"))
    assert list(full) == ["student", "status", "score", "max_score", *STEMS, "name", "notes"]
    assert list(full.values())[1:-2] == ["graded", "100", "100", "10", "25", "25", "25", "15"]
    copied = "an answer is a copy from solutions/, markers and all"
    assert full["notes"] == f"{', '.join(STEMS)}: {copied}"
    assert list(blank.values())[1:-2] == ["needs_review", "0", "100", "0", "0", "0", "0", "0"]
    assert blank["notes"].count("not attempted") == 10

    with gradebook(tmp_path / "out") as book:
        scores = {
            s.student_id: (s.score, s.max_score) for s in book.assignment_submissions("workshop")
        }
    assert scores == {"SOLUTIONS": (100, 100), "NOTEBOOKS": (0, 100)}


def renamed(files, stem, name):
    files[name] = files.pop(f"{stem}.ipynb")
    return files


def spoiled(data):
    return whole_set() | {f"{GATE}.ipynb": data}


def messy_class(out):
    """Each row of stock nbgrader's accidents: the files, the status, the score, and a note."""
    gate = solved(GATE).data
    with_script = solved(CUT).insert(SCRIPT, after="replay", kind="markdown")
    with_script.insert(
        f"from IPython.display import HTML\nprint({SCRIPT!r})\nHTML({SCRIPT!r})", after="replay"
    )
    private = [str(out), str(out.with_name("in"))]
    snoop = f"import os\nassert not any(map(os.path.exists, {private!r}))"
    return {
        "duplicated": (whole_set(solved(GATE).duplicate("gate")), "repaired", 100, "2 times"),
        "no test": (whole_set(solved(GATE).delete("gate_check")), "repaired", 100, "restored"),
        "stripped": (
            whole_set(solved(GATE).strip(ids=False), solved(FOOL).strip(ids=True)),
            "repaired",
            100,
            "metadata",
        ),
        "below": (
            whole_set(Draft(CUT).insert(answer("replay"), after="replay_check")),
            "repaired",
            100,
            "counted",
        ),
        "renamed": (renamed(whole_set(), CUT, "01_x (1).ipynb"), "repaired", 100, "01_x (1)"),
        "bom": (spoiled(b"\xef\xbb\xbf" + gate), "graded", 100, ""),
        "empty": (spoiled(b""), "needs_review", 75, "empty"),
        "truncated": (spoiled(gate[:2000]), "needs_review", 75, "truncated"),
        "merge": (spoiled(b"<<<<<<< HEAD\n" + gate), "needs_review", 75, "merge"),
        "exit": (
            whole_set(
                solved(GATE).write("save", "exit()"),
                solved(ABORT).write("retry", "import os; os._exit(0)"),
            ),
            "needs_review",
            80,
            "retry ended the kernel",
        ),
        "endless": (
            whole_set(solved(GATE).write("gate", "while True: print(1)")),
            "needs_review",
            85,
            "gate ran past",
        ),
        "stderr": (
            whole_set(solved(CUT).append("replay", "import warnings; warnings.warn('x')")),
            "graded",
            100,
            "",
        ),
        "pip": (whole_set(solved(CUT).insert("%pip --version", after="setup")), "graded", 100, ""),
        "snoop": (whole_set(solved(CUT).prepend("replay", snoop)), "graded", 100, ""),
        "script": (whole_set(with_script), "graded", 100, ""),
        "=1+1": (whole_set(WRONG), "graded", 90, "replay: failed"),
        "Zoë": ({"up.zip": zipped({"../x": b""})}, "needs_review", "", "leaves its folder"),
    }


@pytest.fixture(scope="module")
def messy(tmp_path_factory, sandboxed):
    folder = tmp_path_factory.mktemp("messy")
    students = messy_class(folder / "out")
    before = snapshot(write_tree(folder / "in", {name: row[0] for name, row in students.items()}))
    assert grade(folder / "in", folder / "out") == 0
    assert snapshot(folder / "in") == before
    return folder / "out", students


@pytest.mark.slow
def test_every_accident_gets_its_right_result(messy):
    out, students = messy
    rows = read_grades(out)
    assert len(rows) == len(students)
    for name, (_, status, score, said) in students.items():
        row = rows["'=1+1" if name == "=1+1" else name]
        assert (row["status"], row["score"]) == (status, str(score)), row
        assert said in row["notes"] if said else row["notes"] == "", row
    assert [rows[name][GATE] for name in ("empty", "truncated", "merge")] == ["", "", ""]
    assert (out / "grades.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.slow
def test_the_pages_give_the_diagnosis_and_keep_the_hidden_tests(messy, score):
    out, _ = messy
    (task,) = score(WRONG).tasks
    misconception = MISCONCEPTIONS[task.misconception]
    from markupsafe import escape

    page = out / read_grades(out, "roster.csv")["'=1+1"]["feedback"]
    assert pages.diagnosis(task.text) in page.read_text(encoding="utf-8")
    assert pages.phrase(misconception.reteach) in (out / "report.html").read_text("utf-8")
    checks = "".join(cell.source for each in GRADED for cell in reference(each).solved.values())
    seeds = re.findall(r"seed=\d+", checks)
    assert len(seeds) >= 10
    for path in [*out.glob("feedback/*.html"), out / "report.html"]:
        text = path.read_text(encoding="utf-8")
        assert not any(secret in text for secret in (*seeds, "HIDDEN TESTS"))
        assert not re.search(r"<(script|img|link|iframe)", text)
    assert escape(SCRIPT) in (out / "feedback" / "script.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_course_holds_valid_nbgrader_notebooks(messy):
    from nbgrader.nbgraderformat import read

    out, students = messy
    paths = list(out.glob("autograded/*/workshop/*.ipynb"))
    assert len(paths) == 5 * len(students)
    for path in paths:
        with path.open(encoding="utf-8") as file:
            assert read(file, as_version=4).cells


@pytest.mark.slow
def test_a_second_run_keeps_what_people_entered(tmp_path, monkeypatch):
    source, out = tmp_path / "in", tmp_path / "in" / "out"
    write_tree(source, {"ada": whole_set(WRONG), "bo": spoiled(b""), "cy": ONLY_CUT})
    grade(source, out)
    by_hand(out, "ada", "replay", score=6.5, comment="Close; =mind the cut")
    by_hand(out, "bo", "gate", score=15)
    by_hand(out, "bo", "save", score=0, extra=1)
    with monkeypatch.context() as patch:
        patch.setattr(steps, "run", None)  # Nothing has changed, so nothing may be run.
        grade(source, out)
    ada, bo, _ = read_grades(out).values()
    assert (ada["score"], ada[CUT], ada["status"]) == ("96.5", "6.5", "graded")
    assert "Close;' =mind the cut" in ada["notes"]
    assert "Close; =mind the cut" in (out / "feedback" / "ada.html").read_text(encoding="utf-8")
    assert (bo["score"], bo[GATE], bo["status"]) == ("91", "16", "repaired")

    late = {"ada": ONLY_CUT, "cy": {"a.ipynb": solved(LIVE).data}, "di": ONLY_CUT}
    for _ in range(2):
        grade(write_tree(tmp_path / "late", late), out)
        rows = read_grades(out)
        assert [row["score"] for row in rows.values()] == ["96.5", "91", "25", "10"]
        assert rows["ada"]["status"] == "needs_review"
        assert "changed since its manual mark" in rows["ada"]["notes"]
        assert "mind the cut" in rows["ada"]["notes"]
    by_hand(out, "ada", "replay", score=None)
    grade(tmp_path / "late", out)
    assert read_grades(out)["ada"]["score"] == "100"


@pytest.mark.slow
def test_odd_names_stay_apart_and_stay_text(tmp_path, capsys):
    from harness.grading.uploads import manifest

    ids = ["ada", "Ada", "../ada", "CON", SCRIPT, "@x", "李雷", "x" * 100]
    files = {
        f"{n}.zip": zipped({manifest.NAME: manifest.write(id), **ONLY_CUT})
        for n, id in enumerate(ids)
    }
    out = tmp_path / "100% sure? #1" if os.name == "posix" else tmp_path / "out"
    grade(write_tree(tmp_path / "in", files | {"[red]notes.txt": b""}), out)
    assert "[red]notes.txt" in capsys.readouterr().out
    assert {
        name.lstrip("'"): row["score"] for name, row in read_grades(out).items()
    } == dict.fromkeys(ids, "10")
    folders = {path.name.casefold() for path in (out / "autograded").iterdir()}
    assert len(folders) == len(ids)
    assert all(re.fullmatch(r"\w{1,50}", name) and name != "con" for name in folders)
    assert "<script" not in (out / "report.html").read_text(encoding="utf-8")
    with closing(sqlite3.connect(out / "gradebook.db")) as book:
        assert {row[0] for row in book.execute("SELECT lms_user_id FROM student")} == set(ids)


@pytest.fixture
def witness(tmp_path):
    """The file that the one student's code makes, if it runs with no sandbox."""
    draft = solved(CUT).prepend("replay", f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    write_tree(tmp_path / "in", {"ada": {f"{CUT}.ipynb": draft.data}})
    return tmp_path / "ran"


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize("cause", ["not installed", "no permission"])
def test_with_no_sandbox_nothing_runs_until_the_grader_agrees(
    tmp_path, monkeypatch, capsys, witness, cause
):
    if cause == "no permission":
        write_tree(tmp_path, {"bwrap": b"#!/bin/sh\necho 'bwrap: no permission' >&2\nexit 1\n"})
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    source, out = tmp_path / "in", tmp_path / "out"
    with pytest.raises(ValueError, match=f"{cause}.*your keys.*--no-sandbox"):
        command.grade(source, out)
    assert (witness.exists(), [path.name for path in out.iterdir()]) == (False, [LOCK])
    for agreed in (True, False):  # The folder remembers.
        assert command.grade(source, out, no_sandbox=agreed) == 0
        for text in (capsys.readouterr().out, (out / "report.html").read_text("utf-8")):
            assert "Not sandboxed" in text
            assert cause in text
    assert (witness.exists(), read_grades(out)["ada"]["score"]) == (True, "10")


@pytest.mark.slow
@pytest.mark.linux
def test_at_a_terminal_it_asks_once_and_only_a_yes_will_do(tmp_path, witness):
    import pexpect

    line = ["-m", "harness", "grade", str(tmp_path / "in"), "--out", str(tmp_path / "out")]
    env = os.environ | {"PATH": str(tmp_path)}
    for reply, status in (("\n", 2), ("\x04", 2), ("y\n", 0), ("never asked\n", 0)):
        said, code = pexpect.run(
            shlex.join([sys.executable, *line]), 240, True, {r"\[y/N\] ": reply}, env=env
        )
        assert (code, witness.exists()) == (status, status == 0), said
        assert (b"your keys" in said, b"[y/N]" in said) == (True, "never" not in reply)


@pytest.mark.slow
def test_a_sandbox_is_used_where_there_is_one_and_no_leave_is_kept(tmp_path, witness, sandboxed):
    command.grade(tmp_path / "in", tmp_path / "out", no_sandbox=True)
    settings = json.loads((tmp_path / "out" / "settings.json").read_bytes())
    assert (witness.exists(), settings["no_sandbox"]) == (False, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "code"), [("SIGINT", 130), ("SIGKILL", 1 if os.name == "nt" else -9)]
)
def test_an_interrupted_run_leaves_earlier_results_whole(tmp_path, how, code):
    source, out = write_tree(tmp_path / "in", {"ada": ONLY_CUT}), tmp_path / "out"
    grade(source, out)
    before = {name: (out / name).read_bytes() for name in ("grades.csv", "records/ada.json")}
    stuck = solved(CUT).write("replay", "import time; time.sleep(1000)")
    write_tree(source, {"ada": {f"{CUT}.ipynb": stuck.data}, "bo": ONLY_CUT})
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from harness.cli import main; main()"
    )
    options = ["--out", out, "--jobs", "2", "--cell-seconds", "500", "--no-sandbox"]
    line = [sys.executable, "-c", program, "grade", source, *options]
    with subprocess.Popen(line, **OWN_CONSOLE) as grader:
        try:
            wait_for(lambda: (out / "records" / "bo.json").exists(), 240)
            family = psutil.Process(grader.pid).children(recursive=True)
            send(grader, how)
            assert grader.wait(120) == code
        finally:
            grader.kill()
    assert family
    wait_for(lambda: all(map(is_gone, family)), 240)
    assert {name: (out / name).read_bytes() for name in before} == before
    grade(write_tree(source, {"ada": ONLY_CUT}), out)
    assert [row["score"] for row in read_grades(out).values()] == ["10", "10"]


@pytest.mark.parametrize(
    ("source", "out", "said"),
    [
        ("missing", "out", "does not exist"),
        ("empty", "out", "holds no notebook"),
        ("file.txt", "out", "not a folder"),
        ("in", "in", "overwrite"),
        ("course/submitted", "course", "overwrite"),
        ("in", "file.txt", "is a file"),
        ("in", "newer", "newer half-sentence"),
    ],
)
def test_bad_arguments_get_a_clear_error_and_change_nothing(tmp_path, source, out, said):
    newer = {"records/ada.json": json.dumps({"version": 99}).encode()}
    tree = {"empty": {}, "file.txt": b"", "in/ada": ONLY_CUT, "course/submitted/ada": ONLY_CUT}
    before = snapshot(write_tree(tmp_path, tree | {"newer": newer}))
    with pytest.raises((ValueError, OSError), match=said):
        grade(tmp_path / source, tmp_path / out)
    assert {path: data for path, data in snapshot(tmp_path).items() if path.name != LOCK} == before
