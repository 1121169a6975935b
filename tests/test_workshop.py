"""workshop.py. Most tests give it a tiny kit and a folder of wheels, so they need no network."""

import ast
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution, packages_distributions
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from bootstrap import pip_settings
from bootstrap.causes import cause_of
from bootstrap.launch import EVERY_CORE
from bootstrap.places import PYTHON
from tests.course import lab_server
from tests.course.lab_server import BARE_PYTHON, OFFLINE, ROOT
from tests.installs import uv
from tests.processes import descendants, is_gone, running, send, wait_for

SCRIPTS = "Scripts" if os.name == "nt" else "bin"
ECHO = """
import json, os, sys
WORK = {"work": os.environ["HALF_SENTENCE_WORK"]} if "HALF_SENTENCE_WORK" in os.environ else {}
def main():
    if "typed" in sys.argv:
        sys.exit(print(json.dumps(os.environ["HALF_SENTENCE_COMMAND"])))
    print(json.dumps({"args": sys.argv[1:], "cwd": os.getcwd(), "prefix": sys.prefix} | WORK))
    sys.exit(7 if "fail" in sys.argv else 0)
"""
FAILS_HALF_WAY = """
import pathlib
info = pathlib.Path(__file__).with_name("pytest-1.dist-info")
info.mkdir()
(info / "METADATA").write_text("Name: pytest\\nVersion: 1")
raise SystemExit(1)
"""


def make_wheel(folder, name, version, files):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100755 << 16
            wheel.writestr(entry, content)
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


def make_wheels(folder):
    """distlib, and a pytest that only echoes."""
    files = [path for path in distribution("distlib").files if path.suffix in (".py", ".exe")]
    make_wheel(folder, "distlib", 1, {path.as_posix(): path.read_binary() for path in files})
    for version in (1, 2):
        make_wheel(folder, "pytest", version, {"pytest.py": ECHO + f"VERSION = {version}\nmain()"})
    return folder


@pytest.fixture(scope="module")
def online(tmp_path_factory):
    return OFFLINE | {"PIP_FIND_LINKS": make_wheels(tmp_path_factory.mktemp("wheels")).as_uri()}


def make_kit(kit):
    (kit / "harness").mkdir(parents=True)
    (kit / "harness" / "__init__.py").touch()
    (kit / "harness" / "cli.py").write_text(ECHO, encoding="utf-8")
    (kit / "requirements.txt").write_bytes(b"distlib==1\npytest==1\n")
    shutil.copy(ROOT / "workshop.py", kit)
    shutil.copytree(ROOT / "bootstrap", kit / "bootstrap")
    return kit


def run(kit, *args, cwd=None, env=OFFLINE, python=(BARE_PYTHON,)):
    return subprocess.run(
        [*python, kit / "workshop.py", *args],
        cwd=cwd or kit,
        env=os.environ | env,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=600,
    )


