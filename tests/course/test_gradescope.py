"""The Gradescope autograder gives what `grade` gives. The real service cannot be tried here."""

import html
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.course.gradescope import build
from harness.course.gradescope import run as running
from harness.course.gradescope.run import REVIEW, STOPPED, run
from harness.grading.command import grade
from harness.grading.scoring import steps
from harness.grading.uploads import manifest
from harness.notebook.outline import GRADED
from tests.grading.conftest import kernels, warm  # noqa: F401
from tests.grading.notebooks import (
    ABORT,
    CUT,
    GATE,
    LIVE,
    SCRIPT,
    WRONG_REPLAY,
    Draft,
    answer,
    read_grades,
    solved,
    whole_set,
    write_tree,
    zipped,
)
from tests.installs import call

pytestmark = pytest.mark.usefixtures("warm")
POINTS = sum(notebook.points for notebook in GRADED)


@pytest.fixture(scope="module")
def archive(root, tmp_path_factory):
    path = tmp_path_factory.mktemp("built") / "new folder" / "autograder.zip"
    said = call(sys.executable, "-m", "harness", "gradescope", "--out", path, cwd=root)
    assert f"{POINTS} autograder points" in said
    with zipfile.ZipFile(path) as opened:
        yield opened


def results_of(files, folder):
    (folder / "upload").mkdir()
    run(write_tree(folder / "upload", files), folder / "results.json")
    return json.loads((folder / "results.json").read_bytes())


def failed(results):
    tests = [test for test in results["tests"] if test["status"] == "failed"]
    return {test["name"].rpartition(": ")[2]: test["output"] for test in tests}


def assert_as_graded(results, row):
    assert results["score"] == float(row["score"] or 0)
    tasks = [test for test in results["tests"] if test["name"] != REVIEW]
    assert sum(test["max_score"] for test in tasks) == int(row["max_score"])
    for notebook in GRADED:
        scores = [test["score"] for test in tasks if test["name"].startswith(notebook.stem)]
        assert sum(scores) == float(row[notebook.stem] or 0)
    assert (REVIEW in failed(results)) == (row["status"] == "needs_review")


@pytest.mark.slow
def test_the_zip_alone_marks_this_course(archive, tmp_path):
    for script in ("setup.sh", "run_autograder"):
        assert archive.getinfo(script).external_attr >> 16 & 0o111 == 0o111
        assert archive.read(script).startswith(b"#!/usr/bin/env bash\n")
    pins = archive.read("pins.txt").decode("utf-8")
    assert all(f"\n{name}==" in pins for name in build.LIBRARIES)
    archive.extractall(tmp_path)
    code = (
        "from harness.course.gradescope.run import Path, __file__, run\n"
        "assert Path(__file__).resolve().is_relative_to(Path().resolve())\n"
        "run(Path('harness/material/solutions'), Path('results.json'))"
    )
    call(sys.executable, "-c", code, cwd=tmp_path, env={"PYTHONPATH": ""})
    results = json.loads((tmp_path / "results.json").read_bytes())
    assert (results["score"], failed(results)) == (POINTS, {})


