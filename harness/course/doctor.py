"""The pre-flight check: tries each thing that the workshop needs, and says how to mend it."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.course.lab import SETTINGS
from harness.course.workspace import COMMAND
from harness.lessons.outline import NOTEBOOKS, material

KERNEL_SECONDS = 60
ENDPOINT_SECONDS = 60  # A local server loads its model on the first call.
LIBRARIES = ("jupyterlab", "nbgrader", "ipykernel", "ipywidgets", "openai", "jiter", "httpx2")
WIDGET = "application/vnd.jupyter.widget-view+json"
REINSTALL = (
    f"Delete the folder .venv, and run `{COMMAND}` again. Your work is not in it."
    if "workshop.py" in COMMAND
    else "Install half-sentence again, with its dependencies, in a new virtual environment."
)
HARNESS_CODE = """
import harness.classroom, jiter
from harness import PAYLOAD, sweep
assert sweep(PAYLOAD, ["title", "steps", "done"]) == [len(PAYLOAD)], "the sweep is wrong"
"""


class Fault(Exception):
    """Its arguments are what is wrong, and the remedy."""


def doctor(
    folder: Path,
    *,
    base_url: str | None = None,
    model: str | None = None,
    key_env: str = "HALF_SENTENCE_API_KEY",
) -> int:
    """Print a line for each check, and return 1 if any fails. It changes nothing."""
    if bool(base_url) != bool(model):
        raise ValueError("To try an endpoint, give both --base-url and --model.")
    folder = folder.expanduser().resolve()
    kernel = Kernel()
    try:
        results = [_report("Python", _python), _report("kernel", lambda: kernel.start(folder))]
        for name, check in (("harness", _harness), ("widgets", _widgets)):
            if results[1]:
                results.append(_report(name, partial(check, kernel)))
            else:
                print(f"--    {name:9} not tried: it needs the kernel")
    finally:
        kernel.stop()
    results.append(_report("folder", lambda: _folder(folder)))
    if base_url and model:
        results.append(_report("endpoint", lambda: _endpoint(base_url, model, key_env)))
    print("\nReady." if all(results) else "\nNot ready. Mend the first failure, then try again.")
    return 0 if all(results) else 1


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        print(f"ok    {name:9} {check()}", flush=True)
    except Fault as fault:
        problem, remedy = fault.args
        shown = "".join(char if char.isprintable() else " " for char in problem)
        print(f"FAIL  {name:9} {shown}\n{'':16}Remedy: {remedy}", flush=True)
        return False
    return True


def _python() -> str:
    if missing := [name for name in LIBRARIES if not find_spec(name)]:
        raise Fault(f"{sys.executable} lacks {', '.join(missing)}.", REINSTALL)
    return f"{platform.python_version()} on {platform.system()}, at {sys.executable}"


class Kernel:
    """The kernel that `start` would give a notebook in the folder."""

    def __init__(self) -> None:
        self.manager: Any = None
        self.client: Any = None

    def start(self, folder: Path) -> str:
        # A kernel imports from its folder first, so a file there can hide a library.
        taken = {"harness", *LIBRARIES, *sys.stdlib_module_names}
        if clashes := sorted(path.name for path in folder.glob("*.py") if path.stem in taken):
            raise Fault(
                f"{', '.join(clashes)} in {folder} hides a library of the same name.",
                "Give that file another name.",
            )
        try:
            from jupyter_client.kernelspec import KernelSpecManager
            from jupyter_client.manager import KernelManager

            specs = KernelSpecManager(kernel_dirs=[str(SETTINGS / "kernels")])
            self.manager = KernelManager(kernel_name="python3", kernel_spec_manager=specs)
            self.manager.start_kernel(
                cwd=folder if folder.is_dir() else None,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            self.client = self.manager.client()
            self.client.start_channels()
            self.client.wait_for_ready(KERNEL_SECONDS)
        except Exception as error:  # A broken installation can raise anything.
            raise Fault(
                f"It did not start: {error}",
                f"If a firewall or an antivirus blocks Python on 127.0.0.1, allow it. Or else: "
                f"{REINSTALL}",
            ) from error
        return "starts and answers"

    def run(self, code: str) -> set[str]:
        """Run the code, and return the MIME types of what it displayed."""
        shown: set[str] = set()
        try:
            reply = self.client.execute_interactive(
                code,
                store_history=False,
                timeout=KERNEL_SECONDS,
                output_hook=lambda message: shown.update(message["content"].get("data", ())),
            )["content"]
        except TimeoutError as error:
            raise Fault("The kernel stopped answering.", REINSTALL) from error
        if reply["status"] != "ok":
            raise Fault(f"{reply.get('ename')}: {reply.get('evalue')}", REINSTALL)
        return shown

    def stop(self) -> None:
        if self.client:
            self.client.stop_channels()
        if self.manager and self.manager.has_kernel:
            self.manager.shutdown_kernel(now=True)


def _harness(kernel: Kernel) -> str:
    kernel.run(HARNESS_CODE)
    return "imports in the kernel, and its gate passes the sweep"


def _widgets(kernel: Kernel) -> str:
    from jupyter_core.paths import jupyter_path

    if WIDGET not in kernel.run("import ipywidgets; display(ipywidgets.IntSlider())"):
        raise Fault("The kernel did not send a slider.", REINSTALL)
    places = jupyter_path("labextensions", "@jupyter-widgets", "jupyterlab-manager")
    if not any(Path(place, "package.json").is_file() for place in places):
        raise Fault("JupyterLab lacks the extension that draws them.", REINSTALL)
    return "the kernel sends a slider, and JupyterLab has the extension that draws it"


def _folder(folder: Path) -> str:
    source = material("notebooks")
    if lost := [each.stem for each in NOTEBOOKS if not (source / each.path).is_file()]:
        raise Fault(f"{source} lacks {', '.join(lost)}.", "Get a new copy of the kit.")
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise Fault(
            f"Nothing can be saved in {folder}: {error.strerror}.",
            f"Work in a folder of your own: `{COMMAND} start DIR`",
        ) from error
    present = [each for each in NOTEBOOKS if (folder / each.path).exists()]
    for notebook in present:
        path = folder / notebook.path
        try:
            len(json.loads(path.read_text(encoding="utf-8"))["cells"])
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise Fault(
                f"JupyterLab cannot open {path} ({type(error).__name__}: {error}).",
                f'`{COMMAND} fresh {notebook.stem} "{folder}"` replaces it, and keeps this one.',
            ) from error
        if not os.access(path, os.W_OK):
            raise Fault(f"{path} is read-only.", "Make it writable, or your work cannot be saved.")
    rest = "" if len(present) == len(NOTEBOOKS) else "; `start` copies in the rest"
    return f"{folder} is writable, with {len(present)} of {len(NOTEBOOKS)} notebooks{rest}"


def _endpoint(base_url: str, model: str, key_env: str) -> str:
    from harness.endpoint.client.calls import StatusError, stream_bytes
    from harness.wire import read_reply

    key = os.environ.get(key_env) or None
    bad_key = f"Put a valid key in the environment variable {key_env}."
    address = "Check the address, which usually ends in /v1, and the model's name."
    remedies = {401: bad_key, 403: bad_key, 429: "Wait a minute, and check the account's quota."}
    try:
        call = stream_bytes(
            base_url, model, "Say hello.", max_tokens=16, key=key, timeout=ENDPOINT_SECONDS
        )
        reply = read_reply(b"".join(call))
    except StatusError as error:
        fallback = "The server is failing. Try again." if error.status >= 500 else address
        raise Fault(str(error), remedies.get(error.status, fallback)) from error
    except OSError as error:
        raise Fault(str(error), "Start the server, or check the address and the port.") from error
    except ValueError as error:
        raise Fault(str(error), address) from error
    if reply.ending not in ("complete", "length"):  # The call is capped, so either is healthy.
        raise Fault(
            f"The stream ended as `{reply.ending}`, after {len(reply.text)} characters.",
            f"Capture one with `{COMMAND} record`, and `{COMMAND} inspect` will say why.",
        )
    return f"streamed {len(reply.text)} characters, and ended as `{reply.ending}`"
