"""A full disk gets one plain message, and the same work succeeds once there is room."""

import errno
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
import sqlalchemy

from harness import cli
from harness.grading.records import gradebook
from harness.grading.scoring.kernels.launch import launcher
from harness.notebook.outline import GRADED, VERSION

FULL = OSError(errno.ENOSPC, "No space left on device", "some-file")


@contextmanager
def databases_that_cannot_grow():
    """SQLite then gives the error that it gives on a full disk."""

    def limit(connection, _):
        connection.execute("PRAGMA max_page_count = 1")  # Or its present size, if that is more.

    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", limit)
    try:
        yield
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "connect", limit)


@pytest.mark.slow
@pytest.mark.parametrize("is_made", [False, True], ids=["our own write", "nbgrader's"])
def test_the_gradebook_names_itself_and_logs_no_traceback(tmp_path, caplog, is_made):
    if is_made:
        gradebook._create(tmp_path / "gradebook.db")
    with (
        pytest.raises(OSError, match=r"No space left.*gradebook\.db"),
        databases_that_cannot_grow(),
        gradebook.opened(tmp_path, VERSION),
    ):
        pass
    assert caplog.records == []
    with gradebook.opened(tmp_path, VERSION) as book:
        notebooks = book.api.find_assignment("workshop").notebooks
        assert [each.max_score for each in notebooks] == [each.points for each in GRADED]


@pytest.mark.slow
@pytest.mark.linux
def test_a_full_disk_is_not_taken_for_a_missing_sandbox(sandboxed, monkeypatch):
    with monkeypatch.context() as full, ExitStack() as stack:
        full.setattr(Path, "write_text", Mock(side_effect=FULL))
        kernels = stack.enter_context(launcher())
        with pytest.raises(OSError, match="No space left"):
            stack.enter_context(kernels.start())
        assert kernels.unsandboxed == ""


def test_the_command_says_what_to_do(monkeypatch, capsys):
    monkeypatch.setattr(cli, "app", Mock(side_effect=FULL))
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("'some-file'. Make room on that disk, and run the same command again.")