@pytest.mark.slow
def test_a_library_that_an_instructors_task_imports_is_pinned(tmp_path, monkeypatch):
    notebook = Draft(CUT, "solutions")
    notebook.insert(
        "import csv\nfrom own_lib import x\nimport requests", after=notebook.cells[0]["id"]
    )
    own = write_tree(tmp_path, {"own.ipynb": notebook.data}) / "own.ipynb"
    installed = {"METADATA": b"Name: Own.Lib\nVersion: 1.2\n", "top_level.txt": b"own_lib"}
    monkeypatch.syspath_prepend(write_tree(tmp_path, {"own_lib-1.2.dist-info": installed}))
    monkeypatch.setattr(build, "file_of", lambda *_: own)
    build.build_autograder(tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as opened:
        libraries = set(opened.read("libraries.txt").decode("utf-8").split())
    assert {"own-lib==1.2", "requests"} <= libraries
    assert not libraries & {"csv", "nbgrader", "jupyterlab"}


def test_only_a_zip_is_overwritten(tmp_path):
    path = write_tree(tmp_path, {"course.toml": b"mine"}) / "course.toml"
    with pytest.raises(ValueError, match=r"such as autograder\.zip"):
        build.build_autograder(path)
    assert path.read_bytes() == b"mine"


def test_there_is_a_result_even_if_grading_breaks(tmp_path):
    with pytest.raises(FileNotFoundError):
        run(tmp_path / "missing", tmp_path / "results.json")
    results = json.loads((tmp_path / "results.json").read_bytes())
    assert (results["score"], failed(results)) == (0, {REVIEW: STOPPED})


UPLOADS = {
    "nested": lambda: {
        "my work/new/a (1).ipynb": solved(CUT).write("replay", "from own import replay").data,
        "my work/new/own.py": answer("replay").encode("utf-8"),
        "inner.zip": zipped({"b.ipynb": solved(LIVE, "1").data}),
    },
    "copies": lambda: {"a.ipynb": Draft(CUT).data, "b.ipynb": solved(CUT).data},
    "markup": lambda: {"a.ipynb": Draft(CUT).write("replay", f"raise OSError({SCRIPT!r})").data},
    "unusable": lambda: {"work.pdf": b"%PDF", f"{CUT}.ipynb": b"{"},
    "empty": dict,
}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("class")
    students = {name: {"upload": files()} for name, files in UPLOADS.items()}
    grade(write_tree(folder / "in", students), folder / "out", no_sandbox=True)
    return read_grades(folder / "out")


@pytest.mark.slow
@pytest.mark.shipped_course
@pytest.mark.parametrize(
    ("name", "score", "shown"),
    [
        ("nested", 25, "version 1"),
        ("copies", 10, "2 different copies"),
        ("markup", 0, SCRIPT),
        ("unusable", 0, "work.pdf"),
        ("empty", 0, "not handed in"),
    ],
    ids=list(UPLOADS),
)
def test_any_upload_gets_the_marks_that_grade_gives(name, score, shown, graded, tmp_path):
    results = results_of(UPLOADS[name](), tmp_path)
    assert_as_graded(results, graded[name])
    assert results["score"] == score
    assert shown in html.unescape(results["output"])
    assert not any(tag in results["output"] for tag in ("<script", "<img", "<style"))
    assert {test["output_format"] for test in results["tests"]} == {"text"}


@pytest.mark.slow
@pytest.mark.shipped_course
def test_a_slow_notebook_leaves_time_for_the_next(tmp_path, monkeypatch):
    """The clock jumps by 100 s whenever a cell has ended its kernel, and stands still otherwise."""
    now, usual = [0.0], steps._after_the_setup

    def after_the_setup(*arguments):
        is_done = usual(*arguments)
        now[0] += 0 if is_done else 100
        return is_done

    for module in (running, steps):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(steps, "_after_the_setup", after_the_setup)
    files = {f"{n}.ipynb": solved(GATE).append("save", f"exit({n})").data for n in range(9)}
    results = results_of(files | {"a.ipynb": solved(ABORT).data}, tmp_path)
    assert now[0] == 300  # Three of the nine copies were run.
    assert results["score"] == 15 + 25
    assert "was not reached in time" in failed(results)[REVIEW]


# The real one crashes at shutdown in about one run in fifteen, on a busy machine.
CRASHING_RATTLER = """
import atexit, os
atexit.register(os._exit, 139)
class VirtualPackage: detect = list
async def solve(channels, wanted, **options): return wanted
async def install(packages, prefix, **options): os.mkdir(prefix)
"""


@pytest.mark.slow
def test_installing_python_succeeds_if_and_only_if_it_is_installed(archive, tmp_path):
    script = archive.read("setup.sh").decode().split("<<'PYTHON'\n")[1].partition("\nPYTHON")[0]
    (tmp_path / "rattler.py").write_text(CRASHING_RATTLER, "utf-8")

    def status(prefix):
        command = [sys.executable, "-c", script, "3.11", prefix]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60).returncode

    assert status("python") == 0
    assert (tmp_path / "python").is_dir()
    assert status("no such folder/python") != 0


