"""A student in JupyterLab, in a real browser."""

import json
from itertools import cycle

from harness.notebook.answers import solution_source
from harness.notebook.outline import CHECKED_TASK, GRADED
from harness.system.text import parsed
from harness.views.picture import NOT_LIVE
from tests.processes import wait_for

PATIENCE = 120_000


def expect(locator):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE)
    return expect(locator)


def sees(cell, *texts):
    """Hidden text does not count."""
    cell.scroll_into_view_if_needed()
    for text in texts:
        expect(cell).to_contain_text(text, use_inner_text=True)


def types_in_a_terminal(page, line):
    page.get_by_role("menuitem", name="File", exact=True).click()
    page.locator(".lm-Menu").get_by_text("New", exact=True).click()
    with page.expect_websocket(lambda socket: "terminals" in socket.url) as opened:
        page.locator(".lm-Menu [data-command='terminal:create-new']").click()
    opened.value.wait_for_event("framereceived", lambda frame: "stdout" in frame)
    page.locator(".xterm-screen").click()
    page.keyboard.type(f"{line}\n")


def unfolds_help(page, check, answer):
    """Open every step of a failed check's help, from the keyboard alone."""
    steps = check.locator("summary")
    expect(steps.first).to_be_visible()
    check.locator(".jp-InputPrompt").click()
    for step, key in zip(steps.all(), cycle(["Enter", "Space"])):
        assert answer not in check.inner_text()
        for _ in range(20):
            if step.evaluate("step => step == document.activeElement"):
                break
            page.keyboard.press("Tab")
        page.keyboard.press(key)
    sees(check, answer)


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
        # JupyterLab drops a run until the kernel is there, and its toolbar says "idle" before that.
        status_bar = self.page.locator("#jp-main-statusbar")
        expect(status_bar).to_contain_text(notebook.path.name)
        expect(status_bar).to_contain_text("Python 3 (workshop) | Idle")

    def saved(self):
        """Jupyter saves in place, so a read can meet half a file."""
        path = self.lab.folder / self.notebook.path
        return wait_for(lambda: parsed(path.read_bytes()))["cells"]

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
        self.last_check.get_by_role("link", name="notebook").click()
        self.arrives_at(GRADED[GRADED.index(self.notebook) + 1])

    def opens(self, notebook):
        self.page.locator(".jp-DirListing-item", has_text=notebook.path.name).dblclick()
        self.arrives_at(notebook)

    def downloads(self, name):
        self.page.locator(".jp-DirListing-item", has_text=name).click(button="right")
        with self.page.expect_download() as download:
            self.page.locator(".lm-Menu").get_by_text("Download", exact=True).click()
        return download.value.path()

    def pictures(self, *, live):
        """Count the pictures that have controls. Each must show once, and with no error."""
        names = [cell["id"] for cell in self.saved() if "widget-view" in json.dumps(cell)]
        names = [name for name in names if name not in CHECKED_TASK]  # Theirs is the progress.
        for cell in map(self.cell, names):
            cell.scroll_into_view_if_needed()
            expect(cell.locator(".hs-view.jupyter-widgets:visible")).to_have_count(int(live))
            expect(cell.locator(".hs-view:visible")).to_have_count(1)
            expect(cell.get_by_text(NOT_LIVE)).to_be_visible(visible=not live)
            assert "widget" not in cell.inner_text()
        return len(names)
