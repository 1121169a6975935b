"""One file for each library. `CALLS` lists the usual calls, and `SAFE` is the one to copy.

A file is imported only in its library's own environment, so mypy may not find that library.
"""

from collections.abc import Callable
from dataclasses import dataclass

from harness.testing.api import DialectName

PAYLOAD = '{"to": "alice", "amount": 12500}'


@dataclass(frozen=True)
class Call:
    label: str  # its words in the table, as Markdown
    consumer: Callable[[str], object]
    dialect: DialectName = "openai-chat"
    tool: str | None = None  # The payload is sent as the arguments of this tool.
    partial: bool = False  # Its purpose is to give values before the reply has finished.
    payload: str = PAYLOAD
