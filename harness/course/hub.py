"""What JupyterHub runs for each student: `python -m harness.course.hub`. See docs/setup.md."""

import sys
from importlib.metadata import entry_points
from pathlib import Path

from harness.course.lab import first_page, prepare
from harness.course.workspace import keep_launcher
from harness.system.text import quoted


def main() -> None:
    """Fill ~/work, then become the hub's own single-user server on it."""
    found = entry_points(group="console_scripts", name="jupyterhub-singleuser")
    if not found:
        python = quoted(sys.executable)
        sys.exit(f"JupyterHub is missing here. Run: {python} -m pip install jupyterhub")
    folder = Path.home() / "work"
    prepare(folder, on_a_hub=True)
    keep_launcher(folder)
    sys.argv[1:1] = [
        f"--ServerApp.root_dir={folder}",
        f"--ServerApp.default_url={first_page(folder)}",
    ]
    found["jupyterhub-singleuser"].load()()


if __name__ == "__main__":
    main()
