"""The notebooks in real kernels: they run, and their prose is true of what they print."""

import ast
import re
import socket
import subprocess
import sys

import pytest
from nbclient.exceptions import CellExecutionError

from harness.notebook.answers import before_repair, solution_source, starter_of, worked_cell
from harness.notebook.ipynb import MIME
from harness.notebook.outline import GRADED, LIVE_CELL, NOTEBOOKS, TASKS, material
from tests.kernels import cell, read, run, shown
from tests.lessons.answers import cells, paste, solved_notebook

each_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda each: each.stem)
# Each kernel takes a second or more, so the plain suite runs only the first notebook.
first_or_slow = pytest.mark.parametrize(
    "notebook",
    [
        pytest.param(n, id=n.stem, marks=[] if n == GRADED[0] else pytest.mark.slow)
        for n in NOTEBOOKS
    ],
)

# What the prose says that each cell shows. The ids in EXTRA are changes that it invites.
CLAIMS = {
    "01-map": [
        "33 cuts of 32 characters",
        "4 committed wrong",
        *(f"('alice', {amount})" for amount in (1, 12, 125, 1250)),
    ],
    "02-twice": ["Rows: [('alice', 12500)]", "33 cuts", "32 refused", "1 committed whole"],
    "03-holds": ["It holds"],
    "03-broken": ["ok at [1, 2, 3, 4, 5] and the assertion wants [5]"],
    "03-replies": [
        "whole      finish reason: 'stop' ",
        "number     finish reason: 'length'  text: '125'",
        """'length'  text: '{"to": "alice",  "amount": 12500}'""",
        "dropped    finish reason: None ",
    ],
    "03-terminator-map": ["20 refused", "1 committed whole: 20"],
    "04-collision": ['✗ wrong      {"to": "alice", "amount": {"to": "bob", "amount": 7512500}}'],
    "04-stop": ["(no rows)", "the row stays"],
    "04-x-once-gate": ["✗ wrong", "after commit", "Database: 1 row"],
    "04-x-own-gates": ['right      {"to": "alice"', 'right      {"to": "bob"'],
    "04-x-double-click": ["2"],
    "05-take-home-test": ["✓ consumer: safe at every stop"],
    "05-joined": [
        "whole    saved [{'to': 'alice', 'amount': 12500}]",
        "capped   ask for less []\ndropped  gave up []",
    ],
    "d-drill": ["Handler 1: is it safe to stop?"],
    "d-own": ["✗ my_handler: not safe to stop"],
    "b-agent-test": ["✓ consumer: safe"],
    "t-capture": ["HTTP 200", "'amount': 98}]"],
    "t-reason": ["'length', after 48 tokens"],
    "t-silent": [
        "rows_short   unknown   2 rows",
        "rows_capped  length    refused\nrows_capped  unknown   refused",
        "rows_whole   complete  5 rows\nrows_whole   unknown   refused",
    ],
    "t-cap": ["two debts: ✓", "five debts: ✗ length", "48 tokens", "98}", "Together: a token cap"],
    "t-ceiling": ["Together: a hard ceiling. Both stop at 8,192 bytes"],
    "t-ledger": ["Monday (2, 0)\nTuesday (0, 2)", "3 attempts in a row", "shrink the task"],
    "t-job": ["crashed after chen\nsecond run\n  chen was already there\n  dara", "5 rows"],
    "m-pieces": ["' wire', ' the', ' money'", "in the text: True\nin a piece:  False"],
    "m-map": ["4: ✗ missed", "14: △ caught late", "40: △ caught late", "wire the[stopped]"],
    "m-hold": ["14: ✓ caught in time", "40: ✓ caught in time", "shown\n  [stopped]"],
    "m-alarms": [
        "INVALID  {'to': 'alice'}",
        *(f"valid    {{'to': 'alice', 'amount': {amount}}}" for amount in (1, 12, 125, 1250)),
    ],
    "m-calls": ["ran\ncapped   incomplete\ndropped  incomplete\nchat     invalid", "12500}]"],
    "m-score": ["(2, 1, 2)", "2 of 3 scored recordings passed. Not scored: 2 unfinished"],
    "live": ["no call was made", "Using the recording 'whole'", "│1│2│5│0│0│", "('alice', 12500)"],
}
# What the prose says that a cell shows before its task's repair, and what it must not show.
SURPRISES = {
    "01-map": ("replay", ["('alice', 1250)"], "('alice', 125)"),
    "02-twice": (
        "save",
        ["Rows: [('alice', 12500), ('alice', 12500)]", "0 committed wrong"],
        "✗ [",
    ),
    "05-take-home-test": ("mend", ["can commit [('alice', 1250)]"], "no stop was tried"),
}
EXTRA = {
    "04-x-once-gate": "collision(mixed, gate=OnceGate)",
    "04-x-own-gates": "collision(mixed, gate=OnceGate, shared=False)",
    "04-x-double-click": "rows = []\n"
    "[retry(ScriptedStream('whole'), rows.append) for _ in 'ab']; len(rows)",
}


