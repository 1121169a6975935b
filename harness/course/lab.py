"""Opens JupyterLab on the working folder, set up for a student."""

import asyncio
import os
import secrets
import signal
import webbrowser
from collections.abc import Callable
from pathlib import Path

from harness.course.invocation import COMMAND
from harness.course.server import Server, running_on, use_our_settings
from harness.course.workspace import keep_launcher, keep_receipts, missing, write_all
from harness.notebook.folder import REMEDY, on_disk, shadows
from harness.notebook.outline import GRADED
from harness.system.text import quoted


def first_page(folder: Path) -> str:
    return f"/lab/tree/{on_disk(folder / GRADED[0].path).name}"


def prepare(folder: Path, *, on_a_hub: bool = False) -> None:
    """Fill the folder and go there, with our settings, kernel and Python in place of any others."""
    copied, ignore = missing(folder), folder / ".jupyter" / ".gitignore"
    write_all(copied if ignore.exists() else copied | {ignore: b"*\n"})
    if copied:
        print(f"Copied {len(copied)} missing file(s) into {folder}.")
    keep_receipts(folder)
    for shadow in shadows(folder):
        print(f"Warning: {shadow} {REMEDY}")
    use_our_settings(folder, on_a_hub=on_a_hub)
    os.chdir(folder)  # File > New > Terminal opens where the server runs.


def start(folder: Path, *, browser: bool = True, port: int | None = None) -> int:
    """Run JupyterLab in this process, until Ctrl-C or SIGTERM. Or open the one that is running."""
    folder = folder.expanduser().resolve()
    named = "" if folder == Path("work").resolve() else f"{quoted(folder)} "
    prepare(folder)

    def announce(server: Server, state: str, last_words: str) -> None:
        verb = "If it does not open by itself, use" if browser else "Open"
        print(
            f"\nThe workshop is {state}. {verb} this link:"
            f"\n\n    http://127.0.0.1:{server.port}{first_page(folder)}?token={server.token}\n\n"
            f"Your work is saved in {folder}\n{last_words}",
            flush=True,
        )

    def started(server: Server) -> None:
        if port and server.port != port:
            print(f"Port {port} is not free, so this is on port {server.port}.")
        how = f"open another terminal here, and run: {COMMAND} hand-in {named}"
        if keep_launcher(folder):
            how = "choose File > New > Terminal in JupyterLab, and run:\n"
            how += "    python workshop.py hand-in "
        stop = "Leave this window open. To stop, save your notebooks and press Ctrl-C here."
        announce(server, "running", f"To hand it in, {how}--student YOUR_ID\n{stop}")

    with running_on(folder) as other:
        if other:
            if port and other.port != port:
                print(f"It is on port {other.port}. For port {port}, stop it and start again.")
            stop = "To stop, save your notebooks and press Ctrl-C in the window that started it."
            announce(other, "already running", f"Keep each notebook open in one tab only.\n{stop}")
            if browser:
                webbrowser.open(other.opener.as_uri())
            return 0
        if failure := _serve(folder, started, browser=browser, port=port):
            raise OSError(f"{failure} `{COMMAND} doctor` says how to mend it.")
    print("JupyterLab has stopped.")
    return 0


def rehearse(folder: Path) -> str | None:
    """For `doctor`: do what `start` does, stop when the page loads, and return any failure."""
    prepare(folder)
    with running_on(folder):
        return _serve(folder, lambda _: signal.raise_signal(signal.SIGTERM), browser=False, port=0)


def _serve(
    folder: Path, started: Callable[[Server], None], *, browser: bool, port: int | None
) -> str | None:
    """Call `started` once the page loads, and run until stopped. If it does not load, say so."""
    from jupyterlab.labapp import LabApp

    token = secrets.token_hex(24)
    options = {
        "ServerApp.ip": "127.0.0.1",
        "ServerApp.root_dir": folder,
        "ServerApp.open_browser": browser,
        "ServerApp.allow_root": True,  # In a container, root is often the only user.
        "ServerApp.log_level": "ERROR",  # So that the link stays on the screen.
        "LabApp.log_level": "ERROR",
        "IdentityProvider.token": token,
        "LabApp.default_url": first_page(folder),
        **({} if port is None else {"ServerApp.port": port}),
    }
    argv = [f"--{name}={value}" for name, value in options.items()]
    app = LabApp.initialize_server(argv)  # type: ignore[no-untyped-call]
    server, failures = Server(app.port, token, Path(app.browser_open_file)), []

    async def try_the_page() -> None:
        if (status := await asyncio.to_thread(server.status)) == 200:
            started(server)
        else:
            failures.append(f"gives HTTP {status}" if status else "does not answer")
            app.stop()

    # Jupyter's own handler asks "are you sure?", and carries on if nobody answers in time.
    signal.signal(signal.SIGINT, lambda *_: signal.raise_signal(signal.SIGTERM))
    app.io_loop.add_callback(try_the_page)  # It runs just after the server starts to listen.
    app.start()
    return f"JupyterLab's page {failures[0]}." if failures else None
