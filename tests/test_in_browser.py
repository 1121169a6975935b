"""The whole workshop in Chromium, from the README's command, with a stop in the middle."""

import json
import subprocess

import pytest

from harness.lessons.answers import solution_source
from harness.lessons.outline import GRADED
from harness.views.picture import NOT_LIVE
from tests.course.lab_server import BARE_PYTHON, checkout, workshop
from tests.processes import send, wait_for

pytestmark = pytest.mark.slow

PATIENCE = 120_000
WRONG = (
    "def replay(payload, cut_at, size=5):\n"
    "    return [payload[i:i + size] for i in range(0, cut_at, size)]"
)


def expect(locator):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE)
    return expect(locator)


def sees(cell, *texts):
    """Hidden text does not count."""
    cell.scroll_into_view_if_needed()
    for text in texts:
        expect(cell).to_contain_text(text, use_inner_text=True)


class Student:
    """Uses only the mouse and the keyboard."""

    def __init__(self, browser, lab):
        self.lab = lab
        self.page = browser.new_page(viewport={"width": 1280, "height": 1400})
        self.page.set_default_timeout(PATIENCE)
        self.page.goto(lab.url)
        self.arrives_at(GRADED[0])

    def arrives_at(self, notebook):
        self.notebook = notebook
        tab = self.page.locator(".lm-DockPanel-tabBar .jp-mod-current")
        expect(tab).to_have_text(notebook.path.name)
        self.panel = self.page.locator(f"#{tab.get_attribute('data-id')}")
        expect(self.panel.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute(
            "data-status", "idle"
        )

    def saved(self):
        return json.loads((self.lab.folder / self.notebook.path).read_bytes())["cells"]

    def cell(self, name):
        index = [cell["id"] for cell in self.saved()].index(name)
        return self.panel.locator(".jp-Cell").nth(index)

    @property
    def prediction(self):
        return self.cell(f"{self.notebook.stem[:2]}-predict")

    @property
    def last_check(self):
        return self.cell(self.notebook.tasks[-1].check_id)

    def menu(self, title, command):
        self.page.get_by_role("menuitem", name=title, exact=True).click()
        self.page.locator(f".lm-Menu [data-command='{command}']").click()

    def run(self, cell):
        cell.locator(".jp-InputPrompt").click()
        self.page.keyboard.press("ControlOrMeta+Enter")

    def run_all(self):
        self.menu("Run", "runmenu:run-all")
        expect(self.panel.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)

    def write(self, task, source):
        self.cell(task).scroll_into_view_if_needed()
        self.cell(task).locator(".cm-content").click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(source)

    def solves(self, points):
        """Answer every task and the prediction. `points` is the course's total after that."""
        for task in self.notebook.tasks:
            self.write(task.id, solution_source(task))
        self.run_all()
        sees(self.last_check, f" {points} of 100 points")
        self.prediction.scroll_into_view_if_needed()
        self.prediction.locator(".hs-choice button").first.click()
        sees(self.prediction, "You chose A")

    def saves(self, *texts):
        def is_saved():
            self.page.keyboard.press("ControlOrMeta+s")
            self.page.wait_for_timeout(1000)
            return all(text in json.dumps(self.saved()) for text in ("You chose A", *texts))

        wait_for(is_saved)

    def follows_the_link(self):
        self.last_check.scroll_into_view_if_needed()
        self.last_check.get_by_role("link").click()
        self.arrives_at(GRADED[GRADED.index(self.notebook) + 1])

    def pictures(self, *, live):
        """Count the pictures that have controls. Each must show once, and with no error."""
        names = [cell["id"] for cell in self.saved() if "widget-view" in json.dumps(cell)]
        for cell in map(self.cell, names):
            cell.scroll_into_view_if_needed()
            expect(cell.locator(".hs-view.jupyter-widgets:visible")).to_have_count(int(live))
            expect(cell.locator(".hs-view:visible")).to_have_count(1)
            expect(cell.get_by_text(NOT_LIVE)).to_be_visible(visible=not live)
            assert "widget" not in cell.inner_text()
        return len(names)


def before_the_break(ada):
    report, picture = ada.cell("replay_check"), ada.cell("01-map")
    ada.run_all()
    sees(report, "replay: not attempted", "0 of 100 points")
    ada.write("replay", WRONG)
    ada.run_all()
    sees(report, "Overshooting the cut", "list(replay('abcde', 1, size=2))", "○ replay")
    expect(ada.panel).not_to_contain_text("Traceback")

    ada.solves(10)
    sees(picture, "Cut 27")
    for cut in (28, 29):
        picture.get_by_role("slider").press("ArrowRight")
        sees(picture, f"Cut {cut}")
    ada.saves("Cut 29: ")
    assert ada.pictures(live=True) == 3

    ada.follows_the_link()
    ada.solves(35)
    ada.saves()


def after_the_break(ada):
    report, picture = ada.cell("replay_check"), ada.cell("01-map")
    assert ada.pictures(live=False) == 3
    sees(ada.prediction, "You chose A", "✓ Right")
    sees(picture, "Cut 29", "('alice', 125)")

    ada.run(report)  # Before any other cell.
    sees(report, "replay: not defined", "Run the cell that defines it")
    sees(report, "35 of 100 points", "1: ✓ replay 2: ✓ gate ✓ save 3: ○ fool")
    ada.run(picture)
    sees(picture, "This cell needs", "Run All Above")
    expect(ada.panel).not_to_contain_text("Traceback")
    ada.run_all()
    expect(picture.get_by_role("slider")).to_be_visible()
    sees(ada.prediction, "You chose A")
    expect(ada.prediction).not_to_contain_text(NOT_LIVE)
    ada.saves("checks pass")

    ada.page.locator(".jp-DirListing-item", has_text=GRADED[1].path.name).dblclick()
    ada.arrives_at(GRADED[1])
    assert ada.pictures(live=False) >= 2
    for points in (60, 85, 100):
        ada.follows_the_link()
        ada.solves(points)
        ada.saves()
        assert ada.pictures(live=True) >= 2
    sees(ada.last_check, "10 of 10 done", "hand them in")


def test_the_whole_workshop_with_a_restart_in_the_middle(browser, tmp_path):
    env = {"JUPYTER_DATA_DIR": str(tmp_path)}  # Where Jupyter notes which notebooks it trusts.
    for part in (before_the_break, after_the_break):
        with workshop(env=env, keep_work=part is after_the_break) as lab:
            ada = Student(browser, lab)
            part(ada)
            ada.page.close()
            send(lab.process, "SIGINT")
            assert lab.process.wait(120) == 0

    def journal():
        return {file.name: file.read_bytes() for file in (lab.folder / ".progress").iterdir()}

    before = journal()
    command = [BARE_PYTHON, "workshop.py", "hand-in", "--student", "ada"]
    said = subprocess.check_output(command, cwd=checkout(), encoding="utf-8", timeout=600)
    assert "Score: 100 / 100" in said
    assert "Packed 5 of 5" in said
    after = journal()
    assert after.pop("folder-id")
    assert after == before
