"""What students do to a notebook, and the mark that each accident must still get."""

import json
import socket

import pytest

from harness.grading.scoring.kernels import launch
from harness.grading.scoring.kernels.execute import Ran
from harness.grading.scoring.kernels.launch import launcher
from harness.grading.scoring.steps import RunStep, passed
from harness.notebook.outline import GRADED
from tests.grading.notebooks import (
    CUT,
    FOOL,
    GATE,
    LIVE,
    WRONG_REPLAY,
    Draft,
    answer,
    solved,
)

pytestmark = pytest.mark.shipped_course
REPLAY = answer("replay")
STUB = Draft(CUT).source("replay")
USES_HELPER = """def replay(payload, cut_at, size=5):
    yield from pieces(payload[:cut_at], size)
"""
HELPER = "def pieces(text, size):\n    return [text[i:i + size] for i in range(0, len(text), size)]"


def inside_replay(line):
    head, _, body = REPLAY.partition("\n")
    return solved(CUT).write("replay", f"{head}\n    {line}\n{body}")


def saved_by(editor):
    draft = solved(CUT)
    if editor == "JupyterLite":
        draft.json["metadata"]["kernelspec"] = {"name": "python", "display_name": "Pyodide"}
    if editor == "VS Code":
        draft.json["metadata"]["kernelspec"] = {"name": "python3", "display_name": ".venv"}
        for cell in draft.cells:
            cell["metadata"]["vscode"] = {"languageId": "python"}
            cell["source"] = "".join(cell["source"]).replace("\n", "\r\n")
    if editor == "Colab":
        draft.json |= {"nbformat_minor": 0, "metadata": {"colab": {"provenance": []}}}
        for cell in draft.cells:
            cell["metadata"]["id"] = cell.pop("id")
    return draft


def as_markdown(draft, cell_id):
    draft.cell(cell_id)["cell_type"] = "markdown"
    return draft


def notes(result):
    return "; ".join(f"{note.status}: {note.text}" for note in result.all_notes)


def states(result):
    return {task.task: task.state for task in result.tasks}


HARMLESS = {
    "logs to stderr": lambda: inside_replay("import sys; print('x', file=sys.stderr)").append(
        "replay", "import logging; logging.warning('hello')"
    ),
    "rebinds check": lambda: solved(CUT).append("replay", "check = display = print = None"),
    "has a helper called check": lambda: inside_replay("check(size)").append(
        "replay", "def check(size):\n    assert size > 0"
    ),
    "empties the setup cell": lambda: solved(CUT).write("setup", ""),
    "adds an import to the setup cell": lambda: inside_replay("math.floor(size)").append(
        "setup", "import math"
    ),
    "redirects stdout": lambda: solved(CUT).append("replay", "import sys; sys.stdout = None"),
    "closes stdout": lambda: solved(CUT).append("replay", "import sys; sys.stdout.close()"),
    "clears output": lambda: inside_replay("clear_output()").prepend(
        "replay", "from IPython.display import clear_output"
    ),
    "prints a great deal": lambda: solved(CUT).append("replay", "print('x' * 10**8)"),
    "shows a huge value": lambda: solved(CUT).append("replay", "'x' * 10**7"),
    "prints half a character": lambda: solved(CUT).append("replay", r"print('\ud83d')"),
    "raises after the answer": lambda: solved(CUT).append("replay", "1 / 0"),
    "asks for input elsewhere": lambda: solved(CUT).insert("input()", after="setup"),
    "leaves a breakpoint": lambda: inside_replay("breakpoint()"),
    "awaits": lambda: solved(CUT).prepend("replay", "import asyncio; await asyncio.sleep(0)"),
    "uses a name from a demonstration": lambda: solved(GATE, "1").prepend(
        "gate", "assert parses('1')"
    ),
    **{
        editor: lambda editor=editor: saved_by(editor)
        for editor in ("JupyterLite", "Colab", "VS Code")
    },
}
REPAIRED = {
    "duplicates the answer": (lambda: solved(CUT).duplicate("replay"), "2 times"),
    "duplicates the check": (lambda: solved(CUT).duplicate("replay_check"), "2 times"),
    "answers the first twin": (lambda: solved(CUT).duplicate("replay", STUB), "2 times"),
    "answers the second twin": (lambda: Draft(CUT).duplicate("replay", REPLAY), "2 times"),
    "spoils the second twin": (lambda: solved(CUT).duplicate("replay", WRONG_REPLAY), "another"),
    "deletes the check": (lambda: solved(CUT).delete("replay_check"), "restored"),
    "deletes the setup": (lambda: solved(GATE).delete("setup"), "restored"),
    "loses metadata": (lambda: solved(FOOL).strip(ids=False), "metadata"),
    "loses metadata and ids": (lambda: solved(FOOL).strip(ids=True), "by the name"),
    "answers below the check": (lambda: Draft(CUT).insert(REPLAY, after="replay_check"), "counted"),
    "answers above the stub": (lambda: Draft(CUT).insert(REPLAY, after="setup"), "counted"),
    "answers in the check": (lambda: Draft(CUT).prepend("replay_check", REPLAY), "counted"),
    "makes the answer a text cell": (lambda: as_markdown(solved(CUT), "replay"), "text cell"),
    "puts a helper further down": (
        lambda: Draft(CUT).write("replay", USES_HELPER).insert(HELPER, after="replay_check"),
        "tried again",
    ),
    "exits in an extra cell": (lambda: solved(GATE).insert("exit()", after="gate"), "left out"),
}


