import threading
from pathlib import Path

import pytest

from harness.course.workspace import fill, fresh
from harness.system import files as disk
from harness.system.files import replacing, write_whole
from tests.grading.notebooks import CUT, snapshot


@pytest.fixture
def old(tmp_path):
    write_whole(path := tmp_path / "new folder" / "grades.csv", b"old")
    return path


def test_a_write_that_is_interrupted_leaves_the_old_file_and_no_other(old):
    def interrupted():
        with replacing(old) as draft:
            draft.write_bytes(b"ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert snapshot(old.parent) == {old: b"old"}


def test_two_writers_at_once_each_write_a_whole_file(old):
    with replacing(old) as first, replacing(old) as second:
        first.write_bytes(b"first")
        second.write_bytes(b"second")
    assert snapshot(old.parent) == {old: b"first"}


@pytest.mark.parametrize(("refusals", "left"), [(2, b"new"), (100, b"old")])
def test_a_refused_rename_is_tried_again_and_then_named(old, monkeypatch, refusals, left):
    replace, tries, said = Path.replace, [], ""

    def refusing(source, target):
        tries.append(source)
        if len(tries) <= refusals:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(disk, "WAITS", (0, 0, 0))
    try:
        write_whole(old, b"new")
    except PermissionError as error:
        said = str(error)
    assert ("grades.csv cannot be replaced. Close it" in said) == (left == b"old")
    assert snapshot(old.parent) == {old: left}


@pytest.mark.windows
def test_a_file_that_is_open_is_named_and_kept(old):
    with old.open("rb"), pytest.raises(PermissionError, match=r"grades\.csv .* Close it"):
        write_whole(old, b"new")
    assert snapshot(old.parent) == {old: b"old"}


@pytest.mark.windows
def test_a_file_that_is_open_for_a_moment_is_waited_for(old, monkeypatch):
    monkeypatch.setattr(disk, "WAITS", (0.1,) * 600)
    threading.Timer(0.3, old.open("rb").close).start()
    write_whole(old, b"new")
    assert old.read_bytes() == b"new"


@pytest.mark.windows
def test_fresh_loses_nothing_while_the_notebook_is_open(tmp_path):
    fill(tmp_path)
    (mine := tmp_path / f"{CUT}.ipynb").write_bytes(b"my answers")
    before = snapshot(tmp_path)
    with mine.open("rb"), pytest.raises(PermissionError, match=f"{CUT}.ipynb .* Close it"):
        fresh("1", tmp_path)
    assert snapshot(tmp_path) == before
