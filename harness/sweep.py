"""Try a gate at every place where a stream could stop."""

from collections.abc import Callable, Iterable
from typing import Any, AnyStr

from harness.document import key_list
from harness.gate import StreamGate
from harness.replay import replay


def sweep(
    payload: AnyStr,
    required: Iterable[str],
    size: int = 5,
    *,
    gate: Callable[[list[str]], Any] = StreamGate,
) -> list[int]:
    """Return the cuts, from 0 to `len(payload)`, at which a new `gate(required)` says ok.

    Each cut replays its whole prefix, so the cost grows with the square of the length.
    """
    keys = key_list(required)
    committed = []
    for cut_at in range(len(payload) + 1):
        attempt = gate(list(keys))
        for piece in replay(payload, cut_at, size):
            attempt.feed(piece)
        status, _ = attempt.finish()
        if status == "ok":
            committed.append(cut_at)
    return committed
