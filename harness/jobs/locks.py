"""Keep a second run away from what the first is writing."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path


class AlreadyRunning(OSError):
    """Another run is using this state file."""


@contextmanager
def only_run(path: Path, lock: Path) -> Iterator[None]:
    """Be the one run that uses `path`, by holding the file `lock`."""
    # SQLite's lock works alike on every system, between threads and between processes, and
    # it dies with its owner. A file that merely says "locked" would outlive a SIGKILL.
    with ExitStack() as held:
        try:
            db = held.enter_context(
                closing(sqlite3.connect(lock, timeout=0.2, isolation_level=None))
            )
            db.execute("PRAGMA journal_mode = MEMORY")
            db.execute("BEGIN IMMEDIATE")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise AlreadyRunning(f"Another run is using {path}. Let it end first.") from None
            raise OSError(f"Cannot lock {lock}: {error}.") from error
        yield
