"""The pre-flight check: tries each thing that the workshop needs, and says how to mend it."""

import json
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from threading import Event

from harness.course.invocation import COMMAND, WORKSHOP, quoted, through_workshop
from harness.course.lab import SETTINGS
from harness.course.update import reminder
from harness.endpoint.client.calls import KEY_ENV
from harness.endpoint.client.finding import NoReply, first_reply, requests_to_try
from harness.lessons.filenames import on_disk
from harness.lessons.loading import fault_of
from harness.lessons.outline import NOTEBOOKS, TASKS, material
from harness.lessons.props.live import SCHEMA
from harness.lessons.shadows import REMEDY, shadows
from harness.wire.dialects import dialect_named
from harness.wire.text import escaped

KERNEL_SECONDS = 30  # of processor time; the clock allows four times as long
ENDPOINT_SECONDS = 60  # A local server loads its model on the first call.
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
            from harness.grading.kernels import execute, launch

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
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise NotReady(
            f"Nothing can be saved in {folder}: {error.strerror}.",
            f"Work in a folder of your own: `{COMMAND} start DIR`",
        ) from error
    present = {each: path for each in NOTEBOOKS if (path := on_disk(folder / each.path)).exists()}
    for notebook, path in present.items():
        try:
            len(json.loads(path.read_text(encoding="utf-8"))["cells"])
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise NotReady(
                f"JupyterLab cannot open {path} ({type(error).__name__}: {error}).",
                f"`{COMMAND} fresh {notebook.stem} {quoted(folder)}` replaces it, "
                "and keeps this one.",
            ) from error
        if not os.access(path, os.W_OK):
            raise NotReady(
                f"{path} is read-only.", "Make it writable, or your work cannot be saved."
            )
    rest = "" if len(present) == len(NOTEBOOKS) else "; `start` copies in the rest"
    said = f"{folder} is writable, with {len(present)} of {len(NOTEBOOKS)} notebooks{rest}"
    return f"{said}\n{'':16}{reminder(folder)}".rstrip()


def _endpoint(base_url: str, model: str, key_env: str, dialect: str | None = None) -> str:
    """Ask as the live cell does, with its schema, but for fewer tokens."""
    key, prompt = os.environ.get(key_env) or None, "Send 12500 to alice. Write this as JSON."
    try:
        requests = requests_to_try(
            base_url, model, prompt, dialect=dialect, max_tokens=16, schema=SCHEMA, key=key
        )
        recording = first_reply(requests, model, ENDPOINT_SECONDS)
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
