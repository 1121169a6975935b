"""What JupyterHub runs for each student: `python -m harness.course.hub`. See docs/setup.md."""

import sys
from importlib.metadata import entry_points
from pathlib import Path

from harness.course.lab import FIRST_PAGE, prepare


def main() -> None:
    """Fill ~/work, then become the hub's own single-user server on it."""
    found = entry_points(group="console_scripts", name="jupyterhub-singleuser")
    if not found:
        sys.exit(f"JupyterHub is missing here. Run: {sys.executable} -m pip install jupyterhub")
    folder = Path.home() / "work"
    prepare(folder)
    sys.argv[1:1] = [f"--ServerApp.root_dir={folder}", f"--ServerApp.default_url={FIRST_PAGE}"]
    found["jupyterhub-singleuser"].load()()


if __name__ == "__main__":
    main()
