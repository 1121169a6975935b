"""The Half-Sentence Workshop.

    python workshop.py            open the notebooks in JupyterLab
    python workshop.py doctor     check that this machine is ready
    python workshop.py test       run the project's tests; further arguments go to pytest
    python workshop.py COMMAND    any other command, such as check, hand-in or grade

The first run downloads the libraries into .venv, beside this file. Later runs need no network.
"""

# Any Python, even 2.7, must get as far as the message below. So this file has no f-strings,
# and its types are in comments.
# ruff: noqa: E402, RUF005, UP010, UP031, UP036
from __future__ import print_function

import sys

GET_PYTHON = "https://www.python.org/downloads/"

if sys.version_info < (3, 11):
    sys.exit(
        "The workshop needs Python 3.11 or newer, and this is Python %d.%d.\n"
        "Install it from %s and run this again.\n"
        "If you already have it, call it by name: python3.13 workshop.py, "
        "or on Windows py -3.13 workshop.py"
        % (sys.version_info[0], sys.version_info[1], GET_PYTHON)
    )

import contextlib
import hashlib
import importlib
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

WINDOWS = os.name == "nt"
ROOT = Path(__file__).resolve().parent
REQUIREMENTS = ROOT / "requirements.txt"
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if WINDOWS else "bin/python")
PACKAGES = "Lib/site-packages/*" if WINDOWS else "lib/*/site-packages/*"
STATE, LOCK, LOG = VENV / "workshop.json", VENV / "workshop.lock", VENV / "workshop.log"

CLI = "import sys; sys.argv[0] = 'python workshop.py'; from harness.cli import main; main()"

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


class StepFailed(Exception):
    """Says which step of the set-up failed, and how its output ended."""


def main(args):
    # type: (list[str]) -> int
    for name in ("PYTHONHOME", "PYTHONPATH"):  # They would bring in another Python's libraries.
        os.environ.pop(name, None)
    if not sys.stderr.isatty():  # As the commands do, so that one pipe has one encoding.
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    if args in (["-h"], ["--help"]):
        print(__doc__, flush=True)
        if not is_ready():
            return 0
        args = ["--help"]
    elif not args or args[0].startswith("-"):
        args.insert(0, "start")
    if not is_ready():
        set_up()
    os.environ["PATH"] = str(PYTHON.parent) + os.pathsep + os.environ.get("PATH", "")
    if args[0] != "test":
        if Path.cwd() != ROOT:
            os.environ["HALF_SENTENCE_WORK"] = str(ROOT / "work")
        return become(["-c", CLI], args)
    if not any(os.path.exists(arg.split("::")[0]) for arg in args[1:]):
        os.chdir(ROOT)
    return become(["-m", "pytest"], args[1:])


def become(program, args):
    # type: (list[str], list[str]) -> int
    """Hand over to .venv's Python, so that Ctrl-C and other signals go straight to it."""
    command = [str(PYTHON), "-P"] + program + args
    if WINDOWS:  # It has no true exec, but sends Ctrl-C to every process in the console.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call(command)
    os.execv(PYTHON, command)


def wanted_state():
    # type: () -> dict[str, object]
    pins = hashlib.sha256(b" ".join(REQUIREMENTS.read_bytes().split())).hexdigest()
    return {"version": 1, "requirements": pins, "folder": os.fsencode(ROOT).hex()}


def saved_state():
    # type: () -> dict[str, object]
    """What the last finished set-up installed. Empty while one is under way, or was cut short."""
    try:
        return dict(json.loads(STATE.read_bytes()))
    except (OSError, ValueError):
        return {}


def save_state(state):
    # type: (dict[str, object]) -> None
    STATE.write_text(json.dumps(state), encoding="utf-8")


def can_import(module):
    # type: (str) -> bool
    """False too if the Python behind .venv has been removed, or upgraded in place."""
    probe = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(%r))" % module
    try:
        return subprocess.run([PYTHON, "-I", "-c", probe], capture_output=True).returncode == 0
    except OSError:
        return False


def is_ready():
    # type: () -> bool
    return saved_state() == wanted_state() and can_import("harness")


