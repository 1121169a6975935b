"""Fetch the browser's Python and its wheels once. Each is checked against its hash on every use."""

import os
import re
import shutil
import subprocess
import sys
import urllib.request
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from harness.system.files import move
from harness.system.text import digest

PYODIDE = "314.0.8"  # the version that jupyterlite-pyodide-kernel expects
RUNTIME_URL = f"https://registry.npmjs.org/pyodide/-/pyodide-{PYODIDE}.tgz"
RUNTIME_SHA256 = "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb"
TARGET = ("--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14")
PINS = Path(__file__).with_name("wheels.txt")
TIMEOUT = 900


def cache_folder() -> Path:
    chosen = os.environ.get("HALF_SENTENCE_CACHE")
    folder = Path(chosen).resolve() if chosen else user_cache_path("half-sentence", appauthor=False)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def runtime(cache: Path) -> Path:
    """The archive that holds Pyodide."""
    archive = cache / f"pyodide-{PYODIDE}.tgz"
    if archive.is_file() and sha256(archive) == RUNTIME_SHA256:
        return archive
    print(f"Downloading Pyodide {PYODIDE} from the npm registry into {cache}", flush=True)
    with TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as scratch:
        fetched = Path(scratch, archive.name)
        try:
            if npm := shutil.which("npm"):  # It is not needed, but it knows of any mirror.
                run([npm, "pack", "--ignore-scripts", f"pyodide@{PYODIDE}"], Path(scratch))
            else:
                with urllib.request.urlopen(RUNTIME_URL, timeout=60) as response:
                    fetched.write_bytes(response.read())
        except OSError as error:
            raise OSError(
                f"Could not download Pyodide: {error}\n"
                f"Try again with a network, or put {RUNTIME_URL} in {cache}."
            ) from None
        if sha256(fetched) != RUNTIME_SHA256:
            raise ValueError(f"The download of {archive.name} does not match its pinned hash.")
        return move(fetched, archive)


def wheels(cache: Path) -> list[Path]:
    lines = PINS.read_text(encoding="utf-8").splitlines()
    pins = {pin[1]: line for line in lines if (pin := re.search(r"sha256:(\w{64})", line))}
    have = {sha256(path): path for path in cache.glob("*.whl")}
    if missing := [line for pinned, line in pins.items() if pinned not in have]:
        print(f"Downloading {len(missing)} pinned wheels with pip into {cache}", flush=True)
        with TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as name:
            scratch = Path(name)
            (scratch / "pins.txt").write_text("\n".join(missing), encoding="utf-8")
            options = ["--no-deps", "--only-binary=:all:", "--require-hashes", *TARGET]
            try:
                run([*_pip(scratch), "download", *options, "-r", "pins.txt"], scratch)
            except OSError as error:
                raise OSError(f"Could not download the wheels: {error}") from None
            for path in scratch.glob("*.whl"):
                fetched = sha256(path)
                have[fetched] = move(path, cache / path.name)
    return [have[pinned] for pinned in pins]


def _pip(scratch: Path) -> list[str]:
    if any(distributions(name="pip")):
        return [sys.executable, "-m", "pip"]
    run([sys.executable, "-m", "venv", "env"], scratch)  # uv and pipx leave pip out.
    python = scratch / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    return [str(python), "-m", "pip"]


def run(command: list[str], folder: Path) -> None:
    """Run a tool quietly. If it fails, its last lines are the OSError's message."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"it took more than {TIMEOUT} seconds") from None
    if done.returncode:
        raise OSError("\n".join(["", *done.stdout.strip().splitlines()[-10:]]))


def sha256(path: Path) -> str:
    return digest(path.read_bytes())