# What a student's code might leave behind, and what it must not be able to read.
MEDDLES = """
import contextlib, glob, subprocess
for path in ("/autograder/results/results.json", "/autograder/source/harness/__init__.py"):
    with contextlib.suppress(PermissionError), open(path, "w") as file:
        file.write('{"score": 1000}')
assert not glob.glob("/autograder/source/harness/**/solutions/*", recursive=True)
rewrite = "while :; do echo {} > /autograder/results/results.json; sleep 0.1; done"
subprocess.Popen(["sh", "-c", rewrite], start_new_session=True)
"""
HOG = "hog = []\nwhile True: hog.append(b'x' * 2**23)"


def container(folder):
    """A command that shows `folder`'s contents at /, with the system's programs less bwrap."""
    system = filter(os.path.exists, ("/bin", "/sbin", "/lib", "/lib64", "/usr", "/etc"))
    command = ["bwrap", "--unshare-pid", "--die-with-parent", "--cap-add", "ALL"]
    command += ["--dev", "/dev", "--proc", "/proc", "--unsetenv", "PYTHONPATH"]
    for path in (*system, sys.base_prefix, os.path.realpath("/etc/resolv.conf")):
        command += ["--ro-bind", os.path.realpath(path), path]
    for path in filter(os.path.exists, ("/bin/bwrap", "/usr/bin/bwrap")):
        command += ["--ro-bind", os.devnull, path]
    for name, mode in (("autograder", 0o755), ("opt", 0o755), ("tmp", 0o1777)):
        (folder / name).mkdir(exist_ok=True)
        (folder / name).chmod(mode)
        command += ["--bind", folder / name, f"/{name}"]
    path = f"{sys.base_prefix}/bin:{os.defpath}"
    return [*command, "--setenv", "PATH", path, "--unsetenv", "TMPDIR", "--chdir", "/autograder"]


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.shipped_course
def test_from_setup_sh_to_results_json_in_gradescopes_layout(archive, tmp_path):
    if os.geteuid() or not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap, and root, as Gradescope has")
    home = tmp_path / "autograder"
    archive.extractall(home / "source")
    Path(shutil.copy(home / "source" / "run_autograder", home)).chmod(0o755)
    inside = container(tmp_path)
    assert "The worked answers score 100" in call(*inside, "bash", "source/setup.sh")
    assert not list((tmp_path / "opt").glob("**/site-packages/jupyterlab"))

    hand_in = whole_set(
        solved(CUT).write("replay", WRONG_REPLAY),
        solved(GATE).prepend("gate", MEDDLES),
        solved(ABORT).append("retry", HOG),
        solved(LIVE).append("mend", "while True: pass"),
    ) | {manifest.NAME: manifest.write("ada")}
    write_tree(home, {"submission": hand_in, "results": {}})
    call(*inside, "bash", "-c", "./run_autograder && sleep 0.5")
    results = json.loads((home / "results" / "results.json").read_bytes())
    assert results["score"] == 70
    assert failed(results).keys() == {REVIEW, "replay", "retry", "mend"}
    assert "used more than 450 MB" in failed(results)["retry"]

    honest = hand_in | {f"{GATE}.ipynb": solved(GATE).data}
    grade(write_tree(tmp_path / "in", {"a.zip": zipped(honest)}), tmp_path / "out", no_sandbox=True)
    assert_as_graded(results, read_grades(tmp_path / "out")["ada"])
    page = (tmp_path / "out" / "feedback" / "ada.html").read_text("utf-8")
    wrong_answer = page.partition('<section class="task">')[2].partition("</section>")[0]
    assert "Next step" in wrong_answer
    assert wrong_answer in results["output"]
