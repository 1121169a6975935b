"""Work that passed in the student's kernel gets its marks here, or a flag with the real cause."""

import base64
import errno
import itertools
import os
import time
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from harness.grading import limits
from harness.grading.scoring import steps
from harness.grading.scoring.kernels import execute, launch
from harness.grading.scoring.kernels.launch import launcher
from harness.notebook.ipynb import MIME, NOTEBOOK_CHARACTERS
from harness.notebook.names import needed_by
from harness.notebook.outline import GRADED
from tests.grading.notebooks import CUT, GATE, WRONG_REPLAY, Draft, answer, solved

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course]

USES_HELPER = "def replay(payload, cut_at, size=5):\n    yield from pieces(payload[:cut_at], size)"
HELPER = "def pieces(text, size):\n    return [text[i:i + size] for i in range(0, len(text), size)]"
TOOLS = {"my_tools.py": HELPER.encode()}
COLAB = "from google.colab import drive, files\ndrive.mount('/content/drive')"


def needs_helper(above=""):
    return Draft(CUT).write("replay", f"{above}\n{USES_HELPER}")


def inside(line):
    head, _, body = answer("replay").partition("\n")
    return Draft(CUT).write("replay", f"{head}\n    {line}\n{body}")


def with_cells(draft, *sources):
    for source in reversed(sources):
        draft.insert(source, after="setup")
    return draft


def flags(result):
    return [note for note in result.all_notes if note.status == "needs_review"]


def said(result):
    return "; ".join(note.text for note in result.all_notes)


OWN_FILES = {
    "import": (needs_helper("from my_tools import pieces"), TOOLS),
    "run": (needs_helper("%run my_tools.py"), TOOLS),
    "run, in an extra cell": (with_cells(needs_helper(), "%run -i my_tools"), TOOLS),
    "the whole answer": (
        Draft(CUT).write("replay", "%run a.py"),
        {"a.py": answer("replay").encode()},
    ),
    "a package": (
        needs_helper("from mine.cutting import pieces"),
        {"mine/cutting.py": b"from .tools import *", "mine/tools.py": HELPER.encode()},
    ),
}


@pytest.mark.parametrize("how", OWN_FILES)
def test_an_answer_can_use_the_students_own_files_and_is_flagged_without_them(score, how):
    draft, files = OWN_FILES[how]
    result = score(draft, {f"{CUT}.ipynb": draft.data, **files})
    assert (result.points, said(result)) == (10, "")
    (flag,) = flags(score(draft))
    assert "needs something that is not here" in flag.text
    assert min(files).partition("/")[0].removesuffix(".py") in flag.text


def test_own_files_reach_a_kernel_that_is_not_forked(score, monkeypatch):
    monkeypatch.setattr(launch, "CAN_FORK", False)
    draft, files = OWN_FILES["a package"]
    with launcher(GRADED) as kernels:
        uploads = {f"{CUT}.ipynb": draft.data, **files}
        assert score(draft, uploads, kernels=kernels).points == 10


PASSED_OVER = {
    "google.colab": solved(CUT).prepend("replay", COLAB),
    "import no_such": with_cells(inside("math.floor(size)"), "import no_such\nimport math"),
    "no_such": with_cells(inside("math.floor(size)"), "import no_such, math"),
    "notes.txt": solved(CUT).prepend("replay", "notes = open('notes.txt').read()\nprint(notes)"),
    "MY_KEY": needs_helper(f"import os\nkey = os.environ['MY_KEY']\n{HELPER}"),
    "input()": solved(CUT).prepend("replay", "name = input()"),
    "%tensorflow_version": solved(CUT).prepend("replay", "%tensorflow_version 2.x"),
}


@pytest.mark.parametrize("cause", PASSED_OVER)
def test_a_line_that_cannot_run_here_costs_nothing_if_no_answer_needs_it(score, cause):
    result = score(PASSED_OVER[cause])
    assert (result.points, flags(result)) == (10, [])
    assert cause in said(result)


