"""Which of a student's files hide a library. A kernel also imports from its notebook's folder."""

import os
import sys
from collections.abc import Iterator
from importlib import machinery
from pathlib import Path

from harness.notebook.outline import NOTEBOOKS, PACKAGE
from harness.system.text import escaped

REMEDY = "Rename it, or move it out of that folder. Then restart the kernel of any open notebook."
LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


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
