"""Keep what a release's manual shows, and one small file of each kind that it stores.

    python tests/promises/keep.py CHECKOUT

CHECKOUT is a clone at the released commit, and its own code makes every file. They go into a
folder beside this one that is named after the commit, and are never changed again. For a new
release, first fit the tables below to its tasks. Then add its facts to the tests beside this file.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import nbformat
from nbclient import NotebookClient
from nbgrader.api import Gradebook
from shown import code_shown, shown, user_pages

FIRST = Path(__file__).resolve().with_name("6447199")
# Notebook, then task: which answer from the catalogue. A task that is not here is left blank.
ANSWERS = {
    "01_cut_the_stream": {"replay": "wrong"},
    "02_build_the_gate": {"gate": "right", "save": "right"},
    "03_fool_the_gate": {
        "fool": "wrong",
        "finish_reason": "right",
        "terminator": "right",
        "sweep": "right",
    },
    "04_abort_and_commit_once": {"retry": "right"},
    "05_go_live": {"live_pieces": "right", "mend": "uses the gate that is taken home"},
    "extras/bug_hunt": {"hunt_retry": "right", "hunt_agent": "right"},
    "extras/truncated_but_valid": {"proof": "right", "blame": "wrong"},
    "extras/moderation_tools_and_evals": {"window": "right", "tool_call": "wrong"},
}
OTHER_ANSWERS = {  # These are only in the graded class.
    "03_fool_the_gate": {"fool": "right", "finish_reason": "wrong", "terminator": "wrong"},
    "04_abort_and_commit_once": {"commit_once": "right", "retry": "wrong"},
    "05_go_live": {"live_pieces": "right", "mend": "wrong"},
}
PREDICTION = ("01-predict", "cut", "B")  # the cell, the question and the choice
# For each student of the room: at which minute of the class they do what.
ROOM = {
    "Ada": [
        (1, "voted", "cut", "B"),
        (3, "checked", "replay", "replay.overshoot"),
        (4, "hinted", "replay"),
        (6, "checked", "replay", None),
    ],
    "Zoë, by the window": [
        (2, "voted", "cut", "A"),
        (5, "checked", "replay", None),
        (9, "checked", "terminator", None),
        (10, "checked", "gate", ""),
        (11, "asked"),
    ],
}
MANUAL = ("README.md", "docs/testing-your-code.md")
BLOCK = re.compile(r"(<!-- not run:[^\n]*-->\n+)?^```python\n(.*?)^```", re.M | re.S)
TRANSFER = '{"to": "Zoë", "amount": 12500}'


def keep(checkout, out):
    (out / "shown.json").write_bytes(as_json({"names": shown(checkout)}))
    (out / "consumers.json").write_bytes(as_json({"blocks": consumers_in_the_manual(checkout)}))
    (out / "examples.json").write_bytes(as_json(examples(checkout)))
    shutil.copy(checkout / "course.toml", out)
    for name, answers in ANSWERS.items():
        work_through(checkout, name, answers, out / "work")
    keep_the_question(out)
    command("hand-in", "--student", "bao", "work", cwd=out)
    update_a_notebook(out)
    grade_two_classes(checkout, out)
    hold_a_room(out / "room")
    run_a_job(out)
    (out / "inspect.json").write_bytes(command("inspect", "recording.jsonl", "--json", cwd=out))


def examples(checkout):
    """Each page's blocks as one script, the files of the recipes for apps, and every import."""
    blocks = {name: BLOCK.findall(text) for name, text in user_pages(checkout).items()}
    scripts = {
        name: "\n".join(code for left_out, code in found if not left_out)
        for name, found in blocks.items()
    }
    files = {path.name: path.read_text("utf-8") for path in checkout.glob("examples/apps/*.py")}
    imports = {}
    for module, names in re.findall(
        r"from (harness[\w.]*) import (\([^)]*\)|.*)", code_shown(checkout)
    ):
        imports[module] = sorted({*imports.get(module, ()), *re.findall(r"\w+", names)})
    return {
        "pages": {name: script for name, script in scripts.items() if script},
        "apps": files,
        "imports": imports,
    }


