"""The manual's steps for pulling a newer kit, with real git, between two runs of `grade`."""

import re
import shlex
import shutil
import subprocess

import pytest

from harness.course.authoring.conflicts import refuse_conflicts
from harness.course.authoring.scaffold import new_task
from tests.course.authoring.kits import Kit
from tests.course.lab_server import ROOT
from tests.grading.notebooks import GATE, read_grades, write_tree

CONFLICT = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> 1a2b3c\n"
READ = (
    *("course.toml", "docs/teaching.md", "harness/lessons/outline.json"),
    *("harness/lessons/predictions.toml", "harness/lessons/tasks/gate.py"),
    *(f"notebooks/{GATE}.ipynb", "requirements.txt", "slides/deck.md", "slides/theme.css"),
    *(f"solutions/{GATE}.ipynb", "solutions/glossary.md", "syllabus.md"),
)


def test_release_names_every_file_that_has_a_conflict(tmp_path):
    kit = Kit(tmp_path / "kit")
    marker = "<!-- release: versions -->\n"
    kit.edit("docs/grading.md", marker, marker + CONFLICT)  # It is written afresh.
    refuse_conflicts(kit.root)
    for name in READ:
        kit.write(name, CONFLICT + kit.text(name))
    before = kit.files()
    for command in (["release"], ["new-task", "own", "--notebook", "2"]):
        said = kit.run(*command, status=2)
        assert "merge conflict" in said
        assert tuple(re.findall(r"(?m)^  (\S+)$", said)) == READ
    assert kit.files() == before


@pytest.mark.slow
@pytest.mark.shipped_course
@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_pull_keeps_the_course_its_prose_and_its_marks(tmp_path, monkeypatch):
    settings = "[user]\nname = Test\nemail = test@example.com\n"
    (tmp_path / "gitconfig").write_text(settings, encoding="utf-8")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))

    def git(kit, command, status=0):
        done = subprocess.run(["git", *shlex.split(command)], cwd=kit.root, capture_output=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def commit(kit):
        git(kit, "add --all")
        git(kit, "commit -m Change")

    def change(kit, points, words):
        kit.edit("course.toml", '"save", points = 10', f'"save", points = {points}')
        for name in ("syllabus.md", "docs/teaching.md"):
            kit.write(name, f"{words}\n\n{kit.text(name)}")
        kit.edit("slides/deck.md", "Make streamed model output safe to stop", words)
        kit.edit(f"solutions/{GATE}.ipynb", "Keep two steps apart.", words)
        new_task(f"worth_{points}", 2, points=5, minutes=3, root=kit.root)
        commit(kit)

    upstream, own = Kit(tmp_path / "upstream"), Kit(tmp_path / "own")
    shutil.copy(ROOT / ".gitignore", upstream.root)
    git(upstream, "init")
    commit(upstream)
    shutil.rmtree(own.root)
    git(upstream, "clone . ../own")
    early = own.text(f"solutions/{GATE}.ipynb").encode()
    change(own, 20, "Our own words.")
    upstream.edit("harness/lessons/tasks/gate.toml", "A cut stream raises", "A newer name")
    change(upstream, 7, "Newer words.")

    def marks():
        own.run("grade", "--no-sandbox", uploads, "--out", tmp_path / "out")
        rows = read_grades(tmp_path / "out").items()
        return {name: (row[GATE], row["status"]) for name, row in rows}

    late = own.text(f"solutions/{GATE}.ipynb").encode()
    students = {"early": {f"{GATE}.ipynb": early}, "late": {f"{GATE}.ipynb": late}}
    uploads = write_tree(tmp_path / "uploads", students)
    graded, before = marks(), own.files()
    assert [graded[name][0] for name in students] == ["25", "40"]

    steps = own.text("docs/tasks.md").partition("## Pull a newer kit")[2]
    pull, *rest = re.search(r"(?s)```sh\n(.*?)\n```", steps)[1].splitlines()
    git(own, pull.removeprefix("git "), status=1)
    assert "merge conflict" in own.run("release", status=2)
    for line in rest:
        if line.startswith("git "):
            git(own, line.removeprefix("git "))
        else:
            own.run(*shlex.split(line.removeprefix("python workshop.py ")))

    assert git(own, "status --porcelain") == git(own, "log HEAD..FETCH_HEAD") == b""
    after = {name: data for name, data in own.files().items() if not name.startswith(".git/")}
    changed = {name for name in after if after[name] != before.get(name)}
    tasks = ("gate.toml", "worth_7.py", "worth_7.toml")
    assert changed == {f"harness/lessons/tasks/{name}" for name in tasks}
    assert marks() == graded
