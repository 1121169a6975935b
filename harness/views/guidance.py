"""In place of a traceback, say which cell or task a cell needs."""


def install() -> None:
    """Do so in this kernel."""
