"""Finds a student's notebooks, whatever the current folder and the letter case of their names."""

import os
from contextlib import suppress
from pathlib import Path

NOTEBOOK = "*.[iI][pP][yY][nN][bB]"  # for `glob`, which on macOS and Linux heeds the case


def _here() -> Path:
    try:
        return Path.cwd()
    except OSError:  # It was deleted.
        return Path()


_BEGAN_IN = _here()


def notebook_folder() -> Path:
    """The folder of this kernel's notebook. A cell or a startup file may have left it.

    A Jupyter server names the notebook. Under an editor that does not, we stay where we are if
    there are notebooks, and otherwise go by where we were first imported.
    """
    named, here = Path(os.environ.get("JPY_SESSION_NAME", "")), _here()
    places = (named.parent if named.is_absolute() else here, here, _BEGAN_IN)
    return next((each for each in places if any(each.glob(NOTEBOOK))), here)


def on_disk(path: Path) -> Path:
    """This path, or if there is none, the file beside it whose name differs only in case."""
    if not os.path.lexists(path):
        with suppress(OSError):
            alike = (
                each for each in path.parent.iterdir() if each.name.lower() == path.name.lower()
            )
            return min(alike, default=path)
    return path
