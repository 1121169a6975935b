"""Show that run_units costs the same for each unit, at 1,000 units and at 10,000."""

import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.jobs import run_units

SIZES = (1_000, 10_000)


def seconds(work: Callable[[int, Path], object], count: int, path: Path) -> float:
    started = time.perf_counter()
    work(count, path)
    return time.perf_counter() - started


def checkpointed(count: int, path: Path) -> None:
    results = run_units(range(count), lambda unit: {"double": unit * 2}, path)
    assert results[-1] == {"double": (count - 1) * 2}


def bare_appends(count: int, path: Path) -> None:
    """The floor: one line, forced to the disk, for each unit."""
    with path.open("ab", buffering=0) as file:
        for unit in range(count):
            file.write(json.dumps({"double": unit * 2}).encode("ascii") + b"\n")
            os.fsync(file.fileno())


def main() -> None:
    rows = []
    for count in SIZES:
        with TemporaryDirectory() as folder:
            state = Path(folder, "state.jsonl")
            first = seconds(checkpointed, count, state)
            resume = seconds(checkpointed, count, state)
            floor = seconds(bare_appends, count, Path(folder, "floor.jsonl"))
            rows.append((first, resume, floor, state.stat().st_size))
    print(f"{'units':>8} {'first run':>11} {'resume':>10} {'bare fsync':>11} {'state file':>13}")
    for count, (first, resume, floor, size) in zip(SIZES, rows, strict=True):
        print(f"{count:>8,} {first:>9.3f} s {resume:>8.3f} s {floor:>9.3f} s {size:>11,} B")
    first, resume, floor, size_ratio = (large / small for small, large in zip(*rows, strict=True))
    print(f"{'ratio':>8} {first:>9.1f} x {resume:>8.1f} x {floor:>9.1f} x {size_ratio:>11.1f} x")
    print("Linear cost gives a ratio near 10; quadratic would give 100.")


if __name__ == "__main__":
    main()