def echoed(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def installed(tmp_path_factory, online):
    """A first run, for a user whose every pip setting but the source would spoil it."""
    kit = make_kit(tmp_path_factory.mktemp("kit").resolve() / "my kit")
    theirs, settings = kit.parent / "theirs", kit.parent / "pip.conf"
    (kit.parent / "constraints").write_bytes(b"pytest==9")
    spoilers = {name: theirs / name for name in ("target", "prefix", "root", "python", "log")}
    spoilers |= dict.fromkeys(("user", "dry-run", "require-hashes", "quiet"), "1")
    spoilers |= {"no-binary": ":all:", "platform": "other", "constraint": "../constraints"}
    lines = "".join(f"{name} = {value}\n" for name, value in spoilers.items())
    source = f"find-links = {online['PIP_FIND_LINKS']}\n"
    text = f"[global]\n{lines}find-links = outweighed\n[install]\n{lines}{source}"
    settings.write_text(text, encoding="locale")
    env = {f"PIP_{name.upper().replace('-', '_')}": str(value) for name, value in spoilers.items()}
    env |= {"PIP_CONFIG_FILE": str(settings), "PYTHONUSERBASE": str(theirs)}
    return kit, run(kit, env=OFFLINE | env)


@pytest.fixture
def kit(installed):
    return installed[0]


@pytest.fixture
def moved(kit, tmp_path):
    return shutil.copytree(kit, tmp_path.resolve() / "another place", symlinks=True)


@pytest.mark.slow
def test_the_first_run_shows_progress_and_starts(installed):
    kit, first = installed
    assert echoed(first) == {"args": ["start"], "cwd": str(kit), "prefix": str(kit / ".venv")}
    assert "Installing collected packages" in first.stderr


@pytest.mark.slow
def test_no_pip_setting_sends_anything_to_the_users_folders(kit):
    assert {path.name for path in kit.parent.iterdir()} == {kit.name, "pip.conf", "constraints"}


@pytest.mark.slow
def test_the_users_index_proxy_and_certificates_still_apply(kit, tmp_path, monkeypatch):
    kept = {"index-url": "https://index.test", "extra-index-url": "a\n  b", "proxy": "proxy.test:1"}
    kept |= {"cert": "ca.pem", "client-cert": "me.pem", "trusted-host": "index.test"}
    lines = "".join(f"{name} = {value}\n" for name, value in kept.items())
    (tmp_path / "pip.conf").write_bytes(f"[install]\n{lines}".encode())
    mine = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PIP_CERT": "Zoë.pem", "NO_PROXY": "x"}
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    for name, value in mine.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(pip_settings, "PYTHON", kit / PYTHON.relative_to(ROOT))
    env = pip_settings.pip_environment()
    found = {name: env[f"PIP_{name.upper().replace('-', '_')}"].split() for name in kept}
    assert found == {name: value.split() for name, value in kept.items()} | {"cert": ["Zoë.pem"]}
    assert env["NO_PROXY"] == "x"


@pytest.mark.slow
class TestWithUv:
    """The pins name uv, as the real kit's do."""

    @pytest.fixture(scope="class")
    @staticmethod
    def wheels(tmp_path_factory):
        folder = make_wheels(tmp_path_factory.mktemp("my wheels"))
        files = {
            path.as_posix(): path.read_binary()
            for path in distribution("uv").files
            if path.suffix == ".py"
        }
        program = Path(find_uv_bin())
        files[f"uv-1.data/scripts/{program.name}"] = program.read_bytes()
        make_wheel(folder, "uv", 1, files)
        return folder

    @pytest.fixture
    def proxy(self, wheels):
        """It is the only way to a mirror, on a closed port, whose every page lists the wheels."""

        class Handler(SimpleHTTPRequestHandler):
            def translate_path(self, path):
                server.seen.add((self.headers["User-Agent"].split("/")[0], urlsplit(path).netloc))
                return str(wheels / path.rpartition("/")[2])

            def log_message(self, *_):
                pass

        with socket.socket() as closed, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            closed.bind(("127.0.0.1", 0))
            server.seen, server.mirror = set(), f"127.0.0.1:{closed.getsockname()[1]}"
            server.url = f"http://127.0.0.1:{server.server_port}"
            server.env = index_at(closed) | {"no_proxy": "", "NO_PROXY": ""}
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            yield server
            server.shutdown()

    @pytest.fixture
    def installer(self, tmp_path):
        """Run a new kit for the first time, and say what installed its libraries."""

        def first_run(env):
            kit = make_kit(tmp_path / "kit")
            (kit / "requirements.txt").write_bytes(b"distlib==1\npytest==1\nuv==1\n")
            (kit / "uv.toml").write_bytes(b"offline = true")
            ignored = {"UV_OFFLINE": "1", "UV_REQUIRE_HASHES": "1"}
            settings = {"PIP_NO_CACHE_DIR": "1", "PIP_COMPILE": "1"}
            assert echoed(run(kit, env=OFFLINE | ignored | settings | env))["args"] == ["start"]
            assert list(kit.rglob("distlib/__pycache__/scripts.*.pyc"))
            return next(kit.rglob("pytest-1.dist-info/INSTALLER")).read_text("utf-8").strip()

        return first_run

    def test_it_installs_from_a_folder_with_no_network(self, installer, wheels):
        assert installer({"PIP_FIND_LINKS": wheels.as_uri()}) == "uv"

    def test_it_installs_from_the_mirror_through_the_proxy(self, installer, proxy):
        assert installer(proxy.env | {"http_proxy": proxy.url}) == "uv"
        assert proxy.seen == {("pip", proxy.mirror), ("uv", proxy.mirror)}

    def test_a_setting_that_it_lacks_leaves_the_install_to_pip(self, installer, proxy):
        assert installer(proxy.env | {"PIP_PROXY": proxy.url}) == "pip"
        assert proxy.seen == {("pip", proxy.mirror)}

    def test_if_it_fails_pip_installs_over_what_it_left(self, installer, tmp_path):
        make_wheel(make_wheels(tmp_path), "uv", 1, {"uv.py": FAILS_HALF_WAY})
        assert installer({"PIP_FIND_LINKS": tmp_path.as_uri()}) == "pip"


BLIP = "WARNING: Retrying (Retry(total=4)) after connection broken by 'Read timed out.': /a/\n"
OS_ERROR = "ERROR: Could not install packages due to an OSError: "


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (OS_ERROR + "[Errno 28] No space left on device", "disk is full"),
        (OS_ERROR + "[Errno 13] Permission denied: '/kit/.venv/lib'", "permission"),
        (OS_ERROR + r"[WinError 5] Zugriff verweigert: 'C:\\kit'", "permission"),
        (OS_ERROR + "[WinError 32] The process cannot access the file", "open"),
        ("HINT: ... this system does not have Windows Long Path support enabled.", "too long"),
        ("Max retries exceeded (Caused by SSLError([SSL: CERTIFICATE_VERIFY_FAILED]", "PIP_CERT"),
        ("connection error: Max retries exceeded (Caused by ProxyError(", "HTTPS_PROXY"),
        ("proxy connection error: ('Unable to connect to proxy'", "HTTPS_PROXY"),
        ("Could not fetch URL: 401 Client Error: Unauthorized", "password"),
        ("Max retries exceeded (Caused by ResponseError('too many 503 error responses'", "Wait"),
        ("Could not fetch URL: connection error: [Errno 111] Connection refused", "network"),
        ("Could not fetch URL: index.test didn't respond within 15 seconds", "network"),
        ("Configuration file could not be loaded.", "pip.conf"),
        ("ERROR: No matching distribution found for jiter==1", "no wheel"),
        ("error: subprocess-exited-with-error", "no wheel"),
        ("ModuleNotFoundError: No module named 'distlib'", "not one that we know"),
    ],
)
def test_a_failure_is_given_its_own_cause(output, cause):
    said = cause_of(BLIP + output)
    assert (cause in said, "network" in said) == (True, cause == "network")