LACKING = {
    "No module named 'chunky'": with_cells(
        needs_helper(), "%pip install chunky", "import chunky\npieces = chunky.pieces"
    ),
    "named 'chunky'": needs_helper("from chunky import *"),
    "'chunky'": inside("import chunky"),
    "chunky": needs_helper(
        "def pieces(*given):\n    try:\n        import chunky\n    except Exception:\n"
        "        return []\n    return chunky.pieces(*given)"
    ),
    "size.txt": with_cells(inside("size = min(size, MOST)"), "MOST = int(open('size.txt').read())"),
    "FileNotFoundError": inside("open('size.txt').close()"),
    "nobody can type": inside("input('Go on?')"),
    "getpass()": inside("import getpass; getpass.getpass()"),
    "input()": Draft(CUT).write(
        "replay",
        "def replay(*given, size=5):\n    try: yield input()\n    except Exception: yield ''",
    ),
    "variable 'MY_KEY'": inside("import os; os.environ['MY_KEY']"),
    "import replay": Draft(CUT).insert("from helper import replay", after="replay"),
    "import chunky (": solved(CUT).prepend("replay", "import chunky\n@chunky.timed"),
    "used more than": with_cells(needs_helper(), f"{HELPER}\nhoard = bytearray(2 * 2**30)"),
}


@pytest.mark.parametrize("cause", LACKING)
def test_an_answer_that_needs_what_is_not_here_is_flagged_with_the_cause(score, cause):
    result = score(LACKING[cause])
    (flag,) = flags(result)
    assert (result.points, cause in flag.text) == (0, True)
    assert flag.instructor
    (task,) = result.tasks
    assert (task.state, task.misconception, cause in task.text) == ("failed", None, True)
    assert task.step == flag.student != ""
    assert "NotImplementedError" not in task.text


def test_a_typo_is_a_misconception_even_beside_a_missing_library(score):
    draft = inside("prnit(size); chunky.go()").prepend("replay", "import chunky")
    assert score(draft).tasks[0].misconception == "any.unknown_name"


def test_what_one_answer_lacks_does_not_excuse_another_whose_check_supplies_it(score):
    draft = Draft(GATE).write("gate", "from helper import Base\nclass StreamGate(Base): ...")
    result = score(draft.write("save", "def save(*given):\n    StreamGate(['a'])"))
    assert ["to gate" in each.text for each in flags(result)] == [True]
    assert result.tasks[1].text.startswith("✗ save: 0 of")


@pytest.mark.linux
@pytest.mark.parametrize("sizes", [[65], [40, 40]], ids=["one file", "the sandbox's space"])
def test_the_limit_on_files_that_code_writes_is_named(score, sandboxed, sizes):
    writes = (f"Path('{n}').write_bytes(bytes({size} * 2**20))" for n, size in enumerate(sizes))
    result = score(inside(f"from pathlib import Path; {'; '.join(writes)}"))
    assert "64 MB" in flags(result)[0].text
    assert "64 MB" in result.tasks[0].text
    assert "No space" not in result.tasks[0].text


