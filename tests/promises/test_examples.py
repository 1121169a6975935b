"""The examples of a released manual still run, and so does each import that a release shows."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.testing.test_app_recipes import NEEDS
from tests.testing.test_sdks import need

RELEASES = {
    path.parent.name: json.loads(path.read_bytes())
    for path in sorted(Path(__file__).parent.glob("*/examples.json"))
}
PAGES = [(release, page) for release, kept in RELEASES.items() for page in kept["pages"]]
# The upgrade steps in CHANGELOG.md, where an example relied on an unsafe default.
UPGRADES = {
    "docs/guards.md": {
        "assert screen() ==": "assert screen(hold_back=False) ==",
        "assert report, str(report)": "assert report.score == 1, str(report)",
    }
}


@pytest.fixture
def python(root, tmp_path):
    def run(files, *arguments):
        for name, code in files.items():
            (tmp_path / name).write_text(code, encoding="utf-8")
        env = {**os.environ, "PYTHONPATH": str(root), "PYTHONIOENCODING": "utf-8"}
        line = [sys.executable, *arguments]
        done = subprocess.run(line, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.mark.parametrize("release", RELEASES)
def test_every_import_still_works(release):
    imports = RELEASES[release]["imports"]
    wanted = [(module, name) for module, names in imports.items() for name in names]
    assert ("harness.classroom", "StreamGate") in wanted
    assert [each for each in wanted if not hasattr(import_module(each[0]), each[1])] == []


@pytest.mark.slow
@pytest.mark.parametrize(("release", "page"), PAGES)
def test_a_pages_examples_still_run(release, page, python):
    code = RELEASES[release]["pages"][page]
    for before, after in UPGRADES.get(page, {}).items():
        code = code.replace(before, after)
    python({"examples.py": code}, "examples.py")


@pytest.mark.slow
@pytest.mark.parametrize("app", ["chat.py", "agent.py", "notes.py"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_recipe_for_an_app_still_passes(release, app, python):
    for library in NEEDS[app]:
        need(library)
    files = {name: RELEASES[release]["apps"][name] for name in ("conftest.py", app, f"test_{app}")}
    python(files, "-m", "pytest", "--basetemp=temp")
