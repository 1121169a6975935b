"""Make .venv ready, from whatever state it was left in."""

import contextlib
import functools
import hashlib
import importlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from bootstrap.causes import GET_PYTHON, NETWORK, NO_INDEX, StepFailed, cause_of
from bootstrap.children import Spawn, children_end_with_us, take
from bootstrap.pip_settings import for_uv, pip_environment
from bootstrap.places import LOCK, LOG, PACKAGES, PYTHON, REQUIREMENTS, ROOT, STATE, VENV, WINDOWS
from bootstrap.steps import say, step

ADD_PIP = [str(PYTHON), "-Im", "ensurepip", "--default-pip"]
PIP_INSTALL = [str(PYTHON), "-Ium", "pip", "install", "--no-deps", "--no-input"]
UV_INSTALL = [str(PYTHON), "-Im", "uv", "pip", "install", "--no-deps", "--python", str(PYTHON)]

# Run by .venv's Python. The path to the harness is relative, since Python reads a .pth file in
# the locale's encoding. Commands hold an absolute path, so a moved folder needs new ones.
LINK = """
import os, sys, sysconfig
from importlib.metadata import entry_points
from pathlib import Path
from distlib.scripts import ScriptMaker, enquote_executable

packages = sysconfig.get_path("purelib")
Path(packages, "half_sentence.pth").write_bytes(os.fsencode(os.path.relpath(sys.argv[1], packages)))
maker = ScriptMaker(None, sysconfig.get_path("scripts"))
maker.executable = enquote_executable(os.fsencode(sys.executable).decode("utf-8", "replace"))
maker.clobber, maker.variants = True, {""}
commands = [f"{point.name} = {point.value}" for point in entry_points(group="console_scripts")]
maker.make_multiple([*commands, "half-sentence = harness.cli:main"])
"""


def wanted_state() -> dict[str, object]:
    pins = hashlib.sha256(b" ".join(REQUIREMENTS.read_bytes().split())).hexdigest()
    return {"version": 1, "requirements": pins, "folder": os.fsencode(ROOT).hex()}


def saved_state() -> dict[str, object]:
    """What the last finished set-up installed. Empty while one is under way, or was cut short."""
    try:
        return dict(json.loads(STATE.read_bytes()))
    except (OSError, ValueError):
        return {}


def save_state(state: dict[str, object]) -> None:
    STATE.write_text(json.dumps(state), encoding="utf-8")


def can_import(module: str) -> bool:
    """False too if the Python behind .venv has been removed, or upgraded in place."""
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    try:
        return subprocess.run([PYTHON, "-I", "-c", probe], capture_output=True).returncode == 0
    except OSError:
        return False


def is_ready() -> bool:
    return saved_state() == wanted_state() and can_import("harness")


def set_up() -> None:
    for module in ("venv", "ensurepip", "ssl", "sqlite3"):
        try:
            importlib.import_module(module)
        except ImportError:
            sys.exit(
                f"This Python has no {module} module, which the workshop needs.\n"
                f"On Debian or Ubuntu, run: sudo apt install python3.{sys.version_info[1]}-venv\n"
                f"Elsewhere, install Python from {GET_PYTHON}"
            )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    VENV.mkdir(exist_ok=True)
    with LOCK.open("ab") as lock:
        if not take(lock.fileno()):
            say("Another workshop.py is setting up. Waiting for it.")
            while not take(lock.fileno()):
                time.sleep(0.2)
        if not is_ready():
            with children_end_with_us(lock.fileno()) as spawn:
                install(spawn)


def install(spawn: Spawn) -> None:
    saved, wanted = saved_state(), wanted_state()
    LOG.write_bytes(b"")
    # A .venv with no state file is the user's own, so it is added to and never emptied.
    is_theirs = not STATE.exists() and can_import("site")
    if is_theirs and not can_import("pip"):  # uv makes one without.
        step("Adding pip", ADD_PIP, spawn)
    elif not is_theirs and not (saved and can_import("pip")):
        say(f"Setting up in {VENV}. This happens once.")
        saved = {}
        save_state({})
        make_environment(spawn)
    if saved.get("requirements") != wanted["requirements"]:
        if saved:
            say("requirements.txt has changed.")
            save_state({})
        try:
            install_libraries(spawn, is_empty=not (saved or is_theirs))
        except StepFailed as failure:
            # pip fetches everything before it changes anything. Until then the old ones are whole.
            if not saved or "Installing collected" in failure.output:
                raise
            say(f"{failure}\nGoing on with the libraries from last time.")
            wanted["requirements"] = saved["requirements"]
    step("Linking to this folder", [str(PYTHON), "-Ic", LINK, str(ROOT)], spawn)
    save_state(wanted)


def install_libraries(spawn: Spawn, *, is_empty: bool) -> None:
    """uv fills an empty environment several times as fast as pip, so pip fetches uv first.

    Wherever uv cannot do it, pip does. So a failure is always pip's, which causes.py can read.
    """
    settings, everything = pip_environment(), ["-r", str(REQUIREMENTS)]
    pin = re.findall(r"(?m)^uv==\S+", REQUIREMENTS.read_text("utf-8"))
    if is_empty and pin and (translated := for_uv(settings)):
        options, env = translated
        pip_install("Fetching the installer", pin, spawn, settings)
        with contextlib.suppress(StepFailed):
            uv = functools.partial(spawn, env=env)
            return step("Installing the libraries", [*UV_INSTALL, *options, *everything], uv)
        everything.append("--ignore-installed")  # uv may have left half a library.
    pip_install("Installing the libraries with pip", everything, spawn, settings)


def pip_install(title: str, what: list[str], spawn: Spawn, settings: dict[str, str]) -> None:
    pip = functools.partial(spawn, env=settings)
    try:
        step(title, [*PIP_INSTALL, *what], pip)
    except StepFailed as failure:
        missing = re.search(r"No matching distribution found for ([^\s;]+)", failure.output)
        if missing:
            failure.cause = why_not_found(missing[1], pip)
        raise


def why_not_found(requirement: str, pip: Spawn) -> str:
    """Ask again, since only at its most verbose does pip say why an index gave it nothing."""
    try:
        step("Finding out why", [*PIP_INSTALL, "--dry-run", "-vv", "--retries=0", requirement], pip)
    except StepFailed as again:
        if "Ignoring indexes" in again.output and "Looking in links" not in again.output:
            return NO_INDEX
        reasons = re.findall(r"(?:Could not fetch URL|ERROR:|error:) .*", again.output)
        return cause_of("\n".join(reasons))
    return NETWORK  # It has come back.


def make_environment(spawn: Spawn) -> None:
    """Empty .venv, and give it a Python and pip. Windows cannot delete a file that is in use."""
    if Path(sys.prefix).resolve() == VENV.resolve():  # We are running on its Python, so that stays.
        old = set(VENV.glob(PACKAGES))
        command = ADD_PIP
    else:
        old = set(VENV.iterdir()) - {STATE, LOCK, LOG}
        command = [getattr(sys, "_base_executable", sys.executable), "-Im", "venv", str(VENV)]
    try:
        for path in old:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    except PermissionError as error:
        if not WINDOWS:
            raise
        sys.exit(
            f"Could not delete {error.filename}.\nIf JupyterLab or an editor is using {VENV}, "
            "close it, and run the same command again."
        )
    step("Making the environment", command, spawn)
