"""workshop.py. Most tests give it a tiny kit and a folder of wheels, so they need no network."""

import ast
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.course import lab_server
from tests.course.lab_server import BARE_PYTHON, OFFLINE, ROOT
from tests.processes import descendants, running, send, wait_for

SCRIPTS = "Scripts" if os.name == "nt" else "bin"
ECHO = """
import json, os, sys
WORK = {"work": os.environ["HALF_SENTENCE_WORK"]} if "HALF_SENTENCE_WORK" in os.environ else {}
def main():
    print(json.dumps({"args": sys.argv[1:], "cwd": os.getcwd(), "prefix": sys.prefix} | WORK))
    sys.exit(7 if "fail" in sys.argv else 0)
"""


def make_wheel(folder, name, version, files):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture(scope="module")
def online(tmp_path_factory):
    """The environment in which pip finds distlib, and a pytest that only echoes."""
    folder = tmp_path_factory.mktemp("wheels")
    files = [path for path in distribution("distlib").files if path.suffix in (".py", ".exe")]
    make_wheel(folder, "distlib", 1, {path.as_posix(): path.read_binary() for path in files})
    for version in (1, 2):
        make_wheel(folder, "pytest", version, {"pytest.py": ECHO + f"VERSION = {version}\nmain()"})
    return OFFLINE | {"PIP_FIND_LINKS": folder.as_uri()}


def make_kit(kit):
    (kit / "harness").mkdir(parents=True)
    (kit / "harness" / "__init__.py").touch()
    (kit / "harness" / "cli.py").write_text(ECHO, encoding="utf-8")
    (kit / "requirements.txt").write_bytes(b"distlib==1\npytest==1\n")
    shutil.copy(ROOT / "workshop.py", kit)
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
    kit = make_kit(tmp_path_factory.mktemp("kit").resolve() / "my kit")
    return kit, run(kit, env=online)


@pytest.fixture
def kit(installed):
    return installed[0]


@pytest.fixture
def moved(kit, tmp_path):
    return shutil.copytree(kit, tmp_path.resolve() / "another place", symlinks=True)


def test_the_first_run_shows_progress_and_starts(installed):
    kit, first = installed
    assert echoed(first) == {"args": ["start"], "cwd": str(kit), "prefix": str(kit / ".venv")}
    assert "2 of 2 installed" in first.stderr


def test_the_second_run_needs_no_network_and_says_nothing(kit):
    second = run(kit)
    assert (second.returncode, second.stderr) == (0, "")


def test_arguments_and_the_exit_code_pass_through(kit):
    assert echoed(run(kit, "--port", "1"))["args"] == ["start", "--port", "1"]
    assert echoed(run(kit, "grade", "a b", "--out", "*"))["args"] == ["grade", "a b", "--out", "*"]
    assert run(kit, "check", "fail").returncode == 7


def test_from_elsewhere_it_names_the_kits_work_folder_and_stays_where_it_is(kit, tmp_path):
    (tmp_path / "json.py").write_bytes(b"raise SystemExit('the wrong json')")
    seen = echoed(run(kit, "fresh", "2", cwd=tmp_path))
    assert (seen["args"], seen["work"]) == (["fresh", "2"], str(kit / "work"))
    assert tmp_path.samefile(seen["cwd"])


def test_test_runs_pytest_in_the_kit_unless_given_a_path(kit, tmp_path):
    seen = echoed(run(kit, "test", "-x", "--slow", cwd=tmp_path))
    assert (seen["args"], seen["cwd"]) == (["-x", "--slow"], str(kit))
    (tmp_path / "test_mine.py").touch()
    assert tmp_path.samefile(echoed(run(kit, "test", "test_mine.py::one", cwd=tmp_path))["cwd"])


def test_a_moved_folder_is_mended_with_no_network(moved, tmp_path):
    assert echoed(run(moved))["prefix"] == str(moved / ".venv")
    scripts = moved / ".venv" / SCRIPTS
    command = subprocess.check_output([scripts / "half-sentence"], cwd=tmp_path)
    assert json.loads(command)["prefix"] == str(moved / ".venv")
    where = "import harness; print(ascii(harness.__file__))"
    found = subprocess.check_output([scripts / "python", "-c", where], cwd=tmp_path)
    assert found.decode().strip() == ascii(str(moved / "harness" / "__init__.py"))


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
    imported = {alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names}
    imported |= {n.module for n in nodes if isinstance(n, ast.ImportFrom)}
    assert imported <= sys.stdlib_module_names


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
def test_an_install_cut_short_in_any_way_is_done_again(tmp_path, online):
    kit, log = make_kit(tmp_path / "kit"), tmp_path / "log"
    command = [BARE_PYTHON, "workshop.py"]
    for how, step in [
        ("SIGINT", b"Making the environment"),
        ("SIGTERM", b"Installing the libraries"),
        ("SIGKILL", b"Installing the libraries"),
    ]:
        with running(command, log, cwd=kit, env=online) as process:
            wait_for(lambda step=step: step in log.read_bytes() and descendants(process))
            killed = how == "SIGKILL" or (how == "SIGTERM" and os.name == "nt")
            family = descendants(process) if killed else []
            send(process, how)
            for member in family:  # As a power cut would.
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            assert process.wait(60) == 130 or killed
        assert b"Traceback" not in log.read_bytes()
    next(kit.rglob("site-packages")).joinpath("half_written.py").touch()
    assert echoed(run(kit, "test", env=online))
    assert not list(kit.rglob("half_written.py"))


@pytest.mark.slow
def test_a_first_run_with_no_network_says_so_and_two_at_once_take_turns(tmp_path, online):
    kit = make_kit(tmp_path)
    failed = run(kit)
    assert (failed.returncode, "needs the network" in failed.stderr) == (1, True)
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: run(kit, env=online), range(2)))
    assert [echoed(result)["args"] for result in results] == [["start"], ["start"]]
    assert sum("Setting up" in result.stderr for result in results) == 1


@pytest.mark.slow
def test_an_environment_whose_python_has_gone_is_rebuilt(moved, online):
    next((moved / ".venv" / SCRIPTS).glob("python.exe" if os.name == "nt" else "python")).unlink()
    assert "Setting up" in run(moved, env=online).stderr
    assert echoed(run(moved))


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