@pytest.mark.slow
def test_a_library_that_is_not_found_blames_the_network_only_if_that_is_down(moved, tmp_path):
    (moved / "requirements.txt").write_bytes(b"absent==1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = run(moved, env=index_at(closed)).stderr
    assert ("needs the network" in down, "no wheel" in down) == (True, False)
    up = run(moved, env=OFFLINE | {"PIP_FIND_LINKS": tmp_path.as_uri()}).stderr
    assert ("needs the network" in up, "no wheel" in up) == (False, True)


def index_at(server):
    url = f"http://127.0.0.1:{server.getsockname()[1]}"
    index = {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": url, "PIP_EXTRA_INDEX_URL": "", "PIP_PROXY": ""}
    return OFFLINE | index | {"PIP_RETRIES": "0", "no_proxy": "127.0.0.1"}


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("python", ["python3", "python3.13", "../bin/python3"])
def test_remedies_and_help_get_the_command_as_it_was_typed(kit, tmp_path, python):
    for name in ("bin", "here"):
        (tmp_path / name).mkdir()
    (tmp_path / "bin" / Path(python).name).symlink_to(BARE_PYTHON)
    typed = shlex.join([python, os.path.relpath(kit / "workshop.py", tmp_path / "here")])
    shell = {"shell": True, "cwd": tmp_path / "here", "env": {"PATH": str(tmp_path / "bin")}}
    assert json.loads(subprocess.check_output(f"{typed} typed", **shell)) == typed
    assert f"{typed} doctor".encode() in subprocess.check_output(f"{typed} --help", **shell)


@pytest.mark.slow
def test_a_python_that_a_shim_called_by_its_path_is_named_as_on_path(kit):
    python = Path(BARE_PYTHON)
    env = {"PATH": str(python.parent) + os.pathsep + os.environ["PATH"]}
    typed = echoed(run(kit, "typed", env=env))
    assert typed.split()[0] == python.name.removesuffix(".exe")
    again = subprocess.check_output(f"{typed} typed", shell=True, env=os.environ | env, input=b"")
    assert json.loads(again) == typed


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("words", [["workshop.py"], ["python", "workshop.py"]])
def test_uv_run_uses_the_same_environment_and_leaves_nothing(moved, tmp_path, words):
    shutil.copy(ROOT / "pyproject.toml", moved)
    before = set(moved.iterdir())
    options = ("--offline", "--cache-dir", tmp_path / "cache", "--python", BARE_PYTHON)
    said = uv("run", *options, *words, "typed", cwd=moved)
    assert json.loads(said.splitlines()[0]).endswith("uv run workshop.py")
    assert ("Setting up" in said, "Installing" in said) == (False, False)
    assert (set(moved.iterdir()), run(moved).stderr) == (before, "")


@pytest.mark.slow
def test_the_second_run_needs_no_network_and_says_nothing(kit):
    second = run(kit)
    assert (second.returncode, second.stderr) == (0, "")


@pytest.mark.slow
def test_arguments_and_the_exit_code_pass_through(kit):
    assert echoed(run(kit, "--port", "1"))["args"] == ["start", "--port", "1"]
    assert echoed(run(kit, "grade", "a b", "--out", "*"))["args"] == ["grade", "a b", "--out", "*"]
    assert run(kit, "check", "fail").returncode == 7


@pytest.mark.slow
def test_from_elsewhere_it_names_the_kits_work_folder_and_stays_where_it_is(kit, tmp_path):
    (tmp_path / "json.py").write_bytes(b"raise SystemExit('the wrong json')")
    seen = echoed(run(kit, "fresh", "2", cwd=tmp_path))
    assert (seen["args"], seen["work"]) == (["fresh", "2"], str(kit / "work"))
    assert tmp_path.samefile(seen["cwd"])


@pytest.mark.slow
def test_test_runs_pytest_in_the_kit_unless_given_a_path(kit, tmp_path):
    seen = echoed(run(kit, "test", "-x", "--slow", cwd=tmp_path))
    assert (seen["args"], seen["cwd"]) == ([*EVERY_CORE, "-x", "--slow"], str(kit))
    (tmp_path / "test_mine.py").touch()
    assert tmp_path.samefile(echoed(run(kit, "test", "test_mine.py::one", cwd=tmp_path))["cwd"])


@pytest.mark.slow
def test_a_moved_folder_is_mended_with_no_network(moved, tmp_path):
    assert echoed(run(moved))["prefix"] == str(moved / ".venv")
    scripts = moved / ".venv" / SCRIPTS
    command = subprocess.check_output([scripts / "half-sentence"], cwd=tmp_path)
    assert json.loads(command)["prefix"] == str(moved / ".venv")
    where = "import harness; print(ascii(harness.__file__))"
    found = subprocess.check_output([scripts / "python", "-c", where], cwd=tmp_path)
    assert found.decode().strip() == ascii(str(moved / "harness" / "__init__.py"))


@pytest.mark.slow
def test_new_pins_are_installed_when_they_can_be(moved, online):
    (moved / "requirements.txt").write_bytes(b"distlib==1\r\npytest==2\r\n")
    offline = run(moved)
    assert offline.returncode == 0
    assert "libraries from last time" in offline.stderr
    assert echoed(run(moved, env=online))
    assert b"VERSION = 2" in next(moved.rglob("pytest.py")).read_bytes()


def test_help_installs_nothing(tmp_path):
    result = run(make_kit(tmp_path), "--help")
    assert (result.returncode, "workshop.py doctor" in result.stdout) == (0, True)
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    ("prelude", "remedy"),
    [
        ("sys.version_info = (3, 10, 13)", "3.11 or newer, and this is Python 3.10"),
        ("sys.modules['venv'] = None", "sudo apt install python3."),
        ("sys.modules['ensurepip'] = None", "sudo apt install python3."),
    ],
)
def test_an_unfit_python_is_told_what_to_install(tmp_path, prelude, remedy):
    code = f"import runpy, sys; {prelude}; runpy.run_path(sys.argv.pop(), run_name='__main__')"
    result = run(make_kit(tmp_path), python=(BARE_PYTHON, "-c", code))
    assert (result.returncode, remedy in result.stderr) == (1, True)
    assert "Traceback" not in result.stderr
    assert not (tmp_path / ".venv").exists()


def test_old_pythons_can_parse_it_and_it_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse((ROOT / "workshop.py").read_bytes(), feature_version=(3, 4))))
    newer = (ast.JoinedStr, ast.AnnAssign, ast.NamedExpr, ast.Nonlocal, ast.Starred)
    assert not [node for node in nodes if isinstance(node, newer)]
    assert not [n for n in nodes if getattr(n, "annotation", None) or getattr(n, "returns", None)]
    nodes += [
        n for path in ROOT.glob("bootstrap/*.py") for n in ast.walk(ast.parse(path.read_bytes()))
    ]
    imported = {alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names}
    imported |= {n.module for n in nodes if isinstance(n, ast.ImportFrom)}
    assert {name.partition(".")[0] for name in imported} <= {"bootstrap", *sys.stdlib_module_names}


