"""The catalogue of answers, on the Python and the packages that the browser edition ships."""

import re
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import pytest

from tests.lessons.answers import RIGHT, WRONG

PYTEST = ("pytest", "pluggy", "iniconfig", "packaging")  # All are pure Python.


@pytest.mark.slow
def test_each_answer_gets_the_same_verdict_and_diagnosis(built_site, root, tmp_path):
    if not (node := shutil.which("node")):
        pytest.skip("needs Node")
    for file in (file for name in PYTEST for file in distribution(name).files):
        if ".." not in file.parts and file.suffix != ".pyc":
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.locate(), tmp_path / file)
    shutil.copytree(root / "tests" / "lessons", tmp_path / "tests" / "lessons")
    shutil.copy(root / "pyproject.toml", tmp_path)
    command = [node, Path(__file__).with_name("run_pytest.mjs"), built_site, tmp_path]
    # The plain suite's share, and then every wrong answer and every right one.
    chosen = "not slow or in_the_hidden_test or (right_answer_passes and not other_payloads)"
    chosen += " or (hunt_agent and never)"  # Its report must not blame the standard library.
    command += ["tests/lessons/test_catalogue.py", "-k", chosen, "--tb=short"]
    command += ["--capture=sys", "-p", "no:faulthandler"]  # The defaults need `os.dup`.
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "platform emscripten -- Python 3.14" in done.stdout
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= len(RIGHT + WRONG)
