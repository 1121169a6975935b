import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from harness import Verdict
from harness.jobs import CommitStore, KeyConflict


@pytest.fixture
def store(tmp_path):
    return CommitStore(tmp_path / "new folder" / "rows.sqlite")


def test_a_key_is_written_once_and_outlives_the_store(store):
    assert store.commit("a'; --", {"x": 1, "y": {"p": None, "q": "é"}}) is True
    assert store.commit("a'; --", {"y": {"q": "é", "p": None}, "x": 1}) is False
    assert store.commit("null", None) is True
    again = CommitStore(str(store.path))
    assert again.rows() == {"a'; --": {"x": 1, "y": {"p": None, "q": "é"}}, "null": None}
    assert (len(again), list(again)) == (2, ["a'; --", "null"])
    assert ("null" in again, "other" in again) == (True, False)


@pytest.mark.parametrize(
    ("first", "second"),
    [(True, 1), ({"a": [0]}, {"a": [False]}), (1, "1"), (1, 1.0), ([1, 2], [2, 1]), ({}, None)],
)
def test_another_document_is_an_error_and_the_first_stays(store, first, second):
    store.commit("k", first)
    with pytest.raises(KeyConflict, match="'k'"):
        store.commit("k", second)
    assert repr(store["k"]) == repr(first)


@pytest.mark.parametrize(
    ("key", "doc", "error"),
    [
        ("", 1, ValueError),
        (7, 1, TypeError),
        ("k", float("nan"), ValueError),
        ("k", {1}, TypeError),
        ("k", Verdict("partial", 12), ValueError),
    ],
)
def test_bad_input_writes_nothing(store, key, doc, error):
    with pytest.raises(error):
        store.commit(key, doc)
    assert len(store) == 0


def test_an_ok_verdict_commits_its_document(store):
    store.commit("k", Verdict("ok", {"a": 1}))
    assert store["k"] == {"a": 1}


def test_a_file_that_is_not_ours_is_refused_and_left_alone(tmp_path, store):
    (tmp_path / "notes").write_bytes(b"my notes " * 50)
    with closing(sqlite3.connect(tmp_path / "theirs")) as db:
        db.execute("CREATE TABLE people (name)")
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("PRAGMA user_version = 2")
    for path, message in [
        (tmp_path / "notes", "not a sound"),
        (tmp_path / "theirs", "another program"),
        (store.path, "newer"),
    ]:
        before = path.read_bytes()
        with pytest.raises(ValueError, match=message):
            CommitStore(path)
        assert path.read_bytes() == before
    with pytest.raises(ValueError, match="needs a file"):
        CommitStore(":memory:")


def test_of_racing_threads_one_wins_and_the_rest_are_told(store):
    start = Barrier(8)

    def race(me):
        won = []
        for key in map(str, range(15)):
            start.wait(60)
            try:
                assert store.commit(key, me)
                won.append((key, me))
            except KeyConflict:
                pass
        return won

    with ThreadPoolExecutor(8) as pool:
        wins = [win for won in pool.map(race, range(8)) for win in won]
    assert len(wins) == 15
    assert store.rows() == dict(wins)


@pytest.mark.slow
def test_racing_processes_create_the_file_and_write_each_key_once(tmp_path, root):
    script = (
        "import sys; from harness.jobs import CommitStore; print(flush=True); input();"
        "store = CommitStore(sys.argv[1]); print(sum(store.commit(str(n), n) for n in range(50)))"
    )
    command = [sys.executable, "-c", script, str(tmp_path / "rows")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    racers = [subprocess.Popen(command, cwd=root, **pipes) for _ in range(4)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        racer.stdin.write(b"\n")
    assert sum(int(racer.communicate(timeout=120)[0]) for racer in racers) == 50
    assert CommitStore(tmp_path / "rows").rows() == {str(n): n for n in range(50)}
