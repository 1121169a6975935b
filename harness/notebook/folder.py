"""A student's folder as a kernel sees it: where it is, its notebooks, and what hides a library.

A kernel also imports from its notebook's folder, so a file there may take a library's place.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import machinery
from pathlib import Path

from harness.notebook.outline import NOTEBOOKS, PACKAGE
from harness.system.text import escaped

NOTEBOOK = "*.[iI][pP][yY][nN][bB]"  # for `glob`, which on macOS and Linux heeds the case
REMEDY = "Rename it, or move it out of that folder. Then restart the kernel of any open notebook."
LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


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


def shadows(folder: Path) -> list[str]:
    """A sentence for each file or package that hides an import, in `folder` or its extras."""
    return [
        escaped(f"{path.name} in {place} hides the library `{name}`, so a notebook may fail.")
        for place in sorted({folder / notebook.folder for notebook in NOTEBOOKS})
        for name, path in _modules(place)
        if _is_taken(name, place)
    ]


def _modules(place: Path) -> Iterator[tuple[str, Path]]:
    """What Python would import from here. Nothing is run."""
    try:
        names = {entry.partition(".")[0] for entry in os.listdir(place)}
    except OSError:
        return
    finder = machinery.FileFinder(str(place), *LOADERS)
    for name in sorted(filter(str.isidentifier, names)):
        spec = finder.find_spec(name)
        if spec and spec.origin:  # A folder with no __init__.py has none, and loses to a library.
            file = Path(spec.origin)
            yield name, file.parent if spec.submodule_search_locations else file


def _is_taken(name: str, place: Path) -> bool:
    if name == PACKAGE.name:
        return (place / name).resolve() != PACKAGE.resolve()
    # Not all of sys.path: it also has Python's `test` and the kit's `tools`, which nothing imports.
    libraries = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return name in sys.stdlib_module_names or bool(machinery.PathFinder.find_spec(name, libraries))
