"""The `serve` command: run the practice endpoint until Ctrl-C."""

import socket
import textwrap
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.endpoint.practice.endpoint import PracticeEndpoint, Request
from harness.endpoint.practice.faults import KINDS, SPELLING

EVERY_ADDRESS = ("0.0.0.0", "::")


def serve(
    payload: str | None = None,
    recording: Path | None = None,
    faults: Iterable[str] = (),
    host: str = "127.0.0.1",
    **options: Any,
) -> int:
    """`options` go to PracticeEndpoint."""
    if payload is not None and recording is not None:
        raise ValueError("Give --payload or --recording, not both.")
    faults = [fault for listed in faults for fault in listed.split(",")]
    reply = recording or payload
    endpoint = PracticeEndpoint(reply, faults=faults, host=host, on_request=_log, **options)
    try:
        with endpoint:
            print(_banner(endpoint.url, host, faults), flush=True)
            while True:
                time.sleep(3600)  # Unlike a lock, a sleep lets Ctrl-C through on Windows.
    except KeyboardInterrupt:
        return 0


def _banner(url: str, host: str, faults: list[str]) -> str:
    lines = [f"The practice endpoint is at {url}"]
    if host in EVERY_ADDRESS:
        url = f"http://{socket.gethostname()}:{url.rpartition(':')[2]}"
        lines.append(f"It is open to your network, with no password. Others use {url}")
    return "\n".join(
        [
            *lines,
            f"Base URL: {url}/v1 for OpenAI's SDK, and {url} for the others.",
            "Any model and any key will do. Do not send a real key.",
            "",
            f"Serving, in turn: {', '.join(faults or ['ok'])}",
            f"A client can pick its own: base URL {url}/fault/cut@12, or header X-Fault: cut@12",
            *(f"  {kind:<16}{meaning}" for kind, meaning in KINDS.items()),
            textwrap.fill(SPELLING, 96),
            "",
            "Ctrl-C stops it.",
        ]
    )


def _log(request: Request) -> None:
    # One write, so that two clients' lines never mix. None of it is text that a client chose.
    line = f"{time.strftime('%H:%M:%S')}  {request.client}  {request.dialect}  {request.fault}\n"
    with suppress(OSError):  # Whoever was reading the log may have gone.
        print(line, end="", flush=True)
