"""The `record` and `serve` commands."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.endpoint.client import capture
from harness.endpoint.faults import KINDS, SPELLING
from harness.endpoint.practice import PracticeEndpoint, Request
from harness.replay import PAYLOAD
from harness.wire import Recording

KEY_ENV = "HALF_SENTENCE_API_KEY"
INTERRUPTED = 130
EVERY_ADDRESS = ("0.0.0.0", "::")


def record(
    base_url: str,
    model: str,
    prompt: str,
    out: Path,
    *,
    dialect: str = "openai-chat",
    max_tokens: int | None = None,
    extra: str | None = None,
    timeout: float = 120.0,
    key_env: str = KEY_ENV,
) -> int:
    """Exits with 0 if a reply was captured to its end, however the reply itself ended."""
    fields, key = _fields(extra), _key(key_env)
    try:
        recording = capture(
            base_url,
            model,
            prompt,
            dialect=dialect,
            max_tokens=max_tokens,
            extra=fields,
            key=key,
            timeout=timeout,
            out=out,
        )
    except KeyboardInterrupt:
        kept = f"What arrived is in {out}." if out.exists() else "No response had come."
        print(f"Interrupted. {kept}")
        return INTERRUPTED
    print(
        f"Saved {out}: HTTP {recording.status}, "
        f"{len(recording.body):,} bytes in {len(recording.chunks):,} chunks."
    )
    try:
        reply = recording.reply()
    except ValueError as error:
        print(error)
        return 1
    print(f"Ending: {reply.ending}. {reply.why}")
    if advice := _advice(recording, key, key_env):
        print(advice)
    quote = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    print(f"Next: {quote(['half-sentence', 'inspect', str(out)])}")
    failed = recording.stopped or not 200 <= recording.status < 300
    return 1 if failed else 0


def serve(
    *,
    payload: str | None = None,
    recording: Path | None = None,
    tool: str | None = None,
    faults: list[str],
    delay: float = 0.0,
    host: str = "127.0.0.1",
    port: int = 8642,
) -> int:
    if payload is not None and recording is not None:
        raise ValueError("Give --payload or --recording, not both.")
    faults = [fault for listed in faults for fault in listed.split(",")]
    endpoint = PracticeEndpoint(
        recording or (PAYLOAD if payload is None else payload),
        faults=faults,
        tool=tool,
        delay=delay,
        host=host,
        port=port,
        on_request=_log,
    )
    try:
        with endpoint:
            print(_banner(endpoint.url, host, faults), flush=True)
            while True:
                time.sleep(3600)  # Unlike a lock, a sleep lets Ctrl-C through on Windows.
    except KeyboardInterrupt:
        return 0


def _fields(extra: str | None) -> dict[str, Any] | None:
    if extra is None:
        return None
    example = '--extra must be a JSON object, such as {"temperature": 0}'
    try:
        fields = json.loads(extra)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{example} ({error}). Your shell may have removed its quotes.") from None
    if not isinstance(fields, dict):
        raise ValueError(f"{example}.")
    return fields


def _key(key_env: str) -> str | None:
    key = os.environ.get(key_env, "").strip()
    if not key and key_env != KEY_ENV:
        # People paste the key itself here, so only what looks like a variable's name is repeated.
        name = key_env if re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)*", key_env) else "that name"
        raise ValueError(
            f"--key-env takes the name of an environment variable, and none is set under {name}."
        )
    return key or None


def _advice(recording: Recording, key: str | None, key_env: str) -> str | None:
    if 300 <= recording.status < 400:
        return (
            f"The redirect to {recording.headers.get('location', '')!r} was not followed, since "
            "a key would go with it. If you trust that address, give it as --base-url."
        )
    if recording.status in (401, 403):
        if key:
            return f"The server did not accept the key in {key_env}."
        return f"No key was sent. Set {key_env}, or name another variable with --key-env."
    if recording.status == 404:
        return "Check --base-url, --dialect and --model."
    return None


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
            *(f"  {kind:<12}{meaning}" for kind, meaning in KINDS.items()),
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
