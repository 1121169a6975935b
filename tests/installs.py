"""Builds the distributions and installs them far from the checkout.

uv only makes this quick; it installs what pip would.
"""

import os
import shutil
import subprocess
import sys

import pytest

from tests.course.lab_server import ROOT, copy_checkout

SCRIPTS = "Scripts" if os.name == "nt" else "bin"


def call(*command, cwd=None, env=None, status=0):
    result = subprocess.run(
        command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, timeout=900
    )
    output = (result.stdout + result.stderr).decode("utf-8", "replace")
    assert result.returncode == status, output
    assert "Traceback" not in output, output
    return output


def uv(*args, cwd=None):
    options = ("--system-certs", "--no-python-downloads", "--quiet")
    return call(sys.executable, "-m", "uv", *options, *args, cwd=cwd)


def environment(folder, version):
    """The scripts folder of a new, empty virtual environment."""
    try:
        uv("venv", "--no-project", "--python", version, folder / "env")
    except AssertionError as error:
        pytest.skip(f"needs Python {version} on PATH: {error}")
    return folder / "env" / SCRIPTS


def copy_source(target):
    """All that either distribution is built from."""
    copy_checkout(target)
    shutil.copy(ROOT / ".gitignore", target)
    litter = shutil.ignore_patterns("__pycache__", "dist")
    shutil.copytree(ROOT / "packaging", target / "packaging", ignore=litter)
    return target


def build_wheel(project, out, *options):
    """With no options, by way of the sdist, as pip would."""
    uv("build", *options, "--out-dir", out, project)
    return next(out.glob("*.whl"))


def commit(source):
    """Make `source` a repository, and return its URL as pip takes it."""
    if not shutil.which("git"):
        pytest.skip("needs git")
    settings = ("user.name=Test", "user.email=test@example.org", "commit.gpgsign=false")
    who = [word for setting in settings for word in ("-c", setting)]
    for args in (("init",), ("add", "."), (*who, "commit", "-m", "Test")):
        call("git", *args, cwd=source)
    return f"git+{source.as_uri()}"