def consumers_in_the_manual(checkout):
    """Each example that defines a function of a base URL, by that function's name."""
    pages = [(checkout / name).read_text("utf-8") for name in MANUAL]
    blocks = [code for page in pages for code in re.findall(r"```python\n(.*?)```", page, re.S)]
    blocks += [path.read_text("utf-8") for path in sorted(checkout.glob("examples/sdks/*.py"))]
    named = ((re.findall(r"def (\w+)\(base_url\b", code), code) for code in blocks)
    return {names[-1]: code for names, code in named if names}


def answer(checkout, task, which):
    """`which` is "right" or "wrong", for the first such answer, or the name of a right one."""
    path = checkout / "tests" / "lessons" / "catalogue" / f"{task}.toml"
    catalogue = tomllib.loads(path.read_text("utf-8"))
    entries = catalogue[which].values() if which in catalogue else [catalogue["right"][which]]
    return next(each["cell"] for each in entries if each.get("state", "failed") == "failed")


def work_through(checkout, name, answers, folder):
    """Answer, and run the cells in a kernel. The demonstrations' pictures would only add bulk."""
    notebook = nbformat.read(checkout / "notebooks" / f"{name}.ipynb", as_version=4)
    tags = {cell.id: cell.metadata["tags"] for cell in notebook.cells if "tags" in cell.metadata}
    for cell in notebook.cells:
        if cell.id in answers:
            cell.source = answer(checkout, cell.id, answers[cell.id])
        if cell.id == PREDICTION[0]:
            cell.source += f'.choose("{PREDICTION[2]}")'
        elif {"demo", "live"} & {*tags.get(cell.id, ())}:
            cell.metadata.tags = ["skip"]
    target = folder / f"{name}.ipynb"
    target.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(notebook, target)  # Checks write to .progress/ only beside their notebook.
    NotebookClient(
        notebook, allow_errors=True, record_timing=False, skip_cells_with_tag="skip"
    ).execute(cwd=target.parent)
    for cell in notebook.cells:
        if cell.id in tags:
            cell.metadata.tags = tags[cell.id]
    nbformat.write(notebook, target)


def keep_the_question(out):
    """A choice is kept for these very words, which a later release may change."""
    from harness.lessons.predictions import QUESTIONS

    question = asdict(QUESTIONS[PREDICTION[1]])
    (out / "question.json").write_bytes(json.dumps(question, indent=1).encode() + b"\n")


def update_a_notebook(out):
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(FIRST / "work" / "03_fool_the_gate.ipynb", scratch)
        command("update", scratch)
        (out / "updated").mkdir()
        shutil.copy(Path(scratch, "03_fool_the_gate.ipynb"), out / "updated")


def grade_two_classes(checkout, out):
    """graded.zip goes on from the first release's class. graded-afresh.zip begins in this one."""
    with tempfile.TemporaryDirectory() as scratch:
        uploads, graded, afresh = (Path(scratch, name) for name in ("uploads", "old", "new"))
        uploads.mkdir()
        shutil.copy(out / "half-sentence-bao.zip", uploads)
        command("grade", uploads, "--out", afresh)
        mark_by_hand(afresh, "workshop")
        command("grade", uploads, "--out", afresh)
        shutil.make_archive(out / "graded-afresh", "zip", afresh)

        for name, answers in OTHER_ANSWERS.items():
            work_through(checkout, name, answers, uploads / "chen")
        shutil.rmtree(uploads / "chen" / ".progress")
        shutil.copytree(out / "updated", uploads / "dara")
        shutil.unpack_archive(FIRST / "graded.zip", graded)
        command("grade", uploads, "--out", graded)
        mark_by_hand(graded, "workshop-v2")
        command("grade", uploads, "--out", graded, "--reviewed", "chen", "--reviewed", "Zoë")
        shutil.make_archive(out / "graded", "zip", graded)


