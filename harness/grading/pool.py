"""Several kernels at once, each watched by a thread, and all given up together."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from harness.grading.kernels.launch import launcher
from harness.grading.limits import CELL_SECONDS
from harness.grading.notebook.reference import official
from harness.grading.scoring import Scorer
from harness.lessons.outline import Notebook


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
    modules = [module for notebook in notebooks for module in official(notebook).modules]
    with launcher(modules=modules, private=private) as kernels:
        threads = ThreadPoolExecutor(jobs or cores())
        try:
            yield threads, Scorer(kernels, cell_seconds or CELL_SECONDS)
        finally:
            kernels.stopping.set()
            threads.shutdown(cancel_futures=True)
