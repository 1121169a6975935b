import pytest

from harness.grading.scoring.attempts import best_result
from harness.grading.scoring.copies import gather
from harness.grading.scoring.scorer import Scorer, workers
from harness.notebook.outline import GRADED
from tests.grading.notebooks import STEMS, as_uploads


@pytest.fixture(scope="session")
def kernels():
    with workers(GRADED) as (_, scorer):
        yield scorer.kernels


@pytest.fixture(scope="session")
def sandboxed(kernels):
    if why := kernels.unsandboxed():
        pytest.skip(f"needs a working bubblewrap: {why}")


@pytest.fixture(scope="session")
def score(kernels):
    """The result of one notebook, from a draft or from several files."""

    def score(draft, files=None, *, seconds=20, kernels=kernels):
        work = gather(as_uploads(files or {f"{draft.stem}.ipynb": draft.data}))
        return best_result(GRADED[STEMS.index(draft.stem)], work, Scorer(kernels, seconds))

    return score