def pins(name):
    lines = (ROOT / name).read_text(encoding="utf-8").splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def test_the_pins_are_exact_and_agree_with_each_other_and_with_pyproject():
    students, contributors = pins("requirements.txt"), pins("requirements-dev.txt")
    assert all(str(pin.specifier).startswith("==") and not pin.url for pin in contributors)
    assert {(pin.name, pin.specifier) for pin in students} <= {
        (pin.name, pin.specifier) for pin in contributors
    }
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for wanted in map(Requirement, project["dependencies"]):
        name = canonicalize_name(wanted.name)
        versions = [str(pin.specifier)[2:] for pin in students if pin.name == name]
        assert list(wanted.specifier.filter(versions)), f"requirements.txt does not meet {wanted}"


def test_every_library_that_the_package_imports_is_declared():
    nodes = [
        n for path in ROOT.glob("harness/**/*.py") for n in ast.walk(ast.parse(path.read_bytes()))
    ]
    modules = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    modules += [n.module for n in nodes if isinstance(n, ast.ImportFrom)]
    libraries = {name.partition(".")[0] for name in modules} - {"harness", *sys.stdlib_module_names}
    providers = packages_distributions()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = {Requirement(line).name for line in project["dependencies"]}
    assert {canonicalize_name(providers[name][0]) for name in libraries} - declared == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    "how", ["SIGINT", "SIGTERM", "SIGKILL", pytest.param("SIGHUP", marks=pytest.mark.posix)]
)
def test_an_install_that_is_killed_leaves_no_pip_and_counts_as_unfinished(moved, tmp_path, how):
    (moved / "requirements.txt").write_bytes(b"absent==1")
    log = tmp_path / "log"
    with socket.create_server(("127.0.0.1", 0)) as silent:  # pip would wait on it for an hour.
        env = index_at(silent) | {"PIP_TIMEOUT": "3600", "PIP_DEFAULT_TIMEOUT": "3600"}
        silent.settimeout(180)
        with (
            running([BARE_PYTHON, "workshop.py"], log, cwd=moved, env=env) as process,
            silent.accept()[0],
        ):
            family = descendants(process)
            send(process, how)
            assert process.wait(60) == 130 or how != "SIGINT"
            wait_for(lambda: all(map(is_gone, family)), 60)
    assert b"Traceback" not in log.read_bytes()
    assert (moved / ".venv" / "workshop.json").read_bytes() == b"{}"