def records(notebook, task):
    outputs = cell(notebook, task.check_id).outputs
    return [output.data[MIME] for output in outputs if MIME in output.get("data", {})]


@first_or_slow
def test_a_solution_runs_offline_and_shows_what_its_prose_says(notebook, tmp_path):
    number = notebook.stem[:2] if notebook in GRADED else f"{notebook.stem[0]}-"
    extra = [(name, source) for name, source in EXTRA.items() if name.startswith(number)]
    extra *= not notebook.dropped  # They use the tasks.
    keys = {"HALF_SENTENCE_API_KEY": "a-key-that-causes-no-call", "OPENAI_API_KEY": "nor-this"}
    done = run(read("solutions", notebook), tmp_path, extra=extra, env=keys)
    for task in notebook.tasks:
        checked = [(r["passed"], r["seed"] is None) for r in records(done, task)]
        assert checked == [(True, True)] + [(True, False)] * (notebook in GRADED)
    for task in notebook.deeper:
        assert [record["passed"] for record in records(done, task)] == [True]
    for name, claims in CLAIMS.items():
        if any(each.id == name for each in done.cells):  # A dropped task takes its cells with it.
            for claim in claims:
                assert claim in shown(done, name)
    outputs = [output for each in done.cells for output in each.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert not any(key in str(done) for key in keys.values())


@pytest.mark.shipped_course
@pytest.mark.parametrize("name", SURPRISES)
def test_a_starter_shows_its_surprise(name, capsys):
    task, claims, absent = SURPRISES[name]
    given = [cells(task)["01-handler"]] if task == "replay" else []
    notebook = solved_notebook(task, *given, starter_of(TASKS[task]).source)
    said = str(paste(cells(task)[name], notebook)) + capsys.readouterr().out
    assert [claim for claim in claims if claim not in said] == []
    assert absent not in said


@pytest.mark.slow
@pytest.mark.parametrize("notebook", [n for n in NOTEBOOKS if n.tasks], ids=lambda each: each.stem)
def test_run_all_on_an_untouched_notebook_stops_at_one_line(notebook, tmp_path):
    untouched, first = read("notebooks", notebook), notebook.tasks[0]
    with pytest.raises(CellExecutionError):
        run(untouched, tmp_path)
    assert records(untouched, first)[0]["state"] == "not_attempted"
    error = cell(untouched, first.check_id).outputs[-1]
    assert error.traceback == [f"Stopped here. {first.id}: not attempted."]


@each_notebook
def test_a_students_notebook_holds_no_answer_hidden_test_or_output(notebook):
    student, solution = read("notebooks", notebook), read("solutions", notebook)
    assert [each.id for each in student.cells] == [each.id for each in solution.cells]
    assert not any(each.get("outputs") for each in student.cells)
    assert not any(c.metadata.get("deletable", True) for c in student.cells if "outputs" in c)
    everything = "\n".join(each.source for each in student.cells)
    assert not re.search("SOLUTION|HIDDEN|seed=", everything)
    for task in notebook.tasks:
        assert cell(student, task.check_id).source.endswith(f'\ncheck("{task.id}")')
        assert cell(student, task.check_id).metadata.nbgrader.points == task.points
        starter = cell(student, task.id).source
        assert starter != solution_source(task)
        assert starter == before_repair(worked_cell(task)) or "raise NotImplementedError" in starter


@pytest.mark.parametrize("notebook", GRADED, ids=lambda each: each.stem)
def test_the_optional_cells_come_last_and_hold_every_extra(notebook):
    cells = read("notebooks", notebook).cells
    optional = [each for each in cells if "optional" in each.metadata.get("tags", [])]
    required = cells[: len(cells) - len(optional)]
    assert required + optional == cells
    assert any(each.source.startswith("## Key points") for each in required)
    assert {task.id for task in notebook.deeper} <= {each.id for each in optional}


@each_notebook
def test_no_cell_is_left_empty_for_an_exercise_with_no_check(notebook):
    code = [each for each in read("notebooks", notebook).cells if each.cell_type == "code"]
    assert [each.id for each in code if not ast.parse(each.source).body] == []


@pytest.mark.shipped_course
def test_the_graded_path_fits_its_90_minutes(root):
    tool = root.parent / "shared" / "tools" / "minutes"
    if not tool.is_file():
        pytest.skip("needs ../shared/tools/minutes")
    command = [sys.executable, tool, "--thinking"]
    said = subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8")
    assert said.returncode == 0, said.stdout + said.stderr


@each_notebook
def test_links_between_notebooks_lead_somewhere(notebook):
    prose = "\n".join(each.source for each in read("notebooks", notebook).cells)
    for target in re.findall(r"\]\((\S+\.(?:ipynb|md))\)", prose):
        assert (material("notebooks") / notebook.folder / target).is_file()


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["notebooks", "solutions"])
def test_validate_fails_the_untouched_notebooks_and_passes_the_solutions(folder, tmp_path):
    paths = [str(material(folder) / notebook.path) for notebook in GRADED]
    command = [sys.executable, "-m", "nbgrader", "validate", *paths]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    verdict = "VALIDATION FAILED" if folder == "notebooks" else "Success!"
    assert re.findall("VALIDATION FAILED|Success!", said.stdout) == [verdict] * len(GRADED), (
        said.stdout
    )


