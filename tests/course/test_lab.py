import json
import os
import socket
import subprocess
import sys
import urllib.error
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from harness.course.server import LOCK, running_on
from harness.notebook.outline import GRADED
from harness.system.processes import kill_family
from harness.system.text import quoted
from harness.views.progress import NOT_SAVED
from tests.course.lab_server import at_home, fetch, home, start
from tests.course.lab_student import Student, expect, sees, types_in_a_terminal
from tests.grading.notebooks import answer, write_tree
from tests.processes import descendants, is_gone, send, wait_for

FIRST = "01_cut_the_stream.ipynb"


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")


def stops_cleanly(lab, how):
    family = descendants(lab.process)
    assert family, "a kernel should be running"
    send(lab.process, how)
    assert lab.process.wait(120) == 0
    wait_for(lambda: all(map(is_gone, family)), 30)
    assert lab.output.rstrip().endswith("JupyterLab has stopped.")
    assert "Traceback" not in lab.output


@pytest.fixture(scope="module")
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


@pytest.fixture(scope="module")
def lab(tmp_path_factory, busy_port):
    """Started by someone who has their own Jupyter and IPython, set up in every way."""
    mine = tmp_path_factory.mktemp("home")
    other = {"argv": ["another-python", "{connection_file}"], "display_name": "Mine"}
    own = {"ServerApp": {"base_url": "/mine/"}, "IdentityProvider": {"token": ""}}
    extension = {"name": "mine", "version": "1", "jupyterlab": {"_build": {"load": "my-own.js"}}}
    script = f"open({str(mine / 'reached')!a}, 'w').close()".encode()
    for place in (mine / ".jupyter", mine / "jupyter"):  # Where Jupyter looks unless it is told.
        write(place / "kernels/python3/kernel.json", other)
        write(place / "kernels/another/kernel.json", other)
        write(place / "jupyter_server_config.json", own)
        write(place / "labextensions/mine/package.json", extension)
    write(mine / "lab/@jupyterlab/docmanager-extension/plugin.jupyterlab-settings", {"autosave": 0})
    profile = {"startup/mine.py": script, "ipython_config.py": script}
    write_tree(mine, {"startup.py": script, ".ipython/profile_default": profile})
    env = at_home(mine) | dict.fromkeys(("HOME", "USERPROFILE", "JUPYTERLAB_DIR"), str(mine))
    env |= dict.fromkeys(("JUPYTER_CONFIG_DIR", "JUPYTER_PATH"), str(mine / ".jupyter"))
    env |= dict.fromkeys(("PYTHONSTARTUP", "JUPYTER_RUNTIME_DIR"), str(mine / "startup.py"))
    env |= {"JUPYTERLAB_SETTINGS_DIR": str(mine / "lab"), "NBGRADER_EXECUTION": "validate"}
    env |= {"JUPYTER_NO_CONFIG": "1", "JUPYTER_PREFER_ENV_PATH": "0"}
    folder = mine / "my work"
    write(folder / "02_build_the_gate.ipynb", "my answers")
    write(folder / "workshop.py", "my script")
    write(folder / "extras" / "pydantic.py", "mine")
    with start(folder, "--no-browser", "--port", str(busy_port), env=env) as lab:
        yield lab


def test_the_link_opens_notebook_one_and_no_log_buries_it(lab):
    assert f"/lab/tree/{FIRST}?token=" in lab.url
    assert b"JupyterLab" in fetch(lab.url, lab.token)
    assert lab.api(f"api/contents/{FIRST}")["content"]["cells"]
    assert "App]" not in lab.output


@pytest.mark.slow
def test_where_the_launchers_name_is_taken_it_gives_another_way_to_hand_in(lab):
    assert (lab.folder / "workshop.py").read_bytes() == b'"my script"'
    assert f"-m harness hand-in {quoted(lab.folder.resolve())} --student" in lab.output


@pytest.mark.slow
def test_a_file_that_hides_a_library_is_named(lab):
    assert "pydantic.py in" in lab.output


@pytest.mark.slow
def test_a_closed_laptop_loses_at_most_half_a_minute(lab):
    settings = lab.api("lab/api/settings/@jupyterlab/docmanager-extension:plugin")
    assert settings["schema"]["properties"]["autosaveInterval"]["default"] == 30


@pytest.mark.slow
def test_work_is_not_overwritten(lab):
    assert (lab.folder / "02_build_the_gate.ipynb").read_bytes() == b'"my answers"'


@pytest.mark.slow
def test_a_busy_port_gives_way_to_another(lab, busy_port):
    assert lab.port != busy_port
    assert f"Port {busy_port} is not free" in lab.output


