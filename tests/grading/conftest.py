from contextlib import nullcontext

import pytest

from harness.grading.scoring.kernels import launch
from harness.grading.scoring.kernels.launch import launcher
from harness.grading.scoring.scorer import Scorer
from harness.grading.scoring.student import best_result
from harness.notebook.outline import GRADED
from tests.grading.notebooks import STEMS, gather


@pytest.fixture(scope="session")
def kernels():
    with launcher(GRADED) as kernels:
        kernels.warm_up()  # Now, so that it gets none of one test's environment.
        yield kernels


@pytest.fixture(scope="module")
def warm(kernels):
    """Every command in this process forks its kernels from one parent, which saves a second each.

    Each command still builds its own sandbox.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(launch, "_warm_parent", lambda *_: nullcontext(kernels._requests))
        yield


@pytest.fixture(scope="session")
def sandboxed(kernels):
    if why := kernels.unsandboxed:
        pytest.skip(f"needs a working bubblewrap: {why}")


@pytest.fixture(scope="session")
def score(kernels):
    """The result of one notebook, from a draft or from several files."""

    def score(draft, files=None, *, seconds=20, kernels=kernels):
        work = gather(files or {f"{draft.stem}.ipynb": draft.data})
        return best_result(GRADED[STEMS.index(draft.stem)], work, Scorer(kernels, seconds))

    return score
