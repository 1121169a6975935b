"""One edit to course.toml reaches every place, and a mistake in it changes nothing."""

import json
import re
import shutil

import pytest

from harness.course.authoring import release as command
from harness.course.authoring.release import release
from harness.course.authoring.scaffold import new_task
from tests.course.authoring.kits import Kit

GATE, FOOL = "02_build_the_gate.ipynb", "03_fool_the_gate.ipynb"
GUIDE, DECK = "docs/teaching.md", "slides/deck.html"
KEPT = "harness/grading/earlier"
ours = pytest.mark.shipped_course


@pytest.fixture
def kit(tmp_path):
    return Kit(tmp_path / "my kit [1]")


@pytest.fixture(scope="module")
def one_kit(tmp_path_factory):
    return Kit(tmp_path_factory.mktemp("kit"))


@pytest.fixture
def unchanged(one_kit):
    """For a test in which nothing is written but its own edits."""
    before = one_kit.files()
    yield one_kit
    for name, data in one_kit.files().items():
        if name not in before:
            (one_kit.root / name).unlink()
        elif data != before[name]:
            (one_kit.root / name).write_bytes(before[name])


def test_this_course_is_released():
    assert release(check=True) == 0


@ours
def test_points_minutes_and_titles_are_one_edit_each(kit, capsys):
    before = kit.files()
    kit.edit("course.toml", "points = 15, minutes = 11", "points = 21, minutes = 14")
    kit.edit("course.toml", '"Fool the gate"', '"Fool <it> | twice"')
    kit.edit("course.toml", '"9:00"', '"13:45"')
    assert release(root=kit.root) == 0
    assert re.search(r"106 points.* 93 minutes", capsys.readouterr().out)
    version = kit.outline["course"]
    assert re.fullmatch("4-[0-9a-f]{4}", version)
    for folder in ("notebooks", "solutions"):
        cells = kit.cells(f"{folder}/{GATE}")
        assert cells["gate_check"]["metadata"]["nbgrader"]["points"] == 21
        assert "`gate` (21 points" in cells["02-gate-task"]["source"]
        assert "**23 minutes." in cells["02-title"]["source"]
        assert f"[3. Fool <it> | twice]({FOOL})" in cells["02-key-points"]["source"]
        assert f'"course": "{version}"' in kit.text(f"{folder}/{GATE}")
        assert kit.files()[f"{KEPT}/3/{folder}/{GATE}"] == before[f"{folder}/{GATE}"]
    for page, row in [
        ("syllabus.md", "| `gate` | 2 | 21 |"),
        ("syllabus.md", r"| 33–53 | [3. Fool \<it> \| twice]("),
        ("syllabus.md", "| 15:18 | 15 | Break |"),
        (GUIDE, "| 14:09 | save; Predict (A) |"),
        ("slides/run-sheet.html", "3. Fool &lt;it&gt; | twice."),
        (DECK, "<footer>21 points"),
        (DECK, "3. Fool &lt;it&gt; | twice · minutes 33–53"),
    ]:
        assert row in kit.text(page)
    assert kit.outline["slots"]["save"] == [24, 32]


@ours
@pytest.mark.slow
def test_dropped_tasks_come_back_as_they_were(kit, capsys):
    before = kit.files()
    for task in ("gate", "sweep", "finish_reason", "commit_once", "mend"):
        kit.drop(task)
    kit.edit("course.toml", 'extras = ["terminator"]', "")
    kit.edit("slides/deck.md", "\n# finish_reason", "\n# Mine\n`sweep`\n\n---\n# finish_reason")
    release(root=kit.root)
    assert "| Predict (C); Mine |" in kit.text(GUIDE)
    kit.write("slides/deck.md", before["slides/deck.md"].decode())
    assert re.search(r'"sweep": .*Mine', capsys.readouterr().out)
    assert list(kit.cells(f"notebooks/{GATE}"))[1:4] == ["setup", "gate-given", "02-save-task"]
    cells = kit.cells(f"notebooks/{FOOL}")
    assert list(cells).index("sweep-given") < list(cells).index("03-broken")
    assert "Bob" in cells["03-reason-task"]["source"]
    assert [name for name in cells if name.endswith("_check")] == ["fool_check"]
    for page in ("syllabus.md", GUIDE, DECK):
        assert not re.search(r'`(sweep|terminator)`|id="sweep"', kit.text(page))
    assert kit.outline["when_late"] == []

    kit.edit("course.toml", '# { task = "sweep"', '{ task = "sweep"')
    kit.drop("fool")  # So that it is kept in a version which lacks the task below it.
    release(root=kit.root)
    kit.write("course.toml", before["course.toml"].decode())
    release(root=kit.root)
    after = kit.files()
    assert [name for name in before if before[name] != after[name]] == ["docs/grading.md"]


