"""The manual's steps, as an instructor follows them, and a class that began before the change."""

import json
import re
import shlex

import pytest

from harness.course.authoring.release import release
from harness.course.authoring.scaffold import new_task
from tests.course.authoring.kits import Kit
from tests.grading.notebooks import FOOL, GATE, read_grades, solved, write_tree

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course]
OF_EACH_TASK = ("tests/lessons/test_catalogue.py", "tests/lessons/checking/test_checker.py")
OF_THE_COURSE = ("tests/lessons", "tests/test_notebooks.py", "tests/test_slides.py")


def test_the_manuals_new_task_takes_one_command_and_three_files(tmp_path):
    kit = Kit(tmp_path / "kit", "tests", "tools")
    steps = kit.text("docs/tasks.md").partition("## Add a task")[2].partition("\n## ")[0]
    command, text, answer, checks, wording = re.findall(r"(?s)```\w+\n(.*?)\n```", steps)
    notebook, code, toml = re.findall(r"\*\*\d\. `(.*?)`", steps)

    def its_tests(paths):
        said = kit.run("--slow", "-k", "adds_up", "-v", *paths, module="pytest")
        assert re.search(r"gets_its_diagnosis\S+adds_up.* PASSED", said)

    said = kit.run(*shlex.split(command)[2:])
    assert all(name in said for name in (notebook, code, toml))
    its_tests(OF_THE_COURSE)
    version = kit.outline["course"]

    worked = json.loads(kit.text(notebook))
    cells = {cell["id"]: cell for cell in worked["cells"]}
    cells["adds_up-task"]["source"][1:], cells["adds_up"]["source"] = ["\n", text], answer
    for name, new in ((notebook, json.dumps(worked)), (code, checks), (toml, wording)):
        kit.write(name, new)
    release(root=kit.root)
    its_tests(OF_EACH_TASK)
    assert kit.outline["course"] == version
    released = kit.text(f"notebooks/{FOOL}.ipynb")
    assert "def adds_up(doc)" in released
    assert not re.search(r"sum\(doc|seed=", released)
    for page in ("syllabus.md", "slides/deck.html"):
        assert "notices a missing item" in kit.text(page)
    assert "A short list accepted" in kit.text("slides/run-sheet.html")
    assert "✓ adds_up  (5 / 5)" in kit.run("check", notebook)


def test_work_from_before_a_change_keeps_its_marks(tmp_path):
    kit = Kit(tmp_path / "kit")
    kit.edit("course.toml", '"save", points = 10', '"save", points = 20')
    kit.drop("gate")
    kit.edit("course.toml", '"fool", points = 5', '"fool", points = 20')
    kit.drop("sweep")
    new_task("own", 3, points=5, minutes=3, root=kit.root)  # Full marks stay full: not 30 of 35.
    begun = {f"{stem}.ipynb": solved(stem).data for stem in (GATE, FOOL)}
    only_save = solved(GATE).write("gate", kit.cells(f"notebooks/{GATE}.ipynb")["setup"]["source"])
    students = {"old": begun, "updated": begun, "gains": {f"{GATE}.ipynb": only_save.data}}
    uploads = write_tree(tmp_path / "uploads", students)
    for name in ("updated", "gains"):
        kit.run("update", uploads / name)
    assert "Nothing was changed" in kit.run("update", uploads / "updated")
    kit.run("grade", "--no-sandbox", uploads, "--out", tmp_path / "out")
    rows = read_grades(tmp_path / "out")
    marks = {name: (row[GATE], row[FOOL]) for name, row in rows.items()}
    assert marks == {"old": ("25", "25"), "updated": ("25", "25"), "gains": ("20", "0")}
    assert rows["updated"]["max_score"] == "100"
    assert not re.search("missing|found by", rows["updated"]["notes"])

    code = "from harness.classroom import *; hint('gate'); show_solution('gate')"
    kit.write("ask.py", code)
    assert "class StreamGate" in kit.run(module="ask")
