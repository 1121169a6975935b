"""A cell that is run too early says what it needs. A real mistake keeps its traceback."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from harness.course.server import SETTINGS
from harness.lessons.props.transfers import TRANSFER
from harness.notebook.outline import NOTEBOOKS, TASKS, material
from harness.views import collision, cut_map, save_map, stop_button, window_map
from tests.grading.notebooks import ABORT, FOOL, answer, solved
from tests.views.students import MIXED

RELEASED = Path(__file__).parents[1] / "promises" / "6447199" / "work"
FILES = {f"new-{each.stem}": material("notebooks") / each.path for each in NOTEBOOKS} | {
    f"released-{path.stem}": path for path in sorted(RELEASED.rglob("*.ipynb"))
}
STUBS = """
class OnceGate:
    def __init__(self, required): pass
    def feed(self, piece): raise NotImplementedError
def save(pieces, db): raise NotImplementedError
def replay(payload, cut_at): raise NotImplementedError
def screen_text(pieces, flagged, window):
    yield ""
    raise NotImplementedError
def mine(pieces, db): raise NotImplementedError
"""
PICTURES = [
    ("commit_once", lambda s: cut_map(TRANSFER, gate=s["OnceGate"])),
    ("commit_once", lambda s: stop_button(s["OnceGate"])),
    ("commit_once", lambda s: collision(MIXED, gate=s["OnceGate"])),
    ("save", lambda s: save_map(s["save"], TRANSFER)),
    ("replay", lambda s: save_map(print, TRANSFER, replay=s["replay"])),
    ("window", lambda s: window_map(s["screen_text"], ["bad"], "bad", [1, 2])),
]


@pytest.fixture
def stubs():
    scope = {"__name__": "__main__"}
    exec(STUBS, scope)
    return scope


@pytest.mark.parametrize(("task", "draw"), PICTURES)
def test_a_picture_of_a_skipped_task_names_it(task, draw, stubs):
    picture = draw(stubs)
    assert str(picture).startswith(f'This cell needs the task "{task}"')
    assert "\n" not in str(picture)
    assert "This cell needs" in picture.html


def test_a_picture_of_a_students_own_unfinished_function_shows_its_crashes(stubs):
    assert "! 33 crashed" in str(save_map(stubs["mine"], TRANSFER))


def test_outside_ipython_it_does_nothing(root):
    script = (
        "import sys; from harness.views import guidance; guidance.install()\n"
        "assert 'IPython' not in sys.modules and sys.excepthook is sys.__excepthook__"
    )
    subprocess.run([sys.executable, "-c", script], cwd=root, check=True)


class Kernel:
    """A real kernel, started from the workshop's own kernel spec."""

    def __init__(self, client, folder):
        self.client, self.folder = client, folder

    def open(self, notebook):
        """Save the notebook beside the kernel, forget every name, and give its code cells."""
        nbformat.write(notebook, self.folder / "mine.ipynb")
        self.forget()
        return {cell.id: cell.source for cell in notebook.cells if cell.cell_type == "code"}

    def forget(self):
        assert self.run(FORGET) == ("ok", "")

    def run(self, source):
        """The name of the cell's error or "ok", and all that the cell showed."""
        shown = []

        def note(message):
            content = message["content"]
            shown.extend(content.get("traceback", [content.get("text", "")]))
            shown.append(content.get("data", {}).get("text/plain", ""))

        reply = self.client.execute_interactive(
            source, output_hook=note, timeout=120, stop_on_error=False
        )
        return reply["content"].get("ename", "ok"), re.sub(r"\x1b\[[\d;]*m", "", "".join(shown))


