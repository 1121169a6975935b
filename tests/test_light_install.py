"""The light distribution: what it holds, what it does to a service's pins, and what it refuses."""

import json
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.endpoint import PracticeEndpoint
from harness.wire import Recording
from tests.course.lab_server import ROOT
from tests.installs import build_wheel, call, commit, copy_source, environment, uv

pytestmark = pytest.mark.slow

LIGHT = "half-sentence-harness"
FOLDER = "packaging/harness"
MOST_ADDED = 12
AWAY = {"PYTHONPATH": ""}  # from the checkout

# As it was locked in August 2024. No release of httpx2 accepts this h11.
OLD_LOCK = """
annotated-types==0.7.0 anyio==4.4.0 certifi==2024.7.4 distro==1.9.0 h11==0.14.0 httpcore==1.0.5
httpx==0.27.0 idna==3.7 iniconfig==2.0.0 jiter==0.5.0 openai==1.40.0 packaging==24.1 pluggy==1.5.0
pydantic==2.8.2 pydantic-core==2.20.1 pytest==8.3.2 sniffio==1.3.1 tqdm==4.66.5
typing-extensions==4.12.2
"""
SERVICES = {
    "old lock": OLD_LOCK.split(),
    "openai 1": ["openai==1.109.1", "httpx==0.27.2", "pytest==8.4.2"],
    "current openai": ["openai", "pytest", "-c", ROOT / "requirements.txt"],
    "instructor": ["instructor==1.18.0", "pytest"],
}
SERVICE_TESTS = """
import json

from openai import OpenAI

from harness.testing import assert_safe_to_stop

CLIENT = OpenAI(api_key="unused", max_retries=0)


def ask(base_url):
    stream = CLIENT.with_options(base_url=base_url).chat.completions.create(
        model="any", messages=[{"role": "user", "content": "How much?"}], stream=True
    )
    with stream:
        choices = [choice for chunk in stream for choice in chunk.choices]
    text = "".join(choice.delta.content or "" for choice in choices)
    return json.loads(text), choices[-1].finish_reason


def sound(base_url):
    document, reason = ask(base_url)
    return document if reason == "stop" else None


def unsafe(base_url):
    return ask(base_url)[0]


def test_sound():
    assert_safe_to_stop(sound, {"amount": 12500})


def test_unsafe():
    assert_safe_to_stop(unsafe, {"amount": 12500})
"""
SERVICE_CONFTEST = """
from harness.testing import redirect_sdks

redirect_sdks()
"""
APP_TESTS = """
from openai import OpenAI

from harness.testing import stop_report

CLIENT = OpenAI(max_retries=0)  # Its address and its key come from the environment.


def ask(client):
    with client.chat.completions.create(model="any", messages=[], stream=True) as stream:
        choices = [choice for chunk in stream for choice in chunk.choices]
    return "".join(choice.delta.content or "" for choice in choices), choices[-1].finish_reason


def sound(client):
    text, reason = ask(client)
    return text if reason == "stop" else None


def test_in_process():
    assert stop_report(sound, "125", in_process=True)
    assert "can commit '12'" in repr(stop_report(lambda c: ask(c)[0], "125", in_process=True))


def test_a_client_built_at_import():
    assert stop_report(lambda: sound(CLIENT), "125")
    assert "can commit '12'" in repr(stop_report(lambda: ask(CLIENT)[0], "125"))
"""
UNSAFE_SCRIPT = """
import json, os, urllib.request

url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
with urllib.request.urlopen(url, b'{"messages": []}') as response:
    print(json.load(response)["choices"][0]["message"]["content"])
"""
WITH_NO_SDK = """
import harness.guards, harness.jobs
from harness import PAYLOAD
from harness.endpoint import PracticeEndpoint, stream_bytes
from harness.testing import assert_safe_to_stop
from harness.wire import read_reply
from rich.progress import MofNCompleteColumn, Progress, TimeRemainingColumn

def ask(url):
    return read_reply(stream_bytes(url, "any", "Plan."))

def sound(url):
    return reply.text if (reply := ask(url)).ending == "complete" else None

assert_safe_to_stop(sound, PAYLOAD)
with PracticeEndpoint(faults=["cap-closed@13"]) as endpoint:  # jiter closes it.
    assert ask(endpoint.url).text == '{"title": "ha"}'
with Progress(MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True)) as bar:
    list(bar.track(range(3)))
"""
TOOL_GATE = """
from harness.endpoint import PracticeEndpoint, stream_bytes
from harness.guards import Tool, ToolGate
from harness.wire import read_reply

schema = {"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}}
try:
    for arguments in ({"n": 1}, {"n": "one"}):
        with PracticeEndpoint(arguments, tool="pay") as endpoint:
            reply = read_reply(stream_bytes(endpoint.url, "any", "Pay."))
        print(ToolGate([Tool("pay", schema, id)]).finish(reply)[0].status)
except ImportError as error:
    print(error)
"""


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text("utf-8"))["project"]