@pytest.mark.slow
@pytest.mark.posix
def test_the_pip_that_venv_starts_is_stopped_too(tmp_path):
    with running(
        [BARE_PYTHON, "workshop.py"], tmp_path / "log", cwd=make_kit(tmp_path), env=OFFLINE
    ) as process:
        family = wait_for(lambda: len(found := descendants(process)) > 2 and found)
        process.kill()
        wait_for(lambda: all(map(is_gone, family)), 60)
    assert not list(tmp_path.rglob("pip-*.dist-info"))


@pytest.mark.slow
def test_a_first_run_with_no_network_says_so_and_two_at_once_take_turns(moved, online):
    state = (moved / ".venv" / "workshop.json").rename(moved / "state")
    (moved / "requirements.txt").write_bytes(b"distlib==1\npytest==2\n")
    failed = run(moved)
    assert (failed.returncode, "needs the network" in failed.stderr) == (1, True)
    state.rename(moved / ".venv" / "workshop.json")
    # The Python behind .venv has gone, so both runs find that it must be rebuilt.
    (moved / ".venv" / SCRIPTS / ("python.exe" if os.name == "nt" else "python")).unlink()
    next(moved.rglob("site-packages")).joinpath("half_written.py").touch()
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run(moved, env=online), range(2)))
    assert [echoed(result)["args"] for result in results] == [["start"], ["start"]]
    assert sum("Setting up" in result.stderr for result in results) == 1
    assert not list(moved.rglob("half_written.py"))


