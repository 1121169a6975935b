"""Which copies of a notebook are different attempts.

An attempt is the student's code, with each of their own files that it imports or runs. Those are
read from its text.
"""

import ast
import itertools
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from harness.grading import limits
from harness.grading.scoring.copies import Copy, Find, Read, StudentFiles
from harness.grading.uploads.file_names import CODE_SUFFIXES
from harness.notebook.ipynb import read_notebook
from harness.notebook.names import parsed
from harness.notebook.outline import OLD_COPIES, Notebook
from harness.system.text import digest

NOT_THEIRS = {"harness", *sys.stdlib_module_names}
RUN = re.compile(r"""^[ \t]*%run +(?:-\w+ +)*("[^"\n]+"|'[^'\n]+'|\S+)""", re.MULTILINE)
TOO_MANY = f"a notebook may use at most {limits.OWN_FILES} files of the student's own"


class OwnFiles(NamedTuple):
    used: dict[str, bytes]  # By path.
    left_out: dict[str, str]  # Why, for each that is there and cannot be used.


@dataclass(frozen=True)
class NotebookAttempt:
    copy: Copy
    files: OwnFiles
    is_backup: bool  # `update` left it in old/, so it is no second attempt.


def attempts(notebook: Notebook, work: StudentFiles) -> dict[str, NotebookAttempt]:
    """Each different attempt, by a hash of its code.

    Those with the notebook's own name come first, and then the newest. The first wins a tie, and
    those past the limit are not run.
    """
    copies = work.copies.get(notebook, [])
    # Someone who zips the whole kit hands in our solutions too.
    copies = [copy for copy in copies if "solutions" not in copy.file.parts[1:]] or copies

    def is_backup(copy: Copy) -> bool:
        in_old = copy.file.parts[-2:-1] == (OLD_COPIES,)
        return in_old and any(copy.courses[0] in each.courses[1:] for each in copies)

    def rank(copy: Copy) -> tuple[bool, bool, bool, str, list[str], str]:
        name = [part.zfill(20) for part in re.findall(r"\d+|\D+", copy.file.name)]  # 10 after 9.
        real = not copy.stand_in
        return not is_backup(copy), real, copy.has_its_name, copy.when, name, copy.stored.digest

    different: dict[str, NotebookAttempt] = {}
    for copy in sorted(copies, key=rank, reverse=True):
        for files in itertools.islice(_own_files(copy.code, copy.find), limits.COPIES + 1):
            code = (copy.courses, copy.code, sorted(files.used.items()))
            key = digest(repr(code), 24)
            different.setdefault(key, NotebookAttempt(copy, files, is_backup(copy)))
    return different


def _own_files(sources: Iterable[str], find: Find) -> Iterator[OwnFiles]:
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
    paths = [name if name.lower().endswith(CODE_SUFFIXES) else f"{name}.py" for name in named]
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
