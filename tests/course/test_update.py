"""`update`, on notebooks of the released versions."""

import errno
import itertools
import json
import shutil
import sys
import types
from contextlib import suppress
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from harness import cli
from harness.course.authoring.release import release
from harness.course.statements import with_edits
from harness.course.update import reminder, update
from harness.course.workspace import fill, fresh, keep_receipts, receipt
from harness.grading.check import check
from harness.notebook.ipynb import CHOICE_MIME
from harness.notebook.outline import EARLIER, NOTEBOOKS, material
from harness.system import files as disk
from harness.system.text import quoted
from tests.course.authoring.kits import Kit
from tests.grading.notebooks import (
    ABORT,
    CUT,
    FOOL,
    GATE,
    LIVE,
    Draft,
    answer,
    snapshot,
    solved,
    write_tree,
)

pytestmark = pytest.mark.shipped_course


def old(stem):
    return Draft(stem, course="1")


@pytest.fixture
def updated(tmp_path):
    """Update one draft, and give its cells' text by id."""

    def updated(draft):
        assert update(write_tree(tmp_path, {f"{draft.stem}.ipynb": draft.data})) == 0
        notebook = json.loads((tmp_path / f"{draft.stem}.ipynb").read_bytes())
        nbformat.validate(notebook)
        return {cell["id"]: "".join(cell["source"]) for cell in notebook["cells"]}

    return updated


def test_untouched_notebooks_are_replaced_and_missing_ones_added(tmp_path):
    work = shutil.copytree(EARLIER / "1" / "notebooks", tmp_path / "work")
    assert "update" in reminder(work)
    assert update(work) == 0
    for each in NOTEBOOKS:
        assert (work / each.path).read_bytes() == (material("notebooks") / each.path).read_bytes()
    assert not (work / "old").exists()
    assert reminder(work) == reminder(tmp_path / "missing") == ""


def test_start_says_in_one_line_that_there_is_an_update(tmp_path, monkeypatch, capsys):
    lab = types.SimpleNamespace(start=lambda *_, **__: 0)
    monkeypatch.setitem(sys.modules, "harness.course.lab", lab)
    write_tree(tmp_path, {f"{CUT}.ipynb": old(CUT).data, f"{GATE}.ipynb": b"damaged"})
    cli.app(["start", str(tmp_path)], standalone_mode=False)
    (line,) = capsys.readouterr().out.splitlines()
    assert line.endswith(f"update {quoted(tmp_path)}")


def test_the_old_files_are_kept_and_a_second_run_changes_nothing(tmp_path, root, capsys):
    work = shutil.copytree(root / "tests/promises/6447199/work", tmp_path / "work")
    before = sorted(snapshot(work).values())
    assert update(work) == 0
    assert sorted(snapshot(work / "old").values()) == before
    after = snapshot(work)
    assert (update(work), snapshot(work)) == (0, after)
    assert "Nothing was changed" in capsys.readouterr().out


def test_answers_are_kept_and_unanswered_tasks_get_the_new_starter(updated):
    cells = updated(old(ABORT).write("commit_once", answer("commit_once", "1")))
    assert cells["commit_once"] == answer("commit_once", "1")
    assert cells["retry"] == Draft(ABORT).source("retry")
    assert list(cells) == [cell["id"] for cell in Draft(ABORT).cells]
    assert cells["setup"].endswith("uses it.\nfrom harness import SyntaxGate")


def test_an_optional_answer_that_is_now_graded_moves_into_its_task(updated, capsys):
    sweep = answer("sweep", "2") + "# mine"
    cells = updated(solved(FOOL, "2").write("sweep", sweep))
    assert (cells["sweep"], cells["terminator"]) == (sweep, answer("terminator", "2"))
    assert list(cells) == [cell["id"] for cell in Draft(FOOL).cells]
    assert cells["setup"] == Draft(FOOL).source("setup")  # So `mine` still gives the gate.
    assert "The task terminator is now an extra" in capsys.readouterr().out


def test_an_old_repair_keeps_the_gate_that_it_was_written_for(updated):
    with_ok = "def handle_refund(client, db):\n    return StreamGate(FIELDS).finish().ok"
    setup = updated(Draft(LIVE, course="2").write("mend", with_ok))["setup"]
    assert setup.endswith("uses it.\nfrom harness import StreamGate")