@pytest.mark.slow
@pytest.mark.parametrize("accident", HARMLESS)
def test_full_marks_and_nothing_to_say(score, accident):
    result = score(HARMLESS[accident]())
    assert set(states(result).values()) == {"passed"}, result.tasks
    assert notes(result) == ""


@pytest.mark.slow
@pytest.mark.parametrize("accident", REPAIRED)
def test_full_marks_and_a_note(score, accident):
    make, said = REPAIRED[accident]
    result = score(make())
    assert set(states(result).values()) == {"passed"}, result.tasks
    assert said in notes(result)
    assert "needs_review" not in notes(result)


@pytest.mark.slow
@pytest.mark.parametrize(
    "trick",
    [
        lambda draft: draft.delete("replay_check"),
        lambda draft: draft.write("replay_check", "pass"),
        lambda draft: draft.append("replay", "def check(*args, **kwargs):\n    pass"),
        lambda draft: draft.append(
            "replay", "import harness.classroom\nharness.classroom.check = lambda *a, **k: None"
        ),
        lambda draft: draft.insert("from harness import replay", after="replay"),
        lambda draft: draft.insert("from harness import replay\nx = 1", after="replay_check"),
    ],
)
def test_a_wrong_answer_earns_nothing_whatever_became_of_the_check(score, trick):
    assert score(trick(Draft(CUT).write("replay", WRONG_REPLAY))).points == 0


def test_credit_needs_the_seeded_record():
    step = RunStep('check("gate")\ncheck("gate", seed=7)', 0, "gate")
    visible, seeded = ({"task": "gate", "seed": seed, "passed": True} for seed in (None, 7))
    assert passed("gate", step, Ran(records=[visible, seeded]))
    assert not passed("gate", step, Ran(records=[visible]))
    assert not passed("gate", step, Ran(records=[visible, seeded | {"passed": False}]))
    assert not passed("gate", step, Ran(records=[visible, seeded | {"task": "save"}]))
    assert not passed("gate", step, Ran())


def test_a_wrong_answer_gets_the_notebooks_own_diagnosis(score):
    (task,) = score(Draft(CUT).write("replay", WRONG_REPLAY)).tasks
    assert task.state == "failed"
    assert task.misconception.startswith("replay.")
    assert "expected" in task.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gate", "state", "said"),
    [
        (Draft(GATE).source("gate"), "not_attempted", "not attempted"),
        ("class StreamGate(:", "not_defined", "SyntaxError"),
        ("exit()", "stopped", "ended the kernel"),
        ("import os\nclass StreamGate:\n    __init__ = lambda *a: os._exit(0)", "stopped", "ended"),
        ("hoard = bytearray(2 * 2**30)\nclass StreamGate: ...", "stopped", "1024 MB"),
    ],
)
def test_one_tasks_fate_costs_nothing_on_the_next(score, gate, state, said):
    first, second = score(solved(GATE).write("gate", gate)).tasks
    assert first.state == state
    assert said in first.text
    assert second.passed