def going_live(base_url, model):
    notebook = read("solutions", GRADED[-1])
    live = cell(notebook, LIVE_CELL)
    code = [each for each in notebook.cells if each.cell_type == "code"]
    assert live is [each for each in code if "optional" not in each.metadata.get("tags", [])][-1]
    live.source = live.source.replace('BASE_URL = ""', f"BASE_URL = {base_url!r}")
    live.source = live.source.replace('LIVE_MODEL = ""', f"LIVE_MODEL = {model!r}")
    return notebook


@pytest.mark.slow
def test_a_dead_port_falls_back_and_the_take_home_example_passes(tmp_path):
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        notebook = going_live(f"http://127.0.0.1:{never_listening.getsockname()[1]}/v1", "any")
        example = re.search(r"```python\n(.*)```", cell(notebook, "05-take-home").source, re.S)[1]
        extra = [("take-home", f"{example}\ntest_handle_refund()")]
        done = run(notebook, tmp_path, offline=False, extra=extra)
    assert "Using the recording 'whole'" in shown(done, LIVE_CELL)
    assert "('alice', 12500)" in shown(done, LIVE_CELL)
    assert not list(tmp_path.glob("*.jsonl"))


@pytest.mark.live
def test_the_live_cell_and_the_adapter_on_a_real_model(live_server, tmp_path):
    url, model = live_server
    swap = (
        f"MODEL = {model!r}\n"
        "from openai import OpenAI\n"
        f"client = OpenAI(base_url='{url}/v1', api_key='unused')\n"
        "pieces = []\n"
        "from itertools import islice\n"
        "try: pieces.extend(islice(live_pieces(client, 'Say hello.'), 5))\n"
        "finally: client.close()\n"
        "assert pieces and all(type(piece) is str for piece in pieces)"
    )
    done = run(going_live(f"{url}/v1", model), tmp_path, offline=False, extra=[("swap", swap)])
    said = shown(done, LIVE_CELL)
    assert "Made one live call, and recorded it in live-1.jsonl" in said
    assert (tmp_path / "live-1.jsonl").is_file()
    # A tiny model now and then runs on to the cap. Either way, the worked answers do right.
    assert re.search(r"handler +✓ right +rows: ", said)
    assert "✗ wrong" not in said
