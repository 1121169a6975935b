"""The Python that runs in the browser: Pyodide, the pinned wheels, and this harness.

Each download is fetched once, and is checked against its hash on every use.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from importlib.metadata import distributions
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from harness.course.workspace import files_under
from harness.notebook.outline import NOTEBOOKS, PACKAGE, material
from harness.system.files import move, zipped
from harness.system.text import digest

PYODIDE = "314.0.8"  # the version that jupyterlite-pyodide-kernel expects
RUNTIME_URL = f"https://registry.npmjs.org/pyodide/-/pyodide-{PYODIDE}.tgz"
RUNTIME_SHA256 = "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb"
TARGET = ("--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14")
PINS = Path(__file__).with_name("wheels.txt")
TIMEOUT = 900

LOCK = "pyodide-lock.json"
RUNTIME_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", LOCK)
NO_USE_HERE = {"authoring", "board", "gradescope", "kernels", "publish", "records"}
LEFT_OUT = {*NO_USE_HERE, "cli.py", "__main__.py", "material", "__pycache__"}
HERE = Path(__file__).parent
# IPython extensions
AT_START = ["output_limits", "harness.views.guidance", "harness.room.student.in_browser"]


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


def assemble(folder: Path, runtime: Path, wheels: list[Path]) -> list[str]:
    """Lay out a Pyodide distribution in `folder`, and return its packages' names."""
    folder.mkdir(parents=True)
    with tarfile.open(runtime) as archive:
        for name in RUNTIME_FILES:
            member = archive.extractfile(f"package/{name}")
            assert member is not None
            (folder / name).write_bytes(member.read())
    for wheel in wheels:
        shutil.copyfile(wheel, folder / wheel.name)
    files = {**harness_files(), "output_limits.py": HERE / "output_limits.py"}
    ours = {inside: path.read_bytes() for inside, path in files.items()}
    config = json.dumps({"InteractiveShellApp": {"extensions": AT_START}})
    ours["half_sentence-0.data/data/etc/ipython/ipython_config.json"] = config.encode("utf-8")
    _write_wheel(folder, "half_sentence", ours)
    _write_wheel(folder, "rpds_py", {"rpds.py": (HERE / "rpds_stand_in.py").read_bytes()})

    # Pyodide's own list names hundreds of packages on a CDN. Ours names only what is here.
    lock = json.loads((folder / LOCK).read_bytes())
    entries = [_entry(wheel) for wheel in sorted(folder.glob("*.whl"))]
    lock["packages"] = {entry["name"]: entry for entry in entries}
    (folder / LOCK).write_text(json.dumps(lock, indent=1), encoding="utf-8")
    return list(lock["packages"])


def harness_files() -> dict[str, Path]:
    """What the notebooks and the Workshop menu use, with every version of the course."""
    files = {
        path.relative_to(PACKAGE.parent).as_posix(): path
        for path in sorted(PACKAGE.rglob("*"))
        if path.is_file()
        and not LEFT_OUT.intersection(parts := path.relative_to(PACKAGE).parts)
        and not any(part.startswith(".") for part in parts)
    }
    solved = [notebook.path for notebook in NOTEBOOKS]
    for kind, names in (("notebooks", files_under(material("notebooks"))), ("solutions", solved)):
        files |= {f"harness/material/{kind}/{n.as_posix()}": material(kind) / n for n in names}
    return files


def _write_wheel(folder: Path, name: str, files: dict[str, bytes]) -> None:
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 0\n"
    wheel = zipped({**files, f"{name}-0.dist-info/METADATA": metadata.encode("utf-8")}.items())
    # The hash is in the name, so that no browser or proxy serves an older build from its cache.
    (folder / f"{name}-0-0{digest(wheel, 12)}-py3-none-any.whl").write_bytes(wheel)


def _entry(wheel: Path) -> dict[str, object]:
    name, version, *_ = wheel.name.split("-")
    return {
        "name": name.lower().replace("_", "-"),
        "version": version,
        "file_name": wheel.name,
        "sha256": sha256(wheel),
        "install_dir": "site",
        "package_type": "package",
        "depends": [],  # Every package is loaded as the kernel starts.
        "imports": [],
    }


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
