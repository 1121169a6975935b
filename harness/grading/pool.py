"""Run several notebooks at once, each on a thread, and stop them all on Ctrl-C."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from harness.grading.kernels.launch import launcher
from harness.grading.limits import CELL_SECONDS
from harness.grading.scoring import Scorer
from harness.notebook.outline import Notebook

T = TypeVar("T")


def cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


@contextmanager
def workers(
    notebooks: Iterable[Notebook],
    *,
    private: Iterable[Path] = (),
    jobs: int | None = None,
    cell_seconds: float | None = None,
) -> Iterator[tuple[ThreadPoolExecutor, Scorer]]:
    task_ids = [task.id for notebook in notebooks for task in notebook.tasks]
    with launcher(task_ids=task_ids, private=private) as kernels:
        threads = ThreadPoolExecutor(jobs or cores())
        try:
            yield threads, Scorer(kernels, cell_seconds or CELL_SECONDS)
        finally:
            kernels.stopping.set()
            threads.shutdown(cancel_futures=True)


def finished(running: set[Future[T]]) -> Iterator[T]:
    """Give each result as it is ready. Its future leaves the set, so that it can be freed."""
    while running:  # Each wait is short, since Ctrl-C cannot end a wait for a lock on Windows.
        for future in wait(running, 0.1, FIRST_COMPLETED).done:
            running.remove(future)
            yield future.result()
