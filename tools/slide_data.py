"""What the slides' pictures show, found by running the worked notebooks' own cells."""

from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from typing import Any

from harness.lessons.answers import solved_cells
from harness.lessons.outline import GRADED
from harness.lessons.props.transfers import TRANSFER

KEYS = ["to", "amount"]
CALLS: dict[str, Callable[[Any], object]] = {
    "feed": lambda gate: gate.feed(" "),
    "abort": lambda gate: gate.abort(),
    "finish": lambda gate: gate.finish(),
}


def run_cells(number: int, *cell_ids: str) -> dict[str, Any]:
    """The names that notebook `number` has after its imports and these cells."""
    sources = solved_cells(GRADED[number - 1])
    names: dict[str, Any] = {}
    with redirect_stdout(StringIO()):
        for cell_id in ("setup", *cell_ids):
            exec(sources[cell_id], names)
    return names


def once_gate(fed: str, *calls: str) -> Any:
    """Notebook 4's gate, after this text and these calls."""
    gate = run_cells(4, "commit_once")["OnceGate"](KEYS)
    gate.feed(fed)
    for call in calls:
        CALLS[call](gate)
    return gate


def move(fed: str, *calls: str) -> tuple[str, str]:
    """Drive notebook 4's gate: what the last call does, and the state that it leaves."""
    gate = once_gate(fed, *calls[:-1])
    before = gate.inner.finish()
    try:
        verdict: Any = CALLS[calls[-1]](gate)
    except RuntimeError:
        did = "raises"
    else:
        kept = gate.inner.finish() != before  # A partial verdict counts what was fed.
        did = verdict[0] if verdict is not None else "buffers" if kept else "drops"
    return did, "committed" if gate.committed else "aborted" if gate.aborted else "open"


def moves() -> dict[tuple[str, str], list[tuple[str, str]]]:
    """For each state and next state, the calls that lead there and what each does."""
    half = TRANSFER[:16]
    trials = [
        ("open", half, [], list(CALLS)),
        ("open", TRANSFER, [], ["finish"]),
        ("aborted", half, ["abort"], list(CALLS)),
        ("committed", TRANSFER, ["finish"], list(CALLS)),
    ]
    found: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for state, fed, before, calls in trials:
        for call in calls:
            did, after = move(fed, *before, call)
            found.setdefault((state, after), []).append((call, did))
    return found
