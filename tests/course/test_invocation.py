import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from harness.course import invocation
from harness.system.text import quoted


@pytest.fixture
def program(tmp_path, monkeypatch):
    path = tmp_path / "my env" / ("half-sentence.exe" if os.name == "nt" else "half-sentence")
    path.parent.mkdir()
    path.touch(0o755)
    monkeypatch.setattr(sys, "argv", [str(path), "doctor", "work"])
    monkeypatch.setenv("PATH", str(path.parent))
    monkeypatch.delenv("UV", raising=False)
    return path


def test_what_workshop_py_says_is_used_and_not_passed_on(monkeypatch):
    monkeypatch.setenv("HALF_SENTENCE_COMMAND", "py workshop.py")
    assert invocation._typed() == "py workshop.py"
    assert "HALF_SENTENCE_COMMAND" not in os.environ


def test_the_installed_command_has_its_path_unless_it_is_on_path(program, monkeypatch):
    assert invocation._typed() == "half-sentence"
    monkeypatch.setenv("PATH", "")
    assert invocation._typed() == quoted(program)


@pytest.mark.parametrize(
    ("seen", "typed"),
    [
        ("uv tool uvx --from kit half-sentence", "uvx --from kit half-sentence"),
        ("uv tool run --from kit half-sentence", "uv tool run --from kit half-sentence"),
        ("uv run half-sentence", "uv run half-sentence"),
        ("uv run other.py", None),
    ],
)
def test_under_uv_it_is_uvs_own_command_line(program, monkeypatch, seen, typed):
    uv = SimpleNamespace(name=lambda: "uv", cmdline=lambda: [*seen.split(), "doctor", "work"])
    monkeypatch.setattr(psutil.Process, "parents", lambda _: [uv])
    monkeypatch.setenv("UV", "uv")
    assert invocation._typed() == (typed or quoted(program))


def test_a_remedy_can_be_pasted(tmp_path):
    folder = tmp_path / "Zoë's $HOME & (work)"
    done = subprocess.run(
        [sys.executable, "-m", "harness", "fresh", "1", folder], capture_output=True, input=b""
    )
    pasted = done.stderr.decode().split("`")[1].replace(" start ", " fresh 1 ")
    assert " -m harness fresh 1 " in pasted
    folder.mkdir()
    subprocess.run(pasted, shell=True, check=True, capture_output=True, input=b"")
    assert list(Path(folder).glob("01_*.ipynb"))


def test_a_working_folders_launcher_is_not_taken_for_the_kits_script(tmp_path, monkeypatch):
    monkeypatch.chdir(invocation.WORKSHOP.parent)
    assert invocation.through_workshop().endswith(" workshop.py")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "workshop.py").touch()
    assert invocation.through_workshop().endswith(quoted(invocation.WORKSHOP))
