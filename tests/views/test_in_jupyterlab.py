"""The pictures in real JupyterLab, worked by keyboard alone, and left and come back to."""

import json
import sys
from contextlib import contextmanager, suppress

import nbformat
import psutil
import pytest

from harness.views.picture import NOT_LIVE
from harness.views.prediction import UNSAVED
from tests.lessons.drill.learner import DRAFT, RECORD, Learner
from tests.processes import descendants, jupyter_info, running, wait_for

CELLS = [
    "from harness import StreamGate\n"
    "from harness.lessons.props.transfers import TRANSFER\n"
    "from harness.views import *\n"
    "from harness.views.prediction import Prediction\n"
    "from tests.views.students import *",
    "Prediction(QUESTION)",
    "cut_map(TRANSFER, KEYS, gate=Lenient)",
    "stop_button(StreamGate)",
    "chunk_map(recording(['$x$ <img src=x>', ' $$y$$']))",
]


@contextmanager
def jupyterlab(folder, root, cells):
    """Serve one notebook, and give its address."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "views.ipynb")
    settings = folder / "config/lab/user-settings/@jupyterlab"
    for plugin, values in {
        "notebook-extension/tracker": {"windowingMode": "none"},
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        path = settings / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values), encoding="utf-8")
    homes = {f"JUPYTER_{name.upper()}_DIR": str(folder / name) for name in ("config", "runtime")}
    homes |= {"JUPYTER_DATA_DIR": str(folder / "data"), "IPYTHONDIR": str(folder / "ipython")}
    flags = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
    ]
    command = [sys.executable, "-m", "jupyterlab", *flags]
    env = homes | {"PYTHONPATH": str(root)}
    with running(command, folder / "lab.log", cwd=folder, env=env) as server:
        info = jupyter_info(server, folder / "runtime", 120)
        yield f"{info['url']}lab/tree/views.ipynb?token={info['token']}"
        for process in (*descendants(server), server):  # Asked to stop, it sometimes never does.
            with suppress(psutil.NoSuchProcess):
                process.kill()


def command(page, name):
    page.evaluate(
        "name => { ran = 0; jupyterapp.commands.execute(name).then(() => ran = 1) }", name
    )
    page.wait_for_function("window.ran")  # Unlike a script, this has a time limit.


def visit(page, url):
    page.set_default_timeout(120_000)
    page.goto(url)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )


def run_all(page, url):
    visit(page, url)
    command(page, "notebook:run-all-cells")


@pytest.mark.slow
def test_every_control_has_a_name_and_works_by_keyboard(browser, root, tmp_path):
    from playwright.sync_api import expect

    def shows(view, text):
        expect(view).to_contain_text(text, timeout=60_000)

    with jupyterlab(tmp_path, root, CELLS) as url:
        page = browser.new_page(viewport={"width": 1300, "height": 2000})
        run_all(page, url)
        expect(page.locator(".hs-view.jupyter-widgets")).to_have_count(3, timeout=60_000)
        question, cuts, stop, chunks = (page.locator(".hs-view:visible").nth(n) for n in range(4))
        shows(chunks, "$x$␣<img␣src=x>")  # Run All got past the Stop button.

        expect(question).not_to_contain_text("Lenient parsers do")
        page.get_by_role("button", name="A: Returns half a dict").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        shows(question.get_by_role("status"), "You chose C. The answer is B.")
        shows(question, "Lenient parsers do")

        shows(cuts, "Cut 27: ✗ committed wrong")
        page.get_by_role("slider", name="Cut the stream at").focus()
        page.keyboard.press("ArrowRight")
        shows(cuts.get_by_role("status"), '"amount": 12}')
        page.keyboard.press("End")
        shows(cuts, "Cut 32: ✓ committed whole")
        page.keyboard.press("ArrowDown")
        shows(cuts, "Cut 31:")
        cuts.locator(".hs-cell").nth(3).click()
        shows(cuts, "Cut 3: · refused")

        stop.get_by_role("button", name="Start", exact=True).focus()
        page.keyboard.press("Enter")
        shows(stop, "Database: 1 row")
        page.keyboard.press("Tab")
        page.keyboard.press("Space")
        shows(stop.get_by_role("status"), "Stop came after the commit")
        shows(stop, "Database: 1 row")

        assert page.locator(".hs-view :is(mjx-container, img)").count() == 0
        page.close()


@pytest.mark.slow
def test_a_picture_is_shown_once_whatever_became_of_its_kernel(browser, root, tmp_path):
    from playwright.sync_api import expect

    def shows(*texts, live=0, saved=0):
        """Each text once, and no widget's error. Only what a person can see counts."""
        for text in texts:
            expect(page.get_by_text(text).locator("visible=true")).to_have_count(1, timeout=60_000)
        expect(page.locator(".hs-view.jupyter-widgets:visible")).to_have_count(live, timeout=60_000)
        expect(page.get_by_text(NOT_LIVE).locator("visible=true")).to_have_count(saved)
        assert "widget" not in page.locator(".jp-Notebook").inner_text()

    last = ("You chose C. The answer is B.", "Cut 28: ✗ committed wrong", "Database: 1 row")
    with jupyterlab(tmp_path, root, CELLS) as url:
        page = browser.new_page(viewport={"width": 1300, "height": 2000})
        run_all(page, url)
        shows("Cut 27:", live=3)
        command(page, "docmanager:save")
        assert "Lenient parsers do" not in (tmp_path / "views.ipynb").read_text(encoding="utf-8")

        visit(page, url)  # A reload, with the kernel still running.
        shows("Cut 27:", live=3)
        page.locator(".hs-choice button").last.click()
        shows(last[0], UNSAVED, live=3)

        command(page, "notebook:run-all-cells")
        shows("Choose one to see the answer.", live=3)
        page.locator(".hs-choice button").last.click()
        page.get_by_role("slider").press("ArrowRight")
        page.get_by_role("button", name="Start", exact=True).click()
        shows(*last, live=3)
        expect(page.get_by_text(UNSAVED).locator("visible=true")).to_have_count(0)

        for text in last:  # The kernel sends a still a moment after its widget has changed.
            page.locator(".hs-still").get_by_text(text).first.wait_for(state="attached")
        page.evaluate("void jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        shows(*last, saved=3)
        command(page, "docmanager:save")
        visit(page, url)
        page.get_by_text("model not found").first.wait_for(state="attached")
        shows(*last, saved=3)
        expect(page.locator(".hs-still .hs-cell").nth(28)).to_have_css("outline-style", "solid")

        page.goto("about:blank")
        notebook = nbformat.read(tmp_path / "views.ipynb", as_version=4)
        notebook.metadata.sent = "by a friend"  # Now its signature is wrong, and it is not trusted.
        nbformat.write(notebook, tmp_path / "views.ipynb")
        visit(page, url)
        shows(last[0], "Cut map:", "Stop button:", "Chunk map:", saved=3)
        assert page.locator(".jp-Notebook .hs-saved style").count() == 0
        page.close()


@pytest.mark.slow
def test_a_round_of_the_drill_by_keyboard_outlasts_a_restart(browser, root, tmp_path):
    record = tmp_path / ".progress" / "drill-rounds.json"
    record.parent.mkdir()
    record.write_text(RECORD, encoding="utf-8")
    with jupyterlab(tmp_path, root, ["from harness.classroom import drill\ndrill()"]) as url:
        learner = Learner(page := browser.new_page())
        run_all(page, url)
        learner.breaks_it_and_begins_a_repair()
        wait_for(lambda: DRAFT in record.read_text(encoding="utf-8"))
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        learner.view.wait_for(state="hidden")
        command(page, "notebook:run-all-cells")
        learner.finishes_it()
        page.close()
