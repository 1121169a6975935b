"""A copy on disk of what was found, and the way back to it."""

import atexit
import filecmp
import gc
import json
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from harness.system.files import write_whole
from harness.testing.watch import database
from harness.testing.watch.files import BESIDE_A_DATABASE, Stamp, is_open, stamp, walk

FORMAT = 1
INDEX = "index.json"  # It exists from when the copies are whole until the files are back.
TICK = 3 * 10**9  # A write may leave a file's time as it is, if that is newer than this (in ns).


class Found(NamedTuple):
    mode: int
    mtime: int
    inode: int
    content: str  # the name of a file's copy, or where a link points
    is_database: bool


@dataclass
class Backup:
    folder: Path
    roots: list[str]
    ignored: list[str]
    found: dict[str, Found] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)  # folders above a root, the deepest first
    databases: set[str] = field(default_factory=set)  # each path that has ever held one
    _clean: dict[str, Stamp] = field(default_factory=dict)
    _held: set[str] = field(default_factory=set)

    @classmethod
    def load(cls, folder: Path, index: dict[str, Any]) -> "Backup":
        if index["format"] != FORMAT:
            raise ValueError(f"{folder} holds a backup from another version. Use that version.")
        found = {path: Found(*entry) for path, entry in index["found"].items()}
        databases = {path for path, entry in found.items() if entry.is_database}
        return cls(folder, index["roots"], index["ignored"], found, index["absent"], databases)

    def take(self) -> None:
        for number, (path, info) in enumerate(self.look().items()):
            content = os.readlink(path) if stat.S_ISLNK(info.st_mode) else str(number)
            copy, is_database = str(self.folder / str(number)), path in self.databases
            if is_database:
                database.copy_files(path, copy)
                if database.is_shared(path):  # Its files may have changed as we copied them.
                    _remove_database(copy)
                    database.save(path, copy)
                database.save(path, copy + ".rows")
            elif stat.S_ISREG(info.st_mode):
                shutil.copyfile(path, copy)
            entry = Found(info.st_mode, info.st_mtime_ns, info.st_ino, content, is_database)
            self.found[path] = entry
            self._mark_clean(path)
        above = {str(folder) for root in self.roots for folder in Path(root).parents}
        self.absent = sorted((path for path in above if not os.path.exists(path)), reverse=True)
        for file in self.folder.glob("[0-9]*"):
            _flush(file)
        index = {key: getattr(self, key) for key in ("roots", "ignored", "absent", "found")}
        write_whole(self.folder / INDEX, json.dumps({"format": FORMAT, **index}).encode())
        _flush(self.folder / INDEX)

    def copy_of(self, path: str) -> str:
        return str(self.folder / self.found[path].content)

    def look(self) -> dict[str, os.stat_result]:
        """What is there now, but for the files that SQLite keeps beside a database."""
        now = walk(self.roots, self.ignored)
        for path, info in now.items():
            is_suspect = stat.S_ISREG(info.st_mode) and not self._is_clean(path, info)
            if is_suspect and database.is_database(path):
                self.databases.add(path)
        beside = {path + end for path in self.databases for end in BESIDE_A_DATABASE}
        return {path: now[path] for path in sorted(now.keys() - beside)}

    def touched(self) -> Iterator[tuple[str, Found | None, os.stat_result | None]]:
        """Each path that may not be as it was found. A folder comes before what is in it."""
        now = self.look()
        for path in sorted(now.keys() | self.found.keys()):
            if path not in now or not self._is_clean(path, now[path]):
                yield path, self.found.get(path), now.get(path)

    def keep_what_is_there(self, kept: Path) -> None:
        """Copy to `kept` each file that `restore` would replace or remove."""
        above = os.path.commonpath(
            [os.path.splitdrive(Path(root).parent)[1] for root in self.roots]
        )
        for path, found, info in self.touched():
            target = kept / os.path.relpath(os.path.splitdrive(path)[1], above)
            if not (os.path.isfile(path) or os.path.islink(path)):
                continue
            stays = info and path not in self.databases and _is_same_thing(path, found, info)
            if stays and (os.path.islink(path) or filecmp.cmp(path, self.copy_of(path), False)):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if path in self.databases:
                database.copy_files(path, str(target))
            else:
                shutil.copy2(path, target, follow_symlinks=False)

    def check_transactions(self) -> None:
        """Raise if one is open. It may have touched no file yet."""
        for path in filter(is_open, self.databases):
            database.is_shared(path)

    def restore(self, *, last: bool) -> list[Exception]:
        """Put back all that can be, and return the errors. Only the last time is byte for byte."""
        errors: list[Exception] = []
        if last:  # Trust no earlier look: on Windows, a write can keep a file's size and times.
            self._held.clear()
            self._clean.clear()
        touched = list(self.touched())
        for path, _, info in touched:
            if info and not stat.S_ISLNK(info.st_mode) and not info.st_mode & stat.S_IWUSR:
                with suppress(OSError):
                    os.chmod(path, info.st_mode | stat.S_IWUSR)
        # Links go before anything is written, so that nothing is written through one.
        extra = [p for p, found, info in touched if info and not _is_same_thing(p, found, info)]
        back = [path for path, found, _ in touched if found]
        links = [path for path in extra if os.path.islink(path)]
        for step, paths in ((self._remove, extra[::-1]), (self._write, back)):
            for path in paths:
                if not any(path.startswith(p + os.sep) and os.path.islink(p) for p in links):
                    try:
                        step(path, last)
                    except (OSError, ValueError) as error:
                        errors.append(error)
        for path in self.absent:
            with suppress(OSError):
                os.rmdir(path)
        if not errors or last:
            for path in {*back, *map(os.path.dirname, back + extra)} & self.found.keys():
                with suppress(OSError):  # It may belong to another user.
                    self._set_mode_and_time(path)
        return errors

    def _remove(self, path: str, last: bool) -> None:
        if os.path.islink(path):
            os.unlink(path)
        elif os.path.isdir(path):
            if not os.listdir(path):  # What is left in it is ignored, or open.
                os.rmdir(path)
        elif path in self.databases and path not in self.found:
            if not self._refill(path, None, last):
                _remove_database(path)
        elif not last and path not in self.found and self._is_held(path):
            os.truncate(path, 0)  # If it were removed, the next run's writes would not be seen.
        else:
            os.unlink(path)

    def _write(self, path: str, last: bool) -> None:
        found, copy = self.found[path], self.copy_of(path)
        os.makedirs(path if stat.S_ISDIR(found.mode) else os.path.dirname(path), exist_ok=True)
        if stat.S_ISLNK(found.mode) and not os.path.islink(path):
            os.symlink(found.content, path)
        if not stat.S_ISREG(found.mode):
            return
        has_rows = path in self.databases and (found.is_database or not os.path.getsize(copy))
        if has_rows and self._refill(path, copy + ".rows" if found.is_database else None, last):
            return
        for end in BESIDE_A_DATABASE if path in self.databases else ():
            Path(path + end).unlink(missing_ok=True)
            if os.path.exists(copy + end):
                shutil.copy2(copy + end, path + end)
                _flush(path + end)
        if not (os.path.exists(path) and Path(path).read_bytes() == Path(copy).read_bytes()):
            Path(path).touch(stat.S_IMODE(found.mode) | stat.S_IWUSR)
            shutil.copyfile(copy, path)  # In place: the application may have it open.
            if last:
                _flush(path)

    def _refill(self, path: str, saved: str | None, last: bool) -> bool:
        """Put a database's rows back through SQLite. False means that its files are to be replaced.

        To replace them is exact, but an open connection would not notice, and could corrupt them.
        So that is done only at the end, or if nothing was `saved` since there was no database, and
        only if no connection is open. A new database that the application keeps open is emptied,
        and keeps its tables.
        """
        if not database.is_database(path):
            return self._is_held(path) and not saved and not last and not os.path.getsize(path)
        try:
            shared, held = database.is_shared(path), self._is_held(path)
            if not (held or (saved and (not last or (shared and os.path.exists(path + "-wal"))))):
                return False
            # New tables in the user's own database could break its next migration.
            database.refill(path, saved, keep_tables=held and not (last and saved))
        except database.Unusable:  # The run has damaged it.
            return False
        except ValueError:  # Only its owner can end a transaction.
            if not (last and is_open(path)):
                raise
            _remove_database(path)  # The open connection is left with a file that has no name.
            return False
        if last and not saved:
            atexit.register(_remove_if_empty, path, keep_file=path in self.found)
        return True

    def _is_held(self, path: str) -> bool:
        """Whether the application means to keep it open. A dropped handle waits to be collected."""
        for generation in () if path in self._held else (1, 2):
            if is_open(path):
                gc.collect(generation)
        if held := is_open(path):
            self._held.add(path)
        return held

    def _set_mode_and_time(self, path: str) -> None:
        found, info = self.found[path], os.lstat(path)
        if stat.S_IFMT(found.mode) == stat.S_IFMT(info.st_mode):
            is_link, times = stat.S_ISLNK(info.st_mode), (info.st_atime_ns, found.mtime)
            if info.st_mode != found.mode and not is_link:
                os.chmod(path, stat.S_IMODE(found.mode))
            if info.st_mtime_ns != found.mtime:
                with suppress(NotImplementedError):  # for a link, on Windows
                    os.utime(path, ns=times, follow_symlinks=not is_link)
            self._mark_clean(path)

    def _mark_clean(self, path: str) -> None:
        self._clean.pop(path, None)
        if (info := os.lstat(path)).st_mtime_ns < time.time_ns() - TICK:
            self._clean[path] = stamp(info)

    def _is_clean(self, path: str, info: os.stat_result) -> bool:
        with suppress(FileNotFoundError):
            if path in self.databases and os.path.getsize(path + "-wal"):
                return False
        return self._clean.get(path) == stamp(info)


def _is_same_thing(path: str, found: Found | None, info: os.stat_result) -> bool:
    """Whether what is at `path` can stay, and be written over."""
    if not found or stat.S_IFMT(found.mode) != stat.S_IFMT(info.st_mode):
        return False
    if stat.S_ISLNK(info.st_mode):
        return os.readlink(path) == found.content
    # It may have become a second name for some other file.
    return stat.S_ISDIR(info.st_mode) or info.st_nlink == 1 or info.st_ino == found.inode


def _remove_database(path: str) -> None:
    for end in ("", *BESIDE_A_DATABASE):
        Path(path + end).unlink(missing_ok=True)


def _remove_if_empty(path: str, *, keep_file: bool) -> None:
    """A new database that the application has open keeps its tables until the process ends."""
    with suppress(OSError):
        if database.is_database(path) and not database.row_changes("", {}, path):
            mode = os.stat(path).st_mode
            _remove_database(path)
            if keep_file:
                Path(path).touch(stat.S_IMODE(mode))


def _flush(path: str | Path) -> None:
    """Make it outlast a power cut. Windows does that only for a file that it may write."""
    with suppress(PermissionError), open(path, "ab") as file:
        os.fsync(file.fileno())