@pytest.mark.slow
def test_an_unfinished_environment_is_made_again_while_running_on_it(moved, online):
    (moved / ".venv" / "workshop.json").write_bytes(b"{}")
    half_written = next(moved.rglob("site-packages")) / "half_written.py"
    half_written.touch()
    again = run(moved, env=online, python=[moved / ".venv" / SCRIPTS / "python"])
    assert ("Setting up" in again.stderr, echoed(again)["args"]) == (True, ["start"])
    assert not half_written.exists()


@pytest.mark.slow
@pytest.mark.windows
def test_an_environment_that_is_in_use_is_named_and_made_again_later(moved, online):
    (moved / ".venv" / "workshop.json").write_bytes(b"{}")
    with next(moved.rglob("pytest.py")).open("rb"):
        refused = run(moved, env=online)
    assert (refused.returncode, "close it" in refused.stderr) == (1, True)
    assert echoed(run(moved, env=online))


@pytest.mark.slow
def test_the_users_own_venv_is_added_to_and_not_emptied(moved, online):
    (moved / ".venv" / "workshop.json").unlink()
    (moved / ".venv" / "mine").touch()
    for path in list(next(moved.rglob("site-packages")).glob("pip*")):  # uv makes one without.
        shutil.rmtree(path)
    assert echoed(run(moved, env=online, python=[moved / ".venv" / SCRIPTS / "python"]))
    assert (moved / ".venv" / "mine").exists()


@pytest.mark.slow
def test_the_real_kit_installs_and_then_starts_with_no_network():
    kit = lab_server.checkout()
    assert run(kit, "doctor", env={}).stdout.endswith("Ready.\n")
    with lab_server.workshop(env=OFFLINE) as lab:
        assert "Installing" not in lab.output
        found = lab.run("import sys, harness; print(sys.prefix); print(harness.__path__[0])")
        assert list(map(Path, found.splitlines())) == [kit / ".venv", kit / "harness"]
    subprocess.run([kit / ".venv" / SCRIPTS / "python", "-m", "pip", "check"], check=True)