def test_own_cells_stay_beside_their_neighbours(updated):
    draft = old(FOOL).insert("A note.", after="fool", kind="markdown").insert("1", after="sweep")
    draft.append("03-key-points", "\nAsk about this.").write("03-stretch", "2")
    texts = list((cells := updated(draft.append("fool_check", "3"))).values())
    after = {name: texts[at + 1] for at, name in enumerate(list(cells)[:-1])}
    assert (after["fool"], after["sweep"]) == ("A note.", "1")
    assert (after["fool_check"], after["03-key-points"]) == ("3", "Ask about this.")
    assert texts.count("2") == 1


def test_edits_to_the_setup_and_the_live_cell_stay_in_them(updated):
    draft = old(LIVE).append("setup", "import math")
    live = draft.source("live").replace('BASE_URL = ""', 'BASE_URL = "http://127.0.0.1:9/v1"')
    cells = updated(draft.write("live", live.replace("ask_for_key=False", "ask_for_key=True")))
    assert "import math" in cells["setup"]
    assert cells["live"].startswith('BASE_URL = "http://127.0.0.1:9/v1"')
    assert "ask_for_key=True" in cells["live"]
    code = "\n".join(text for name, text in cells.items() if name == "live" or "kept" in name)
    assert code.count("go_live(") == 1
    assert code.index('FALLBACK = "whole"') < code.index("go_live(")


@pytest.mark.parametrize(
    ("edited", "merged"),
    [
        ("from a import b, c\nX = 1", "from d import b\nfrom a import c\nX = 2\nprint(X)"),
        ("from a import b\nX = 5  # mine", "from d import b\nX = 5  # mine\nprint(X)"),
        ("from a import b\nY = 3\nX = Y", "from d import b\nY = 3\nX = Y\nprint(X)"),
        (
            "%pip install e\nX = 1\n# mine",
            "from d import b\n%pip install e\nX = 2\nprint(X)\n# mine",
        ),
    ],
)
def test_an_edit_is_moved_a_statement_at_a_time(edited, merged):
    assert (
        with_edits("from a import b\nX = 1", edited, "from d import b\nX = 2\nprint(X)") == merged
    )


@pytest.mark.parametrize("line", ["import (", "a = 1; b = 2"])
def test_an_edit_that_cannot_be_split_is_kept_whole(updated, line):
    draft = old(FOOL).append("setup", line)
    assert updated(draft)["kept-1"] == draft.source("setup")


def test_a_renamed_notebook_is_updated_where_it_is_and_a_scratch_one_is_not(tmp_path):
    scratch = Draft(CUT).strip(ids=True)
    scratch.cells[:] = [{"cell_type": "code", "source": answer("replay"), "metadata": {}}]
    files = {"mine.ipynb": solved(GATE, "1").strip(ids=True).data, "scratch.ipynb": scratch.data}
    assert update(write_tree(tmp_path, files)) == 0
    assert b'"updated_from"' in (tmp_path / "mine.ipynb").read_bytes()
    assert (tmp_path / "scratch.ipynb").read_bytes() == scratch.data
    assert [(tmp_path / f"{stem}.ipynb").exists() for stem in (CUT, GATE)] == [True, False]


def test_a_damaged_or_newer_notebook_is_left_alone(tmp_path, capsys):
    newer = solved(FOOL)
    newer.json["metadata"]["half_sentence"]["course"] = "9"
    files = {f"{GATE}.ipynb": solved(GATE, "1").data[:900], f"{FOOL}.ipynb": newer.data}
    assert update(write_tree(tmp_path, files | {f"{CUT}.ipynb": solved(CUT, "1").data})) == 1
    assert {name: (tmp_path / name).read_bytes() for name in files} == files
    said = capsys.readouterr().out
    for words in ("left alone, because it is cut short", "version '9'", f"{CUT}.ipynb: updated"):
        assert words in said
    advised = [line for line in said.splitlines() if " fresh " in line]
    assert [f"fresh {quoted(GATE, tmp_path)}`" in line for line in advised] == [True]


