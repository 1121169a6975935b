"""The lines in docs/setup.md and docs/room.md, on a real JupyterHub on loopback."""

import contextlib
import re
import shutil
import socket
import sys
from importlib.util import find_spec

import pytest

from tests.course.lab_server import Lab
from tests.course.lab_student import types_in_a_terminal
from tests.processes import running, wait_for
from tests.room.rooms import running_room

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course]

TOKEN = "a-token-for-this-test"
FIRST = "01_cut_the_stream.ipynb"
# In place of real accounts: anyone may log in, and each gets a temporary home folder.
TRIAL = """
c.JupyterHub.authenticator_class = "dummy"
c.Authenticator.allow_all = True
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = {homes!r}
c.Spawner.args = ["--allow-root"]
c.Spawner.http_timeout = c.Spawner.start_timeout = 180
c.JupyterHub.bind_url = "http://127.0.0.1:{ports[0]}"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{ports[1]}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{ports[2]}"
c.JupyterHub.services = [dict(name="test", api_token={token!r})]
c.JupyterHub.load_roles = [dict(name="test", services=["test"], scopes=["access:servers"])]
"""


@pytest.fixture
def ports():
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        return [each.getsockname()[1] for each in held]


@pytest.fixture
def room(ports, tmp_path):
    with running_room(tmp_path, "--url", f"http://127.0.0.1:{ports[0]}/room") as running:
        yield running


@pytest.fixture
def hub(root, ports, room, tmp_path):
    if not (find_spec("jupyterhub") and shutil.which("configurable-http-proxy")):
        pytest.skip("needs jupyterhub, and configurable-http-proxy on PATH")
    manual = "".join((root / "docs" / page).read_text("utf-8") for page in ("setup.md", "room.md"))
    config = "".join(re.findall(r"```python\n(# jupyterhub_config.py.*?)```", manual, re.DOTALL))
    config = config.replace('"/opt/half-sentence/.venv/bin/python"', ascii(sys.executable))
    origin, _, code = room.without_proxy.rpartition("/")
    config = config.replace("http://127.0.0.1:8643", origin).replace("bcdf-2345", code)
    config += TRIAL.format(homes=str(tmp_path / "{username}"), ports=ports, token=TOKEN)
    (tmp_path / "jupyterhub_config.py").write_text(config, encoding="utf-8")
    log = tmp_path / "log"
    with running([sys.executable, "-m", "jupyterhub"], log, cwd=tmp_path, env={}) as process:
        wait_for(lambda: b"is now running" in log.read_bytes() or process.poll() is not None)
        assert process.poll() is None, log.read_text(encoding="utf-8")

        def server_of(user):
            origin = f"http://127.0.0.1:{ports[0]}/user/{user}"
            url = f"http://127.0.0.1:{ports[0]}/hub/login"
            return Lab(url, origin, ports[0], TOKEN, tmp_path / user / "work", process, log)

        yield server_of


def log_in(browser, lab, user):
    page = browser.new_context().new_page()
    page.set_default_timeout(180_000)
    page.goto(lab.url)
    page.fill("[name=username]", user)
    page.fill("[name=password]", "anything")
    page.click("#login_submit")
    page.get_by_text("Python 3 (workshop) | Idle").wait_for()
    return page


def asks_for_help(page, room, browser):
    phone = browser.new_page(viewport={"width": 375, "height": 700})
    phone.goto(room.board)  # Through the hub, with no login.
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
    page.get_by_label("Your name").fill("Ada <b>L</b>")
    assert page.get_by_label("Join link").input_value() == room.without_proxy
    phone.get_by_text("Everyone: 0").wait_for()
    page.get_by_role("button", name="Join", exact=True).click()
    page.locator(".hs-room").get_by_role("button", name="Help").click()
    page.get_by_text("The helpers have been told").first.wait_for()
    phone.locator("#waiting li", has_text="Ada <b>L</b>").get_by_text("Helped").click()
    phone.get_by_text("Asked for help: nobody").wait_for()
    assert phone.evaluate("document.documentElement.scrollWidth") <= 375


def test_two_students_each_get_their_own_workshop_and_one_joins_the_room(hub, room, browser):
    pages = {user: log_in(browser, hub(user), user) for user in ("ada", "bo")}
    for user, page in pages.items():
        lab = hub(user)
        assert page.url.startswith(f"{lab.origin}/lab")
        assert page.locator(".lm-DockPanel-tabBar .jp-mod-current").inner_text() == FIRST
        assert page.get_by_text("Validate", exact=True).first.is_visible()
        assert "Nbgrader" not in page.locator("#jp-MainMenu").inner_text()
        code = f"import harness; open({user + '.txt'!r}, 'x').close(); print(len(harness.PAYLOAD))"
        assert lab.run(code) == "51"
    for user in pages:
        assert [path.name for path in hub(user).folder.glob("*.txt")] == [f"{user}.txt"]
    types_in_a_terminal(pages["bo"], "python workshop.py hand-in --student bo")
    wait_for((hub("bo").folder / "half-sentence-bo.zip").exists)
    asks_for_help(pages["ada"], room, browser)
    assert pages["ada"].goto(f"{hub('bo').origin}/lab").status == 403
