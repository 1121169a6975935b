"""Read, compare and refill a SQLite database that the application may have open.

On POSIX, closing any handle on a file drops every lock that the process has on it. SQLite knows
that, so a database that is open here is opened only through SQLite, or by another process.
"""

import gc
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.testing.watch.changes import Change
from harness.testing.watch.files import BESIDE_A_DATABASE, is_open

if TYPE_CHECKING:
    from sqlite3 import Connection

BUSY, DAMAGED = 5, 11  # SQLite's codes
SCRATCH = ""  # as a path: a new database that is gone when it is closed
WAIT = 1.0  # seconds for a write to end
VIRTUAL = re.compile(r"(?is)CREATE VIRTUAL TABLE.*?\bUSING\s+(\w+)")
# A module, and the end of the name of a table that it keeps for itself.
SHADOW = re.compile(
    r"fts\d (data|idx|content|docsize|config|segments|segdir|stat)|rtree\w* (node|parent|rowid)"
    r"|vec0 (info|chunks|rowids|auxiliary|(vector_chunks|metadata[a-z]+)\d+)"
)


class Locked(ValueError):
    """Another connection is in a transaction."""


class Unusable(ValueError):
    """SQLite cannot read or write the file."""

    code = 0


class Table(NamedTuple):
    columns: dict[str, str]  # each name, with its type and default
    key: list[str]
    rows: Counter[tuple[Any, ...]]
    last_id: int | None = None  # if SQLite numbers the rows in the key


def is_database(path: str) -> bool:
    try:
        if (size := os.path.getsize(path)) == 0 or size % 512:
            return False
        with _connect(path, "immutable=1") as db:
            db.execute("PRAGMA schema_version")
    except Unusable as error:
        return error.code == DAMAGED
    except OSError:
        return False
    return True


def is_shared(path: str) -> bool:
    """Whether another connection is open. Raise Locked if it is writing."""
    for wait in (0, WAIT):
        with suppress(Locked):
            with suppress(Unusable), _connect(path, wait=wait) as db:
                db.execute("BEGIN IMMEDIATE")
            # The last connection to close removes the log.
            return is_open(path) or os.path.exists(path + "-wal")
        gc.collect()  # A connection that was dropped stays open until it is collected.
    raise _locked(path)


def copy_files(path: str, target: str) -> None:
    """Copy a database byte for byte, with its log or journal."""
    for end in ("", *BESIDE_A_DATABASE):
        source, copy = path + end, target + end
        if os.name == "posix" and is_open(source):
            subprocess.run(["cp", "-p", source, copy], check=not end, capture_output=True)
        else:
            # Windows locks a part of the -shm file. SQLite makes that file again if it must.
            with suppress(OSError if end == "-shm" else FileNotFoundError):
                shutil.copy2(source, copy)


def save(path: str, target: str) -> None:
    """Copy what is committed to one file."""
    with _connect(path) as db, _connect(target, "mode=rwc") as copy:
        _overwrite(copy, db, path)


def refill(path: str, saved: str | None, *, keep_tables: bool) -> None:
    """Put back what `save` copied, in a way that open connections notice.

    `keep_tables` is for an application that is still running: it may make its tables only once.
    """
    with _connect(SCRATCH) as draft, _connect(path) as db:
        if is_open(path + "-journal"):
            db.execute("PRAGMA journal_mode = TRUNCATE")  # Windows would not let it be removed.
        if saved:
            with _connect(saved, "immutable=1") as found:
                found.backup(draft)
        else:
            draft.execute(f"PRAGMA page_size = {db.execute('PRAGMA page_size').fetchone()[0]}")
        if keep_tables:
            _add_tables(db, draft, path)
        try:
            _overwrite(db, draft, path)
        except Locked:
            gc.collect()
            _overwrite(db, draft, path)
        db.execute("PRAGMA busy_timeout = 0")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _add_tables(db: "Connection", draft: "Connection", path: str) -> None:
    schema = "SELECT name, sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'"
    made = db.execute(schema + " ORDER BY sql NOT LIKE 'CREATE VIRTUAL%', rowid").fetchall()
    try:
        for name, sql in made:
            if not draft.execute(schema + " AND name = ?", [name]).fetchall():
                draft.execute(sql)
                version = db.execute("PRAGMA user_version").fetchone()[0]
                draft.execute(f"PRAGMA user_version = {version}")
    except db.OperationalError as error:
        raise ValueError(
            f"A run added tables to {path} that cannot be emptied ({error}). "
            "Let your code make its tables before the test starts."
        ) from None


def _overwrite(target: "Connection", source: "Connection", path: str) -> None:
    def give_up(status: int, left: int, total: int) -> None:  # Python would try for ever.
        if status == BUSY:
            raise _locked(path)

    source.backup(target, progress=give_up)


