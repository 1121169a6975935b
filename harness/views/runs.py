"""The run map: captures side by side, with the size, head, tail and ending of each."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from harness.views.markup import count, join, tag, visible
from harness.views.picture import Picture, heading

if TYPE_CHECKING:
    from harness.wire import Recording

GLIMPSE = 44


def run_map(runs: "Mapping[str, Recording | bytes]") -> Picture:
    """Show each named recording or raw body. Of two, say whether they show a cap or a ceiling."""
    from harness.wire import compare, examine  # The other pictures need no readers.
    from harness.wire.comparison import LIMITS

    if not isinstance(runs, Mapping) or not runs:
        raise TypeError('name each capture: run_map({"short": one, "long": another})')
    found = {visible(str(name)): examine(capture) for name, capture in runs.items()}
    longest = max(run.content_bytes for run in found.values()) or 1
    subtitle = count(len(found), "capture")
    text, parts = [f"Run map: {subtitle}"], [heading("Run map", subtitle)]
    for name, run in found.items():
        style, mark = ("whole", "✓") if run.ending == "complete" else ("wrong", "✗")
        title = f"{name}: {mark} {run.ending}"
        size = f"{count(run.content_bytes, 'byte')} of text in a body of {run.body_bytes:,}"
        size += f", {count(run.output_tokens, 'token')}" if run.output_tokens else ""
        ends = {"Head": visible(run.head[:GLIMPSE]), "Tail": visible(run.tail[-GLIMPSE:])}
        text += [f"{title}. HTTP {run.status}, {size}", *(f"  {k}  {v}" for k, v in ends.items())]
        parts.append(
            tag(
                f"div.panel.{style}",
                tag(
                    "p",
                    tag("strong.ink", title),
                    " ",
                    tag("span.soft", f"HTTP {run.status}, {size}"),
                ),
                tag("div.bar", style=f"width: {run.content_bytes / longest:.1%}"),
                tag(
                    "dl",
                    *(join([tag("dt", k), tag("dd", tag("code", v))]) for k, v in ends.items()),
                ),
            )
        )
    if len(found) == 2:
        both = compare(*found.values())
        verdict, rest = f"Together: {LIMITS[both.limit]}.", f"{both.why} {both.advice}"
        text.append(f"{verdict} {rest}")
        parts.append(tag("div.panel", tag("p", tag("strong", verdict), " ", rest)))
    return Picture("\n".join(text), join(parts))