def set_up():
    # type: () -> None
    for module in ("venv", "ensurepip", "ssl", "sqlite3"):
        try:
            importlib.import_module(module)
        except ImportError:
            sys.exit(
                "This Python has no %s module, which the workshop needs.\n"
                "On Debian or Ubuntu, run: sudo apt install python3.%d-venv\n"
                "Elsewhere, install Python from %s" % (module, sys.version_info[1], GET_PYTHON)
            )
    import sqlite3

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    VENV.mkdir(exist_ok=True)
    LOCK.touch()
    # SQLite's is the one lock in the standard library that works everywhere and dies with us.
    with contextlib.closing(sqlite3.connect(LOCK, timeout=1)) as lock:
        for attempt in range(3600):
            with contextlib.suppress(sqlite3.OperationalError):
                lock.execute("PRAGMA journal_mode = MEMORY")  # Or it would hold a second file open.
                lock.execute("BEGIN EXCLUSIVE")
                break
            if attempt == 0:
                say("Another workshop.py is setting up. Waiting for it.")
        else:
            raise OSError("Could not lock %s." % LOCK)
        if not is_ready():
            install()


def install():
    # type: () -> None
    saved, wanted = saved_state(), wanted_state()
    # A .venv with no state file is the user's own, so it is added to and never emptied.
    keep = (bool(saved) or not STATE.exists()) and can_import("pip")
    LOG.write_bytes(b"")
    if not keep:
        say("Setting up in %s. This takes a few minutes, once." % VENV)
        saved = {}
        save_state({})
        make_environment()
    if saved.get("requirements") != wanted["requirements"]:
        if saved:
            say("requirements.txt has changed.")
            save_state({})
        try:
            options = ["--no-deps", "--no-user", "--no-input", "-r", str(REQUIREMENTS)]
            step("Installing the libraries", [str(PYTHON), "-Ium", "pip", "install"] + options)
        except StepFailed as failure:
            if not saved:
                raise
            # pip fetches everything before it changes anything, so the old libraries are whole.
            say("%s\nGoing on with the libraries from last time." % failure)
            wanted["requirements"] = saved["requirements"]
    step("Linking to this folder", [str(PYTHON), "-Ic", LINK, str(ROOT)])
    save_state(wanted)


def make_environment():
    # type: () -> None
    """Empty .venv, and give it a Python and pip. Windows cannot delete a file that is in use."""
    if Path(sys.prefix).resolve() == VENV.resolve():  # We are running on its Python, so that stays.
        old = set(VENV.glob(PACKAGES))
        command = [str(PYTHON), "-Im", "ensurepip", "--default-pip"]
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
        sys.exit(
            "Could not delete %s.\nIf JupyterLab or an editor is using %s, close it, "
            "and run the same command again." % (error.filename, VENV)
        )
    step("Making the environment", command)


def step(title, command):
    # type: (str, list[str]) -> None
    """Run the command with its output in the log, and show that it is getting on."""
    started, live = time.monotonic(), sys.stderr.isatty()
    say(title + " ...", end="" if live else "\n")
    with LOG.open("ab") as log:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        while child.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(1 if live else 10)
            line = "%s: %d s%s" % (title, time.monotonic() - started, counts(command))
            say("\r" + line.ljust(70) if live else "  " + line, end="" if live else "\n")
    finally:
        child.kill()
        child.wait()
        say("", end="\n" if live else "")
    if child.returncode:
        tail = LOG.read_text(encoding="utf-8", errors="replace").splitlines()[-6:]
        raise StepFailed("%s failed. The end of %s:\n  %s" % (title, LOG, "\n  ".join(tail)))


def counts(command):
    # type: (list[str]) -> str
    if "pip" not in command:
        return ""
    log = LOG.read_bytes()
    fetched = log.count(b" (from -r ")
    found = list(VENV.glob(PACKAGES + ".dist-info"))
    installed = min(fetched, len(found) - 1)  # pip itself was there before.
    if b"Installing collected" in log:
        return ", %d of %d installed" % (installed, fetched)
    return ", %d fetched" % fetched


def say(text, end="\n"):
    # type: (str, str) -> None
    print(text, end=end, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        say("\nStopped. Run the same command to set up again.")
        sys.exit(130)
    except StepFailed as error:
        sys.exit(
            "%s\nThe first run needs the network. Check it, and run the same command again.\n"
            "docs/setup.md covers proxies and other causes." % error
        )
    except OSError as error:
        sys.exit("Could not set up the workshop in %s: %s" % (ROOT, error))