def read(path: str) -> dict[str, Table]:
    """The committed rows. The lock's owner may be waiting for us, so we do not wait for it."""
    with suppress(Locked), _connect(path, wait=0.02) as db:
        return dict(_tables(db))
    with tempfile.TemporaryDirectory() as folder:
        copy_files(path, copy := os.path.join(folder, "copy"))
        with _connect(copy) as db:
            return dict(_tables(db))


def _tables(db: "Connection") -> Iterator[tuple[str, Table]]:
    db.text_factory = lambda data: data.decode(errors="surrogateescape")
    db.execute("BEGIN")
    schema = dict(db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
    modules = {name: m[1].lower() for name, sql in schema.items() if (m := VIRTUAL.match(sql))}
    counted = "sqlite_sequence" in schema
    last_ids = dict(db.execute("SELECT name, seq FROM sqlite_sequence")) if counted else {}
    for name, sql in schema.items():
        ends = (f"{modules[v]} {name[len(v) + 1 :]}" for v in modules if name.startswith(v + "_"))
        is_index = name in modules and re.search(r"(?i)\bcontent\s*=", sql)
        if name.startswith("sqlite_") or is_index or any(map(SHADOW.fullmatch, ends)):
            continue
        try:
            info = db.execute(f"PRAGMA table_info({_quoted(name)})").fetchall()
            columns = {c[1]: f"{c[2]} DEFAULT ({c[4] or 'NULL'})" for c in info}
            query = f"SELECT {', '.join(map(_quoted, columns))} FROM {_quoted(name)}"
            rows = Counter(db.execute(query))
        except db.OperationalError:
            if name in modules:  # It needs an extension.
                continue
            raise
        key, last_id = [c for c in info if c[5]], None
        if len(key) == 1 and key[0][2].upper() == "INTEGER":
            ids = (row[key[0][0]] for row in rows)
            last_id = max([last_ids.get(name, 0), *(n for n in ids if isinstance(n, int))])
        yield name, Table(columns, [c[1] for c in key], rows, last_id)


def row_changes(name: str, old: dict[str, Table], path: str | None) -> list[Change]:
    """How the rows at `path` differ from `old`."""
    try:
        new = read(path) if path else {}
    except Unusable:
        return [Change(name, None, True, "damaged")]
    changes: list[Change] = []
    for table in sorted(old | new):
        after = new.get(table) or old[table]._replace(rows=Counter())
        before = old.get(table) or after._replace(rows=Counter(), last_id=0)
        changes += _table_changes(f"{name}: {table}", before, after)
    return changes


def _table_changes(where: str, old: Table, new: Table) -> Iterator[Change]:
    rows = old.rows
    if list(old.columns) != list(new.columns):
        if rows and (lost := [column for column in old.columns if column not in new.columns]):
            yield Change(where, lost, True, "removed")
        blank = {c: None if c in old.columns else _default(new.columns[c]) for c in new.columns}
        filled = (blank | dict(zip(old.columns, row, strict=True)) for row in rows.elements())
        rows = Counter(tuple(row[column] for column in blank) for row in filled)
    gone, added = (
        [dict(zip(new.columns, row, strict=True)) for row in some.elements()]
        for some in (rows - new.rows, new.rows - rows)
    )
    # With no key, only the order says which row took the place of which.
    was = {tuple(row[c] for c in new.key) or n: row for n, row in enumerate(gone)}
    first_id = (old.last_id or 0) + 1
    for n, row in enumerate(added):
        if before := was.pop(tuple(row[c] for c in new.key) or n, None):
            yield Change(where, row, True, replaced=(before, row))
            continue
        # An id that is not the next in turn was chosen, and may come from the reply.
        if new.last_id is not None and row[new.key[0]] in range(first_id, first_id + len(added)):
            del row[new.key[0]]
        yield Change(where, row)
    yield from (Change(where, row, True, "removed") for row in was.values())


def _default(definition: str) -> Any:
    """What a new column holds in the rows that were already there."""
    with suppress(Unusable), _connect(SCRATCH) as db:
        db.executescript(f"CREATE TABLE t (c {definition}); INSERT INTO t DEFAULT VALUES")
        return db.execute("SELECT c FROM t").fetchone()[0]


@contextmanager
def _connect(path: str, how: str = "mode=rw", wait: float = WAIT) -> Iterator["Connection"]:
    import sqlite3  # The browser's Python lacks it.

    # SQLite takes a network path only if the address has no host.
    address = re.sub(r"^file://(?!/)", "file:////", Path(path).as_uri()) if path else "file:"
    try:
        with closing(sqlite3.connect(f"{address}?{how}", timeout=wait, uri=True)) as db:
            yield db
    except sqlite3.DatabaseError as error:
        unusable = Unusable(f"SQLite cannot use {path}: {error}.")
        unusable.code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        raise _locked(path) if unusable.code == BUSY else unusable from None


def _locked(path: str) -> Locked:
    return Locked(
        f"{path} is locked: a transaction was left open, so the next commit would save what is in "
        "it. Commit or roll back on every path, as `with connection:` does, and close each cursor."
    )


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
