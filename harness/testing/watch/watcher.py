"""Watch some paths for the length of one sweep, alone, and lose nothing that is in them."""

import json
import os
import shutil
import signal
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Self

from harness.system.locks import AlreadyRunning, only_run, taking_turns
from harness.testing.watch import database
from harness.testing.watch.backup import INDEX, Backup, Found
from harness.testing.watch.changes import Change, file_changes
from harness.testing.watch.files import globs, real_paths, state_folder, walk

MAX_FILES, MAX_MB = 5_000, 200
DAYS_KEPT = 7
# Ctrl-C, a cancelled job and a closed terminal.
ENDINGS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class Watch:
    """Inside the `with` block, `changes` says what a run did to `paths`, and `reset` undoes it.

    A write by another program cannot be told from a run's, and is undone too. So the block refuses
    to start while one has a watched file open, and all that is undone is listed in `undone`.
    """

    def __init__(self, paths: Iterable[str | os.PathLike[str]], ignore: Iterable[str] = ()) -> None:
        self.recovered: list[str] = []
        self._roots, self._here = real_paths(paths), os.path.realpath(".")
        self._ignored = globs(ignore, [self._here, *self._roots])
        self._rows: dict[str, dict[str, database.Table]] = {}
        self._listed: set[int] = set()
        self._turn = threading.Lock()

    def __enter__(self) -> Self:
        state = state_folder()
        state.mkdir(0o700, parents=True, exist_ok=True)
        self._check(state)
        with ExitStack() as stack, FileIO(state / "lock", "a") as lock, taking_turns(lock):
            for folder in sorted(state.glob("sweep-*")):
                self._recover(folder)
            folder = Path(tempfile.mkdtemp(prefix="sweep-", dir=state))
            self._backup = Backup(folder, self._roots, self._ignored)
            self.undone = folder / "undone.txt"
            stack.callback(_tidy, folder)
            stack.enter_context(only_run(folder, folder / "lock"))
            try:
                self._backup.take()
            except OSError as error:
                raise ValueError(f"The watched files cannot be backed up. {error}") from error
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with _ctrl_c_waits(), self._turn, self._stack:
            with suppress(OSError, ValueError):  # A full disk must not keep the files from us.
                self._list_undone()
            try:
                if not kind:
                    self._backup.check_transactions()
            finally:
                _finish(self._backup)

    def reset(self) -> None:
        """Put everything back as it was found."""
        with self._turn:
            self._backup.check_transactions()
            self._list_undone()
            if errors := self._backup.restore(last=False):
                raise errors[0]

    def changes(self) -> list[Change]:
        """How things differ now from how they were found."""
        with self._turn:
            return self._changes()

    def _changes(self) -> list[Change]:
        changes = []
        for path, found, info in self._backup.touched():
            with suppress(FileNotFoundError):  # The run is still going, and has removed it.
                changes += self._compare(path, found, info)
        return changes

    def _compare(self, path: str, found: Found | None, info: os.stat_result | None) -> list[Change]:
        name, changes = self._name(path), []
        if found and (not info or stat.S_IFMT(info.st_mode) != stat.S_IFMT(found.mode)):
            changes.append(Change(name, None, True, "removed"))
            found = None
        if not info:
            return changes
        if stat.S_ISLNK(info.st_mode):
            if (target := os.readlink(path)) != (found and found.content):
                changes.append(Change(name, target, bool(found), "linked to"))
            return changes
        if found and found.mode != info.st_mode:
            changes.append(Change(name, stat.filemode(info.st_mode), True, "mode set to"))
        created = [] if found else [Change(name, None, how="created")]
        if stat.S_ISDIR(info.st_mode):
            return changes if path in self._roots else changes + created
        copy = Path(self._backup.copy_of(path)) if found else None
        if path in self._backup.databases and (not info.st_size or database.is_database(path)):
            if found and found.is_database and path not in self._rows:
                self._rows[path] = database.read(f"{copy}.rows")
            if copy and path not in self._rows and copy.stat().st_size:
                changes.append(Change(name, None, True, "removed"))
            now = path if info.st_size else None
            return changes + database.row_changes(name, self._rows.get(path, {}), now)
        old = copy.read_bytes() if copy else b""
        return changes + created + file_changes(name, old, Path(path).read_bytes())

    def _name(self, path: str) -> str:
        """From the current folder, or else from the folder that holds all that is watched."""
        with suppress(ValueError):
            return Path(path).relative_to(self._here).as_posix()
        with suppress(ValueError):  # There is none across Windows' drives.
            outside = [root for root in self._roots if not Path(root).is_relative_to(self._here)]
            path = os.path.relpath(path, os.path.commonpath(map(os.path.dirname, outside)))
        return Path(path).as_posix()

    def _list_undone(self) -> None:
        for line in map(repr, self._changes()):
            if hash(line) not in self._listed:
                self._listed.add(hash(line))
                with self.undone.open("a", encoding="utf-8") as file:
                    print(line, file=file)

    def _check(self, state: Path) -> None:
        for root in self._roots:
            if _overlap(root, str(state)):
                raise ValueError(f"{root} cannot be watched: the backups are kept in {state}.")
            if os.path.exists(root) and not (os.path.isfile(root) or os.path.isdir(root)):
                raise ValueError(f"{root} cannot be watched: it is not a file or a folder.")
        found = walk(self._roots, self._ignored, MAX_FILES)
        if len(found) > MAX_FILES or sum(info.st_size for info in found.values()) > MAX_MB * 10**6:
            raise ValueError(
                f"That is too much to watch: the limit is {MAX_FILES:,} files and {MAX_MB} MB. "
                "Watch only what your code writes, ignore the rest, or use a smaller store."
            )
        for process, path in _open_elsewhere() if found else ():
            if path in found:
                raise ValueError(
                    f"{process} has {path} open, and the test would undo what it writes there. "
                    "Close it, or point your code at a copy and watch that."
                )

    def _recover(self, folder: Path) -> None:
        """If `folder` is from a sweep of the same files, refuse to join it, or else finish it."""
        try:
            index = json.loads((folder / INDEX).read_bytes())
        except FileNotFoundError:
            with suppress(OSError):
                if folder.stat().st_mtime < time.time() - DAYS_KEPT * 86400:
                    shutil.rmtree(folder)
            return
        shared = [root for root in index["roots"] if any(_overlap(root, r) for r in self._roots)]
        if not shared:
            return
        backup = Backup.load(folder, index)
        try:
            with only_run(Path(shared[0]), folder / "lock"), _ctrl_c_waits():
                if not (folder / INDEX).exists():  # It ended as we waited.
                    return
                name = time.strftime("replaced-%Y-%m-%d-")
                kept = Path(tempfile.mkdtemp(prefix=name, dir=folder.parent))
                backup.keep_what_is_there(kept)
                _finish(backup)
        except AlreadyRunning as error:
            raise ValueError(str(error)) from None
        _tidy(folder)
        if not any(kept.iterdir()):
            return kept.rmdir()
        self.recovered.append(
            f"An earlier test was killed before it could put back {', '.join(backup.roots)}. "
            f"That is now done. What it replaced, with any work of yours since, is in {kept}."
        )
        print(self.recovered[-1], file=sys.stderr)  # There may never be a report to hold it.