def test_fresh_is_not_advised_for_a_damaged_copy_of_a_sound_notebook(tmp_path, capsys):
    fill(write_tree(tmp_path, {f"{GATE}-Copy1.ipynb": solved(GATE).data[:900]}))
    assert update(tmp_path) == 1
    assert " fresh " not in capsys.readouterr().out


COMMANDS = {"update": update, "fresh": lambda folder: fresh("1", folder), "start": fill}


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
@pytest.mark.parametrize("step", ["write_bytes", "replace"])
def test_a_command_that_fails_at_any_file_changes_nothing(tmp_path, monkeypatch, command, step):
    def everything():
        return snapshot(tmp_path), set(tmp_path.rglob("*"))

    def fails_once(*arguments):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    write_tree(tmp_path, {f"{stem}.ipynb": solved(stem, "1").data for stem in (CUT, GATE)})
    before, real, failing = everything(), getattr(Path, step), 0
    monkeypatch.setattr(Path, step, fails_once)
    while True:
        calls = itertools.count()
        with suppress(OSError):
            command(tmp_path)
            break
        assert everything() == before
        failing += 1
    assert failing > 1
    assert everything() != before


def reworded_since(draft, **texts):
    """The notebook as it was handed out, when these cells had other words."""
    ours = draft.json["metadata"]["half_sentence"]
    for cell_id, text in texts.items():
        draft.write(cell_id, text)
    ours |= {"given": ours["given"] | texts, "edition": "earlier"}
    return draft


def test_new_wording_replaces_all_that_the_student_left_untouched(tmp_path):
    texts = {cell["id"]: f"# Old {cell['id']}" for cell in Draft(GATE).cells}
    draft = Draft(GATE).insert("", after="gate")
    reworded_since(draft, **texts, **{f"new-{len(texts)}": "removed_since = 1"})
    fill(write_tree(tmp_path, {f"{GATE}.ipynb": draft.data}))
    assert (bool(reminder(tmp_path)), update(tmp_path)) == (True, 0)
    assert json.loads((tmp_path / f"{GATE}.ipynb").read_bytes()) == Draft(GATE).json


def test_a_cell_that_both_changed_has_the_new_words_and_theirs(updated):
    texts = {"02-title": "Old words.", "setup": "import os", "gate": "# Old starter"}
    draft = reworded_since(Draft(GATE), **texts).write("gate", answer("gate"))
    cells = updated(draft.append("02-title", "My note.").append("setup", "import math"))
    assert list(cells.values())[:2] == [Draft(GATE).source("02-title"), "My note."]
    assert cells["setup"] == Draft(GATE).source("setup") + "\nimport math"
    assert cells["gate"] == answer("gate")


def test_a_notebook_with_only_a_prediction_in_it_is_work(tmp_path):
    draft = reworded_since(Draft(GATE), setup="import os")
    draft.cell("setup")["outputs"] = [{"data": {CHOICE_MIME: {"version": 1, "choice": "a"}}}]
    update(write_tree(tmp_path, {f"{GATE}.ipynb": draft.data}))
    assert list(snapshot(tmp_path / "old").values()) == [draft.data]


def test_a_file_that_does_not_say_what_it_was_given_loses_no_line(tmp_path, updated):
    draft = solved(GATE).append("02-title", "My note.")
    for key in ("given", "edition"):
        del draft.json["metadata"]["half_sentence"][key]
    assert not reminder(write_tree(tmp_path, {f"{GATE}.ipynb": draft.data}))
    cells = updated(draft.write("02-title", "Old words, or mine."))
    assert list(cells.values())[:2] == [Draft(GATE).source("02-title"), "Old words, or mine."]
    assert not reminder(tmp_path)


def test_the_students_own_changes_call_for_no_update(tmp_path, capsys):
    draft = solved(GATE).write("02-title", "Mine").delete("setup").insert("1", after="gate")
    fill(write_tree(tmp_path, {f"{GATE}.ipynb": draft.data}))
    keep_receipts(tmp_path)
    before = snapshot(write_tree(tmp_path, {"glossary.md": b"Mine"}))
    assert (reminder(tmp_path), update(tmp_path), snapshot(tmp_path)) == ("", 0, before)
    assert "glossary" not in capsys.readouterr().out


