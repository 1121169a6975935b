"""What the command line does by itself: the default folder, the encoding, and a missing library."""

import os
import subprocess
import sys

import pytest

from tests.grading.notebooks import CUT, solved, write_tree

# Each command only prints the folder that it was given.
SPY = """
import os, sys, types
def spy(*args, **options):
    assert "HALF_SENTENCE_WORK" not in os.environ
    print(args[-1][0] if isinstance(args[-1], list) else args[-1])
fake = types.SimpleNamespace(start=spy, doctor=spy, fresh=spy, check=spy, hand_in=spy)
sys.modules["harness.course.update"] = types.SimpleNamespace(update=spy, reminder=lambda _: "")
for name in "course.lab course.doctor course.workspace course.hand_in grading.check".split():
    sys.modules[f"harness.{name}"] = fake
from harness.cli import main
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "present", "chosen"),
    [
        ("start --no-browser --port 9", "", "kit"),
        ("start --port=9 mine", "", "mine"),
        ("doctor", "a.ipynb", "kit"),
        ("fresh 2", "", "kit"),
        ("update", "", "kit"),
        ("hand-in --student 7", "kit/a work/a", "kit"),
        ("check", "kit/a", "kit"),
        ("check mine.ipynb", "kit/a", "mine.ipynb"),
        ("check", "kit/a a.ipynb", "."),
        ("check", "work/a", "work"),
        ("hand-in --student 7", "", "."),
    ],
)
def test_the_default_folder_is_the_one_that_workshop_py_names(
    root, tmp_path, typed, present, chosen
):
    write_tree(tmp_path, dict.fromkeys(present.split(), b""))
    env = os.environ | {"HALF_SENTENCE_WORK": "kit", "PYTHONPATH": str(root)}
    said = subprocess.check_output(
        [sys.executable, "-c", SPY, *typed.split()], cwd=tmp_path, env=env
    )
    assert said.decode().strip() == chosen


def test_a_pipe_gets_utf_8_whatever_the_code_page(root, tmp_path):
    write_tree(tmp_path, {"mine.ipynb": solved(CUT).data})
    command = [sys.executable, "-m", "harness", "check", tmp_path / "mine.ipynb"]
    said = subprocess.check_output(
        command, cwd=root, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert "✓ replay" in said.decode("utf-8")


def without(library, *typed, root, cwd):
    code = f"import sys; sys.modules[{library!r}] = None; from harness.cli import main; main()"
    env = os.environ | {"PYTHONPATH": str(root)}
    command = [sys.executable, "-c", code, *typed]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8")


def test_a_missing_library_is_named_with_what_to_install(root, tmp_path):
    done = without("nbformat", "release", "--check", root=root, cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: This command needs nbformat, which is not installed.")
    assert "pip install /path/to/clone" in done.stderr


def test_a_missing_module_of_ours_is_not_blamed_on_the_install(root, tmp_path):
    done = without(
        "harness.course.authoring.release", "release", "--check", root=root, cwd=tmp_path
    )
    assert "Traceback" in done.stderr
    assert "pip install" not in done.stderr
