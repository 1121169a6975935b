"""Time each task's check on its solution: `python benchmarks/checks.py`."""

from time import perf_counter
from typing import Any

from harness.lessons.checking.checker import run_checks
from harness.notebook.answers import solution_source, solved_cells
from harness.notebook.outline import NOTEBOOKS

RUNS = 5


def seconds(task: str, names: dict[str, Any]) -> float:
    start = perf_counter()
    report = run_checks(task, names)
    elapsed = perf_counter() - start
    if not report.passed:
        raise SystemExit(report.text)
    return elapsed


def main() -> None:
    print(f"{'task':<20}{'first run':>12}{f'best of {RUNS}':>12}")
    for notebook in NOTEBOOKS:
        names: dict[str, Any] = {"__name__": "__main__"}
        exec(solved_cells(notebook)["setup"], names)
        for task in notebook.tasks + notebook.deeper:
            exec(solution_source(task), names)
            times = [1000 * seconds(task.id, names) for _ in range(RUNS)]
            print(f"{task.id:<20}{times[0]:>9.0f} ms{min(times):>9.0f} ms")


if __name__ == "__main__":
    main()
