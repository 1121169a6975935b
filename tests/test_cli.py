"""What the command does before it calls a room: the default folder, and the encoding."""

import os
import subprocess
import sys

import pytest

from tests.grading.notebooks import CUT, solved, write_tree

# Each room only prints the folder that it was given.
SPY = """
import os, sys, types
def spy(*args, **options):
    assert "HALF_SENTENCE_WORK" not in os.environ
    print(args[-1][0] if isinstance(args[-1], list) else args[-1])
room = types.SimpleNamespace(start=spy, doctor=spy, fresh=spy, check=spy, hand_in=spy)
for name in "course.lab course.doctor course.workspace course.hand_in grading.local".split():
    sys.modules[f"harness.{name}"] = room
from harness.cli import main
main()
"""


@pytest.mark.parametrize(
    ("typed", "present", "chosen"),
    [
        ("start --no-browser --port 9", "", "kit"),
        ("start --port=9 mine", "", "mine"),
        ("doctor", "a.ipynb", "kit"),
        ("fresh 2", "", "kit"),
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
