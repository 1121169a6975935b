import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime

import pytest

from harness.jobs import Attempt, Ledger


def ledger_of(tmp_path, *rows):
    ledger = Ledger(tmp_path / "ledger.jsonl")
    for row in rows:
        ledger.append(Attempt(*row))
    return ledger


def test_a_row_is_one_line_of_json(tmp_path):
    ledger = ledger_of(tmp_path, ("a\nb", 1, "length", "max_tokens", 40))
    row = json.loads(ledger.path.read_bytes())
    assert datetime.fromisoformat(row.pop("time")).tzinfo
    assert row == {
        "ledger": 1,
        "request_id": "a\nb",
        "attempt": 1,
        "outcome": "length",
        "finish_reason": "max_tokens",
        "bytes": 40,
    }


def test_appending_after_a_tear_at_any_byte_loses_no_other_row(tmp_path):
    path = ledger_of(tmp_path, ("a", 1, "ok"), ("b", 1, "ok")).path
    data = path.read_bytes()
    for cut in range(len(data) + 1):
        path.write_bytes(data[:cut])
        whole = ["a", "b"][: data[:cut].count(b"}")]
        ledger = ledger_of(tmp_path, ("c", 1, "ok"))
        assert [row.request_id for row in ledger.rows()] == [*whole, "c"]
        torn = data[:cut][-1:] not in (b"", b"}", b"\n")
        assert ledger.summary().unreadable_lines == ([len(whole) + 1] if torn else [])
        assert ("skipped" in str(ledger.summary())) == torn


def test_a_ledger_saved_on_windows_reads_the_same(tmp_path):
    ledger = ledger_of(tmp_path, ("a", 1, "cut"), ("a", 2, "ok"))
    rows = ledger.rows()
    ledger.path.write_bytes(b"\xef\xbb\xbf" + ledger.path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert Ledger(ledger.path).rows() == rows


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"a,b\n", "not a ledger"), (b'{\n "a": 1\n}', "not a ledger"), (b'{"ledger": 2}', "newer")],
)
def test_another_file_is_refused(tmp_path, data, message):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        Ledger(tmp_path / "file")


def test_threads_lose_no_row(tmp_path):
    ledger = ledger_of(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: ledger.append(Attempt("a", n, "ok")), range(200)))
    assert sorted(row.attempt for row in ledger.rows()) == list(range(200))


APPENDS = """
import sys
from harness.jobs import Attempt, Ledger

ledger = Ledger(sys.argv[1])
print(flush=True)
sys.stdin.read()
for number in range(400):
    ledger.append(Attempt(sys.argv[2], number, "ok"))
"""


@pytest.mark.slow
def test_processes_lose_no_row(tmp_path):
    ledger, pipes = ledger_of(tmp_path), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as running:
        command = [sys.executable, "-c", APPENDS, ledger.path]
        writers = [running.enter_context(subprocess.Popen([*command, n], **pipes)) for n in "abc"]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:  # All are ready, so they start together.
            writer.stdin.close()
    assert (len(set(ledger.rows())), ledger.summary().unreadable_lines) == (1200, [])


@pytest.mark.parametrize(
    ("rows", "run"),
    [
        ([("a", "length", 90), ("a", "length", 90)], 2),
        ([("a", "length", 0), ("a", "length", 0)], 2),  # Reasoning used up the cap.
        ([("a", "cut", 90), ("b", "cut", 90), ("c", "cut", 90)], 3),
        ([("a", "cut", 90), ("b", "ok", 5)] * 3, 3),
        ([("a", "cut", 90), ("a", "cut", 90)], None),
        ([("a", "cut", 90), ("a", "cut", 12), ("a", "cut", 90)], None),
        ([("a", "cut", 0)] * 4, None),  # The server is down, and asking for less will not help.
        ([("a", "ok", 90)] * 4, None),
        ([], None),
    ],
)
def test_a_run_of_identical_truncations_is_spotted(tmp_path, rows, run):
    summary = ledger_of(tmp_path, *[(who, 1, how, None, n) for who, how, n in rows]).summary()
    assert [line.split()[0] for line in summary.advice] == ([str(run)] if run else [])
    assert ("shrink the task" in str(summary)) == bool(run)


def test_transport_retries_are_told_from_model_retries(tmp_path):
    rows = [("a", 1, "cut"), ("b", 1, "length"), ("a", 2, "http_429"), ("b", 2, "cut")]
    summary = ledger_of(tmp_path, *rows, ("a", 3, "ok"), ("b", 1, "ok")).summary()
    assert (summary.attempts, summary.transport_retries, summary.model_retries) == (6, 2, 1)
    assert summary.outcomes == {"cut": 2, "ok": 2, "length": 1, "http_429": 1}
