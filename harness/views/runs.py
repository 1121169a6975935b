"""The run map: captures side by side, with the size, head, tail and ending of each."""

from collections.abc import Mapping

from harness.lessons.picture_data.meaning import has_cut_json
from harness.views.markup import count, definitions, join, tag, visible
from harness.views.picture import Picture, heading
from harness.wire import Recording, Reply, compare, examine, read_reply
from harness.wire.findings import LIMITS

GLIMPSE = 44


def run_map(runs: Mapping[str, Recording | bytes]) -> Picture:
    """Show each named recording or raw body. Of two, say whether they show a cap or a ceiling."""
    if not isinstance(runs, Mapping) or not runs:
        raise TypeError('name each capture: run_map({"short": one, "long": another})')
    captures = {visible(str(name)): capture for name, capture in runs.items()}
    found = {name: examine(capture) for name, capture in captures.items()}
    longest = max(run.content_bytes for run in found.values()) or 1
    subtitle = count(len(found), "capture")
    text, parts = [f"Run map: {subtitle}"], [heading("Run map", subtitle)]
    for (name, run), capture in zip(found.items(), captures.values(), strict=True):
        style, mark = ("whole", "✓") if run.ending == "complete" else ("wrong", "✗")
        title = f"{name}: {mark} {run.ending}"
        if run.ending == "complete" and has_cut_json(_reply(capture)):
            style, title = "crashed", f"{name}: △ called complete, but its JSON is cut short"
        size = f"HTTP {run.status}, " if isinstance(capture, Recording) else ""  # Bytes have none.
        size += f"{count(run.content_bytes, 'byte')} of {'arguments' if run.tool_calls else 'text'}"
        size += f" in a body of {run.body_bytes:,}"
        size += f", {count(run.output_tokens, 'token')}" if run.output_tokens else ""
        ends = {"Head": visible(run.head[:GLIMPSE]), "Tail": visible(run.tail[-GLIMPSE:])}
        text += [f"{title}. {size}", *(f"  {k}  {v}" for k, v in ends.items())]
        summary = tag("p", tag("strong.ink", title), " ", tag("span.soft", size))
        bar = tag("div.bar", style=f"width: {run.content_bytes / longest:.1%}")
        parts.append(tag(f"div.panel.{style}", summary, bar, definitions(ends.items())))
    if len(found) == 2:
        both = compare(*found.values())
        verdict, rest = f"Together: {LIMITS[both.limit]}.", f"{both.why} {both.advice}"
        text.append(f"{verdict} {rest}")
        parts.append(tag("div.panel", tag("p", tag("strong", verdict), " ", rest)))
    return Picture("\n".join(text), join(parts))


def _reply(capture: Recording | bytes) -> Reply:
    return capture.reply() if isinstance(capture, Recording) else read_reply(capture)
