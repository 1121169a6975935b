"""The gate's time and memory against what is fed, and a sweep's time against the payload."""

import json
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

from harness import PAYLOAD, StreamGate, replay, sweep


def payload_of(size: int) -> str:
    row = {"to": "alice", "amount": 12500}
    return json.dumps({"rows": [row] * (size // (len(json.dumps(row)) + 2))})


def through_the_gate(payload: str) -> None:
    gate = StreamGate(["rows"])
    for piece in replay(payload, len(payload)):
        gate.feed(piece)
    assert gate.finish().ok


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def main() -> None:
    print("The gate, fed five characters at a time")
    costs = []
    for size in (1_000_000, 10_000_000):
        work = partial(through_the_gate, payload_of(size))
        costs.append((seconds(work), peak_bytes(work)))
        print(f"  {size / 1e6:>2.0f} MB  {costs[-1][0]:.2f} s  {costs[-1][1] / 1e6:.0f} MB at peak")
    (small_time, small_peak), (time_, peak) = costs
    print(
        f"  10x the input: {time_ / small_time:.1f}x the time, {peak / small_peak:.1f}x the memory"
    )
    print("A sweep")
    payloads = {"PAYLOAD": PAYLOAD, "1 KB": payload_of(1_000), "10 KB": payload_of(10_000)}
    times = {name: seconds(partial(sweep, payload, [])) for name, payload in payloads.items()}
    for name, taken in times.items():
        print(f"  {name:<8}{taken * 1000:9.1f} ms")
    print(f"  10x the payload: {times['10 KB'] / times['1 KB']:.0f}x the time")


if __name__ == "__main__":
    main()
