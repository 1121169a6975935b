"""Play a payload as a stream that stops where you say."""

from collections.abc import Iterator
from typing import AnyStr

PAYLOAD = '{"title": "half", "steps": [1, 2, 3], "done": true}'


def replay(payload: AnyStr, cut_at: int, size: int = 5) -> Iterator[AnyStr]:
    """Give `payload[:cut_at]` in pieces of `size`; the last may be shorter."""
    if not isinstance(payload, str | bytes):
        raise TypeError(f"payload must be str or bytes, not {type(payload).__name__}")
    if not 0 <= cut_at <= len(payload):
        raise ValueError(f"cut_at must be from 0 to {len(payload)}, not {cut_at}")
    if size < 1:
        raise ValueError(f"size must be at least 1, not {size}")
    sent = payload[:cut_at]  # Cut first: slicing the whole payload would overshoot the cut.
    return (sent[start : start + size] for start in range(0, cut_at, size))
