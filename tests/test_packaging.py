"""The whole kit, installed far from the checkout: in a path with spaces and accents, and under a
locale that is not UTF-8."""

import csv
import shutil
import sys
import zipfile

import pytest

from harness.notebook.outline import NOTEBOOKS
from tests.course.lab_server import ROOT, serving
from tests.installs import build_wheel, call, commit, copy_source, environment, uv

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course]

LATIN_1 = {"LC_ALL": "en_US.ISO-8859-1", "PYTHONUTF8": "0", "PYTHONPATH": ""}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return copy_source(tmp_path_factory.mktemp("source") / "kit")


@pytest.fixture(scope="module")
def wheel(source):
    return build_wheel(source, source.parent / "dist")


@pytest.fixture(scope="module")
def git_url(source):
    return f"half-sentence @ {commit(source)}"


def test_the_wheel_holds_the_whole_package_and_every_notebook(wheel, source):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    files = (path for path in (source / "harness").rglob("*") if path.is_file())
    assert {path.relative_to(source).as_posix() for path in files} <= names
    for kind in ("notebooks", "solutions"):
        assert {f"harness/material/{kind}/{each.path.as_posix()}" for each in NOTEBOOKS} <= names
        assert f"harness/grading/earlier/1/{kind}/{NOTEBOOKS[0].path}" in names


@pytest.mark.parametrize(("package", "version"), [("wheel", "3.11"), ("git_url", "3.13")])
def test_start_check_and_grade_work_once_installed(package, version, request, tmp_path):
    home = tmp_path / "Zoë's café work"
    scripts = environment(home, version)
    probe = "import sys; print(sys.getfilesystemencoding())"
    if "8859-1" not in call(scripts / "python", "-c", probe, env=LATIN_1):
        pytest.skip(f"needs the locale {LATIN_1['LC_ALL']}")
    install = ("pip", "install", "--python", scripts / "python", "-c", "requirements.txt")
    uv(*install, request.getfixturevalue(package), cwd=ROOT)
    command, work = scripts / "half-sentence", home / "work"

    assert "Ready." in call(command, "doctor", cwd=home, env=LATIN_1)
    start = [command, "start", "--no-browser", "--port", "0"]
    with serving(start, work, cwd=home, env=LATIN_1) as lab:
        assert lab.api(f"api/contents/{NOTEBOOKS[0].path}")["content"]["cells"]
        code = "import sys, harness; print(harness.__file__.startswith(sys.prefix), sys.version)"
        assert lab.run(code).startswith(f"True {version}.")

    uploads = home / "uploads"
    shutil.copytree(work, uploads / "untouched")
    shutil.copytree(ROOT / "solutions", uploads / "solved")
    shutil.copytree(ROOT / "harness/grading/earlier/1/solutions", uploads / "released")
    call(command, "check", cwd=home, env=LATIN_1, status=1)
    assert "100" in call(command, "check", uploads / "solved", cwd=home, env=LATIN_1)
    call(command, "grade", "--no-sandbox", "uploads", "--out", "results", cwd=home, env=LATIN_1)
    with (home / "results" / "grades.csv").open(encoding="utf-8-sig", newline="") as grades:
        scores = {row["student"]: float(row["score"]) for row in csv.DictReader(grades)}
    assert scores == {"released": 100, "solved": 100, "untouched": 0}
    call(command, "gradescope", cwd=home, env=LATIN_1)
    with zipfile.ZipFile(home / "autograder.zip") as archive:
        assert archive.read("pins.txt") == (ROOT / "requirements.txt").read_bytes()
        assert f"harness/material/solutions/{NOTEBOOKS[0].path}" in archive.namelist()
    assert "git clone" in call(command, "release", cwd=home, env=LATIN_1, status=2)


@pytest.fixture(scope="module")
def bare(wheel, tmp_path_factory):
    scripts = environment(tmp_path_factory.mktemp("bare"), sys.executable)
    uv("pip", "install", "--python", scripts / "python", "--no-deps", wheel)
    return scripts


def test_the_core_works_with_no_dependencies(bare):
    code = "from harness import *; print(sweep(PAYLOAD, ['title', 'steps', 'done']))"
    assert call(bare / "python", "-I", "-c", code).strip() == "[51]"
