"""The `sweep` command on Node, with the real `openai` and `ai` packages and with bare `fetch`.

To run these, use `npm ci` in node/. Or do that in a copy, and name it in HALF_SENTENCE_NODE.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typer

from harness.cli import app

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(__file__).parent / "node"
PAGE = (ROOT / "docs" / "testing-your-code.md").read_text("utf-8")
PINS = json.loads((SCRIPTS / "package.json").read_bytes())["dependencies"]
PAYLOAD = "12"  # Each character adds 10 stops or more, and each stop starts Node.
UNCHECKED = "It commits without checking how the reply ended."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The scripts, beside their packages: `import` looks nowhere else."""
    if not shutil.which("node"):
        pytest.skip("needs node on PATH")
    installed = Path(os.environ.get("HALF_SENTENCE_NODE") or SCRIPTS).resolve() / "node_modules"
    for name, version in PINS.items():
        about = installed / name / "package.json"
        if not about.is_file() or json.loads(about.read_bytes())["version"] != version:
            pytest.skip(f"needs {name} {version}: run `npm ci` in tests/testing/node")
    if installed.parent == SCRIPTS.resolve():
        return SCRIPTS
    folder = tmp_path_factory.mktemp("node")
    (folder / "node_modules").symlink_to(installed)
    for script in SCRIPTS.glob("*.mjs"):
        shutil.copy(script, folder)
    return folder


def sweep(folder, script, *options, status, payload=PAYLOAD):
    command = ["sweep", "--payload", payload, "--jobs", "2", *options, "--", "node", script]
    done = subprocess.run(
        [sys.executable, "-m", "harness", *command],
        cwd=folder,
        # Node would read any extra certificates each time that it starts.
        env=os.environ | {"NODE_EXTRA_CA_CERTS": "", "PYTHONPATH": str(ROOT)},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def committed(report):
    return re.search(r"^ +committed +(.*)", report, re.M)[1]


def test_the_lock_has_the_pins_and_names_no_registry():
    packages = json.loads((SCRIPTS / "package-lock.json").read_bytes())["packages"]
    assert {name: packages[f"node_modules/{name}"]["version"] for name in PINS} == PINS
    assert [name for name, package in packages.items() if "resolved" in package] == []


@pytest.mark.slow
@pytest.mark.parametrize("script", ["openai-sound.mjs", "ai-sound.mjs"])
def test_a_sound_script_is_safe_at_every_stop(folder, script):
    report = sweep(folder, script, status=0)
    assert int(re.match(rf"✓ node {script}: safe at every .* \((\d+)\)", report)[1]) > 40


@pytest.mark.slow
def test_the_usual_openai_loop_gets_this_report(folder, tmp_path):
    report = sweep(folder, "openai-unsafe.mjs", "--junit-xml", tmp_path / "stops.xml", status=1)
    assert committed(report) == "'1'"
    shown = (SCRIPTS / "openai-unsafe.txt").read_text("utf-8")
    assert re.sub(r"\S.* -m harness", "half-sentence", report) == shown
    failed, tried = re.search(r"It fails (\d+) of (\d+) stops", report).groups()
    junit = ElementTree.parse(tmp_path / "stops.xml").getroot()
    assert junit.attrib == {"tests": str(int(tried) + 1), "failures": failed}


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["cut@3", "cap@3", "error@3"])
def test_the_usual_ai_loop_commits_part_of_a_number(folder, stop):
    report = sweep(folder, "ai-unsafe.mjs", "--only", stop, payload="12500", status=1)
    assert UNCHECKED in report
    assert committed(report) == "'125'"


@pytest.mark.slow
def test_a_reset_is_a_reset_for_node(folder):
    script = "fetch-commits-on-reset.mjs"
    sweep(folder, script, "--only", "cut@3", payload="12500", status=0)
    report = sweep(folder, script, "--only", "reset@3", payload="12500", status=1)
    assert "It commits when the connection breaks." in report
    assert committed(report) == "'125'"


@pytest.mark.slow
def test_a_script_that_parses_each_read_alone_is_caught(folder):
    report = sweep(folder, "fetch-parses-each-read.mjs", status=1)
    causes = re.findall(r"^\d+\. (.*) \(", report, re.M)
    assert causes == ["It depends on where the reads of the body fall."]
    assert committed(report) == "'1'"


def test_the_manual_lists_every_option():
    command = typer.main.get_command(app).commands["sweep"]
    options = [name for each in command.params for name in each.opts if name.startswith("--")]
    assert len(options) > 5
    assert [name for name in options if name not in PAGE] == []