@ours
@pytest.mark.slow
def test_release_says_what_goes_with_a_task_and_no_slide_asks_for_it(kit, capsys):
    dropped = ("save", "fool", "finish_reason", "commit_once", "mend")
    for task in dropped:
        kit.drop(task)
    kit.edit("course.toml", '"proof", ', "")
    kit.edit("slides/deck.md", "# Drill\n", "# Drill\n\n| Task |\n|:--|\n| `proof` |\n")
    release(root=kit.root)
    said = capsys.readouterr().out
    parts = {part.split(".")[0]: part for part in said.split("You dropped ")}
    assert "the prediction newline" in parts["save"]
    assert "only use of stop_button" in parts["commit_once"]
    assert "the slides 'mend', 'Safe parts do not make a safe handler'" in parts["mend"]
    assert "stay, as given code: mend-given, 05-take-home-test" in parts["mend"]
    assert not re.search(r"still say .*the (slide|step)", said)
    gone = "|".join((*dropped, "proof"))
    for page in (DECK, "slides/run-sheet.html"):
        assert not re.search(
            rf"<code>({gone})<|Safe parts|too late|predict-newline", kit.text(page)
        )
    cells = kit.cells("notebooks/05_go_live.ipynb")
    ids = ("setup", "live_pieces", "mend-given", "05-take-home-test")
    assert [name for name in cells if name in ids] == list(ids)
    kit.write(
        "cells.py",
        "\n".join(cells[name]["source"] for name in ids).replace(
            "\nstop_report(", "\nassert stop_report("
        ),
    )
    kit.run(module="cells")


@ours
@pytest.mark.slow
def test_the_last_version_with_a_task_cannot_go_while_a_notebook_asks_for_it(kit):
    kit.drop("gate")
    release(root=kit.root)
    shutil.rmtree(kit.root / KEPT)
    with pytest.raises(ValueError, match=f"{FOOL} asks for gate"):
        release(root=kit.root)


@ours
@pytest.mark.slow
def test_a_release_that_is_cut_short_is_finished_by_the_next(kit, tmp_path, monkeypatch):
    kit.drop("save")
    whole = shutil.copytree(kit.root, tmp_path / "whole")
    release(root=whole)
    for held in (f"notebooks/{FOOL}", f"solutions/{FOOL}"):

        def held_open(path, data, write=command.write_whole, held=held):
            if path == kit.root / held:
                raise PermissionError(held)
            write(path, data)

        with monkeypatch.context() as patch:
            patch.setattr(command, "write_whole", held_open)
            with pytest.raises(PermissionError):
                release(root=kit.root)
    release(root=kit.root)
    assert [n for n, data in kit.files().items() if (whole / n).read_bytes() != data] == []


@ours
@pytest.mark.slow
def test_check_names_each_kind_of_drift_and_release_mends_it(kit, capsys):
    before = kit.files()
    kit.write(f"notebooks/{GATE}", "{}")
    (kit.root / "notebooks" / FOOL).rename(kit.root / "notebooks/old.ipynb")
    kit.edit("syllabus.md", "| `gate` | 2 | 15 |", "| `gate` | 2 | 16 |")
    drifted = kit.files()
    assert (release(root=kit.root, check=True), kit.files()) == (1, drifted)
    assert capsys.readouterr().out.splitlines()[:4] == [
        f"differs notebooks/{GATE}",
        f"missing notebooks/{FOOL}",
        "differs syllabus.md",
        "stale   notebooks/old.ipynb",
    ]
    assert (release(root=kit.root), kit.files()) == (0, before)


@ours
@pytest.mark.slow
def test_sources_as_windows_and_jupyter_save_them_change_nothing(kit):
    saved = json.loads(kit.text(f"solutions/{GATE}"))
    saved["metadata"] |= {"language_info": {"name": "python"}, "widgets": {"state": "secret"}}
    output = {"output_type": "stream", "name": "stdout", "text": "secret"}
    saved["cells"][1] |= {"execution_count": 3, "outputs": [output]}
    kit.write(f"solutions/{GATE}", json.dumps(saved, indent=2))
    for name in (f"solutions/{GATE}", "course.toml", "slides/deck.md", "slides/theme.css", GUIDE):
        (kit.root / name).write_bytes(kit.text(name).replace("\n", "\r\n").encode("utf-8-sig"))
    shutil.copytree(kit.root / "notebooks", kit.root / "solutions/.ipynb_checkpoints")
    assert release(root=kit.root, check=True) == 0


