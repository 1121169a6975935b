"""Keep a second run away from what the first is writing.

The lock is the system's, so it dies with its owner: a file that merely says "locked" would outlive
a SIGKILL. It belongs to one open file, so it also holds between threads. And it survives a copy of
the folder, which SQLite's lock and `lockf` do not on POSIX: a process loses those when it closes
any handle on the file.
"""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

TRIES, BETWEEN_TRIES = 10, 0.02  # Windows frees a dead owner's lock a moment late.
FAR_BYTE = 2**31 - 2  # On Windows a locked byte cannot be read, so we lock one past the file's end.
BUSY = (errno.EAGAIN, errno.EACCES, 0)  # on POSIX, on Windows, and under Wine
_HELD: set[FileIO] = set()


class AlreadyRunning(OSError):
    """Another run is using this state file."""


@contextmanager
def only_run(path: Path, lock: Path) -> Iterator[None]:
    """Be the one run that uses `path`, by holding the file `lock`."""
    with FileIO(lock, "a") as file:
        if not any(_take(file, wait=BETWEEN_TRIES) for _ in range(TRIES)):
            raise AlreadyRunning(f"Another run is using {path}. Let it end first.")
        _HELD.add(file)
        try:
            yield
        finally:
            _HELD.discard(file)
            if not file.closed:
                _set_lock(file, on=False)


@contextmanager
def taking_turns(file: FileIO) -> Iterator[None]:
    """Wait until no other thread or process holds this file, and hold it for a short write."""
    while not _take(file, wait=0.002):
        pass
    try:
        yield
    finally:
        _set_lock(file, on=False)


def _take(file: FileIO, wait: float) -> bool:
    try:
        _set_lock(file, on=True)
    except OSError as error:
        if error.errno not in BUSY:
            raise OSError(f"Cannot lock {file.name}: {error.strerror}.") from error
        time.sleep(wait)
        return False
    return True


def _set_lock(file: FileIO, *, on: bool) -> None:
    if sys.platform == "win32":
        import msvcrt

        file.seek(FAR_BYTE)
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK if on else msvcrt.LK_UNLCK, 1)
    elif sys.platform != "emscripten":  # A browser's files belong to its one process.
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if on else fcntl.LOCK_UN)


def _leave_to_the_parent() -> None:
    """A forked worker shares the lock, and would keep it after its parent is killed."""
    while _HELD:
        _HELD.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_parent)