def mark_by_hand(graded, assignment):
    with Gradebook(f"sqlite:///{graded}/gradebook.db") as book:
        place = ("03_fool_the_gate", assignment, "bao")
        for task, points in (("fool", 2.5), ("terminator", 9)):
            mark = book.find_grade(f"{task}_check", *place)
            mark.manual_score, mark.needs_manual_grade = points, False
        book.find_comment("fool", *place).manual_comment = "Right idea: now return it as text"
        book.db.commit()


def hold_a_room(out):
    """The class is at minute 12. The last student's own files are kept, and their letter."""
    from tests.room.rooms import Kernel, fetch, running_room

    with tempfile.TemporaryDirectory() as scratch:
        with running_room(Path(scratch)) as room:
            start = time.time() - 12 * 60
            assert room.press("clock 12") == 200
            for number, (name, actions) in enumerate(ROOM.items()):
                student = Kernel(shelf := Path(scratch, str(number)))
                for minute, *action in [(0.5, "joined", room.join, name), *actions]:
                    with patch("time.time", return_value=start + minute * 60):
                        act(student, *action)
                letter = json.dumps(asdict(student.next_letter()[1]))
                assert fetch(room.join, letter)[0] == 200
            assert room.press("reveal cut") == room.press("task gate") == 200
        shutil.copytree(shelf, out / "student")
        shutil.copy(Path(scratch, "room.db"), out)
    (out / "letter.json").write_bytes(letter.encode())


def act(student, verb, *details):
    match verb, details:
        case "joined", (link, name):
            student.join(link, name, {})
        case "checked", (task, mistake):
            state = "passed" if mistake is None else "failed"
            result = {"task": task, "state": state, "misconception": mistake}
            student.checked(SimpleNamespace(passed=mistake is None, **result))
        case "asked", ():
            student.ask(asking=True)
        case _:
            getattr(student, verb)(*details)


def run_a_job(out):
    from harness import StreamGate
    from harness.endpoint import PracticeEndpoint, capture, stream_bytes
    from harness.jobs import CommitStore, Ledger, run_units, run_with_retries

    ledger, store = Ledger(out / "ledger.jsonl"), CommitStore(out / "store.db")
    with PracticeEndpoint(TRANSFER, faults=["cut", "ok"]) as endpoint:

        def do_one(unit):
            result = run_with_retries(
                lambda prompt: stream_bytes(endpoint.url, "model", prompt),
                unit,
                lambda: StreamGate(["to", "amount"]),
                ledger=ledger,
                request_id=unit,
                backoff=0,
            )
            store.commit(unit, result.doc)
            return result.doc

        run_units(["first", "second"], do_one, out / "checkpoint.jsonl")
        capped = f"{endpoint.url}/fault/cap@28"
        capture(capped, "model", "Pay Zoë.", max_tokens=9, out=out / "recording.jsonl")
    (out / "checkpoint.jsonl.lock").unlink()


def command(*arguments, cwd=None):
    line = [sys.executable, "-P", "-m", "harness", *arguments]
    return subprocess.run(line, cwd=cwd, check=True, stdout=subprocess.PIPE).stdout


def as_json(description):
    """One line for each name."""
    parts = (
        f' "{part}": {{\n'
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in rows.items())
        + "\n }"
        for part, rows in description.items()
    )
    return ("{\n" + ",\n".join(parts) + "\n}\n").encode()


if __name__ == "__main__":
    checkout = Path(sys.argv[1]).resolve()
    sys.path.insert(0, str(checkout))
    os.environ["PYTHONPATH"] = str(checkout)
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=checkout)
    out = Path(__file__).resolve().with_name(commit.decode().strip())
    out.mkdir()
    keep(checkout, out)
