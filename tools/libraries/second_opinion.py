"""Repeat a run against tests/testing/plain_server.py, which shares no code with the harness."""

import asyncio
import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

from libraries.calls import Call

SOURCE = Path(__file__).resolve().parents[2] / "tests" / "testing" / "plain_server.py"
plain = SimpleNamespace(**runpy.run_path(str(SOURCE)))

CAPPED = {
    "openai-chat": "length",
    "openai-responses": "max_output_tokens",
    "anthropic": "max_tokens",
}
# The stops that the plain server can play, as the page names them. The made-up ones come last,
# so a value that several stops give is reported with one that servers are known to make.
STOPS = {
    "cut": "an early end",
    "cap": "a token cap",
    "reset": "a broken connection",
    "filter": "a content filter",
    "refusal": "a refusal",
    "cap-hidden": "a cap labelled as finished",
    "unknown": "an unknown finish reason",
    "cap-closed": "a cap that closed the braces",
    "filter-closed": "a content filter, with the braces closed",
    "refusal-closed": "a refusal, with the braces closed",
    "unknown-closed": "an unknown finish reason, with the braces closed",
}


def commit_after(call: Call, kind: str, text: str) -> object:
    """What the call returns when `text` arrives and then the stop `kind`, which may be "ok"."""
    reason = {
        "ok": plain.FINISHED,
        "cut": None,
        "reset": None,
        "cap": CAPPED[call.dialect],
        "cap-hidden": plain.FINISHED,
        "filter": "content_filter",
        "refusal": "refusal",
        "unknown": "interrupted",
    }[kind.removesuffix("-closed")]  # The text comes with its braces closed already.
    content = plain.Call(call.tool, text) if call.tool else text
    response = plain.Response(content, reason, "break" if kind == "reset" else "end")
    with plain.serving([response]) as server:
        value = call.consumer(server.url if call.dialect == "anthropic" else f"{server.url}/v1")
        return asyncio.run(value) if inspect.iscoroutine(value) else value
