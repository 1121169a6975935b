"""Which of a student's own files a notebook imports or runs, read from its text."""

import ast
import itertools
import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from harness.grading import limits
from harness.notebook.ipynb import read_notebook
from harness.notebook.names import parsed

SUFFIXES = (".py", ".ipy", ".ipynb")
NOT_THEIRS = {"harness", *sys.stdlib_module_names}
RUN = re.compile(r"""^[ \t]*%run +(?:-\w+ +)*("[^"\n]+"|'[^'\n]+'|\S+)""", re.MULTILINE)
Read = Callable[[int], bytes]  # Given a limit. A ValueError says why the file cannot be read.
# Every version of a file that was handed in, given its path from the notebook's folder.
Find = Callable[[str], list[Read]]
TOO_MANY = f"a notebook may use at most {limits.OWN_FILES} files of the student's own"


class OwnFiles(NamedTuple):
    used: dict[str, bytes]  # By path.
    left_out: dict[str, str]  # Why, for each that is there and cannot be used.


def own_files(sources: Iterable[str], find: Find) -> Iterator[OwnFiles]:
    """The files that these cells need: once for each way to choose among versions."""
    found: dict[str, list[bytes]] = {}
    left_out: dict[str, str] = {}
    pending = [(source, "") for source in sources]
    folders, asked = [""], set[str]()
    for source, package in pending:  # It grows as we go.
        for path in _paths(source, package, folders):
            if path not in asked and (files := find(path)):
                is_full = len(found) == limits.OWN_FILES
                versions, why = ([], TOO_MANY) if is_full else _read(files)
                if versions:
                    found[path] = versions
                else:
                    left_out[path] = why
                inside = (code for data in versions for code in _code(path, data))
                pending += [(code, posixpath.dirname(path)) for code in inside]
            asked.add(path)
    for each in itertools.product(*found.values()):
        yield OwnFiles(dict(zip(found, each, strict=True)), left_out)


def _read(files: list[Read]) -> tuple[list[bytes], str]:
    """Each version that can be read, and why another cannot."""
    versions, why = set(), ""
    for read in files:
        try:
            versions.add(read(limits.OWN_FILE_BYTES))
        except ValueError as error:
            why = max(why, str(error))  # The same, in whichever order they came.
    return sorted(versions), why


def _code(path: str, data: bytes) -> list[str]:
    if not path.lower().endswith(".ipynb"):
        return [data.decode("utf-8-sig", "replace")]
    with suppress(ValueError):
        return [cell.source for cell in read_notebook(data).cells if cell.kind == "code"]
    return []


def _paths(source: str, package: str, folders: list[str]) -> list[str]:
    """Where the code may look. A folder that it adds to `sys.path` is added to `folders`."""
    named = [name.strip("\"'") for name in RUN.findall(source)]
    paths = [name if name.lower().endswith(SUFFIXES) else f"{name}.py" for name in named]
    nodes = list(ast.walk(tree)) if (tree := parsed(source)) else []
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        texts = [a.value for a in call.args if isinstance(a, ast.Constant) and type(a.value) is str]
        paths += [text for text in texts if text.endswith(".py")]  # exec(open("x.py").read())
        if texts and getattr(getattr(call.func, "value", None), "attr", "") == "path":
            folders += [text for text in texts if text not in folders]
    for level, module in _imports(nodes):
        parts = module.split(".")
        if not level and parts[0] in NOT_THEIRS:
            continue
        for folder in [posixpath.join(package, *[".."] * (level - 1))] if level else folders:
            for depth in range(1, len(parts) + 1):
                stem = posixpath.join(folder, *parts[:depth])
                paths += [f"{stem}.py", f"{stem}/__init__.py"]
    tidy = (posixpath.normpath(path.replace("\\", "/")) for path in paths)
    return [path for path in tidy if path.isprintable() and not re.search(r"^/|^\.\./|:", path)]


def _imports(nodes: list[ast.AST]) -> Iterator[tuple[int, str]]:
    """Each name that may be a module, with the number of dots before it."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield node.level, ".".join(filter(None, (node.module, alias.name.strip("*"))))
