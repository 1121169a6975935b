"""The notebooks in a plain kernel with Colab's versions, after the manual's set-up cell.

Colab itself cannot be run here. Three of its ways are imitated: the kernel's disk has no notebook,
IPython's one handler of errors is taken, and a widget's change is lost unless the page asked.
"""

import json
import os
import re
import socket
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
import pytest
from jupyter_client import KernelManager

from harness.endpoint import PracticeEndpoint
from harness.grading.check import check
from harness.lessons.checking.limits import TOO_MUCH_MEMORY
from harness.lessons.misconceptions import hints
from harness.lessons.missing_cell_advice import RUN_ABOVE
from harness.lessons.props.clients import how_to_get
from harness.notebook.ipynb import MIME
from harness.notebook.outline import CHECKED_TASK, GRADED, NOTEBOOKS
from harness.views.picture import NOT_LIVE, WIDGET
from harness.views.progress import ALONE
from tests.course.lab_server import ROOT
from tests.installs import build_wheel, commit, copy_source, environment
from tests.kernels import kernel_specs, read
from tests.processes import running, wait_for
from tests.room.rooms import running_room
from tests.test_light_install import installed, pip
from tests.test_notebooks import CLAIMS

PRINT_PROGRESS = "from harness.views.progress import TALLY; print(TALLY.box.children[0].value)"
pytestmark = pytest.mark.slow

# From pip-freeze.txt in googlecolab/backend-info. Colab also has httpx2, but other kernels do not.
COLAB = """
httpx==0.28.1 ipykernel==6.17.1 ipython==7.34.0 ipywidgets==7.7.1 jiter==0.18.0 jsonschema==4.26.0
jupyter-client==7.4.9 notebook==6.5.7 openai==2.54.0 psutil==5.9.5 referencing==0.37.0 rich==13.9.4
traitlets==5.7.1 typer==0.27.3 widgetsnbextension==3.6.10
"""
TAKE_THE_HANDLER = """
get_ipython().set_custom_exc((ImportError,), lambda *error, **options: print("their handler"))
"""
GREEDY_AT_THE_LAST_CUT = """
def save(pieces, db):
    text = "".join(pieces)[len(TRANSFER) - 1 :]
    for _ in range(30):
        text += text
"""
EVERY_ROUND = """
from harness.classroom import drill
from harness.lessons.drill.practice import PAIRS, Practice, Round, deal
for pair in PAIRS:
    begun, handler = Practice(), deal(*pair, 0)
    begun.journal.note(str(begun.number), Round(*pair, 0, is_safe=False))
    view = drill().judge("unsafe").send(*handler.witness).repair(handler.safe)
    assert "✓ Repaired" in str(view), str(view)
    view.widget()
print({each.result for each in Practice().done})
"""
FORGET = "%reset -f\nIn[:] = ['']"
MANUAL = (ROOT / "docs" / "setup.md").read_text("utf-8")
FROM_GIT, FROM_A_WHEEL = re.findall(r"(?s)```ipython\n(.*?)\n```", MANUAL)
each_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda each: each.stem)


@dataclass
class Shown:
    """What a cell showed. An error in drawing its value counts, though the cell succeeds."""

    text: str = ""
    errors: list[str] = field(default_factory=list)
    bundles: list[dict] = field(default_factory=list)

    def add(self, message):
        content = message["content"]
        if "ename" in content or content.get("name") == "stderr":
            self.errors.append(content.get("ename", "stderr"))
        if message["msg_type"] in ("display_data", "execute_result"):
            self.bundles.append(content["data"])
            self.text += content["data"].get("text/plain", "") + "\n"
        printed = content.get("text", "") + "\n".join(content.get("traceback", ()))
        self.text += re.sub(r"\x1b\[[\d;]*m", "", printed)

    def of(self, mime):
        return [bundle[mime] for bundle in self.bundles if mime in bundle]

    def advises(self, advice):
        return advice in " ".join(self.text.split()) and "Traceback" not in self.text


def variables(folder):
    """Nothing of the checkout, or of this user's Jupyter, may reach the kernel."""
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    away = dict.fromkeys(("PYTHONPATH", "JUPYTER_PATH", "PYTHONDONTWRITEBYTECODE"), "")
    return away | {name: str(folder / name) for name in homes}


@contextmanager
def kernel(scripts, folder):
    """Gives a function that runs a cell."""
    manager = KernelManager(kernel_spec_manager=kernel_specs(folder, scripts / "python"))
    manager.start_kernel(cwd=str(folder), env=os.environ | variables(folder))
    client = manager.client()

    def run(source):
        shown = Shown()
        client.execute_interactive(source, output_hook=shown.add, timeout=600, stop_on_error=False)
        return shown

    try:
        client.start_channels()
        client.wait_for_ready(120)
        run(TAKE_THE_HANDLER)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@dataclass
class Colab:
    scripts: Path
    source: Path
    before: dict[str, str]  # what was installed before the set-up cell
    set_up: str
    run: Callable[[str], Shown]

    def open(self, folder, notebook):
        """Forget every name, and give the notebook's code cells. One kernel is much quicker."""
        self.run(FORGET)
        cells = read(folder, notebook).cells
        return {each.id: each.source for each in cells if each.cell_type == "code"}


