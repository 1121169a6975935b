"""`update`, on notebooks of the released versions."""

import json
import shutil
import sys
import types

import nbformat
import pytest
from nbclient import NotebookClient

from harness import cli
from harness.course import update as command
from harness.course.invocation import quoted
from harness.course.statements import with_edits
from harness.course.update import reminder, update
from harness.course.workspace import fill
from harness.grading.local import check
from harness.lessons.outline import EARLIER, NOTEBOOKS, material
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


def test_a_file_that_cannot_be_replaced_loses_nothing(tmp_path, monkeypatch):
    def held_open(path, data, write=command.write_whole):
        if path.parent == tmp_path:
            raise PermissionError(f"{path} cannot be replaced.")
        write(path, data)

    fill(write_tree(tmp_path, {f"{CUT}.ipynb": solved(CUT, "1").data}))
    before = snapshot(tmp_path)
    monkeypatch.setattr(command, "write_whole", held_open)
    assert (update(tmp_path), snapshot(tmp_path)) == (1, before)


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
