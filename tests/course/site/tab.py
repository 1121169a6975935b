"""One browser tab with the browser edition in it, and what a student does there."""

import json
import re

from harness.notebook.ipynb import MIME

PATIENCE = 240_000
NOTEBOOK = "jupyterapp.shell.currentWidget"
CONTENTS = "jupyterapp.serviceManager.contents"


def shows(locator, text):
    from playwright.sync_api import expect

    expect(locator).to_contain_text(text, use_inner_text=True, timeout=PATIENCE)


def verdicts(outputs):
    return [out["data"][MIME]["state"] for out in outputs if MIME in out.get("data", {})]


def text_of(outputs):
    """All that a cell printed, or displayed as text."""
    parts = (out.get("text") or out.get("data", {}).get("text/plain", "") for out in outputs)
    return "".join("".join(part) for part in parts)


class Tab:
    def __init__(self, context, url):
        self.page = context.new_page()
        self.page.goto(url)
        self.until("window.jupyterapp")
        self.settle("jupyterapp.restored")
        self.dialog = self.page.locator(".jp-Dialog")

    def until(self, condition):
        self.page.wait_for_function(f"() => !!({condition})", polling=100)

    def settle(self, promise):
        """Wait for a promise in the page. Playwright sets no time limit on a script, so we do."""
        limit = f"setTimeout(() => reject(new Error('did not finish')), {PATIENCE})"
        done = f"{promise}.then(() => resolve(), reject)"
        self.page.evaluate(f"new Promise((resolve, reject) => {{ {limit}; {done} }})")

    def command(self, name, **args):
        self.settle(f"jupyterapp.commands.execute({json.dumps(name)}, {json.dumps(args)})")

    def menu(self, title, item):
        self.page.get_by_role("menuitem", name=title, exact=True).click()
        self.page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    def answer(self, button):
        self.dialog.get_by_role("button").filter(has_text=button).click()
        self.dialog.wait_for(state="detached")

    def choose(self, item, button, typed=None):
        """Choose from the Workshop menu, and accept its question."""
        self.menu("Workshop", item)
        if typed:
            self.dialog.locator("input").fill(typed)
        self.dialog.get_by_role("button").filter(has_text=button).click()

    def is_told(self, words):
        shows(self.dialog, words)
        self.answer(re.compile("Ok|Close"))

    def store(self, path, notebook):
        file = json.dumps({"type": "notebook", "format": "json", "content": notebook})
        self.settle(f"{CONTENTS}.save({json.dumps(path)}, {file})")

    def stored(self, path):
        """The source of each cell in the browser's storage, by its id."""
        file = self.page.evaluate(f"path => {CONTENTS}.get(path, {{content: true}})", path)
        return {cell["id"]: "".join(cell["source"]) for cell in file["content"]["cells"]}

    def eventually(self, condition):
        for _ in range(PATIENCE // 250):
            if condition():
                return
            self.page.wait_for_timeout(250)
        raise AssertionError("it never happened")

    def autosaves(self, path, *texts):
        """Wait until the stored file holds these."""
        how = "{content: true, ...path.endsWith('.json') && {type: 'file', format: 'text'}}"
        read = f"path => {CONTENTS}.get(path, {how}).then(JSON.stringify)"
        self.eventually(lambda: all(text in self.page.evaluate(read, path) for text in texts))

    def files(self):
        folder = self.page.evaluate(f"{CONTENTS}.get('', {{content: true}})")
        return {file["name"] for file in folder["content"]}

    def open(self, path):
        self.command("docmanager:open", path=path)
        self.opened(path)

    def opened(self, path):
        """Wait until cells can be run. Python may still be starting."""
        self.until(
            f"{NOTEBOOK}?.context?.path == {json.dumps(path)}"
            f" && {NOTEBOOK}.sessionContext.session?.kernel"
        )

    def start_page_shows(self, *texts):
        self.command("docmanager:open", path="START_HERE.md")
        for text in texts:
            shows(self.page.locator(".jp-MarkdownViewer table").first, text)

    def close_notebook(self):
        self.settle(f"{NOTEBOOK}.sessionContext.shutdown()")
        self.settle(f"{NOTEBOOK}.context.save()")
        self.page.evaluate(f"{NOTEBOOK}.dispose()")

    def cell(self, cell):
        """A script for the cell with this id."""
        return f"{NOTEBOOK}.content.widgets.find(cell => cell.model.id == {json.dumps(cell)})"

    def source(self, cell):
        return self.page.evaluate(f"{self.cell(cell)}.model.sharedModel.getSource()")

    def write(self, cell, source):
        self.page.evaluate(f"text => {self.cell(cell)}.model.sharedModel.setSource(text)", source)

    def select(self, cell):
        book = f"{NOTEBOOK}.content"
        self.page.evaluate(f"{book}.activeCellIndex = {book}.widgets.indexOf({self.cell(cell)})")

    def start(self, cell, source):
        """Run a cell, and do not wait for it to end."""
        self.write(cell, source)
        self.select(cell)
        self.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")

    def run(self, cell, source=None):
        if source is not None:
            self.write(cell, source)
        self.select(cell)
        self.command("notebook:run-cell")
        return self.outputs()[cell]

    def run_all(self):
        self.command("notebook:run-all-cells")
        return self.outputs()

    def outputs(self):
        cells = json.loads(self.page.evaluate(f"JSON.stringify({NOTEBOOK}.model.toJSON().cells)"))
        return {cell["id"]: cell["outputs"] for cell in cells if cell["cell_type"] == "code"}