@pytest.fixture(scope="module")
def colab(tmp_path_factory):
    """A kernel that has run the set-up cell, and is never restarted."""
    folder = tmp_path_factory.mktemp("colab")
    scripts, source = environment(folder, "3.13"), copy_source(folder / "kit")
    pip(scripts, "install", "pip", *COLAB.split())
    before = installed(scripts)
    set_up = FROM_GIT.replace("git+REPOSITORY_URL", commit(source))
    (folder / "content").mkdir()
    with kernel(scripts, folder / "content") as run:
        said = run(set_up).text
        assert not run("import harness").errors, said
        yield Colab(scripts, source, before, set_up, run)


def test_the_set_up_cell_adds_one_package_and_replaces_none(colab):
    after = installed(colab.scripts)
    assert after.pop("half-sentence-harness")
    assert after == colab.before
    assert {tuple(pin.split("==")) for pin in COLAB.split()} <= after.items()


def test_the_cell_for_a_wheel_names_the_file_that_is_built_and_its_extra(colab):
    content = colab.source.parent / "content"
    build_wheel(colab.source / "packaging" / "harness", content, "--wheel")
    only_plan = "--dry-run --ignore-installed --no-deps --report plan.json"
    said = colab.run(f"{FROM_A_WHEEL} {only_plan}").text
    assert (content / "plan.json").is_file(), said
    plan = json.loads((content / "plan.json").read_bytes())["install"]
    assert [each["metadata"]["name"] for each in plan] == ["half-sentence-harness"]
    assert plan[0]["requested_extras"] == ["notebooks"]
    assert "notebooks" in plan[0]["metadata"]["provides_extra"]


@each_notebook
def test_a_solution_runs_and_shows_what_its_prose_says(notebook, colab):
    for name, source in colab.open("solutions", notebook).items():
        shown = colab.run(source)
        assert not shown.errors, (name, shown.text)
        assert [claim for claim in CLAIMS.get(name, ()) if claim not in shown.text] == [], name
        if re.search(r"(?m)^(predict|cut_map|save_map|stop_button)\(", source):
            assert shown.of(WIDGET), name
        if name in CHECKED_TASK:
            assert {record["passed"] for record in shown.of(MIME)} == {True}
            assert shown.of(WIDGET), name
            progress = colab.run(PRINT_PROGRESS).text
            assert f"✓ {CHECKED_TASK[name]}" in progress
            assert ALONE in progress


@each_notebook
def test_in_an_untouched_notebook_only_checks_and_what_needs_a_task_fail(notebook, colab):
    for name, source in colab.open("notebooks", notebook).items():
        shown = colab.run(source)
        if name in CHECKED_TASK:
            assert shown.errors == ["CheckFailed"], (name, shown.text)
            assert [record["state"] for record in shown.of(MIME)] == ["not_attempted"]
        elif shown.errors:
            assert shown.advises("This cell needs the task"), (name, shown.text)
        assert "Traceback" not in shown.text, name


def test_hints_solutions_and_advice(colab):
    colab.run("import harness.classroom")  # A plain kernel gives advice only from then on.
    cells = colab.open("notebooks", GRADED[0])
    assert colab.run(cells["01-map"]).advises(RUN_ABOVE)
    colab.run(cells["setup"])
    assert hints("replay", None)[0] in colab.run("hint('replay')").text
    assert "def replay" in colab.run("show_solution('replay')").of("text/markdown")[0]
    mistake = colab.run("print(totl)")
    assert mistake.text.count("Traceback") == 1
    assert "interactiveshell" not in mistake.text
    assert colab.run("import no_such_library").text == "their handler\n"


def test_the_limits_stop_a_check_and_a_picture(colab):
    colab.run(colab.open("notebooks", GRADED[0])["setup"])
    colab.run("def replay(*given, **more):\n    while True: pass")
    assert colab.run("check('replay')").of(MIME)[0]["misconception"] == "any.endless"
    colab.run(GREEDY_AT_THE_LAST_CUT)
    assert TOO_MUCH_MEMORY in colab.run("save_map(save, TRANSFER)").text


def test_the_drill_judges_every_pair_with_these_libraries(colab):
    shown = colab.run(EVERY_ROUND)
    assert not shown.errors, shown.text
    assert shown.text.strip() == "{'first try'}"


def test_the_live_cell_makes_its_call(colab):
    cells = colab.open("solutions", GRADED[-1])
    for name in ("setup", "live_pieces", "mend"):
        colab.run(cells[name])
    with PracticeEndpoint({"to": "bob", "amount": 7}) as endpoint:
        named = cells["live"].replace('URL = ""', f"URL = {endpoint.url!r}")
        shown = colab.run(named.replace('MODEL = ""', "MODEL = 'any'"))
    assert not shown.errors, shown.text
    assert "live-1.jsonl" in shown.text
    assert "rows: [('bob', 7)]" in shown.text


