"""Extract a row from each invoice, in a way that is safe to kill and run again.

python examples/batch_job.py BASE_URL FOLDER
"""

import sys
from pathlib import Path

from harness import StreamGate
from harness.endpoint import stream_bytes
from harness.jobs import CommitStore, Ledger, run_units, run_with_retries

CUSTOMERS = ["Ada", "Bao", "Chidi", "Dagný", "Eitan", "Farah"]
INVOICES = [
    {"id": f"INV-{n:02}", "text": f"{CUSTOMERS[n % 6]} owes {12500 + 137 * n} cents."}
    for n in range(1, 13)
]
ASK = "Give the customer and the amount as JSON."
ASK_FOR_LESS = "Give the customer and the amount as JSON, with no whitespace."


def run_job(base_url: str, folder: Path) -> None:
    store = CommitStore(folder / "rows.sqlite")
    ledger = Ledger(folder / "attempts.jsonl")

    def extract(invoice: dict[str, str]) -> None:
        key = invoice["id"]
        if key in store:  # The last run died between this commit and its checkpoint.
            return
        result = run_with_retries(
            lambda ask: stream_bytes(base_url, "any-model", f"{ask}\n{invoice['text']}"),
            ASK,
            lambda: StreamGate(["customer", "amount"]),
            shrink=lambda ask: ASK_FOR_LESS,
            max_attempts=4,
            backoff=0.05,
            ledger=ledger,
            request_id=key,
        )
        store.commit(key, result.doc)  # .doc raises if it gave up, so the unit stays undone.
        print(f"  {key}: {' > '.join(row.outcome for row in result.attempts)}", flush=True)

    run_units(INVOICES, extract, folder / "state.jsonl")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    run_job(sys.argv[1], Path(sys.argv[2]))