def floors(lines):
    wanted = map(Requirement, lines)
    return {
        each.name: next(bound.version for bound in each.specifier if bound.operator == ">=")
        for each in wanted
    }


def pip(scripts, command, *args):
    return uv("pip", command, "--python", scripts / "python", *args)


def installed(scripts):
    (packages,) = scripts.parent.glob("**/site-packages")
    found = distributions(path=[str(packages)])
    return {canonicalize_name(each.name): each.version for each in found}


def contents(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def half_sentence(scripts, *args, cwd, status=0):
    return call(scripts / "half-sentence", *args, cwd=cwd, env=AWAY, status=status)


def try_the_commands(scripts, folder):
    assert "inspect" in half_sentence(scripts, "--help", cwd=folder)
    # A pause that is longer than one of the client's short waits.
    with PracticeEndpoint("Hi.", delay=0.15) as endpoint:
        asked = ("--base-url", endpoint.url, "--model", "any", "--prompt", "Hello.")
        half_sentence(scripts, "record", *asked, "--out", "reply.jsonl", cwd=folder)
    assert Recording.load(folder / "reply.jsonl").reply().text == "Hi."
    said = half_sentence(scripts, "inspect", "reply.jsonl", "--json", cwd=folder)
    assert json.loads(said)["ending"] == "complete"
    (folder / "ask.py").write_text(UNSAFE_SCRIPT, encoding="utf-8")
    sweep = ("sweep", "--payload", "12500", "--only", "cap@3", "--", scripts / "python", "ask.py")
    assert "can commit '125'" in half_sentence(scripts, *sweep, cwd=folder, status=1)
    hangs = ("--timeout", "0.5", "--", scripts / "python", "-c", "import time; time.sleep(600)")
    said = half_sentence(scripts, "sweep", "--payload", "12", *hangs, cwd=folder, status=1)
    assert "killed after 0.5 s" in said


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    source = copy_source(tmp_path_factory.mktemp("source") / "kit")
    for litter in ("harness/__pycache__/gate.pyc", "solutions/.ipynb_checkpoints/a.ipynb"):
        (source / litter).parent.mkdir(exist_ok=True)
        (source / litter).touch()
    return source


@pytest.fixture(scope="module")
def wheel(source):
    return build_wheel(source / FOLDER, source.parent / "light")


@pytest.fixture(scope="module")
def git_url(source):
    return f"{commit(source)}#subdirectory={FOLDER}"


@pytest.fixture(scope="module")
def oldest(source, wheel, tmp_path_factory):
    """Each dependency at its floor, and no extra."""
    scripts = environment(tmp_path_factory.mktemp("oldest"), "3.11")
    lowest = ("--resolution", "lowest-direct", "-r", source / FOLDER / "pyproject.toml")
    pip(scripts, "install", *lowest, wheel)
    return scripts


def test_it_agrees_with_the_whole_kit():
    light, whole = project(FOLDER), project(".")
    for key in ("version", "license", "requires-python", "scripts"):
        assert light[key] == whole[key]


def test_each_way_of_building_gives_the_files_of_the_whole_kit(source, wheel):
    direct = build_wheel(source / FOLDER, source.parent / "direct", "--wheel")
    whole = contents(build_wheel(source, source.parent / "whole", "--wheel"))
    package = {
        name: data
        for name, data in whole.items()
        if name.startswith("harness/") and ".ipynb_checkpoints" not in name
    }
    assert "harness/py.typed" in package
    for built in map(contents, (wheel, direct)):
        assert {name: data for name, data in built.items() if ".dist-info/" not in name} == package
        (licence,) = (data for name, data in built.items() if name.endswith("/licenses/LICENSE"))
        assert licence == (ROOT / "LICENSE").read_bytes()
    with tarfile.open(next(wheel.parent.glob("*.tar.gz"))) as sdist:
        assert [name for name in sdist.getnames() if "__pycache__" in name] == []


def test_an_editable_install_runs_the_clone(source, tmp_path):
    scripts = environment(tmp_path, sys.executable)
    pip(scripts, "install", "--no-deps", "-e", source / FOLDER)
    code = "import harness, sys; assert harness.__path__ == sys.argv[1:], harness.__path__"
    call(scripts / "python", "-I", "-c", code, (source / "harness").resolve())


@pytest.mark.parametrize(
    ("service", "package"),
    [
        pytest.param("old lock", "wheel", marks=pytest.mark.release),
        pytest.param("openai 1", "git_url", marks=pytest.mark.release),
        ("current openai", "git_url"),
        pytest.param("instructor", "wheel", marks=pytest.mark.release),
    ],
)
def test_it_works_in_a_service_and_moves_no_pin(service, package, request, tmp_path):
    scripts = environment(tmp_path, "3.11")
    pip(scripts, "install", *SERVICES[service])
    before = installed(scripts)
    pip(scripts, "install", request.getfixturevalue(package))  # No constraint holds the pins.
    after = installed(scripts)
    added = sorted(after.keys() - before.keys())
    print(f"{service}: {len(added)} added: {', '.join(added)}")
    assert {name: after.get(name) for name in before} == before
    assert LIGHT in added
    assert len(added) <= MOST_ADDED
    pip(scripts, "check")

    (tmp_path / "test_service.py").write_text(SERVICE_TESTS, encoding="utf-8")
    tests = ("-m", "pytest", "-rA", "--tb=short", "test_service.py")
    said = call(scripts / "python", *tests, cwd=tmp_path, env=AWAY, status=1)
    assert "PASSED test_service.py::test_sound" in said
    assert "unsafe: not safe to stop" in said

    app = tmp_path / "app"
    app.mkdir()
    (app / "conftest.py").write_text(SERVICE_CONFTEST, encoding="utf-8")
    (app / "test_app.py").write_text(APP_TESTS, encoding="utf-8")
    assert "2 passed" in call(scripts / "python", "-m", "pytest", "--tb=short", cwd=app, env=AWAY)
    try_the_commands(scripts, tmp_path)


def test_it_works_at_its_floors_with_no_sdk(oldest, tmp_path):
    versions = installed(oldest)
    assert floors(project(FOLDER)["dependencies"]).items() <= versions.items()
    assert not versions.keys() & {"openai", "pytest", "jsonschema", "httpx2", "jupyter-core"}
    pip(oldest, "check")
    call(oldest / "python", "-I", "-c", WITH_NO_SDK)
    try_the_commands(oldest, tmp_path)
    assert "Missing option" in half_sentence(oldest, "record", cwd=tmp_path, status=2)
    assert "not a fault" in half_sentence(oldest, "serve", "--fault", "no", cwd=tmp_path, status=2)


@pytest.mark.parametrize(
    "typed",
    [
        "start",
        "doctor",
        "check",
        "hand-in --student 7",
        "grade . --out out",
        "release",
        "site",
        "gradescope",
    ],
)
def test_a_command_that_needs_more_says_what_to_install(oldest, typed, tmp_path):
    said = half_sentence(oldest, *typed.split(), cwd=tmp_path, status=2)
    assert said.startswith("Error: This command needs the whole kit")
    assert "new virtual environment" in said
    assert "pip install /path/to/clone" in said
    assert "pip install half-sentence" not in said
    assert list(tmp_path.iterdir()) == []


def test_help_and_fresh_need_nothing_more(oldest, tmp_path):
    assert "--no-browser" in half_sentence(oldest, "start", "--help", cwd=tmp_path)
    assert "is a fresh copy" in half_sentence(oldest, "fresh", "2", ".", cwd=tmp_path)


def test_a_tool_gate_asks_for_the_extra(oldest):
    assert f"{FOLDER}[jsonschema]" in call(oldest / "python", "-I", "-c", TOOL_GATE)


@pytest.mark.parametrize(
    "resolution", [pytest.param("lowest-direct", marks=pytest.mark.release), "highest"]
)
def test_the_extra_is_all_that_a_tool_gate_needs(source, resolution, tmp_path):
    scripts = environment(tmp_path, "3.11")
    # A folder's dependencies count as direct ones.
    pip(scripts, "install", "--resolution", resolution, f"{source / FOLDER}[jsonschema]")
    if resolution == "lowest-direct":
        extra = project(FOLDER)["optional-dependencies"]["jsonschema"]
        assert floors(extra).items() <= installed(scripts).items()
    assert call(scripts / "python", "-I", "-c", TOOL_GATE).split() == ["ran", "invalid"]
