"""Keep a few cases of a dear test in the plain suite, and leave the others to --slow."""

import pytest


def slow_after(count, cases):
    """The cases for `parametrize`. A tuple holds the several arguments of one case."""
    cases = list(cases)
    later = (case if isinstance(case, tuple) else (case,) for case in cases[count:])
    return [*cases[:count], *(pytest.param(*case, marks=pytest.mark.slow) for case in later)]
