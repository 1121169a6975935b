"""The commands `record`, `inspect` and `serve`. Each prints, and returns its exit status."""

import json
import os
import re
import socket
import textwrap
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.endpoint.client.calls import KEY_ENV, capture
from harness.endpoint.practice.endpoint import PracticeEndpoint, Request
from harness.endpoint.practice.script import KINDS, SPELLING
from harness.system.text import escaped, quoted
from harness.wire import Recording
from harness.wire.findings import LIMITS, SHAPES, Findings, compare, examine

INTERRUPTED = 130
JSON_VERSION = 1
EVERY_ADDRESS = ("0.0.0.0", "::")


def record(
    base_url: str,
    model: str,
    prompt: str,
    out: Path,
    extra: str | None = None,
    key_env: str = KEY_ENV,
    program: str = "half-sentence",
    **options: Any,
) -> int:
    """`options` go to `capture`. Exits with 0 if all of a reply was captured, however it ended."""
    fields, key = _fields(extra), _key(key_env)
    try:
        recording = capture(base_url, model, prompt, extra=fields, key=key, out=out, **options)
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
    print(f"Next: {program} {quoted('inspect', out)}")
    failed = recording.stopped or not 200 <= recording.status < 300
    return 1 if failed else 0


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


def inspect(
    file: Path, other: Path | None = None, *, dialect: str | None = None, as_json: bool = False
) -> int:
    """Explain one capture, or two. Returns 0 whatever the ending, or 1 if a file is no reply."""
    paths = [file] if other is None else [file, other]
    runs = [examine(Recording.load(path), dialect=dialect) for path in paths]
    if other is not None and Path(file).samefile(other):
        raise ValueError(f"{other} is named twice. To compare, give two different runs.")
    comparison = compare(*runs) if other is not None else None
    if as_json:
        found = [{"file": str(path)} | asdict(run) for path, run in zip(paths, runs, strict=True)]
        both = {"other": found[1], "comparison": asdict(comparison)} if comparison else {}
        print(json.dumps({"version": JSON_VERSION} | found[0] | both, indent=2))
    else:
        sections = [_section(str(path), _rows(run)) for path, run in zip(paths, runs, strict=True)]
        if comparison:
            limit, why, advice = LIMITS[comparison.limit], comparison.why, comparison.advice
            sections.append(_section("Together", {"limit": limit, "why": why, "next": advice}))
        print("\n\n".join(sections))
    return 0 if all(run.is_reply for run in runs) else 1


def _rows(run: Findings) -> dict[str, str | None]:
    size = [f"{run.body_bytes:,} bytes of body", f"{run.content_bytes:,} of content"]
    if run.output_tokens is not None:
        size.append(f"{run.output_tokens:,} tokens")
    if run.max_tokens:
        size.append(f"with a cap of {run.max_tokens:,} tokens")
    return {
        "dialect": run.dialect or "not known",
        "ending": run.ending,
        "why": run.why,
        "size": ", ".join(size),
        "round": run.round_size and f"Suspiciously round: {run.round_size}. Limits are round.",
        "chunks": f"{run.chunks:,}, the last after {run.seconds:.2f} s" if run.seconds else None,
        "tools": f"{run.tool_calls:,} called; the content is one call's arguments"
        if run.tool_calls
        else None,
        "head": run.head and repr(run.head),
        "tail": repr(run.tail) if run.tail != run.head else None,
        "shape": SHAPES[run.shape],
        "next": run.advice,
    }


def _section(title: str, rows: dict[str, str | None]) -> str:
    lines = [escaped(title)]
    for label, value in rows.items():
        if value and label in ("head", "tail"):  # Wrapping would lose their spaces.
            lines.append(f"  {label:9}{value}")
        elif value:
            words = escaped(value)
            lines += textwrap.wrap(
                words, 96, initial_indent=f"  {label:9}", subsequent_indent=" " * 11
            )
    return "\n".join(lines)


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