def test_a_full_disk_that_keeps_a_file_from_the_kernel_is_no_zero(score, monkeypatch):
    monkeypatch.setattr(execute, "write_whole", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
    draft, files = OWN_FILES["import"]
    result = score(draft, {f"{CUT}.ipynb": draft.data, **files})
    assert (result.tasks, result.fingerprint) == ([], "")
    assert "no fault of its own" in flags(result)[0].text


def test_a_wrong_answer_is_not_excused_by_a_line_that_it_does_not_need(score):
    result = score(Draft(CUT).write("replay", f"{COLAB}\n{WRONG_REPLAY}\nfiles.download('x')"))
    assert (result.tasks[0].state, flags(result)) == ("failed", [])


NO_COLON = "def replay(payload, cut_at, size=5):\n    for start in range(cut_at)\n        yield 1"
FAULTS = {
    "a syntax error": (NO_COLON, 2, "SyntaxError: expected ':'"),
    "below blank lines": (f"\n \n{NO_COLON}", 4, "SyntaxError: expected ':'"),
    "indentation": ("def replay():\n    a = 1\n  b = 2", 3, "IndentationError"),
    "that only compiling finds": (f"x = 1\nreturn x\n{answer('replay')}", 2, "SyntaxError"),
    "sys.exit()": (f"import sys\nsys.exit()\n{answer('replay')}", 2, "SystemExit"),
    "a typo": (f"if True:\n    prnit(1)\n{answer('replay')}", 2, "NameError"),
    "after an obstacle": (f"import chunky\n1 / 0\n{answer('replay')}", 2, "ZeroDivisionError"),
    "between two definitions": (f"{WRONG_REPLAY}1 / 0\n{answer('replay')}", 4, "ZeroDivisionError"),
}


@pytest.mark.parametrize("earlier", ["", f"{WRONG_REPLAY}x = 1"], ids=["new", "defined earlier"])
@pytest.mark.parametrize("fault", FAULTS)
def test_an_error_that_kept_the_answer_from_being_defined_leads(score, fault, earlier):
    source, number, error = FAULTS[fault]
    result = score(with_cells(Draft(CUT).write("replay", source), earlier))
    (task,) = result.tasks
    headline, line, cause, _ = task.text.split("\n")
    assert headline.endswith(f"has an error on line {number}")
    assert line.strip() == source.split("\n")[number - 1].strip()
    assert cause.strip().startswith(error)
    assert (task.state, task.misconception, flags(result)) == ("not_defined", None, [])
    assert task.step.startswith("Mend that line")


LOADS = [
    "from my_tools import pieces",
    "from my_tools import *",
    "%run my_tools.py",
    "%run -i my_tools",
]
BROKEN_FILES = {
    "(my_tools.py, line 3)": "\n\ndef pieces()",
    "ZeroDivisionError": f"1 / 0\n{HELPER}",
}


def with_tools(draft, source):
    return draft, {f"{CUT}.ipynb": draft.data, "my_tools.py": source.encode()}


@pytest.mark.parametrize("error", BROKEN_FILES)
@pytest.mark.parametrize("own_cell", [False, True], ids=["above the answer", "in an extra cell"])
@pytest.mark.parametrize("line", LOADS)
def test_an_error_in_an_own_file_leads_however_it_is_loaded(score, line, own_cell, error):
    draft = with_cells(needs_helper(), line) if own_cell else needs_helper(line)
    (task,) = score(*with_tools(draft, BROKEN_FILES[error])).tasks
    headline, shown, cause, _ = task.text.split("\n")
    assert headline.endswith("has an error on line 1")
    assert (shown.strip(), error in cause, task.misconception) == (line, True, None)


def test_a_cell_goes_on_after_an_error_in_a_file_that_it_runs(score):
    right, wrong = solved(CUT), Draft(CUT).write("replay", WRONG_REPLAY)
    result = score(*with_tools(right.prepend("replay", "%run my_tools.py"), "def ("))
    assert (result.points, flags(result)) == (10, [])
    (task,) = score(*with_tools(wrong.prepend("replay", "%run my_tools.py"), "def (")).tasks
    assert (task.state, task.misconception.partition(".")[0]) == ("failed", "replay")


def test_what_a_file_lacks_is_flagged_when_the_file_is_run(score):
    result = score(*with_tools(needs_helper("%run my_tools.py"), f"open('size.txt')\n{HELPER}"))
    assert ("size.txt" in flags(result)[0].text, result.tasks[0].misconception) == (True, None)


@pytest.mark.parametrize(
    "cell", [HELPER.replace("):", ")"), "x = = 1\nfrom os import sep as pieces"]
)
def test_an_error_in_a_helpers_cell_leads_and_is_no_spelling_mistake(score, cell):
    (task,) = score(with_cells(needs_helper(), cell)).tasks
    assert task.text.startswith("✗ replay: a cell that your answer needs has an error on line 1")
    assert (task.misconception, "`pieces`" in task.text) == (None, True)


def test_an_error_that_the_answer_does_not_depend_on_leaves_its_diagnosis(score):
    draft = Draft(CUT).write("replay", f"{WRONG_REPLAY}prnit(1)")
    (task,) = score(with_cells(draft, NO_COLON)).tasks
    assert (task.misconception.partition(".")[0], task.step) == ("replay", "")
    assert "also has an error on line 4" in task.text


def test_a_pass_that_was_saved_and_cannot_be_repeated_is_flagged(score):
    draft = needs_helper()  # Its helper's cell was run, and then deleted.
    assert flags(score(draft)) == []
    draft.cell("replay_check")["outputs"] = [{"data": {MIME: {"task": "replay", "passed": True}}}]
    (flag,) = flags(score(draft))
    assert "replay passed when the notebook was saved" in flag.text


@pytest.mark.parametrize(
    "cells",
    [
        ["hoard = bytearray(2 * 2**30)"],
        ["hoard = []\nfor _ in range(2000):\n    hoard.append(bytes(2**20))"],
        ["hoard = []\nwhile True:\n    hoard.append([0] * 100)"],
        ["hoard = []\ntry:\n    while True: hoard.append(bytes(10**5))\nexcept MemoryError: pass"],
        [f"hoard{n} = bytes(500 * 2**20)" for n in range(4)],
    ],
)
def test_an_extra_cell_that_takes_the_memory_is_left_out_and_costs_nothing(score, cells):
    result = score(with_cells(solved(GATE), *cells))
    assert (result.points, said(result)) == (
        25,
        "an extra cell used more than 1024 MB, and was left out",
    )


def test_after_slow_extra_cells_a_helper_still_runs_and_the_rest_are_noted(score, monkeypatch):
    monkeypatch.setattr(limits, "NOTEBOOK_CLOCK_FACTOR", 1)
    slow = [f"import time; time.sleep(1.1)  # {n}" for n in range(3)]
    result = score(with_cells(needs_helper(), *slow, "x = 1", HELPER), seconds=4)
    assert (result.points, flags(result)) == (10, [])
    assert "extra cells took too long" in said(result)
    unseen = "globals()['pieces'] = lambda text, size: []"
    (flag,) = flags(score(with_cells(needs_helper(), *slow, unseen), seconds=4))
    assert "no time to run" in flag.text


def test_pausing_the_grader_is_no_endless_loop(score, monkeypatch):
    looks = itertools.count()
    paused_twice = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600 * (next(looks) // 5))
    monkeypatch.setattr(execute, "time", paused_twice)
    result = score(solved(GATE))
    assert (result.points, said(result)) == (25, "")
    assert next(looks) > 10


def test_pictures_and_long_text_in_markdown_change_no_mark(score):
    picture = base64.b64encode(os.urandom(400_000)).decode()
    draft = solved(CUT).insert("word " * 200_000, after="replay", kind="markdown")
    draft.insert(f"Look: ![](data:image/png;base64,{picture})", after="replay", kind="markdown")
    result = score(draft)
    assert (result.points, said(result)) == (10, "")
    assert "Look: ![](data:image/png;base64,...)" in [cell.source for cell in result.cells]
    assert sum(len(cell.source) for cell in result.cells) < 1.1 * NOTEBOOK_CHARACTERS


@pytest.mark.parametrize(("failures", "points"), [(steps.TRIES - 1, 10), (steps.TRIES, 0)])
def test_a_kernel_that_will_not_start_is_tried_again_and_then_flagged(
    score, monkeypatch, failures, points
):
    answers, tries = execute.Connection.answers, itertools.count()
    monkeypatch.setattr(
        execute.Connection, "answers", lambda k: next(tries) >= failures and answers(k)
    )
    result = score(solved(CUT))
    assert (result.points, bool(result.fingerprint)) == (points, bool(points))
    assert ["a kernel did not start" in each.text for each in flags(result)] == [True] * (
        not points
    )


def test_a_copy_of_the_solutions_is_noted_and_keeps_its_marks(score):
    result = score(Draft(CUT, "solutions"))
    assert (result.points, flags(result)) == (10, [])
    assert "a copy from solutions/" in said(result)


def test_what_an_answer_needs_is_followed_through_cells_and_decorators():
    cells = ["import a, b\nc = a.x\nd = b.x", "%time\n@c\ndef e(f):\n    return g(f)", "def g(("]
    assert needed_by("e", cells) == {"e", "c", "a", "g"}
