"""Files and folders: what counts as a change, and that all is left as it was found."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.testing.watch import Change, Unwatched, Watch, backup, files, watcher


def write(name, data="old"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    os.utime(name, (10**9, 10**9))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (None, "", ["f: created"]),
        (None, "12500", ["f: created", "f: added '12500'"]),
        (None, '[{"a": 1}]', ["f: created", "f: added {'a': 1}"]),
        (None, '{"a": 1}\n', ["f: created", "f: added {'a': 1}"]),
        (
            None,
            '{"a": [1], "b": 2}',
            ["f: created", "f: a: created", "f: a: added 1", "f: b: added 2"],
        ),
        (None, '{"a": 1', ["f: created", """f: added '{"a": 1'"""]),
        ("a\n", "a\n", []),
        ("a\n", "a\nb\r\n\nb", ["f: added 'b'", "f: added ''", "f: added 'b'"]),
        ("old", "", ["f: changed to ''"]),
        ("old", "1\n2", ["f: changed to '1\\n2'"]),
        ("[1]", "[\n 1,\n 2\n]", ["f: added 2"]),
        ("[1]", "[2, 1]", ["f: added 2"]),
        ("[NaN]", "[NaN, 2]", ["f: added 2"]),
        ("[1]", "[1, 2", ["f: changed to '[1, 2'"]),
        ("[1, 2]", "[1]", ["f: changed to [1]"]),
        ('{"a": 1}', "{}", ["f: changed to {}"]),
        ('{"a": 1}', '{"a": 2}', ["f: changed to {'a': 2}"]),
        ('[{"m": [1]}]', '[{"m": [1, 2]}]', ["f[0].m: added 2"]),
        ('{"a":1}\n', '{"a": 1}\n{"a": 2}\n', ["f: added {'a': 2}"]),
        (b"\0a", b"\0a\xff", ["f: added b'\\xff'"]),
        (b"\0a", b"\0b", ["f: changed to b'\\x00b'"]),
    ],
)
def test_what_a_write_counts_as(old, new, expected, picture):
    if old is not None:
        write("f", old)
    found = picture()
    with Watch(["f"]) as watch:
        for _ in range(2):
            write("f", new) if old is None else Path("f").write_bytes(os.fsencode(new))
            assert list(map(repr, watch.changes())) == expected
            assert [c.destroys for c in watch.changes()] == ["changed" in e for e in expected]
            watch.reset()
            assert (watch.changes(), picture()) == ([], found)


def test_a_write_in_the_same_tick_of_the_clock_is_seen(monkeypatch):
    monkeypatch.setattr(backup, "stamp", lambda info: (info.st_size,))
    Path("f").write_text("old")
    with Watch("f") as watch:
        Path("f").write_text("new")
        assert watch.changes() == [Change("f", "new", destroys=True)]
    assert Path("f").read_text() == "old"


def test_a_folder_comes_back_after_an_exception(picture):
    for name in ("d/a", "d/b", "d/sub/c", "d/read-only"):
        write(name)
    os.chmod("d/read-only", 0o444)
    found = picture()

    def run():
        with Watch(["d", "not/yet/there"]) as watch:
            shutil.rmtree("d/sub")
            os.remove("d/a")
            os.chmod("d/b", 0o444)
            for name in ("d/sub", "d/a/new", "not/yet/there/new"):
                write(name)
            assert {c.where for c in watch.changes() if c.destroys} == {
                "d/a",
                "d/b",
                "d/sub",
                "d/sub/c",
            }
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run()
    assert picture() == found


@pytest.mark.posix
def test_links_stay_links_and_none_is_followed_out_of_a_folder(picture):
    for name in ("outside/c", "outside/hard", "d/sub/c", "d/e", "target"):
        write(name, name)
    os.symlink("../outside", "d/link")
    os.symlink("target", "watched")
    found = picture()
    with Watch(["d", "watched"]) as watch:
        Path("watched").write_text("new")
        assert watch.changes() == [Change("target", "new", destroys=True)]
        shutil.rmtree("d/sub")
        for name in ("d/link", "d/e", "watched"):
            os.remove(name)
        os.symlink("../outside", "d/sub")
        os.link("outside/hard", "d/e")
        write("watched")
    assert picture() == found


def test_what_is_ignored_or_made_by_tools_is_neither_judged_nor_undone():
    names = ["d/__pycache__/a", "d/.git/a", "d/x/a.log", "d/cache/a", "d/x/y/a", "d/z/a"]
    with Watch(["d"], ["*.log", "cache/", "./d/x/y", "z/*"]) as watch:
        for name in names:
            write(name)
        assert {change.where for change in watch.changes()} == {"d/x", "d/z"}
    assert all(map(os.path.exists, names))


def test_a_file_outside_the_folder_has_a_short_name(tmp_path):
    with Watch([tmp_path / "notes.txt"]) as watch:
        write(tmp_path / "notes.txt", "")
        assert repr(watch.changes()) == "[notes.txt: created]"


def test_a_new_file_that_the_application_keeps_open_is_still_seen():
    with Watch(["log"]) as watch, open("log", "a") as log:
        for _ in range(2):
            print("12500", file=log, flush=True)
            assert watch.changes()[1:] == [Change("log", "12500")]
            watch.reset()
    assert not os.path.exists("log")


def test_what_was_undone_can_be_read_afterwards():
    write("f")
    with Watch(["f"]) as watch:
        Path("f").write_text("saved from an editor")
        watch.reset()
    assert "saved from an editor" in watch.undone.read_text()
    assert list(watch.undone.parent.iterdir()) == [watch.undone]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_waits_until_the_files_are_back(monkeypatch, picture, number):
    write("a"), write("b")
    found, copy, press = picture(), shutil.copyfile, lambda: signal.raise_signal(number)

    def run():
        with Watch(["a", "b"]):
            write("a", "new"), write("b", "new")
            monkeypatch.setattr(shutil, "copyfile", lambda *a: (press(), copy(*a)))

    handler = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run()
    finally:
        signal.signal(number, handler)
    assert picture() == found


def test_a_failed_restore_keeps_the_backup(monkeypatch):
    write("f")

    def full(*_):
        raise OSError("No space left")

    def run():
        with monkeypatch.context() as patch, Watch(["f"]):
            Path("f").write_text("half")
            patch.setattr(shutil, "copyfile", full)

    with pytest.raises(ValueError, match=r"They are safe in .* No space left"):
        run()
    with Watch(["f"]) as watch:
        assert (Path("f").read_text(), len(watch.recovered)) == ("old", 1)


KILLED = """
import os, pathlib, sqlite3, sys
sys.path.insert(0, sys.argv[1])
from harness.testing.watch import Watch
with Watch(["d"], ["*.log"]):
    pathlib.Path("d/notes").write_text("half")
    db = sqlite3.connect("d/new.db")
    db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (1)")
    os._exit(9)