@pytest.mark.slow
def test_it_listens_on_loopback_and_wants_its_token(lab):
    with socket.socket() as other:  # A server on every address would answer on this one too.
        other.settimeout(5)
        assert other.connect_ex(("127.0.0.2", lab.port)) != 0
    with pytest.raises(urllib.error.HTTPError, match="403") as caught:
        fetch(f"{lab.origin}/api/contents")
    caught.value.close()


@pytest.mark.slow
def test_the_only_kernel_is_this_python(lab):
    assert list(lab.api("api/kernelspecs")["kernelspecs"]) == ["python3"]
    assert lab.run("import sys, harness; print(sys.prefix)") == sys.prefix


@pytest.mark.slow
def test_none_of_the_users_scripts_extensions_or_settings_is_used(lab):
    lab.run("pass")
    assert not (lab.folder.parent / "reached").exists()
    assert b"my-own.js" not in fetch(lab.url, lab.token)
    assert (
        "autosave" not in lab.api("lab/api/settings/@jupyterlab/docmanager-extension:plugin")["raw"]
    )


@pytest.mark.slow
@pytest.mark.shipped_course
def test_progress_is_saved_beside_the_notebook_from_any_folder(lab):
    elsewhere = write_tree(lab.folder.parent / "elsewhere", {"other.ipynb": b"{}"})
    lab.run(f"import os; os.chdir({str(elsewhere)!a})", FIRST)
    lab.run(answer("replay") + "from harness.classroom import check; check('replay')", FIRST)
    assert b"passed" in (lab.folder / ".progress/01_cut_the_stream.json").read_bytes()


@pytest.mark.slow
def test_fresh_makes_the_kernel_forget_that_notebook_and_no_other(lab):
    for notebook in (FIRST, "scratch.ipynb"):
        lab.run("old_answer = 1", notebook)
    (lab.folder / FIRST).write_bytes((lab.folder / FIRST).read_bytes() + b" ")
    command = [sys.executable, "-m", "harness", "fresh", "1", lab.folder]
    env = os.environ | at_home(lab.folder.parent) | {"HOME": str(lab.folder.parent)}
    assert (
        b"restart" not in subprocess.run(command, env=env, capture_output=True, check=True).stdout
    )
    known = [lab.run("print('old_answer' in dir())", each) for each in (FIRST, "scratch.ipynb")]
    assert known == ["False", "True"]


@pytest.mark.slow
def test_a_second_start_gives_the_link_of_the_first(lab, busy_port):
    opened = lab.folder.parent / "opened"
    copies = f"import sys, urllib.request as r; r.urlretrieve(sys.argv[1], {str(opened)!a})"
    browser = write_tree(lab.folder.parent, {"browser.py": copies.encode()}) / "browser.py"
    env = at_home(lab.folder.parent) | {"BROWSER": f'"{sys.executable}" "{browser}" %s'}
    spelling = lab.folder / "extras" / ".."
    with start(spelling, "--port", str(busy_port), env=env) as second:
        assert (second.process.wait(120), second.url) == (0, lab.url)
        assert f"It is on port {lab.port}." in second.output
    assert lab.url in opened.read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_token_is_not_in_the_working_folder_nor_open_to_other_users(lab):
    places = set()
    for path in lab.folder.parent.glob("*/**/*"):
        with suppress(OSError):  # A folder, or a file that SQLite has just removed.
            places |= {path.parent} if lab.token.encode() in path.read_bytes() else set()
    (place,) = places
    assert not place.is_relative_to(lab.folder)
    assert os.name == "nt" or place.stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_ctrl_c_stops_the_server_and_its_kernels(lab):  # Last, since it ends the shared server.
    lab.run("pass")
    stops_cleanly(lab, "SIGINT")


@pytest.mark.slow
def test_after_a_kill_two_starts_at_once_make_one_new_server(tmp_path):
    def begin(stack):
        return stack.enter_context(start(tmp_path / "work", "--no-browser", "--port", "0"))

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        killed = begin(stack)
        family = [psutil.Process(killed.process.pid), *descendants(killed.process)]
        kill_family(family[0])
        wait_for(lambda: all(map(is_gone, family)))
        labs = list(pool.map(begin, [stack, stack]))
        assert labs[0].url == labs[1].url != killed.url
        assert sorted("already running" in lab.output for lab in labs) == [False, True]
        assert labs[0].api("api/status")
        records = (path.read_text(encoding="utf-8") for path in home().glob("*/*/runtime/jps*"))
        assert not any(killed.token in record for record in records)


