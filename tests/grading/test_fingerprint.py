"""Work is run again when a kernel's libraries change, and not for how `grade` was started."""

import os
import subprocess
import sys

import pytest

from bootstrap.launch import CLI
from harness.grading.records import results_folder
from harness.notebook.outline import GRADED, PACKAGE
from tests.grading.notebooks import Draft, write_tree

pytestmark = pytest.mark.slow


def test_only_a_library_that_kernels_see_makes_grading_run_the_work_again(tmp_path):
    first = GRADED[0]
    files = {
        "in": {"ada": {first.path: Draft(first.stem).data}},
        "libraries": {},
        "elsewhere": {"stray-1.0.dist-info": {}, "console_script.py": CLI.encode()},
    }
    write_tree(tmp_path, files)
    env = os.environ | {"PYTHONPATH": f"{PACKAGE.parent}{os.pathsep}{tmp_path / 'libraries'}"}

    def fingerprints(start, *options, folder=""):
        arguments = ["grade", tmp_path / "in", "--out", tmp_path / "out", "--no-sandbox", *options]
        subprocess.run(
            [sys.executable, *start, *arguments], cwd=tmp_path / folder, env=env, check=True
        )
        result = results_folder.load(tmp_path / "out", "ada")
        return {result.fingerprint, result.notebooks[0].fingerprint}

    as_workshop_py, as_a_module = ["-P", "-c", CLI], ["-m", "harness"]
    before = fingerprints(as_workshop_py)
    assert fingerprints(as_a_module, "--reviewed", "all", folder="elsewhere") == before
    assert fingerprints([tmp_path / "elsewhere" / "console_script.py"]) == before
    (tmp_path / "libraries" / "chunky-1.0.dist-info").mkdir()
    assert fingerprints(as_workshop_py).isdisjoint(before)
