"""The browser edition, built for real, served under a sub-path and used with its own settings."""

import csv
import json
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

import pytest

from harness.course.update import update
from harness.notebook.answers import solution_source
from harness.notebook.outline import GRADED, LIVE_CELL, NOTEBOOKS, TASKS, file_of, material
from tests.browsers import launched
from tests.course.lab_student import unfolds_help
from tests.course.site.tab import CONTENTS, NOTEBOOK, PATIENCE, Tab, shows, text_of, verdicts
from tests.lessons.drill.learner import DRAFT, ROUND, Learner
from tests.room.rooms import running_room

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course]
FIRST = GRADED[0].path.as_posix()
TOO_MUCH = "too much for a browser tab"
PRINT_PROGRESS = "from harness.views.progress import TALLY; print(TALLY.box.children[0].value)"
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
def site(built_site):
    config = json.loads((built_site / "jupyter-lite.json").read_bytes())
    config["jupyter-config-data"]["exposeAppInBrowser"] = True  # The only setting that we change.
    (built_site / "jupyter-lite.json").write_text(json.dumps(config), encoding="utf-8")
    handler = partial(Quiet, directory=built_site.parent.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/my%20class/caf%C3%A9/"
        server.shutdown()


@pytest.fixture(params=["chromium", "firefox"])
def new_tab(request, site):
    """Opens the site in another tab of one browser, whose storage starts empty."""
    with launched(request.param) as browser:
        # Tall, because JupyterLab draws only the cells that are in view.
        context = browser.new_context(viewport={"width": 1280, "height": 2600})
        context.set_default_timeout(PATIENCE)
        asked = []
        context.on("request", lambda request: asked.append(request.url))
        yield lambda: Tab(context, site)
    assert any("half-sentence" in url for url in asked), "the page's requests were not seen"
    here = (urljoin(site, "/"), "blob:", "data:")
    assert [url for url in asked if not url.startswith(here)] == []


in_chromium = pytest.mark.parametrize("new_tab", ["chromium"], indirect=True)
in_firefox = pytest.mark.parametrize("new_tab", ["firefox"], indirect=True)


def faults(outputs):
    every = (out for cell in outputs.values() for out in cell)
    return [out for out in every if out["output_type"] == "error" or out.get("name") == "stderr"]


@in_chromium
def test_every_solution_passes_its_checks(new_tab, site):
    """Python is slow to start here, so one kernel runs them all, and forgets its names between."""
    tab, cells = new_tab(), []
    tab.page.set_viewport_size({"width": 800, "height": 400})  # Drawing is slow too.
    for notebook in NOTEBOOKS:
        content = json.loads((material("solutions") / notebook.path).read_bytes())
        tab.store(notebook.path.as_posix(), content)
        for cell in (cell for cell in content["cells"] if cell["cell_type"] == "code"):
            source = "".join(cell["source"])
            if cell["id"] == "setup":
                cell["id"], source = notebook.stem, f"%reset -f\n{source}"
            if cell["id"] == LIVE_CELL:  # Name an endpoint, to see that it is not called.
                source = source.replace('URL = ""', f'URL = "{site}"')
                source = source.replace('MODEL = ""', 'MODEL = "any"')
            cells.append(cell | {"source": source})
    assert "glossary.md" in tab.files()
    tab.store("all.ipynb", content | {"cells": cells})
    tab.open("all.ipynb")
    outputs = tab.run_all()
    assert faults(outputs) == []
    assert TOO_MUCH not in json.dumps(outputs)
    for task in (task for notebook in NOTEBOOKS for task in notebook.with_extras):
        assert set(verdicts(outputs[task.check_id])) == {"passed"}, task.id
    assert "Using your sweep" in text_of(outputs[GRADED[-1].stem])
    assert "browser edition makes no live calls" in text_of(outputs[LIVE_CELL])
    assert "100 of 100 points" in text_of(tab.run(cells[-1]["id"], PRINT_PROGRESS))
    tab.start_page_shows("100 of 100")


def test_a_student_passes_leaves_comes_back_and_is_graded(new_tab, tmp_path):
    notebook, tab = GRADED[0], new_tab()
    (task,) = notebook.tasks
    tab.start_page_shows("0 of 100", f"○ {task.id}")
    tab.page.get_by_role("link", name=notebook.title).click()
    tab.opened(FIRST)
    assert verdicts(tab.run_all()[task.check_id]) == ["not_attempted"]
    check = tab.page.locator(".jp-CodeCell", has=tab.page.locator("summary"))
    check.scroll_into_view_if_needed()
    unfolds_help(tab.page, check, solution_source(task).splitlines()[-1].strip())
    tab.write(task.id, solution_source(task))
    assert verdicts(tab.run_all()[task.check_id]) == ["passed"]
    tab.page.locator(".hs-choice button").first.click()
    shows(tab.page.locator(".hs-view.hs-answered"), "You chose A")
    tab.page.get_by_role("slider", name="Cut the stream at").first.press("Home")
    tab.autosaves(FIRST, "You chose A", "Cut 0:")
    tab.start_page_shows("10 of 100", f"✓ {task.id}")
    tab.page.close()

    tab = new_tab()
    tab.start_page_shows("10 of 100", f"✓ {task.id}")
    tab.open(FIRST)
    book = tab.page.locator(".jp-Notebook")
    tab.until(f"{NOTEBOOK}.sessionContext.session.kernel.status == 'idle'")
    for words in ("You chose A", "Cut 0:", "checks pass", "This is a saved picture"):
        shows(book, words)
    assert "Error displaying widget" not in book.inner_text()
    assert "Loading widget" not in book.inner_text()
    assert "so far" not in book.inner_text()
    (error,) = tab.run("01-map")
    (advice,) = error["traceback"]
    assert "Run All Above" in advice
    tab.run("setup")
    assert "You chose A" in text_of(tab.run("01-predict"))
    assert verdicts(tab.run(task.check_id)) == ["not_defined"]  # Its saved pass is now gone.
    shows(book, "10 of 100 points")
    tab.autosaves(FIRST, "not_defined")
    tab.page.wait_for_timeout(2000)
    tab.start_page_shows("10 of 100")
    tab.open(FIRST)

    tab.command("docmanager:save")
    with tab.page.expect_download() as download:
        tab.menu("File", "Download")
    download.value.save_as(tmp_path / "in" / "ada" / download.value.suggested_filename)
    with tab.page.expect_download() as download:
        tab.choose("Download the Hand-in Zip…", "Download", "Zoë 7")
    tab.is_told("written nothing in 02")
    download.value.save_as(tmp_path / "in" / download.value.suggested_filename)
    grade = ["grade", "--no-sandbox", tmp_path / "in", "--out", tmp_path / "out"]
    subprocess.run([sys.executable, "-m", "harness", *grade], check=True, timeout=600)
    with (tmp_path / "out" / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        loose, zipped = csv.DictReader(file)
    assert "Zoë 7" in zipped.values()
    assert float(loose[notebook.stem]) == float(zipped["score"]) == task.points
    assert notebook.stem not in loose["notes"] + zipped["notes"]  # Nothing had to be repaired.


@in_chromium
def test_work_from_the_first_release_runs_and_renaming_it_brings_the_new_notebook(new_tab, root):
    tab, path = new_tab(), "03_fool_the_gate.ipynb"
    tab.store(path, json.loads((root / "tests/promises/6447199/work" / path).read_bytes()))
    tab.open(path)
    before = tab.outputs()  # Two of its answers were right, and one was wrong.
    assert tab.run("setup") == []
    for task in ("sweep", "fool", "terminator"):
        tab.run(task)
        (verdict,) = verdicts(tab.run(f"{task}_check"))
        assert [verdict] == verdicts(before[f"{task}_check"])

    assert "Hint 1 of" in text_of(tab.run("setup", "hint('gate'); show_solution('gate')"))
    tab.run(
        "setup",
        "import harness.guards, harness.jobs, jsonschema\n"
        "assert not jsonschema.Draft202012Validator({'type': 'integer'}).is_valid('1')\n"
        "from harness import StreamGate\n"
        "from harness.views import stop_button\n"
        "stop_button(StreamGate)",
    )
    stop = tab.page.locator(".hs-view", has=tab.page.get_by_role("button", name="Start"))
    stop.get_by_role("button", name="Start", exact=True).click()
    shows(stop, "Database: 1 row")
    swept = text_of(tab.run("setup", TAKE_HOME))
    assert "can commit ['Pay 125']" in swept
    assert "not safe to stop at cancel@" in swept

    tab.close_notebook()
    tab.settle(f"{CONTENTS}.rename({path!r}, 'old.ipynb')")
    assert tab.stored("old.ipynb")["setup"] == TAKE_HOME
    assert "finish_reason" in tab.stored(path)


@in_chromium
def test_the_start_page_and_a_check_agree_and_both_follow_the_files(new_tab, root, tmp_path):
    tab, released = new_tab(), root / "tests/promises/6447199/work"
    tab.open(FIRST)
    tab.run(GRADED[0].tasks[0].check_id)
    shows(tab.page.locator(".hs-tally"), " 0 of 100 points")
    updated = shutil.copytree(released, tmp_path / "work")
    update(updated)
    for folder, notebooks, points in ((released, GRADED[1:3], 45), (updated, GRADED[1:], 75)):
        for notebook in notebooks:
            tab.store(notebook.path.as_posix(), json.loads((folder / notebook.path).read_bytes()))
        shows(tab.page.locator(".hs-tally"), f" {points} of 100 points")
        tab.start_page_shows(f"{points} of 100")
        tab.open(FIRST)
    tab.settle(f"{CONTENTS}.rename({GRADED[1].path.name!r}, 'old.ipynb')")
    tab.start_page_shows("50 of 100")
    asked = []
    tab.page.context.on("request", lambda request: asked.append(request.url))
    tab.page.wait_for_timeout(3000)
    assert [url for url in asked if "/api/contents" in url or "/files/" in url] == []


@in_chromium
def test_the_menu_updates_released_work_unless_the_disk_is_full(new_tab, root, tmp_path):
    tab, released = new_tab(), root / "tests/promises/ce51206/work"
    paths = [notebook.path.name for notebook in GRADED]
    for path in paths:
        tab.store(path, json.loads((released / path).read_bytes()))
    before = {path: tab.stored(path) for path in paths}
    tab.start_page_shows(" of 100")
    tab.eventually(lambda: tab.page.evaluate("localStorage.length"))
    tab.page.evaluate("localStorage.clear()")  # As that release left it.
    tab.page.close()

    tab = new_tab()
    tab.page.evaluate(
        """last => {
            const put = IDBObjectStore.prototype.put;
            IDBObjectStore.prototype.put = function (value, key) {
                if (key !== last) return put.call(this, value, key);
                IDBObjectStore.prototype.put = put;
                throw new DOMException("", "QuotaExceededError");
            };
        }""",
        paths[-1],
    )
    tab.page.get_by_role("button", name="Update", exact=True).click()
    tab.is_told("Nothing was changed")
    assert {path: tab.stored(path) for path in paths} == before
    assert "old" not in tab.files()

    tab.menu("Workshop", "Update the Notebooks")
    tab.is_told("Your work is now up to date")
    installed = shutil.copytree(released, tmp_path / "work")
    update(installed)
    for path in paths:
        cells = json.loads((installed / path).read_bytes())["cells"]
        assert tab.stored(path) == {cell["id"]: "".join(cell["source"]) for cell in cells}
        assert tab.stored(f"old/{path}".replace(".ipynb", "-1.ipynb")) == before[path]


@in_chromium
def test_a_notebook_gets_a_new_kernel_when_it_is_closed_started_again_or_uploaded(new_tab):
    other, tab, (task,) = new_tab(), new_tab(), GRADED[0].tasks
    for each in (other, tab):
        each.page.set_viewport_size({"width": 800, "height": 600})  # Drawing is slow.
    tab.open(FIRST)
    tab.start("01-join", "print('looping')\nwhile True: pass")
    tab.eventually(lambda: "looping" in text_of(tab.outputs()["01-join"]))
    tab.command("docmanager:save")
    tab.command("application:close")
    tab.until("jupyterapp.serviceManager.sessions.running().next().done")
    tab.open(FIRST)
    tab.run("setup")
    tab.run(task.id, solution_source(task))
    assert verdicts(tab.run(task.check_id)) == ["passed"]
    replaces = "import os\nfor n in 'ab': open(n, 'w').close()\nos.replace('a', 'b')"
    assert tab.run("01-join", replaces) == []  # Unlike a person, Python may rename onto a file.
    assert tab.files() & {"a", "b"} == {"b"}

    other.page.bring_to_front()
    other.choose("Start a Notebook Again…", "Start again")
    other.is_told("is a fresh copy")
    tab.page.bring_to_front()
    tab.eventually(lambda: tab.source(task.id) != solution_source(task))
    tab.until(f"{NOTEBOOK}.sessionContext.isReady")
    tab.run("setup")
    assert verdicts(tab.run(task.check_id)) == ["not_defined"]
    assert tab.stored(f"old/{GRADED[0].stem}-1.ipynb")[task.id] == solution_source(task)
    tab.start_page_shows(f"○ {task.id}")

    tab.open(FIRST)
    tab.run(task.id, solution_source(task))
    tab.command("docmanager:save")
    tab.eventually(lambda: tab.stored(FIRST)[task.id] == solution_source(task))
    blank = {"name": FIRST, "mimeType": "text/plain"}
    blank["buffer"] = file_of(GRADED[0], "notebooks").read_bytes()
    with tab.page.expect_file_chooser() as chooser:
        tab.page.get_by_role("button", name="Upload Files").click()
    chooser.value.set_files(blank)
    tab.page.get_by_role("button", name="Overwrite").click()
    tab.eventually(lambda: tab.source(task.id) != solution_source(task))
    tab.until(f"{NOTEBOOK}.sessionContext.isReady")
    tab.run("setup")
    assert verdicts(tab.run(task.check_id)) == ["not_defined"]


@in_chromium
def test_no_file_takes_the_name_of_a_stored_one_and_the_page_says_what_is_kept(new_tab):
    tab = new_tab()
    mine = {path: {"a": path} for path in ("Untitled.ipynb", "mine.ipynb", "extras/mine.ipynb")}
    for path in mine:
        tab.store(path, {"cells": [{"id": "a", "source": path}]})
    tab.settle(f"{CONTENTS}.newUntitled({{type: 'notebook'}})")
    for target in (*mine, "extras", "100%.ipynb"):
        tab.page.evaluate(f"to => void {CONTENTS}.rename('mine.ipynb', to).catch(String)", target)
        tab.is_told("Nothing was renamed")
    assert {path: tab.stored(path) for path in mine} == mine
    tab.settle(f"{CONTENTS}.rename('mine.ipynb', {FIRST!r})")  # The site's copy is nobody's work.
    assert tab.stored(FIRST) == mine["mine.ipynb"]

    assert tab.page.evaluate("navigator.storage.persisted()") is False
    shows(tab.page.locator("blockquote"), "has not agreed to keep your work")
    tab.page.context.add_init_script(
        """let asked = false;
        navigator.storage.persist = async () => (asked = true);
        navigator.storage.persisted = async () => asked;"""
    )
    shows(new_tab().page.locator("blockquote"), "has agreed not to delete your work")


FLOODS = [
    "for _ in range(10**5): print('x', file=sys.stderr)",
    "for _ in range(10**4): display('x')",
    "for _ in range(10**3): print('x\\n' * 300)",
    "print('x' * 10**7)",
    "'x' * 10**7",
]


@in_firefox  # Chromium has the floods of the next test.
def test_an_endless_print_leaves_the_tab_working_and_its_advice_ends_it(new_tab):
    tab = new_tab()
    tab.open(FIRST)
    tab.start("setup", 'while True: print("x")')
    shows(tab.page.locator(".jp-Notebook"), "choose Kernel > Restart Kernel")
    tab.write("replay", "# typed during the flood")
    tab.autosaves(FIRST, "typed during the flood", "while True")
    tab.menu("Kernel", "Restart Kernel…")
    tab.answer("Restart")
    assert text_of(tab.run("setup", "6 * 7")) == "42"
    assert tab.source("replay") == "# typed during the flood"


@in_chromium
def test_other_floods_are_cut_short_and_the_stop_button_ends_a_silent_loop(new_tab):
    tab = new_tab()
    tab.open(FIRST)
    tab.run("setup", "import sys")
    for flood in FLOODS:
        outputs = tab.run("setup", flood)
        assert text_of(outputs).count(TOO_MUCH) == 1
        assert len(json.dumps(outputs)) < 20_000
    # Only the printing is limited: the cell runs to its end, and shows its result.
    assert text_of(tab.run("setup", "for n in range(10**4): print(n)\nn + 1")).endswith("10000")

    tab.start("setup", "while True: pass")
    tab.page.get_by_role("button", name="Stop it").click()
    tab.answer("Keep running")
    tab.page.locator("[data-command='notebook:interrupt-kernel']").first.click()
    tab.answer("Restart")
    assert text_of(tab.run("setup", "7 * 7")) == "49"


@in_chromium
def test_two_tabs_lose_no_work_and_both_go_on_saving(new_tab):
    old = new_tab()
    old.open(FIRST)
    new = new_tab()
    new.open(FIRST)
    tabs = old, new
    new.write("replay", "# newer work")
    old.page.bring_to_front()
    shows(old.page.locator("body"), "Loaded your newer work from another tab")
    assert old.source("replay") == "# newer work"

    # No tab can save while we hold the lock, so both have typed before either saves.
    old.page.evaluate(
        "new Promise(held => navigator.locks.request('half-sentence', "
        "() => new Promise(release => { window.release = release; held() })))"
    )
    old.write("replay", "# in the old tab")
    new.write("replay", "# in the new tab")
    old.page.evaluate("release()")
    copy = FIRST.replace(".ipynb", " (copy 1).ipynb")
    old.eventually(lambda: any(tab.dialog.count() for tab in tabs))
    (told,) = [tab for tab in tabs if tab.dialog.count()]
    told.page.bring_to_front()
    shows(told.dialog, copy)
    told.answer("Ok")
    kept = {old.stored(path)["replay"] for path in (FIRST, copy)}
    assert kept == {"# in the old tab", "# in the new tab"}

    for writer, reader, words in ((old, new, "# again"), (new, old, "# once more")):
        writer.write("setup", words)
        reader.eventually(lambda reader=reader, words=words: reader.source("setup") == words)

    # Saves that overlap, as Ctrl+S and an autosave can. Slow storage makes sure that they do.
    new.page.evaluate(
        f"""() => {{
            const contents = {CONTENTS}, save = contents.save.bind(contents);
            const pause = () => new Promise(done => setTimeout(done, 700));
            contents.save = async (...args) => {{
                await pause();
                const file = await save(...args);
                window.written = true;
                await pause();
                return file;
            }};
        }}"""
    )
    new.write("setup", "# saved twice")
    new.until("window.written")
    new.command("docmanager:save")
    assert new.stored(FIRST)["setup"] == "# saved twice"
    assert [tab.dialog.count() for tab in tabs] == [0, 0]
    assert [name for name in new.files() if "copy" in name] == [copy]


def test_one_link_on_plain_http_gives_the_workshop_and_the_room(site, built_site, tmp_path):
    """Browsers trust loopback as they do HTTPS, so this one calls it by another name."""
    rename = ("--host-resolver-rules=MAP room.test 127.0.0.1", "--no-proxy-server")
    with running_room(tmp_path, "--site", built_site) as room, launched("chromium", *rename) as app:
        context = app.new_context(viewport={"width": 1280, "height": 1400})
        context.set_default_timeout(PATIENCE)
        link, page = room.join.replace("127.0.0.1", "room.test"), context.new_page()
        page.goto(link)
        assert page.evaluate("isSecureContext") is False
        tab = Tab(context, page.get_by_role("link").evaluate("link => link.href"))
        tab.open(FIRST)
        tab.run("setup")
        tab.run("01-join")
        tab.page.get_by_label("Your name").fill("Zoë")
        assert tab.page.get_by_label("Join link").input_value() == link
        tab.page.get_by_role("button", name="Join", exact=True).click()
        tab.page.get_by_role("button", name="Help", exact=True).click()
        room.shows("Zoë waiting", "waiting")
        room.press(room.button("helped"))
        tab.page.get_by_text("A helper has taken your call.").wait_for()

        tab.open(GRADED[1].path.as_posix())  # Another kernel, with another disk.
        tab.run("setup")
        tab.run("gate", solution_source(TASKS["gate"]))
        assert verdicts(tab.run("gate_check")) == ["passed"]
        room.shows("Everyone: 1 ")
        room.shows("Zoë ○✓○", "everyone")


def test_a_round_of_the_drill_outlasts_its_tab(new_tab):
    path, tab = "extras/drill.ipynb", new_tab()
    tab.open(path)
    keep = "from harness.lessons.drill.practice import *\nPractice().journal.note('1', {!r})"
    tab.run("setup", f"{tab.source('setup')}\n{keep.format(ROUND)}")
    tab.run("d-drill")
    Learner(tab.page).breaks_it_and_begins_a_repair()
    tab.autosaves(".progress/drill-rounds.json", DRAFT)
    tab.page.close()

    tab = new_tab()
    tab.open(path)
    tab.run("setup", "from harness.classroom import drill")
    tab.run("d-drill")
    Learner(tab.page).finishes_it()
