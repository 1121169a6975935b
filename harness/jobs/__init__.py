"""What surrounds the gate in a real job: retries, a ledger, a commit-once store, checkpoints."""

from harness.jobs.ledger import Attempt, Ledger
from harness.jobs.retry import (
    GaveUp,
    RetryResult,
    StopButton,
    run_with_retries,
    run_with_retries_async,
)
from harness.jobs.store import CommitStore, KeyConflict
from harness.jobs.units import DamagedState, run_units
from harness.system.locks import AlreadyRunning
from harness.wire.decisions import DECISIONS

__all__ = [
    "DECISIONS",
    "AlreadyRunning",
    "Attempt",
    "CommitStore",
    "DamagedState",
    "GaveUp",
    "KeyConflict",
    "Ledger",
    "RetryResult",
    "StopButton",
    "run_units",
    "run_with_retries",
    "run_with_retries_async",
]