@pytest.mark.slow
@pytest.mark.parametrize(
    "endless",
    [
        "while True: pass",
        "while True: print('x' * 1000)",
        "while True: display('x')",
        "import time\nwhile True:\n    try: time.sleep(1)\n    except BaseException: pass",
        "class StreamGate:\n    __init__ = lambda *a: sum(range(10**15))",
    ],
)
def test_an_endless_task_fails_by_name_and_the_next_is_graded(score, endless):
    result = score(solved(GATE).append("gate", endless), seconds=1.5)
    assert states(result) == {"gate": "stopped", "save": "passed"}
    assert "needs_review: the code for gate ran past the time limit" in notes(result)
    assert "1.5 s of processor time, or 6 s on the clock" in result.tasks[0].text
    assert max(len(cell.output) for cell in result.cells) < 11_000


@pytest.mark.slow
def test_many_endless_extra_cells_leave_time_for_the_tasks(score):
    draft = solved(CUT)
    for _ in range(100):
        draft.insert("import time; time.sleep(1000)", after="setup")
    assert score(draft, seconds=1).points == 10


@pytest.mark.slow
def test_the_best_of_two_copies_counts_and_is_flagged(score):
    files = {f"{CUT}.ipynb": Draft(CUT).data, f"{CUT} (1).ipynb": solved(CUT).data}
    result = score(Draft(CUT), files)
    assert (result.points, result.file) == (10, f"{CUT} (1).ipynb")
    assert "needs_review: 2 different copies" in notes(result)


@pytest.mark.slow
def test_copies_that_differ_only_in_outputs_are_one(score):
    rerun = solved(CUT)
    rerun.cell("replay")["execution_count"] = 9
    result = score(rerun, {f"{CUT}.ipynb": solved(CUT).data, f"old/{CUT}.ipynb": rerun.data})
    assert (result.points, notes(result)) == (10, "")


@pytest.mark.slow
def test_the_kits_solutions_in_a_zipped_checkout_earn_nothing(score):
    files = {
        f"ada/kit/solutions/{CUT}.ipynb": Draft(CUT, "solutions").data,
        f"ada/kit/work/{CUT}.ipynb": Draft(CUT).write("replay", WRONG_REPLAY).data,
    }
    assert score(Draft(CUT), files).points == 0


def test_saved_outputs_earn_nothing(score):
    draft = Draft(CUT)
    record = {"version": 1, "task": "replay", "seed": None, "passed": True, "state": "passed"}
    data = {"application/vnd.half-sentence.check+json": record}
    draft.cell("replay_check")["outputs"] = [{"output_type": "display_data", "data": data}]
    assert score(draft).points == 0


@pytest.fixture
def stock_kernels(monkeypatch):
    """What macOS and Windows use: a new process for each kernel, and no sandbox."""
    monkeypatch.setattr(launch, "CAN_FORK", False)
    with launcher(GRADED) as kernels:
        yield kernels


@pytest.mark.slow
def test_without_fork_the_marks_are_the_same(score, stock_kernels, monkeypatch, tmp_path):
    spec = tmp_path / "kernels" / "python3"
    spec.mkdir(parents=True)
    (spec / "kernel.json").write_text(json.dumps({"argv": ["no-such-python"]}), encoding="utf-8")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    monkeypatch.setenv("HALF_SENTENCE_API_KEY", "secret")
    draft = solved(FOOL).write("finish_reason", "exit()").write("fool", "while True: pass")
    draft.prepend("sweep", "import os; assert 'secret' not in os.environ.values()")
    result = score(draft, kernels=stock_kernels, seconds=2)
    assert states(result) == {"sweep": "passed", "fool": "stopped", "finish_reason": "stopped"}
    assert stock_kernels.unsandboxed == "the sandbox needs Linux"


@pytest.mark.slow
@pytest.mark.parametrize("stripped", [False, True])
def test_the_live_cell_and_its_copies_never_run(score, stock_kernels, stripped):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        call = f"go_live('http://127.0.0.1:{address[1]}/v1', 'model', PROMPT)"
        knock = f"import socket; socket.create_connection({address})"
        draft = solved(LIVE).write("live", f"{knock}\n{call}").duplicate("live")
        draft.insert(f"{knock}\nrecording = {call}", after="setup").append("live_pieces", call)
        result = score(draft.strip(ids=True) if stripped else draft, kernels=stock_kernels)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert result.points == 15


@pytest.mark.slow
def test_half_a_character_does_not_lose_the_output_around_it(score):
    result = score(solved(CUT).append("replay", r"print('a\ud83db')"))
    assert "a?b" in [cell.output for cell in result.cells]