def test_without_the_extra_the_rest_works_and_says_what_to_install(colab, tmp_path):
    with kernel(colab.scripts, tmp_path) as run, running_room(tmp_path) as room:
        run("import sys; sys.modules.update(ipywidgets=None, openai=None, jsonschema=None)")
        run("from harness.classroom import *; from harness.views import *")
        for source in ("predict('cut')", "cut_map('[]')", f"join({room.join!r}, 'Zoë')"):
            shown = run(source)
            assert not shown.errors, shown.text
            assert shown.advises(how_to_get("ipywidgets"))
            assert "pip install ipywidgets" in shown.of("text/html")[0]
        room.shows("Everyone: 1")
        for source in ("import openai", "scripted_client([], None)"):
            assert run(source).advises(how_to_get("openai"))


def test_a_notebook_with_the_set_up_cell_earns_full_marks_as_colab_saves_it(colab, tmp_path):
    notebook = read("solutions", GRADED[0])
    notebook.cells.insert(0, nbformat.v4.new_code_cell(colab.set_up))
    saved = notebook | {"nbformat_minor": 0, "metadata": {"colab": {"provenance": []}}}
    for each in saved["cells"]:
        each["metadata"]["id"] = each.pop("id")
    (tmp_path / "Copy of mine.ipynb").write_text(json.dumps(saved), encoding="utf-8")
    assert check([tmp_path / "Copy of mine.ipynb"]) == 0


@contextmanager
def classic_notebook(scripts, folder, cells):
    """Serve these cells in Jupyter Notebook 6.5, and give the address."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "views.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1"]
        flags.append(f"--port={free.getsockname()[1]}")
    command, log = [scripts / "python", "-m", "notebook", *flags], folder / "server.log"
    with running(command, log, cwd=folder, env=variables(folder)) as server:

        def link():
            assert server.poll() is None, log.read_text("utf-8")
            return re.search(r"(http://127\S+/)(\?token=\w+)\n", log.read_text("utf-8"))

        yield "{}notebooks/views.ipynb{}".format(*wait_for(link).groups())


def lose_what_was_not_asked_for(page):
    server, answered = page.connect_to_server(), set()

    def pass_on(text):
        message = json.loads(text)
        request = message["parent_header"].get("msg_id")
        if message["content"].get("execution_state") == "idle":
            answered.add(request)
        if message["header"]["msg_type"] != "comm_msg" or request not in answered:
            page.send(text)

    server.on_message(pass_on)


def test_every_control_works_with_ipywidgets_7(colab, browser, tmp_path):
    from playwright.sync_api import expect

    def shows(view, text):
        expect(view).to_contain_text(text, timeout=60_000)

    cells = [
        "from harness.classroom import *\nfrom harness import StreamGate\n"
        "from harness.views import *",
        "predict('cut')",
        "cut_map(TRANSFER)",
        "stop_button(StreamGate)",
        "join()",
    ]
    with running_room(tmp_path) as room, classic_notebook(colab.scripts, tmp_path, cells) as url:
        page = browser.new_page(viewport={"width": 1300, "height": 2000})
        page.set_default_timeout(120_000)
        page.route_web_socket(re.compile("/channels"), lose_what_was_not_asked_for)
        # The page loses a widget that is made before it has asked the kernel for earlier ones.
        with page.expect_console_message(lambda said: "jupyter.widget.control" in said.text):
            page.goto(url)
        page.evaluate("Jupyter.notebook.execute_all_cells()")
        views = page.locator(".hs-view.jupyter-widgets")
        expect(views).to_have_count(4, timeout=60_000)
        expect(page.locator(".hs-view:visible")).to_have_count(4)
        expect(page.get_by_text(NOT_LIVE).locator("visible=true")).to_have_count(0)
        question, cuts, stop, form = views.all()

        stop.get_by_role("button", name="Start", exact=True).click()
        question.get_by_role("button").first.click()
        shows(question.get_by_role("status"), "You chose A")

        cuts.locator(".hs-cell").nth(3).click()
        shows(cuts, "Cut 3:")
        slider = page.get_by_role("slider", name="Cut the stream at")
        slider.press("ArrowRight")
        shows(cuts, "Cut 4:")
        expect(slider).to_have_attribute("aria-valuenow", "4")

        form.get_by_label("Join link").fill(room.join)
        form.get_by_label("Your name").fill("Zoë")
        form.get_by_role("button", name="Join").click()
        form.get_by_role("button", name="Help").click()
        expect(form.get_by_role("button", name="Never mind")).to_be_visible(timeout=60_000)
        room.shows("Zoë")

        page.add_style_tag(content=":root { --vscode-editor-foreground: rgb(204, 204, 204) }")
        for part in (question.locator(".hs-letter"), stop.get_by_role("button")):
            expect(part.first).to_have_css("color", "rgb(204, 204, 204)")

        shows(stop, "Database: 1 row")
        stop.get_by_role("button", name="Stop").click()
        shows(stop.get_by_role("status"), "✓")
        page.close()