FORGET = """
def _forget(shell=get_ipython()):
    for name in [name for name in shell.user_ns if name not in shell.user_ns_hidden]:
        del shell.user_ns[name]
    shell.user_ns["_ih"][:] = [""]
_forget()
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory, root):
    folder = tmp_path_factory.mktemp("work")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(SETTINGS))
        env = {**os.environ, "PYTHONPATH": str(root)}
        manager, client = start_new_kernel(kernel_name="python3", cwd=str(folder), env=env)
    yield Kernel(client, folder)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def starter(name):
    """A notebook as it was handed out. The stored copies of the released ones have answers."""
    notebook = nbformat.read(FILES[name], as_version=4)
    for cell in notebook.cells:
        if cell.id in TASKS and name.startswith("released"):
            tree = ast.parse(cell.source)
            for node in ast.walk(tree):
                if isinstance(node, ast.FunctionDef) and node.name != "__init__":
                    node.body = ast.parse("raise NotImplementedError").body
            cell.source = ast.unparse(tree)
    return notebook


def assert_plain(cell_id, error, shown):
    if error not in ("ok", "CheckFailed"):
        assert "This cell needs" in shown, (cell_id, shown)
    assert "Traceback" not in shown, (cell_id, shown)
    assert not re.search(r"! [1-9]\d* crashed|! crashed|NotImplementedError\n", shown), cell_id
    if re.search(r"not committed: \n|is not defined", shown):  # The cell caught the error itself.
        assert "This cell needs" in shown, (cell_id, shown)


@pytest.mark.slow
def test_the_kernel_spec_guides_before_anything_is_imported(kernel):
    error, shown = kernel.run('hint("gate")')
    assert error == "NameError"
    assert shown.startswith("This cell needs `hint`.\nPython forgets")
    assert "Run All Above" in shown


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_any_cell_may_be_run_first(name, kernel):
    for cell_id, source in kernel.open(starter(name)).items():
        kernel.forget()
        assert_plain(cell_id, *kernel.run(source))


@pytest.mark.slow
@pytest.mark.parametrize("tasks_are_run", [True, False])
@pytest.mark.parametrize("name", FILES)
def test_every_task_may_be_skipped(name, tasks_are_run, kernel):
    for cell_id, source in kernel.open(starter(name)).items():
        if not cell_id.endswith("_check") and (tasks_are_run or cell_id not in TASKS):
            error, shown = kernel.run(source)
            assert_plain(cell_id, error, shown)
            assert "restarts" not in shown


@pytest.mark.slow
def test_the_advice_names_the_task_or_the_cell(kernel):
    cells = kernel.open(starter("released-truncated_but_valid"))
    kernel.run(cells["setup"])
    assert kernel.run(cells["t-silent"])[1].startswith('This cell needs the task "proof": `prov')
    assert "that begins `capped = load_rec" in kernel.run(cells["t-reason"])[1]
    kernel.run(cells["proof"])
    error, shown = kernel.run(cells["t-silent"])
    assert error == "NotImplementedError"
    assert "`proven_rows` still has the line" in shown


@pytest.mark.slow
@pytest.mark.parametrize(
    "mistake",
    [
        "print(totl)",
        "json.loads('1')",  # Other notebooks import it, but not this one.
        "retry([], None)",  # a task of another notebook
        "def replay(): return db\nreplay()",  # A cell above defines `db`, but not for this.
        "def replay():\n    hint += 1\nreplay()",
        "def mine(): raise NotImplementedError\nmine()",
        "def replay(): raise NotImplementedError('bytes')\nreplay()",
        "1 / 0",
    ],
)
def test_a_students_own_mistake_keeps_its_traceback(mistake, kernel):
    kernel.run(kernel.open(starter("released-01_cut_the_stream"))["setup"])
    error, shown = kernel.run(mistake)
    assert error != "ok"
    assert shown.count("Traceback") == 1
    assert "----> " in shown
    assert "This cell needs" not in shown
    assert "interactiveshell" not in shown


@pytest.mark.slow
@pytest.mark.parametrize(("course", "cell_id"), [("3", "03-broken"), ("2", "03-fool-map")])
@pytest.mark.shipped_course
def test_our_cell_says_that_a_wrong_answer_broke_it(course, cell_id, kernel):
    cells = kernel.open(nbformat.reads(solved(FOOL, course).data.decode(), as_version=4))
    for source in (cells["setup"], answer("sweep"), "def fool(): return 12500"):
        kernel.run(source)
    error, shown = kernel.run(cells[cell_id])
    assert (error, "Traceback" in shown) == ("TypeError", False)
    assert shown.startswith('This cell needs the task "fool", whose check fails.\nNot a string.')
    assert "Traceback" in kernel.run("len(fool())")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("hint(retry)", "Hint 1 of 3"),
        ('hint("OnceGate")', "Hint 1 of 3"),
        ("check(retry)", "retry: not attempted"),
        ("hint(commit_once)", 'in quotes: `hint("commit_once")`'),
        ('show_solution("abort")', "'abort' is not a task"),
    ],
)
def test_asking_for_help_never_gives_a_traceback(call, said, kernel):
    cells = kernel.open(starter(f"new-{ABORT}"))
    kernel.run(cells["setup"])
    kernel.run(cells["retry"])
    _, shown = kernel.run(call)
    assert said in shown
    assert "Traceback" not in shown


@pytest.mark.slow
@pytest.mark.parametrize("is_saved", [True, False])
def test_a_lost_setup_cell_is_given_back(is_saved, kernel):
    notebook = starter("new-01_cut_the_stream")
    setup = next(cell for cell in notebook.cells if cell.id == "setup")
    if is_saved:
        notebook.cells.remove(setup)
    cells = kernel.open(notebook)
    if not is_saved:  # Nothing shows it yet, so the usual advice comes first.
        assert "Run All Above" in kernel.run(cells["01-predict"])[1]
    _, pasted = kernel.run(cells["01-predict"])[1].split("run it:\n\n")
    assert pasted == setup.source


@pytest.mark.slow
def test_the_stop_button_plays_the_class_as_it_is_now(kernel):
    cells = kernel.open(starter(f"new-{ABORT}"))
    right = answer("commit_once")
    kernel.run(cells["setup"])
    kernel.run(right.replace("self.aborted = True", "pass"))
    kernel.run("box = stop_button(OnceGate).widget(); start, stop = box.children[1].children")
    story = "print(box.children[3].value)"
    assert "✗ Stop was pressed" in kernel.run(f"start.click(); stop.click(); {story}")[1]
    kernel.run(right)
    assert "✗" not in kernel.run(story)[1]
    assert "✓ Stopped" in kernel.run(f"start.click(); stop.click(); {story}")[1]
