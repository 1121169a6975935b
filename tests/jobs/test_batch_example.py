import os
import subprocess
import sys

import pytest

from harness.jobs import CommitStore, Ledger


@pytest.mark.slow
def test_the_batch_is_killed_half_way_and_ends_with_one_right_row_each(root, tmp_path):
    done = subprocess.run(
        [sys.executable, root / "examples" / "batch.py", tmp_path],
        env=os.environ | {"PYTHONPATH": str(root)},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"Killed (exit code {-9 if os.name == 'posix' else 1}) with 6 of 12 rows" in done.stdout
    rows = CommitStore(tmp_path / "rows.sqlite").rows()
    assert [row["amount"] for row in rows.values()] == [12500 + 137 * n for n in range(1, 13)]
    assert rows["INV-03"] == {"customer": "Dagný", "amount": 12911}
    outcomes = Ledger(tmp_path / "attempts.jsonl").summary().outcomes
    assert outcomes["ok"] == 12
    assert {"cut", "length", "error", "http_429", "http_5xx"} < set(outcomes)


def test_importing_the_rooms_loads_no_client_and_no_validator(root):
    heavy = "{'httpx2', 'openai', 'jsonschema', 'subprocess', 'ssl'}"
    script = f"import sys, harness.guards, harness.jobs; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"[]"