"""


@pytest.mark.slow
def test_after_a_kill_the_files_come_back_and_later_work_is_kept(root):
    write("d/notes"), write("d/same"), write("d/a.log")
    done = subprocess.run([sys.executable, "-c", KILLED, root])
    assert done.returncode == 9
    write("d/notes", "a day's work"), write("d/essay", "more work")
    with Watch(["elsewhere"]) as watch:
        assert watch.recovered == []
    with Watch(["d/notes"]) as watch:
        assert Path("d/notes").read_text() == "old"
    assert sorted(os.listdir("d")) == ["a.log", "notes", "same"]
    kept = Path(watch.recovered[0].rpartition(" is in ")[2].removesuffix("."), "d")
    assert sorted(os.listdir(kept)) == ["essay", "new.db", "new.db-shm", "new.db-wal", "notes"]
    assert (kept / "notes").read_text() == "a day's work"
    assert os.name == "nt" or kept.parent.stat().st_mode & 0o777 == 0o700
    with Watch(["d"]) as watch:
        assert watch.recovered == []


def test_a_backup_in_another_format_is_left_alone(project):
    index = files.state_folder() / "sweep-1" / "index.json"
    write(index, json.dumps({"format": 2, "roots": [str(project.resolve() / "f")]}))
    with Watch(["other"]), pytest.raises(ValueError, match="another version"), Watch(["f"]):
        pass
    assert index.exists()


def test_a_second_sweep_of_the_same_files_is_refused():
    with Watch(["d"]), Watch(["other"]):
        write("d/f")
        with pytest.raises(ValueError, match="Another run is using"), Watch(["d/f"]):
            pass
        assert os.path.exists("d/f")


@pytest.mark.slow
@pytest.mark.posix
def test_a_file_that_another_program_is_writing_is_refused(monkeypatch):
    import psutil

    monkeypatch.setattr(psutil.Process, "children", lambda *_, **__: [])
    wait = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with open("f", "w") as file:
        other = subprocess.Popen(wait, stdin=subprocess.PIPE, stdout=file)
    with other, pytest.raises(ValueError, match=rf"process {other.pid}\) has .*f open"), Watch("f"):
        pass


def test_too_much_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(watcher, "MAX_FILES", 2)
    monkeypatch.setattr(files, "MAX_UNWATCHED", 2)
    write("a"), write("b"), write("c")
    with pytest.raises(ValueError, match="too much to watch"), Watch(["."]):
        pass
    with pytest.raises(ValueError, match="backups are kept in"), Watch([tmp_path]):
        pass
    with pytest.raises(ValueError, match="over 2 files"):
        Unwatched(Path(), [], []).look()
    with pytest.raises(ValueError, match="is empty"):
        Watch([""])


def test_unwatched_names_what_was_made_changed_or_removed(project):
    for name in ("same", "changed", "sub/removed", "env/pyvenv.cfg"):
        write(name)
    unwatched = Unwatched(project, [Path("app[1].db"), Path("out")], ["*.log", "tmp", "**/c.db"])
    before = unwatched.look()
    os.remove("sub/removed")
    passed_over = (
        "app[1].db app[1].db-wal out/a sub/a.log sub/tmp/a c.db-journal env/lib/a .coverage"
    )
    for name in ["changed", "sub/out", "node_modules/a", ".mypy_cache/a", *passed_over.split()]:
        write(name, "newer")
    assert unwatched.changed(before) == ["changed", "sub/out", "sub/removed"]
    assert Unwatched(project, [project.parent], []).look() == {}


def test_our_own_output_is_passed_over(project):
    unwatched, stderr = Unwatched(project, [], []), os.dup(2)
    before = unwatched.look()
    with open("report.txt", "w") as file:
        os.dup2(file.fileno(), 2)
        try:
            assert unwatched.changed(before) == []
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