def _finish(backup: Backup) -> None:
    """Restore for the last time, and give up the backup only if that worked."""
    if errors := backup.restore(last=True):
        raise ValueError(
            f"The watched files could not all be put back. They are safe in {backup.folder}, and "
            f"the next test that watches them will bring them back. {errors[0]}"
        ) from errors[0]
    (backup.folder / INDEX).unlink()


def _tidy(folder: Path) -> None:
    if not (folder / INDEX).exists():
        with suppress(OSError):
            for file in folder.iterdir():
                if file.name != "undone.txt":
                    file.unlink()
            folder.rmdir()


def _overlap(one: str, other: str) -> bool:
    return Path(one).is_relative_to(other) or Path(other).is_relative_to(one)


def _open_elsewhere() -> Iterator[tuple[str, str]]:
    """Each file that another program has open to write. Those that started this process, or that
    it started, are part of the test."""
    if os.name != "posix":  # Windows takes seconds to list them.
        return
    import psutil

    this = psutil.Process()
    ours = {this, *this.parents(), *this.children(recursive=True)}
    for process in set(psutil.process_iter()) - ours:
        with suppress(psutil.Error, OSError):
            for file in process.open_files():
                if getattr(file, "mode", None) != "r":
                    yield f"{process.name()} (process {process.pid})", file.path


@contextmanager
def _ctrl_c_waits() -> Iterator[None]:
    """Hold back the ENDINGS that have a handler until the block has ended."""
    pressed: list[int] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # No other ever gets one.
            for number in ENDINGS:
                if callable(handler := signal.getsignal(number)):
                    stack.callback(signal.signal, number, handler)
                    signal.signal(number, lambda which, _: pressed.append(which))
        yield
    if pressed:
        signal.raise_signal(pressed[0])
