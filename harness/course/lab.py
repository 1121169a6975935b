"""Opens JupyterLab on the working folder, set up for a student.

The settings are the files in jupyter/, beside this one. Their kernel runs `python`, which
Jupyter takes to mean the Python that the server itself runs on.
"""

import os
import secrets
import signal
import sys
from pathlib import Path

from harness.course.invocation import COMMAND, quoted
from harness.course.workspace import fill, keep_launcher, keep_receipts
from harness.jobs.files import write_whole
from harness.lessons.filenames import on_disk
from harness.lessons.outline import GRADED
from harness.lessons.shadows import REMEDY, shadows

SETTINGS = Path(__file__).resolve().parent / "jupyter"


def first_page(folder: Path) -> str:
    return f"/lab/tree/{on_disk(folder / GRADED[0].path).name}"


def prepare(folder: Path) -> None:
    """Fill the folder and go there. Put our settings, kernel and Python ahead of any others."""
    if copied := fill(folder):
        print(f"Copied {len(copied)} missing file(s) into {folder}.")
    keep_receipts(folder)
    for shadow in shadows(folder):
        print(f"Warning: {shadow} {REMEDY}")
    os.environ["JUPYTER_CONFIG_PATH"] = os.environ["JUPYTER_PATH"] = str(SETTINGS)
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    os.chdir(folder)  # File > New > Terminal opens where the server runs.


def start(folder: Path, *, browser: bool = True, port: int | None = None) -> int:
    """Run JupyterLab in this process, until Ctrl-C or SIGTERM."""
    folder = folder.expanduser().resolve()
    named = "" if folder == Path("work").resolve() else f"{quoted(folder)} "
    prepare(folder)
    how = f"open another terminal here, and run: {COMMAND} hand-in {named}"
    if keep_launcher(folder):
        how = "choose File > New > Terminal in JupyterLab, and run:\n"
        how += "    python workshop.py hand-in "
    # The user's own settings may turn off the token, or reopen another project's tabs.
    os.environ["JUPYTER_CONFIG_DIR"] = str(folder / ".jupyter")
    write_whole(folder / ".jupyter" / ".gitignore", b"*\n")

    from jupyterlab.labapp import LabApp

    token, page = secrets.token_hex(24), first_page(folder)
    options = {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.root_dir": folder,
        "ServerApp.open_browser": browser,
        "ServerApp.allow_root": True,  # In a container, root is often the only user.
        "ServerApp.log_level": "ERROR",  # So that the link stays on the screen.
        "LabApp.log_level": "ERROR",
        "IdentityProvider.token": token,
        "LabApp.default_url": page,
        **({} if port is None else {"ServerApp.port": port}),
    }
    argv = [f"--{name}={value}" for name, value in options.items()]
    server = LabApp.initialize_server(argv)  # type: ignore[no-untyped-call]

    def announce() -> None:
        if port and server.port != port:
            print(f"Port {port} is not free, so this is on port {server.port}.")
        verb = "If it does not open by itself, use" if browser else "Open"
        print(
            f"\nThe workshop is running. {verb} this link:"
            f"\n\n    http://127.0.0.1:{server.port}{page}?token={token}\n\n"
            f"Your work is saved in {folder}\n"
            f"To hand it in, {how}--student YOUR_ID\n"
            "Leave this window open. To stop, save your notebooks and press Ctrl-C here.",
            flush=True,
        )

    # Jupyter's own handler asks "are you sure?", and carries on if nobody answers in time.
    signal.signal(signal.SIGINT, lambda *_: signal.raise_signal(signal.SIGTERM))
    server.io_loop.add_callback(announce)  # It runs just after the server starts to listen.
    server.start()
    print("JupyterLab has stopped.")
    return 0