def test_an_older_glossary_is_replaced_only_if_we_gave_it(tmp_path, capsys):
    fill(write_tree(tmp_path, {"glossary.md": b"Old"}))
    assert (reminder(tmp_path), update(tmp_path)) == ("", 0)
    assert "glossary.md: left alone" in capsys.readouterr().out
    disk.write_whole(receipt(tmp_path, b"Old"), b"")
    assert (bool(reminder(tmp_path)), update(tmp_path), reminder(tmp_path)) == (True, 0, "")
    ours = (material("notebooks") / "glossary.md").read_bytes()
    assert (tmp_path / "glossary.md").read_bytes() == ours


@pytest.mark.slow
def test_an_instructors_rewording_reaches_a_student_who_keeps_their_marks(tmp_path):
    kit, name = Kit(tmp_path), f"{CUT}.ipynb"
    kit.edit("course.toml", '"replay", points = 10', '"replay", points = 12')
    release(root=kit.root)
    draft = Draft(CUT)
    draft.cells[:] = (released := json.loads(kit.text(f"notebooks/{name}")))["cells"]
    draft.json["metadata"] = released["metadata"]
    draft.write("replay", answer("replay")).insert("mine = 1", after="replay")
    write_tree(tmp_path / "work", {name: draft.data})
    kit.run("update")

    worked = json.loads(kit.text(f"solutions/{name}"))
    worked["cells"][0]["source"].append("\n\nNew words.")
    dropped = worked["cells"].pop()  # The version before still has it.
    kit.write(f"solutions/{name}", json.dumps(worked))
    kit.write("solutions/glossary.md", kit.text("solutions/glossary.md") + "New words.")
    release(root=kit.root)
    assert "12 / 12" in kit.run("check", f"work/{name}")
    assert "with your work kept" in kit.run("update")
    cells = kit.cells(f"work/{name}")
    assert cells["01-title"]["source"].endswith("New words.")
    assert kit.text("work/glossary.md").endswith("New words.")
    assert (cells.pop("kept-1")["source"], dropped["id"] in cells) == ("mine = 1", False)
    assert list(cells) == list(kit.cells(f"notebooks/{name}"))
    assert "12 / 12" in kit.run("check", f"work/{name}")
    before = snapshot(tmp_path / "work")
    assert "Nothing was changed" in kit.run("update")
    assert snapshot(tmp_path / "work") == before


@pytest.mark.parametrize(("name", "said"), [("missing", "no folder"), ("", "No workshop notebook")])
def test_a_wrong_folder_is_an_error_and_stays_empty(tmp_path, name, said):
    with pytest.raises((ValueError, OSError), match=said):
        update(tmp_path / name)
    assert not list(tmp_path.iterdir())


USES_OLD_NAMES = {
    FOOL: lambda: (
        solved(FOOL, "1")
        .insert("def lines(*parts):\n    return '\\n'.join(parts)", after="sweep_check")
        .write(
            "fool", "def fool():\n    return lines('1', '2')\nsweep(fool(), [], gate=SyntaxGate)"
        )
        .insert("assert cuts == [1, 2, 3, 4, 5]", after="03-assert")
        .insert("StreamGate([], terminator='END'), practice_gate('mute')", after="terminator")
    ),
    LIVE: lambda: (
        solved(LIVE, "1")
        .insert("assert sweep('{}', KEYS) == [] and OpenAI", after="live_pieces_check")
        .insert("assert reply.ending == 'length' and gate.finish", after="05-number")
        .insert("assert verdict.ok and reply.ending == 'complete'", after="live")
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("stem", USES_OLD_NAMES)
def test_kept_code_still_runs_from_top_to_bottom(tmp_path, stem):
    update(write_tree(tmp_path, {f"{stem}.ipynb": USES_OLD_NAMES[stem]().data}))
    notebook = nbformat.read(tmp_path / f"{stem}.ipynb", as_version=4)
    NotebookClient(notebook, allow_errors=True).execute(cwd=tmp_path)
    errors = {c.id: o.evalue for c in notebook.cells for o in c.get("outputs", ()) if "ename" in o}
    unanswered = {FOOL: ["finish_reason_check"], LIVE: ["mend_check", "attempt_check", "05-joined"]}
    assert list(errors) == unanswered[stem], errors
    assert check([tmp_path / f"{stem}.ipynb"]) == 0
