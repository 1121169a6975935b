"""The browser edition, built for real, served under a sub-path and used in Chromium.

The first run on a machine downloads the pinned packages.
"""

import csv
import json
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

import pytest

from harness.course.site.build import build_site
from harness.lessons.answers import solution_source
from harness.lessons.checking.report import MIME
from harness.lessons.outline import GRADED, LIVE_CELL, NOTEBOOKS, material

pytestmark = pytest.mark.slow
PATIENCE = 240_000
NOTEBOOK = "jupyterapp.shell.currentWidget"
TAKE_HOME = """
from harness.testing import assert_safe_to_stop_async, stop_report
ASK = {"model": "m", "messages": [], "stream": True}
rows = []

def save(client):
    chunks = client.chat.completions.create(**ASK)
    rows.append("".join(chunk.choices[0].delta.content or "" for chunk in chunks))

async def saves_when_cancelled(client):
    try:
        chunks = [chunk async for chunk in await client.chat.completions.create(**ASK)]
    except BaseException as error:
        return None if isinstance(error, Exception) else "half"
    return "whole" if chunks[-1].choices[0].finish_reason == "stop" else None

try:
    await assert_safe_to_stop_async(saves_when_cancelled, "a", in_process=True)
except AssertionError as failure:
    print(failure)
stop_report(save, "Pay 1250", observe=lambda: rows, in_process=True, timeout=60)
"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    www = tmp_path_factory.mktemp("www")
    out = www / "my class" / "café"
    assert build_site(out) == 0
    config = json.loads((out / "jupyter-lite.json").read_bytes())
    config["jupyter-config-data"]["exposeAppInBrowser"] = True
    # A save that overlaps an autosave takes it for another tab's, and opens a dialog.
    overrides = config["jupyter-config-data"]["settingsOverrides"]
    overrides["@jupyterlab/docmanager-extension:plugin"]["autosave"] = False
    (out / "jupyter-lite.json").write_text(json.dumps(config), encoding="utf-8")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=www)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/my%20class/caf%C3%A9/"
        server.shutdown()


@pytest.fixture
def page(browser, site):
    # Tall, because JupyterLab draws only the cells that are in view.
    context = browser.new_context(viewport={"width": 1280, "height": 4000})
    context.set_default_timeout(PATIENCE)
    asked = []
    context.on("request", lambda request: asked.append(request.url))
    page = context.new_page()
    page.goto(site)
    page.get_by_role("link", name=GRADED[0].title).wait_for()
    yield page
    context.close()
    assert any("half_sentence" in url for url in asked), "the kernel's requests were not seen"
    here = (urljoin(site, "/"), "blob:", "data:")
    assert [url for url in asked if not url.startswith(here)] == []


def shows(locator, text):
    from playwright.sync_api import expect

    expect(locator).to_contain_text(text, timeout=PATIENCE)


def settle(page, promise):
    """Wait for a promise in the page. Playwright sets no time limit on a script, so we do."""
    limit = f"setTimeout(() => reject(new Error('did not finish')), {PATIENCE})"
    page.evaluate(
        f"new Promise((resolve, reject) => {{ {limit}; {promise}.then(() => resolve(), reject) }})"
    )


def command(page, name, **args):
    settle(page, f"jupyterapp.commands.execute({json.dumps(name)}, {json.dumps(args)})")


def run_all(page, notebook):
    """Run the cells as soon as the notebook is open, while Python may still be starting."""
    page.wait_for_function(
        f"p => {NOTEBOOK}.context?.path == p && !!{NOTEBOOK}.sessionContext.session?.kernel",
        arg=notebook.path.as_posix(),
    )
    command(page, "notebook:run-all-cells")
    cells = page.evaluate(f"{NOTEBOOK}.model.toJSON().cells")
    return {cell["id"]: cell["outputs"] for cell in cells if cell["cell_type"] == "code"}


def verdicts(outputs):
    return [out["data"][MIME]["state"] for out in outputs if MIME in out.get("data", {})]


def test_every_solution_passes_its_checks(page):
    for notebook in NOTEBOOKS:
        content = json.loads((material("solutions") / notebook.path).read_bytes())
        for cell in content["cells"]:
            if cell["id"] == LIVE_CELL:  # Name an endpoint, to see that it is not called.
                source = "".join(cell["source"]).replace('URL = ""', 'URL = "http://127.0.0.1:9"')
                cell["source"] = source.replace('MODEL = ""', 'MODEL = "any"')
        path = notebook.path.as_posix()
        model = json.dumps({"type": "notebook", "format": "json", "content": content})
        settle(page, f"jupyterapp.serviceManager.contents.save({json.dumps(path)}, {model})")
        command(page, "docmanager:open", path=path)
        outputs = run_all(page, notebook)
        faults = [
            out
            for cell in outputs.values()
            for out in cell
            if out["output_type"] == "error" or out.get("name") == "stderr"
        ]
        assert faults == [], path
        for task in notebook.tasks:
            assert set(verdicts(outputs[task.check_id])) == {"passed"}, task.id
        if LIVE_CELL in outputs:
            said = "".join("".join(out.get("text", "")) for out in outputs[LIVE_CELL])
            assert "browser edition makes no live calls. Using the recording" in said
        settle(page, f"{NOTEBOOK}.context.save()")
        settle(page, f"{NOTEBOOK}.sessionContext.shutdown()")


def test_a_student_fails_takes_a_hint_passes_downloads_and_is_graded(page, tmp_path):
    notebook = GRADED[0]
    (task,) = notebook.tasks
    page.get_by_role("link", name=notebook.title).click()
    assert verdicts(run_all(page, notebook)[task.check_id]) == ["not_attempted"]

    def write(cell_id, source):
        cell = f"{NOTEBOOK}.content.widgets.find(cell => cell.model.id == id)"
        page.evaluate(
            f"([id, text]) => {cell}.model.sharedModel.setSource(text)", [cell_id, source]
        )

    write(task.id, solution_source(task))
    assert verdicts(run_all(page, notebook)[task.check_id]) == ["passed"]
    page.locator(".hs-choice button").first.click()
    shows(page.locator(".hs-answered"), "You chose A")
    cuts = page.locator(".hs-view", has=page.get_by_role("slider")).first
    cuts.get_by_role("slider", name="Cut the stream at").press("Home")
    shows(cuts, "Cut 0:")

    command(page, "docmanager:save")
    page.get_by_role("menuitem", name="File", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Download", exact=True).click()
    download.value.save_as(tmp_path / "in" / "ada" / download.value.suggested_filename)

    scratch = page.evaluate(f"{NOTEBOOK}.content.widgets.findLast(c => c.outputArea).model.id")
    write(
        scratch,
        f"hint({task.id!r}); show_solution({task.id!r})\n"
        "import harness.guards, harness.jobs, jsonschema\n"
        "assert not jsonschema.Draft202012Validator({'type': 'integer'}).is_valid('1')\n"
        "from harness import StreamGate\n"
        "from harness.views import stop_button\n"
        "stop_button(StreamGate)",
    )
    assert "Hint 1 of" in json.dumps(run_all(page, notebook)[scratch])
    stop = page.locator(".hs-view", has_text="Stop button")
    stop.get_by_role("button", name="Start", exact=True).click()
    shows(stop, "Database: 1 row")

    write(scratch, TAKE_HOME)
    run_all(page, notebook)
    swept = page.locator(".jp-OutputArea", has_text="stops, and can commit")
    shows(swept, "can commit ['Pay 125']")
    shows(swept, "not safe to stop at cancel@")

    grade = ["grade", tmp_path / "in", "--out", tmp_path / "out"]
    subprocess.run([sys.executable, "-m", "harness", *grade], check=True, timeout=600)
    with (tmp_path / "out" / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert float(row[notebook.stem]) == task.points
    assert notebook.stem not in row["notes"]  # Nothing in it had to be repaired.
