"""A write that the disk refuses names its file, and can be made again."""

import signal
from contextlib import contextmanager

import pytest

from harness.jobs import Attempt, CommitStore, Ledger, run_units
from harness.system.files import write_whole
from harness.wire import Chunk, Recording

pytestmark = pytest.mark.posix
BIG = "x" * 50_000


@contextmanager
def little_room():
    """The system then refuses a write as it does on a full disk: with an error and no name."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    before = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, before)


WRITES = {
    "checkpoint": lambda path: run_units([BIG], str, path),
    "ledger": lambda path: Ledger(path).append(Attempt(BIG, 1, "ok")),
    "store": lambda path: CommitStore(path).commit("key", BIG),
    "recording": lambda path: Recording((Chunk(0, BIG.encode()),)).save(path),
    "whole file": lambda path: write_whole(path, BIG.encode()),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_the_error_names_the_file_and_the_write_works_once_there_is_room(write, tmp_path):
    with pytest.raises(OSError, match="my-file"), little_room():
        write(tmp_path / "my-file")
    write(tmp_path / "my-file")


def test_a_recording_that_cannot_be_saved_leaves_the_old_one_or_none(tmp_path):
    path, link = tmp_path / "kept", tmp_path / "link"
    (small := Recording((Chunk(0, b"12"),))).save(path)
    path.chmod(0o600)
    link.symlink_to(path)
    for target in (path, link, tmp_path / "new"):
        with pytest.raises(OSError, match="too large"), little_room():
            WRITES["recording"](target)
    assert (Recording.load(path), sorted(tmp_path.iterdir())) == (small, [path, link])
    WRITES["recording"](link)
    assert (Recording.load(path).body, path.stat().st_mode & 0o777) == (BIG.encode(), 0o600)


def test_finished_units_are_kept(tmp_path):
    with pytest.raises(OSError, match="state"), little_room():
        run_units(["a", BIG], str, tmp_path / "state")
    assert run_units(["a", BIG], len, tmp_path / "state") == ["a", len(BIG)]


def test_a_units_own_failed_write_is_not_blamed_on_the_state_file(tmp_path):
    with pytest.raises(OSError, match=r"too large$"), little_room():
        run_units([BIG], (tmp_path / "own").write_text, tmp_path / "state")
