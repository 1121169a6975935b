"""The SDKs that only contributors install, and a way to make any SDK's client quickly."""

import ssl

import pytest


def sdk(name):
    return pytest.importorskip(name, reason="needs requirements-dev.txt")


def load_no_certificates(monkeypatch):
    """Each new client loads every root certificate: most of a test's time, and never used."""
    for loader in ("load_verify_locations", "load_default_certs", "set_default_verify_paths"):
        monkeypatch.setattr(ssl.SSLContext, loader, lambda *_, **__: None)
