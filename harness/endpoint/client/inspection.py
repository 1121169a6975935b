"""The `inspect` command: prints what harness.wire finds in one capture, or in two."""

import json
import textwrap
from dataclasses import asdict
from pathlib import Path

from harness.system.text import escaped
from harness.wire.comparison import LIMITS, compare
from harness.wire.findings import SHAPES, Findings, examine
from harness.wire.recording import Recording

JSON_VERSION = 1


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
