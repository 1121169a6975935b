"""A student's and a grader's first day, with Windows' Python under Wine. `.ci/wine` runs this.

The tests share one fresh clone, and each uses what the one before it left there.
"""

import re
import subprocess
from pathlib import Path

import pytest

from tests.course.lab_server import fetch, serving
from tests.grading.notebooks import (
    ABORT,
    CUT,
    FOOL,
    GATE,
    WRONG_REPLAY,
    Draft,
    read_grades,
    solved,
    whole_set,
    write_tree,
)

pytestmark = [pytest.mark.wine, pytest.mark.shipped_course]


@pytest.fixture(scope="module")
def clone(request):
    return Path(request.config.getoption("wine"))


def wine(clone, *command, status=0):
    done = subprocess.run(["wine", *command], cwd=clone, input=b"", capture_output=True)
    said = (done.stdout + done.stderr).decode("utf-8", "replace")
    assert done.returncode == status, said
    assert "Warning" not in said
    return said


def workshop(clone, *arguments, status=0):
    return wine(clone, "python", "workshop.py", *arguments, status=status)


def test_the_first_command_installs_and_reaches_jupyterlab(clone):
    assert not (clone / ".venv").exists()
    first = "true | wine python workshop.py --no-browser --port 0 2>&1 | cat"
    with serving(["sh", "-c", first], clone / "work", cwd=clone) as lab:
        assert b"JupyterLab" in fetch(lab.url, lab.token)
        assert lab.api(f"api/contents/{CUT}.ipynb")["content"]["cells"]
        assert lab.run("import harness.classroom, sys; print(sys.platform)") == "win32"
        assert "Zoë's laptop" in lab.output
        assert "with pip" not in lab.output, "uv failed"
        lab.api("api/shutdown", {})
        assert lab.process.wait(60) == 0


def test_doctor_finds_it_ready(clone):
    said = workshop(clone, "doctor")
    assert ("on Windows" in said, said.split()[-1]) == (True, "Ready.")


def test_check_gives_right_work_full_marks(clone):
    write_tree(clone / "work", whole_set())
    said = workshop(clone, "check")
    assert ("✓ live_pieces" in said, "Score: 100 / 100" in said) == (True, True)


def test_hand_in_and_grade(clone):
    for stem in (GATE, FOOL, ABORT):  # Each notebook costs a kernel, twice.
        (clone / "work" / f"{stem}.ipynb").unlink()
    assert "Score: 25 / 100" in workshop(clone, "hand-in", "--student", "Zoë", "--out", "uploads")
    others = {
        f"ada/{CUT}.ipynb": Draft(CUT).write("replay", WRONG_REPLAY).data,
        f"bo/{CUT}.ipynb": solved(CUT).insert("while True: pass", after="setup").data,
    }
    write_tree(clone / "uploads", others)
    line = ("grade", "uploads", "--out", "graded")
    assert "--no-sandbox" in workshop(clone, *line, status=2)
    assert "Not sandboxed" in workshop(clone, *line, "--no-sandbox")
    rows = read_grades(clone / "graded")
    assert {name: row["score"] for name, row in rows.items()} == {
        "Zoë": "25",
        "ada": "0",
        "bo": "10",
    }


def test_the_readmes_sweep_passes_and_fails_without_its_if(clone):
    example = re.search(r"```python\n(.*?)```", (clone / "README.md").read_text("utf-8"), re.S)[1]
    careless = re.sub(r"if any\(.*\):", "if True:", example)
    write_tree(clone, {"safe.py": example.encode(), "careless.py": careless.encode()})
    python = ".venv/Scripts/python.exe"
    wine(clone, python, "safe.py")
    assert "not safe to stop at" in wine(clone, python, "careless.py", status=1)
