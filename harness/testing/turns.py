"""Which turn does a request ask for? After a stop, it may be a retry, the next call, or a restart.

A request is matched to the uncut run's request with the same body. Failing that, it goes with the
most similar one, since a retry may raise its token cap, or carry a new time or id.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.wire.fields import Json

Features = Counter[tuple[str, object]]


def likeliest_turns(body: Json, uncut: Sequence[Json], sent: dict[int, Json]) -> list[int]:
    """The turns that fit `body` best, in order. `sent` has this run's first body for each turn."""
    known = [sent.get(turn, was) for turn, was in enumerate(uncut)]
    if exact := [turn for turn in range(len(uncut)) if body in (known[turn], uncut[turn])]:
        return exact
    # An app may send a history that grows from run to run. So compare only what each request
    # adds to the first one of its own run.
    start = next(iter(sent.values()))
    added = _difference(body, start)
    distances = []
    for turn, other in enumerate(known):
        gap = _difference(other, start if turn in sent else uncut[0])
        gap.subtract(added)
        distances.append(sum(map(abs, gap.values())))
    return [turn for turn, distance in enumerate(distances) if distance == min(distances)]


def _difference(body: Json, start: Json) -> Features:
    features = Counter(_features(body, ""))
    features.subtract(_features(start, ""))
    return features


def _features(value: object, path: str) -> Iterator[tuple[str, object]]:
    """Each field that is present, and each value, with no regard for its position in a list."""
    yield path, ...
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _features(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _features(inner, f"{path}[]")
    else:
        yield path, value
