"""Run batch_job.py against the faulty endpoint, kill it half way, resume it, and check the rows.

python examples/batch.py [FOLDER]     # Name a new folder to keep the files.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from batch_job import ASK_FOR_LESS, INVOICES

from harness.endpoint import PracticeEndpoint
from harness.jobs import CommitStore, Ledger

JOB = Path(__file__).with_name("batch_job.py")
FAULTS = ["cut", "ok", "ok", "429@0", "reset", "ok", "cap-closed", "ok", "503", "error", "ok"]
HALF_WAY = INVOICES[len(INVOICES) // 2]["text"]


def right_row(text: str) -> dict[str, Any]:
    customer, _, amount, _ = text.split()
    return {"customer": customer, "amount": int(amount)}


def main(folder: Path) -> int:
    to_kill: list[subprocess.Popen[bytes]] = []

    def model(request: dict[str, Any]) -> str:
        """A stand-in that is always right. The endpoint then spoils its replies."""
        ask, text = request["messages"][-1]["content"].splitlines()
        if text == HALF_WAY and to_kill:
            to_kill.pop().kill()  # SIGKILL, in mid-request: no handler or `finally` runs.
        if ask == ASK_FOR_LESS:
            return json.dumps(right_row(text), separators=(",", ":"))
        return json.dumps(right_row(text), indent=4)

    store = CommitStore(folder / "rows.sqlite")
    if len(store):
        sys.exit(f"{folder} holds an earlier run. Name a new folder.")
    with PracticeEndpoint(model, faults=FAULTS) as endpoint:
        command = [sys.executable, str(JOB), endpoint.url, str(folder)]
        print("First run:", flush=True)
        with subprocess.Popen(command) as job:
            to_kill.append(job)
        print(f"Killed (exit code {job.returncode}) with {len(store)} of {len(INVOICES)} rows.")
        print("Second run:", flush=True)
        subprocess.run(command, check=True)

    print(Ledger(folder / "attempts.jsonl").summary())
    if store.rows() != {invoice["id"]: right_row(invoice["text"]) for invoice in INVOICES}:
        print(f"Wrong rows: {store.rows()}")
        return 1
    print(f"{len(store)} invoices, and exactly one right row for each.")
    return 0


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch)))