def test_a_folder_that_a_silent_server_has_gets_no_second_one(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.course.server.PATIENCE", 0.1)
    (tmp_path / LOCK).parent.mkdir()
    with running_on(tmp_path), pytest.raises(TimeoutError, match="Stop it"), running_on(tmp_path):
        pass


@pytest.mark.slow
@pytest.mark.posix
def test_the_browser_is_opened_and_sigterm_stops_everything(tmp_path):
    opener = tmp_path / "browser"
    opener.write_bytes(b'#!/bin/sh\ncat "${1#file://}" > "$0.part" && mv "$0.part" "$0.page"\n')
    opener.chmod(0o755)
    with start(tmp_path / "work", "--port", "0", env={"BROWSER": str(opener)}) as lab:
        wait_for((tmp_path / "browser.page").exists)
        assert lab.url in (tmp_path / "browser.page").read_text(encoding="utf-8")
        lab.run("pass")
        stops_cleanly(lab, "SIGTERM")


@pytest.mark.slow
def test_the_page_is_a_students(tmp_path, browser):
    with start(tmp_path / "work", "--no-browser", "--port", "0") as lab:
        page = browser.new_page()
        page.set_default_timeout(180_000)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.goto(lab.url)
        page.get_by_text("Python 3 (workshop) | Idle").wait_for()
        menus = page.locator("#jp-MainMenu .lm-MenuBar-itemLabel").all_inner_texts()
        assert menus == ["File", "Edit", "View", "Run", "Kernel", "Tabs", "Settings", "Help"]
        assert page.locator(".jp-Dialog, .Toastify__toast").count() == 0
        assert (
            page.locator("[title*='Create Assignment'], [title*='Extension Manager']").count() == 0
        )
        assert page.locator(".lm-DockPanel-tabBar .jp-mod-current").inner_text() == FIRST

        page.get_by_text("Validate", exact=True).first.click()
        assert "not attempted" in page.locator(".jp-Dialog").inner_text()
        assert [url for url in requests if url.startswith("http") and lab.origin not in url] == []
        assert [url for url in requests if "api/news" in url or "api/update" in url] == []
        assert errors == []


@pytest.mark.slow
@pytest.mark.shipped_course
def test_the_progress_on_the_page_is_current_or_absent(tmp_path, browser):
    def run(trusts):
        data = at_home(tmp_path / trusts)  # Where Jupyter keeps its signatures.
        return start(tmp_path / "work", "--no-browser", "--port", "0", env=data)

    def shows_no_progress():
        expect(ada.last_check).not_to_contain_text("so far", use_inner_text=True)
        assert "widget" not in ada.last_check.inner_text()

    with run("here") as lab:
        ada = Student(browser, lab)
        ada.solves(10)
        ada.saves("checks pass")
        assert "so far:" not in json.dumps(ada.saved())
        ada.follows_the_link()
        ada.solves(35)
        sees(ada.cell(GRADED[1].tasks[0].check_id), "35 of 100")
        ada.saves()
        ada.opens(GRADED[0])
        sees(ada.last_check, "35 of 100")

        ada.menu("Kernel", "kernelmenu:restart")
        ada.page.locator(".jp-Dialog .jp-mod-accept").click()
        shows_no_progress()
        ada.arrives_at(GRADED[0])
        ada.run_all()
        sees(ada.last_check, "35 of 100")
        ada.saves("checks pass")
        ada.menu("Kernel", "kernelmenu:shutdown")
        shows_no_progress()
        ada.page.close()
    with run("here") as lab:
        ada = Student(browser, lab)
        sees(ada.last_check, "35 of 100")  # No cell has run.
        ada.page.close()
    with run("elsewhere") as lab:
        ada = Student(browser, lab)
        sees(ada.last_check, NOT_SAVED)
        shows_no_progress()
        ada.follows_the_link()
        ada.page.close()


@pytest.mark.slow
@pytest.mark.posix
def test_a_student_hands_in_without_leaving_jupyterlab(tmp_path, browser):
    command = "python workshop.py hand-in --student "
    only_the_system = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "SHELL": "/bin/sh"}
    with start(tmp_path / "Zoë's work", "--no-browser", "--port", "0", env=only_the_system) as lab:
        assert f"{command}YOUR_ID" in wait_for(lambda: "Leave" in lab.output and lab.output)
        ada = Student(browser, lab)
        types_in_a_terminal(ada.page, f"{command}ada > said.txt")
        with zipfile.ZipFile(ada.downloads("half-sentence-ada.zip")) as archive:
            assert FIRST in archive.namelist()
        wait_for(lambda: b"choose Download" in (lab.folder / "said.txt").read_bytes())
        ada.page.close()
