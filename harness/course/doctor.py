"""The pre-flight check: tries each thing that the workshop needs, and says how to mend it."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from threading import Event

from harness.course.invocation import COMMAND, WORKSHOP, through_workshop
from harness.course.server import LOCK, SETTINGS, running_on, use_our_settings
from harness.course.update import reminder
from harness.endpoint.client.calls import KEY_ENV, NoReply, first_reply, requests_to_try
from harness.lessons.loading import fault_of
from harness.lessons.props.live import SCHEMA
from harness.notebook.folder import REMEDY, on_disk, shadows
from harness.notebook.ipynb import Damaged, read_notebook
from harness.notebook.outline import NOTEBOOKS, TASKS, material
from harness.system.files import is_full
from harness.system.text import escaped, quoted
from harness.wire.dialects import dialect_named

KERNEL_SECONDS = 30  # of processor time; the clock allows four times as long
ENDPOINT_SECONDS = 60  # A local server loads its model on the first call.
SERVER_SECONDS = 300
ROOM = 2**20  # bytes, for the notebooks and their outputs
REHEARSAL = """
import pathlib, sys
from harness.course.lab import rehearse
sys.exit(rehearse(pathlib.Path(sys.argv[1])))
"""
LIBRARIES = ("jupyterlab", "nbgrader", "ipykernel", "ipywidgets", "openai", "jiter", "httpx2")
HARNESS_CODE = """
import harness.classroom, jiter
from harness import PAYLOAD, sweep
assert sweep(PAYLOAD, ["title", "steps", "done"]) == [len(PAYLOAD)], "the sweep is wrong"
"""
WIDGET_CODE = """
import ipywidgets
shown = ipywidgets.IntSlider()._repr_mimebundle_()
assert "application/vnd.jupyter.widget-view+json" in shown, "the slider is not a widget"
"""


class NotReady(Exception):
    """Its arguments are what is wrong, and the remedy."""


def doctor(
    folder: Path,
    *,
    base_url: str | None = None,
    model: str | None = None,
    key_env: str = KEY_ENV,
    dialect: str | None = None,
) -> int:
    """Print a line for each check, and return 1 if any fails. It changes nothing."""
    if (base_url or model or dialect) and not (base_url and model):
        raise ValueError("To try an endpoint, give both --base-url and --model.")
    if dialect:
        dialect_named(dialect)
    folder = folder.expanduser().resolve()
    results = [_report("Python", _python)]
    with ExitStack() as stack:
        kernel = NotebookKernel()
        results.append(_report("kernel", lambda: kernel.start(folder, stack)))
        for name, check in (("harness", _harness), ("widgets", _widgets)):
            if results[1]:
                results.append(_report(name, partial(check, kernel)))
            else:
                print(f"--    {name:9} not tried: it needs the kernel")
    results.append(_report("folder", lambda: _folder(folder)))
    if all(results):
        results.append(_report("server", lambda: _server(folder)))
    else:
        print(f"--    {'server':9} not tried: it needs all of the above")
    if base_url and model:
        results.append(_report("endpoint", lambda: _endpoint(base_url, model, key_env, dialect)))
    print("\nReady." if all(results) else "\nNot ready. Mend the first failure, then try again.")
    return 0 if all(results) else 1


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        print(f"ok    {name:9} {check()}", flush=True)
    except NotReady as failure:
        problem, remedy = failure.args
        problem = f"\n{'':16}".join(map(escaped, problem.split("\n")))
        print(f"FAIL  {name:9} {problem}\n{'':16}Remedy: {remedy}", flush=True)
        return False
    return True


def _reinstall() -> str:
    if WORKSHOP.is_file():
        needs_venv = WORKSHOP.name not in COMMAND or ".venv" in COMMAND
        if os.path.isfile(WORKSHOP.name) and not WORKSHOP.samefile(WORKSHOP.name):  # A launcher.
            venv = WORKSHOP.with_name(".venv")
            return f"Stop JupyterLab, delete the folder {venv}, and start the workshop again."
        again = through_workshop() if needs_venv else COMMAND
        return f"Delete the folder .venv, and run `{again}` again. Your work is not in it."
    if "uvx " in COMMAND:
        return f"Run `uv cache clean`, and then `{COMMAND} doctor` installs it again."
    return "Install half-sentence again, with its dependencies, in a new virtual environment."


def _python() -> str:
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        raise NotReady(f"{sys.executable} lacks {', '.join(missing)}.", _reinstall())
    return f"{platform.python_version()} on {platform.system()}, at {sys.executable}"


class NotebookKernel:
    """The kernel that `start` would give a notebook in the folder."""

    def start(self, folder: Path, stack: ExitStack) -> str:
        if found := shadows(folder):
            raise NotReady(" ".join(found), REMEDY)
        try:
            use_our_settings(folder)
            from harness.grading.scoring.kernels import execute, launch

            argv = json.loads((SETTINGS / "kernels/python3/kernel.json").read_bytes())["argv"]
            cwd = str(folder) if folder.is_dir() else None
            started = stack.enter_context(launch.spawned(argv, cwd, dict(os.environ)))
            self._connection = stack.enter_context(execute.connected(started, Event()))
            if not self._connection.answers():
                raise OSError("it ended, or did not answer.")
        except Exception as error:  # A broken installation can raise anything.
            raise NotReady(
                f"It did not start: {error}",
                f"If a firewall or an antivirus blocks Python on 127.0.0.1, allow it. Or else: "
                f"{_reinstall()}",
            ) from error
        return "starts and answers"

    def run(self, code: str) -> None:
        ran = self._connection.run(code, KERNEL_SECONDS)
        if ran.stopped or ran.error:
            raise NotReady(ran.error or "The kernel stopped answering.", _reinstall())


def _harness(kernel: NotebookKernel) -> str:
    kernel.run(HARNESS_CODE)
    if faults := [f"{fault}." for fault in map(fault_of, TASKS) if fault]:
        remedy = f"Send this to your instructor. For them, `{COMMAND} release` says how to mend it."
        raise NotReady("\n".join(faults), remedy)
    return "imports in the kernel, its gate passes the sweep, and every task loads"


def _widgets(kernel: NotebookKernel) -> str:
    from jupyter_core.paths import jupyter_path

    kernel.run(WIDGET_CODE)
    places = jupyter_path("labextensions", "@jupyter-widgets", "jupyterlab-manager")
    if not any(Path(place, "package.json").is_file() for place in places):
        raise NotReady("JupyterLab lacks the extension that draws them.", _reinstall())
    return "the kernel makes a slider, and JupyterLab has the extension that draws it"


def _folder(folder: Path) -> str:
    source = material("notebooks")
    if lost := [each.stem for each in NOTEBOOKS if not (source / each.path).is_file()]:
        raise NotReady(f"{source} lacks {', '.join(lost)}.", "Get a new copy of the kit.")
    written = [LOCK, *(each.path for each in NOTEBOOKS)]
    try:
        for place in sorted({_nearest((folder / name).parent) for name in written}):
            with tempfile.TemporaryFile(dir=place) as file:
                file.write(os.urandom(ROOM))  # Zeros may take no room.
    except OSError as error:
        remedy = "Make room on that disk, or work on another" if is_full(error) else ""
        raise NotReady(
            f"Nothing can be saved in {place}: {error.strerror}.",
            f"{remedy or 'Work in a folder of your own'}: `{COMMAND} start DIR`",
        ) from error
    present = {each: path for each in NOTEBOOKS if (path := on_disk(folder / each.path)).exists()}
    for notebook, path in present.items():
        if why := _why_it_will_not_open(path):
            raise NotReady(
                f"JupyterLab cannot open {path}: {why}.",
                f"`{COMMAND} fresh {notebook.stem} {quoted(folder)}` replaces it, "
                "and keeps this one.",
            )
        if not os.access(path, os.W_OK):
            raise NotReady(
                f"{path} is read-only.", "Make it writable, or your work cannot be saved."
            )
    rest = "" if len(present) == len(NOTEBOOKS) else "; `start` copies in the rest"
    said = f"{folder} is writable, with {len(present)} of {len(NOTEBOOKS)} notebooks{rest}"
    return f"{said}\n{'':16}{reminder(folder)}".rstrip()


def _why_it_will_not_open(path: Path) -> str:
    try:
        read_notebook(data := path.read_bytes())
    except (OSError, ValueError) as error:  # One that is too large to grade will still open.
        return str(error) if isinstance(error, OSError | Damaged) else ""
    return "" if json.detect_encoding(data) == "utf-8" else "it is not plain UTF-8 text"


def _nearest(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.lexists(path))


def _server(folder: Path) -> str:
    """Do what `start` does, in a temporary folder on the same disk."""
    try:
        with running_on(folder) if (folder / LOCK).exists() else nullcontext() as running:
            if running:
                return f"JupyterLab is already running on this folder, on port {running.port}"
    except OSError as error:
        raise NotReady(str(error), f"Or work in another folder: `{COMMAND} start DIR`") from error
    place = _nearest(folder)
    with tempfile.TemporaryDirectory(prefix=".", dir=place, ignore_cleanup_errors=True) as trial:
        command = [sys.executable, "-P", "-X", "utf8", "-c", REHEARSAL, trial]
        try:
            subprocess.run(
                command, input=b"", capture_output=True, timeout=SERVER_SECONDS, check=True
            )
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            said = (error.stderr or b"").decode("utf-8", "replace").strip().splitlines()
            raise NotReady(
                " ".join(["JupyterLab did not start.", *said[-1:]]),
                "If that names a file, make room for it, or make its folder writable. "
                f"Or else: {_reinstall()}",
            ) from error
    return "JupyterLab starts, and its page loads"


def _endpoint(base_url: str, model: str, key_env: str, dialect: str | None = None) -> str:
    """Ask as the live cell does, with its schema, but for fewer tokens."""
    key, prompt = os.environ.get(key_env) or None, "Send 12500 to alice. Write this as JSON."
    try:
        requests = requests_to_try(
            base_url, model, prompt, dialect=dialect, max_tokens=16, schema=SCHEMA, key=key
        )
        recording = first_reply(requests, ENDPOINT_SECONDS)
    except NoReply as error:
        raise NotReady(str(error), error.remedy(key_env)) from error
    except (ValueError, OSError) as error:
        raise NotReady(str(error), "Check the address, the model's name and the key.") from error
    reply = recording.reply()
    said = f"streamed {len(reply.text)} characters in the {recording.dialect} dialect"
    if reply.ending not in ("complete", "length"):  # The call is capped, so either is healthy.
        raise NotReady(
            f"It {said}, and ended as `{reply.ending}`. {reply.why}",
            f"Capture one with `{COMMAND} record --dialect {recording.dialect}`, "
            f"and `{COMMAND} inspect` will say what to do.",
        )
    return f"{said}, and ended as `{reply.ending}`"
