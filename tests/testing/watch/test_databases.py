"""A SQLite database is compared by rows, and put back even under an open connection."""

import atexit
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.testing.watch import Change, Watch, database

TABLE = "CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY AUTOINCREMENT, text);"
INSERT = "INSERT INTO t (text) VALUES ('12500');"
ROW = Change("app.db: t", {"text": "12500"})
MODES = pytest.mark.parametrize("mode", ["DELETE", "WAL", "PERSIST"])


def connect():
    db = sqlite3.connect("app.db", isolation_level=None)
    db.execute("PRAGMA synchronous = OFF")
    return closing(db)


def run(script):
    with connect() as db:
        db.executescript(script)


def texts():
    with connect() as db:
        return [text for (text,) in db.execute("SELECT text FROM t")]


def make(mode="DELETE"):
    run(f"PRAGMA journal_mode = {mode}; {TABLE} INSERT INTO t VALUES (7, 'old')")
    os.utime("app.db", (10**9, 10**9))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (INSERT * 2, ["t: added {'text': '12500'}"] * 2),
        ("INSERT INTO t VALUES (1250, '')", ["t: added {'id': 1250, 'text': ''}"]),
        ("UPDATE t SET text = 'new'", ["t: changed to {'id': 7, 'text': 'new'}"]),
        ("DELETE FROM t", ["t: removed {'id': 7, 'text': 'old'}"]),
        ("DROP TABLE t", ["t: removed {'id': 7, 'text': 'old'}"]),
        ("CREATE TABLE u (x); CREATE INDEX i ON t (text); ANALYZE; VACUUM", []),
        ("ALTER TABLE t ADD n INTEGER DEFAULT '0'", []),
        (
            "ALTER TABLE t ADD n; UPDATE t SET n = 1",
            ["t: changed to {'id': 7, 'text': 'old', 'n': 1}"],
        ),
        (
            "CREATE VIRTUAL TABLE f USING fts5(x); INSERT INTO f VALUES ('a')",
            ["f: added {'x': 'a'}"],
        ),
        (
            "CREATE VIRTUAL TABLE f USING fts5(text, content=t);"
            "INSERT INTO f (f) VALUES ('rebuild');"
            "CREATE TABLE f_mine (x); INSERT INTO f_mine VALUES (CAST(x'ff' AS TEXT))",
            ["f_mine: added {'x': '\\udcff'}"],
        ),
        (
            "PRAGMA writable_schema = ON; INSERT INTO sqlite_master VALUES "
            "('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING missing(x)')",
            [],
        ),
    ],
)
def test_what_a_statement_counts_as(script, expected, picture):
    make()
    found = picture()
    with Watch(["app.db"]) as watch:
        run(script)
        assert list(map(repr, watch.changes())) == [f"app.db: {line}" for line in expected]
        watch.reset()
        assert watch.changes() == []
        run(script)
    assert picture() == found


@MODES
@pytest.mark.parametrize("exists", [True, False])
def test_a_database_in_a_folder_is_left_byte_for_byte(mode, exists, picture):
    if exists:
        make(mode)
    found = picture()
    with Watch(["."]) as watch:
        for _ in range(2):
            run(f"PRAGMA journal_mode = {mode}; {TABLE} {INSERT}")
            assert watch.changes() == [ROW]
            watch.reset()
            assert os.path.exists("app.db") == exists
        if not exists:
            run("")  # It leaves an empty file.
        assert watch.changes() == []
    assert picture() == found


@MODES
def test_a_connection_may_stay_open(mode):
    make(mode)
    with connect() as db:
        with Watch(["app.db"]) as watch:
            for _ in range(2):
                db.execute(INSERT)
                assert watch.changes() == [ROW]
                watch.reset()
                assert db.execute("SELECT * FROM t").fetchall() == [(7, "old")]
            db.execute(INSERT)
        db.execute(INSERT)
    assert texts() == ["old", "12500"]


@MODES
@pytest.mark.parametrize("connects_first", [True, False])
def test_tables_that_are_made_only_once_stay_until_the_process_ends(
    mode, connects_first, monkeypatch
):
    at_exit = []
    monkeypatch.setattr(atexit, "register", lambda f, *a, **k: at_exit.append(lambda: f(*a, **k)))
    if connects_first:
        run("")
    with Watch(["app.db"]) as watch:
        db = sqlite3.connect("app.db", isolation_level=None)
        db.executescript(
            f"PRAGMA journal_mode = {mode}; {TABLE} CREATE VIRTUAL TABLE f USING fts5(x)"
        )
        for _ in range(2):
            db.executescript(INSERT + "INSERT INTO f VALUES (1)")
            assert watch.changes() == [Change("app.db: f", {"x": 1}), ROW]
            watch.reset()
    with closing(db):
        assert db.execute("SELECT * FROM t").fetchall() == []
    at_exit[0]()
    assert [path.stat().st_size for path in Path().iterdir()] == [0] * connects_first


@pytest.mark.posix
@MODES
@pytest.mark.parametrize("resets", [True, False])
def test_an_open_transaction_is_named_and_its_rows_never_land(mode, resets, monkeypatch):
    monkeypatch.setattr(database, "WAIT", 0.01)
    monkeypatch.setattr(database.gc, "collect", lambda *_: 0)
    make(mode)

    def sweep(db):
        with Watch(["app.db"]) as watch:
            db.executescript(f"{INSERT} BEGIN EXCLUSIVE; {INSERT}")
            assert watch.changes() == [ROW]
            if resets:
                watch.reset()

    with connect() as db:
        with pytest.raises(ValueError, match="a transaction was left open"):
            sweep(db)
        assert texts() == ["old"]
    assert texts() == ["old"]


@pytest.mark.parametrize("damage", [b"", b"half", 5000])
def test_a_damaged_database_is_a_loss_and_comes_back(damage, picture):
    make()
    found, data = picture(), Path("app.db").read_bytes()
    with Watch(["app.db"]) as watch:
        Path("app.db").write_bytes(data[:4096] if damage == 5000 else damage)
        assert [change.destroys for change in watch.changes()] == [True]
        watch.reset()
        assert texts() == ["old"]
    assert picture() == found


def in_another_process(script):
    code = "import os, sqlite3, sys; db = sqlite3.connect('app.db', timeout=0)\n"
    code += "db.executescript(sys.argv[1]); os._exit(0)"
    return subprocess.run([sys.executable, "-c", code, script], capture_output=True, text=True)


@pytest.mark.slow
@MODES
def test_a_process_that_dies_in_a_transaction_commits_none_of_it(mode, picture):
    dies = f"PRAGMA cache_size = 1; {INSERT} BEGIN; INSERT INTO t (text) VALUES (zeroblob(500000))"
    make(mode)
    in_another_process(dies)
    found = picture()
    assert len(found) > 1
    with Watch(["."]) as watch:
        assert watch.changes() == []
        in_another_process(dies)
        assert watch.changes() == [ROW]
        watch.reset()
        in_another_process(dies)
    assert {p: now[2] for p, now in picture().items()} == {p: was[2] for p, was in found.items()}
    assert texts() == ["old", "12500"]


@pytest.mark.slow
def test_looking_does_not_drop_the_lock_of_the_application():
    make()
    with connect() as db, Watch(["app.db"]) as watch:
        db.executescript(f"{INSERT} BEGIN EXCLUSIVE")
        assert watch.changes() == [ROW]
        assert "locked" in in_another_process(INSERT).stderr
        db.rollback()
