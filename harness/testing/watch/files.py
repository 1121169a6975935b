"""Which files count, and whether they have been touched."""

import fnmatch
import glob
import os
import re
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

MAX_UNWATCHED = 50_000
BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")
JUNCTION = 0xA0000003  # Windows' link to a folder, which `lstat` calls a folder
MADE_BY_TOOLS = (
    *("__pycache__", "*.pyc", ".hypothesis", ".tox", ".nox", ".coverage*", "htmlcov"),
    *(".git", ".hg", ".svn", "node_modules", ".nyc_output", "*.tsbuildinfo", ".ipynb_checkpoints"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".idea", ".DS_Store", ".*.sw?"),
)
IN_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}
Stamp = tuple[int, ...]


class Unwatched:
    """The files in a command's folder that are neither watched nor ignored."""

    def __init__(
        self, folder: Path, watched: Iterable[str | os.PathLike[str]], ignore: Iterable[str]
    ) -> None:
        self._folder = os.path.realpath(folder)
        self._watched = real_paths(watched)
        self._ignored = [*map(glob.escape, self._watched), *globs(ignore, [self._folder])]

    def look(self) -> dict[str, Stamp]:
        if any(map(Path(self._folder).is_relative_to, self._watched)):
            return {}
        found = walk([self._folder], self._ignored, MAX_UNWATCHED)
        if len(found) > MAX_UNWATCHED:
            raise ValueError(
                f"{self._folder} holds over {MAX_UNWATCHED:,} files, too many to check after each "
                "run. Start in your project's own folder, or leave large folders out with --ignore."
            )
        return {path: stamp(info) for path, info in found.items() if not stat.S_ISDIR(info.st_mode)}

    def changed(self, before: object) -> list[str]:
        """The files that were made, changed or removed since `look` gave `before`."""
        assert isinstance(before, dict)
        paths = {path for path, _ in before.items() ^ self.look().items()}
        return sorted(Path(path).relative_to(self._folder).as_posix() for path in paths)


def real_paths(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Absolute paths, with no link on the way. A link gives itself, and then what it points to."""
    found = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if not os.fspath(path):
            raise ValueError('A path to watch is empty. For the current folder, give ".".')
        full = Path(path).expanduser()
        found += [str(full.parent.resolve() / full.name)] * full.is_symlink()
        found.append(os.path.realpath(full))
    return list(dict.fromkeys(found))


def globs(ignore: Iterable[str], folders: Iterable[str]) -> list[str]:
    """Each glob as a name, and as a path from each of `folders`."""
    given = [ignore] if isinstance(ignore, str | os.PathLike) else ignore
    names = [str(Path(name)).removeprefix("**" + os.sep) for name in given]
    starts = [glob.escape(folder) for folder in folders]
    return [*names, *(os.path.normpath(Path(start, name)) for start in starts for name in names)]


def matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    """A glob that matches a database also matches the files that SQLite keeps beside it."""
    whole = (pattern + end for pattern in patterns for end in ("", *BESIDE_A_DATABASE))
    return re.compile("|".join(fnmatch.translate(os.path.normcase(p)) for p in whole) or "(?!)")


def walk(
    roots: Iterable[str], ignored: Iterable[str], limit: int = sys.maxsize
) -> dict[str, os.stat_result]:
    """The files, folders and links at `roots` and below. It follows no link, and stops early once
    it has more than `limit`."""
    roots = list(roots)
    is_ignored = matcher([*ignored, glob.escape(str(state_folder()))]).match
    is_from_a_tool = matcher(MADE_BY_TOOLS).match
    own_output = _open_files([1, 2])
    found: dict[str, os.stat_result] = {}
    waiting = list(roots)
    while waiting and len(found) <= limit:
        path = waiting.pop()
        # A run may remove a file while we look.
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            info = os.lstat(path)
            if stat.S_ISDIR(info.st_mode) and getattr(info, "st_reparse_tag", 0) != JUNCTION:
                names = os.listdir(path)
                if path in roots or IN_AN_ENVIRONMENT.isdisjoint(names):
                    found[path] = info
                    for name in names:
                        inner, name = os.path.join(path, name), os.path.normcase(name)
                        if not (is_from_a_tool(name) or is_ignored(name)):
                            waiting += [] if is_ignored(os.path.normcase(inner)) else [inner]
            elif stat.S_ISLNK(info.st_mode) or (
                stat.S_ISREG(info.st_mode) and (info.st_dev, info.st_ino) not in own_output
            ):
                found[path] = info
    return found


def stamp(info: os.stat_result) -> Stamp:
    return info.st_mtime_ns, info.st_ctime_ns, info.st_size, info.st_mode, info.st_ino


def is_open(path: str) -> bool:
    """Whether this process has the file open. On Windows, whether any process has."""
    try:
        if sys.platform == "win32":
            os.rename(path, path)
            return False
        info = os.lstat(path)
        return (info.st_dev, info.st_ino) in _open_files(map(int, os.listdir("/dev/fd")))
    except OSError as error:
        return sys.platform == "win32" and isinstance(error, PermissionError)


def _open_files(descriptors: Iterable[int]) -> set[tuple[int, int]]:
    found = set()
    for descriptor in descriptors:
        with suppress(OSError):
            info = os.fstat(descriptor)
            found.add((info.st_dev, info.st_ino))
    return found


def state_folder() -> Path:
    """Where backups are kept. A temporary folder would not outlast a reboot."""
    chosen = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(chosen or Path.home() / ".local" / "state", "half-sentence", "watch").resolve()
