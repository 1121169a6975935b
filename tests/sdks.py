"""The SDKs that only contributors install."""

import pytest


def sdk(name):
    return pytest.importorskip(name, reason="needs requirements-dev.txt")
