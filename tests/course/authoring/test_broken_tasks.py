"""A fault in one task's files is named at once, and costs only that task."""

import re

import pytest

from harness.course.authoring.release import release
from harness.lessons.loading import fault_of
from tests.course.authoring.kits import Kit
from tests.grading.notebooks import FOOL, GATE, LIVE, read_grades, solved, write_tree

TASKS = "harness/lessons/tasks"
CHECKS = """from harness.lessons.cases import Case, Lesson, Like
{}
def check(rng):
    {}
    yield Case("1", 1)
LESSON = Lesson((check,))
"""
LACKS = "own.py imports no_such_library, which is not installed"


@pytest.mark.parametrize(
    ("top", "inside", "said"),
    [
        ("import no_such_library", "", LACKS),
        ("", "import json, no_such_library.part", LACKS),
        ("def test(got):\n    from no_such_library import x", "", LACKS),
        ("def (", "", "line 2 of own.py raises SyntaxError"),
        ("1 / 0", "", "line 2 of own.py raises ZeroDivisionError"),
        ("raise SystemExit(3)", "", "line 2 of own.py raises SystemExit"),
        ("", "misspelt", "line 4 of own.py raises NameError"),
        ("", "yield Case('own(1', 1)", "its case 'own.1' is not Python"),
        ("", "yield Case('x = own(1)', 1)", "that ends in an expression"),
        ("", "yield Case('1', 1, {'misspelt': 2})", "the mistake misspelt, which own.toml lacks"),
        ("", "yield Case('1', 1, {'spelt': 2, 'any.endless': 3})", "^$"),
        ("try:\n    import no_such_library\nexcept ImportError:\n    pass", "", "^$"),
    ],
)
def test_the_fault_is_named(tmp_path, top, inside, said):
    folder = write_tree(
        tmp_path / "tasks", {"own.py": CHECKS.format(top, inside).encode(), "own.toml": b"[spelt]"}
    )
    assert re.search(said, fault_of("own", folder))


@pytest.mark.slow
@pytest.mark.shipped_course
def test_a_library_must_be_pinned_and_not_only_installed(tmp_path, monkeypatch, capsys):
    kit = Kit(tmp_path / "kit")
    installed = {"METADATA": b"Name: Own.Library\nVersion: 1.2\n", "top_level.txt": b"own_lib"}
    files = {"own_library-1.2.dist-info": installed, "own_lib.py": b""}
    monkeypatch.syspath_prepend(write_tree(tmp_path / "installed", files))
    kit.write(f"{TASKS}/gate.py", kit.text(f"{TASKS}/gate.py") + "def later(): import own_lib\n")
    with pytest.raises(ValueError, match=r'(?s)gate.py imports own_lib.*"own-library".*uv pip'):
        release(root=kit.root)
    kit.write("requirements.txt", kit.text("requirements.txt") + "own-library==1.2\n")
    assert release(root=kit.root) == 0
    assert "The browser edition lacks own_lib" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.shipped_course
def test_only_the_broken_tasks_are_lost_and_they_are_flagged(tmp_path):
    kit = Kit(tmp_path / "kit")
    whole = {
        name: kit.text(f"{TASKS}/{name}") for name in ("gate.py", "live_pieces.py", "fool.toml")
    }
    kit.write(f"{TASKS}/gate.py", "import no_such_library\n" + whole["gate.py"])
    kit.write(f"{TASKS}/live_pieces.py", "def (\n" + whole["live_pieces.py"])
    kit.write(f"{TASKS}/fool.toml", "[\n" + whole["fool.toml"])
    causes = ("imports no_such_library", "line 1 of live_pieces.py", "fool.toml cannot be read")

    said = kit.run("doctor", tmp_path / "work", status=1)
    assert [cause for cause in (*causes, "Not ready") if cause not in said] == []
    kit.write("cell.py", "from harness.classroom import *\nhint('fool')\nmine('gate')([]).finish()")
    assert "Using our StreamGate. The check of gate cannot run" in kit.run(module="cell")

    work = {f"{stem}.ipynb": solved(stem).data for stem in (GATE, FOOL, LIVE)}
    uploads, out = write_tree(tmp_path / "uploads", {"ada": work}), tmp_path / "out"

    def graded():
        kit.run("grade", "--no-sandbox", uploads, "--out", out)
        row = read_grades(out)["ada"]
        return [row[stem] for stem in (GATE, FOOL, LIVE)], row

    marks, row = graded()
    assert (marks, row["status"]) == (["10", "20", "10"], "needs_review")
    assert [cause for cause in causes if cause not in row["notes"]] == []
    said = kit.run("check", uploads / "ada" / f"{GATE}.ipynb", status=1)
    assert re.search(r"(?s)gate: not checked.*no_such_library.*✓ save", said)
    assert "save each notebook" not in said

    for name, text in whole.items():
        kit.write(f"{TASKS}/{name}", text)
    marks, row = graded()
    assert (marks, "cannot run" in row["notes"]) == (["25", "25", "15"], False)