@ours
@pytest.mark.slow
def test_a_new_task_whose_cells_were_saved_over_can_get_them_again(kit):
    stale_tab = kit.text(f"solutions/{GATE}")
    new_task("own", 2, points=5, minutes=3, root=kit.root)
    added = kit.files()
    kit.write(f"solutions/{GATE}", stale_tab)
    with pytest.raises(ValueError, match="new-task own --notebook 2"):
        release(root=kit.root)
    new_task("own", 2, points=9, minutes=9, root=kit.root)
    assert kit.files() == added


TOML, TASK = "course.toml", "harness/lessons/tasks/gate.toml"
CHECKS = "harness/lessons/tasks/gate.py"
MISTAKES = [
    (TOML, "points = 15, minutes = 11 }", "points = 15, minutes = 11", "course.toml is not TOML"),
    (TOML, '"gate", points = 15', '"gate", points = 7.5', "02_build_the_gate > gate > points"),
    (TOML, '"gate", points = 15', '"gate", point = "15"', "gate: a task needs `points`"),
    (TOML, '"gate", points = 15', '"gate", points = 15, pionts = 1', "gate > pionts"),
    (TOML, '"gate", points', '"gaet", points', "no harness/lessons/tasks/gaet.toml"),
    (TOML, '"gate", points', '"save", points', "lists save more than once"),
    (TOML, '{ task = "replay"', "# ", "01_cut_the_stream: a block needs at least one task"),
    (TOML, '"02_build_the_gate"\ntitle = "B', '"02_gate"\ntitle = "B', "blocks of course.toml"),
    (TOML, '"bug_hunt"', '"bugs"', "solutions/extras/bugs.ipynb is missing"),
    (TOML, '"9:00"', '"1:30pm"', "24-hour clock"),
    (f"solutions/{GATE}", "def save(pieces, db):", "def save(pieces, db)", "not valid Python"),
    (f"solutions/{GATE}", "db = Transfers()", "save = print", "also defines `save`"),
    (TOML, "format = 1", "format = 2", "format"),
    (TASK, 'expect = "list_has_key"', 'expect = "raises"', r"no \[raises\]"),
    (TASK, 'name = "A cut stream raises"', "", "raises_on_cut > name"),
    (TASK, 'defines = "StreamGate"', 'defines = "Gate"', "does not define `Gate`"),
    (
        f"solutions/{GATE}",
        "Task: `save`",
        "Task: `mine`",
        "name gate, mine, .* gate, save",
    ),
    (f"solutions/{GATE}", '"id": "save_check"', '"id": "pasted"', "no cell with the id"),
    (f"solutions/{GATE}", "# 2. Build", "Build", "first cell"),
    (f"solutions/{GATE}", '"cells": [', "", f"{GATE}.*its JSON is damaged at line"),
]
LATE_MISTAKES = [
    (CHECKS, "import pickle", "import numpty", r"(?s)gate.py imports numpty.*pyproject.toml"),
    (CHECKS, "import pickle", "import pickle(", "line 2 of gate.py raises SyntaxError"),
    (f"solutions/{GATE}", "import json", "import numpty", f"cell 2 of .*{GATE} imports numpty"),
    (TOML, 'slide = "Hand in"', 'slide = "Hand-in"', "names the slide 'Hand-in'"),
    ("slides/deck.md", "# Drill", "# Hand in", "Two slides"),
    ("slides/deck.md", "pictures/ticket.svg", "ticket.svg", "ticket.svg, which is no file"),
    (GUIDE, "release: estimates", "release: guesses", "asks for 'guesses'"),
    (GUIDE, "<!-- /release -->\n\n**When you are late", "**When", "has lost its"),
]


@ours
@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [*MISTAKES, *(pytest.param(*each, marks=pytest.mark.slow) for each in LATE_MISTAKES)],
)
def test_a_mistake_is_named_and_nothing_is_written(unchanged, name, old, new, said):
    unchanged.edit(name, old, new)
    edited = unchanged.files()
    with pytest.raises(ValueError, match=said):
        release(root=unchanged.root)
    assert unchanged.files() == edited


@ours
@pytest.mark.parametrize(
    ("task", "number", "said"),
    [
        *((name, 3, "cannot be a task's id") for name in ("Adds-Up", "../x", "x_check")),
        *((name, 3, "already has") for name in ("gate", "any", "hunts")),
        *((name, 3, "already uses") for name in ("class", "sum", "hint", "setup", "save_reply")),
        ("adds_up", 6, "no notebook 6"),
        ("adds_up", 3, "first cell"),
    ],
)
def test_a_new_task_that_cannot_be_added_leaves_nothing(unchanged, task, number, said):
    unchanged.edit(f"solutions/{GATE}", "# 2. Build", "Build")
    edited = unchanged.files()
    with pytest.raises(ValueError, match=said):
        new_task(task, number, points=5, minutes=3, root=unchanged.root)
    assert unchanged.files() == edited
