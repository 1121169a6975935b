"""A real reply: the live call, where the reply was split, and what a student's code did with it."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from getpass import getpass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from harness.endpoint.client.calls import KEY_ENV
from harness.lessons.picture_data.judging import GateClass, has_cut_json
from harness.lessons.picture_data.live import run_parts
from harness.lessons.props.live import live_or_recorded
from harness.system.text import counted
from harness.views.guidance import or_what_it_needs
from harness.views.picture import (
    BLANKS,
    Picture,
    definitions,
    heading,
    join,
    lines,
    tag,
    visible,
)
from harness.wire import (
    CallPiece,
    Recording,
    Reply,
    ReplyReader,
    Text,
    compare,
    examine,
    read_reply,
)
from harness.wire.findings import LIMITS

MAX_DRAWN = 2000
GLIMPSE = 44
# The first version of notebook 5 draws `cut_map(reply.text[:1000])`, and text has no ending.
# While a notebook holds what go_live returned, the cut map finds the ending here.
RECORDING_OF: WeakValueDictionary[str | bytes, Recording] = WeakValueDictionary()
MARKS = {"right": ("whole", "✓"), "wrong": ("wrong", "✗"), "note": ("crashed", "△")}


def go_live(
    base_url: str,
    model: str,
    prompt: str,
    *,
    dialect: str | None = None,
    fallback: str | Path = "whole",
    ask_for_key: bool = False,
) -> Recording:
    """Make one call, show its text as it arrives, and record it.

    With no endpoint, or a dead one, use `fallback` and say so. The same holds while the notebook
    is validated or graded. If you interrupt the call, you get what had arrived.
    The API key, if one is needed, comes from HALF_SENTENCE_API_KEY or from a hidden prompt.
    With no `dialect`, a URL that ends in a dialect's route means that dialect. For any other URL,
    each dialect's route is tried in turn, for as long as the server answers 404 or 405.
    """
    last_shown = "\n"

    def get_key() -> str | None:
        return getpass("API key: ") if ask_for_key else os.environ.get(KEY_ENV)

    def show(text: str) -> None:
        nonlocal last_shown
        last_shown = text or last_shown
        print(lines(text), end="", flush=True)

    recording, note = live_or_recorded(
        base_url, model, prompt, fallback, dialect=dialect, get_key=get_key, show=show
    )
    show(f"{note}\n" if last_shown.endswith("\n") else f"\n{note}\n")
    RECORDING_OF[recording.reply().text[:1000]] = recording
    return recording


@or_what_it_needs
def live_report(
    recording: Recording,
    adapter: Callable[..., Any],
    gate: GateClass,
    sweep: Callable[..., Any],
    handler: Callable[..., Any],
) -> Picture:
    """Run a recorded reply through your four parts, and show what each did. It makes no call.

    The gate and the sweep get the recorded text, even if your adapter raises.
    """
    result = run_parts(recording, adapter, gate, sweep, handler)
    subtitle = f"Ending: {result.reply.ending}. {visible(result.reply.why)}"
    text, rows = [f"Your code on this reply. {subtitle}"], []
    for part, row in result.rows.items():
        style, sign = MARKS[row.mark]
        mark, meaning = f"{sign} {row.mark}", row.meaning.split("\n")
        said = [visible(line) for line in (row.did, *meaning) if line]
        text.append(f"  {part:<9}{mark:<9}" + f"\n{'':20}".join(said))
        did = [tag("div", tag("code", visible(row.did))), *(tag("div", line) for line in meaning)]
        verdict = tag("td", tag("strong.ink", mark), style="white-space: nowrap")
        rows.append(tag(f"tr.{style}", tag("th", part, scope="row"), verdict, tag("td", *did)))
    parts = [
        heading("Your code on this reply", subtitle),
        tag("table", tag("tbody", *rows)),
        tag("div.panel", tag("p", tag("strong", result.closing))),
    ]
    return Picture("\n".join([*text, visible(result.closing)]), join(parts))


class Piece(NamedTuple):
    text: str
    read: int  # the index of the read that completed it
    tool: int | None = None  # its place in reply.tool_calls, if it is a piece of arguments


def split(recording: Recording) -> Iterator[Piece]:
    """Where the reply was really split: into pieces of text, and into network reads."""
    reader = ReplyReader(recording.dialect)
    reads = [reader.feed(chunk.data) for chunk in recording.chunks]
    reads[-1] += reader.close()
    for read, events in enumerate(reads):
        for event in events:
            if isinstance(event, Text):
                yield Piece(event.text, read)
            elif isinstance(event, CallPiece) and event.arguments:
                yield Piece(event.arguments, read, event.index)


def chunk_map(recording: Recording) -> Picture:
    """Show a reply's pieces, the network reads that carried them, and how it ended.

    Only the first 2,000 pieces and reads are drawn; the counts cover them all.
    """
    if not isinstance(recording, Recording):
        raise TypeError(
            f"expected a Recording, not a {type(recording).__name__}: try Recording.load(path)"
        )
    reply, chunks = recording.reply(), recording.chunks
    # An error page has an ending, but no events to read.
    found = list(split(recording)) if reply.text or reply.tool_calls else []
    sizes = [len(piece.text) for piece in found]
    subtitle = f"{counted(len(sizes), 'piece')} in {counted(len(chunks), 'network read')}"
    text, parts = [f"Chunk map: {subtitle}"], [heading("Chunk map", subtitle)]

    calls = {index: visible(call.name) for index, call in enumerate(reply.tool_calls)}
    for tool, run in groupby(found[:MAX_DRAWN], lambda piece: piece.tool):
        pieces = [(visible(piece.text, blanks=True), len(piece.text)) for piece in run]
        what = "Text" if tool is None else f"Arguments of {calls.get(tool, 'a withdrawn call')}"
        label = f"{what}, with each piece's size in characters"
        boxes = (tag("li", tag("code", shown), " ", tag("small", size)) for shown, size in pieces)
        parts += [tag("p.label", label), tag("ol.pieces", *boxes)]
        text += [
            label,
            f"  │{'│'.join(shown for shown, _ in pieces)}│",
            f"  sizes: {' '.join(str(size) for _, size in pieces)}",
        ]
    if sizes:
        names = zip(BLANKS.values(), ("space", "newline", "tab"), strict=True)
        marks = ", ".join(f"{mark} {name}" for mark, name in names)
        note = f"Smallest {min(sizes):,}, largest {max(sizes):,}, total {sum(sizes):,}. "
        note += f"Marks: {marks}."
        parts.append(tag("p.soft", note))
        text.append(f"  {note}")

    carried = Counter(piece.read for piece in found)
    reads = [(len(chunk.data), carried[index]) for index, chunk in enumerate(chunks[:MAX_DRAWN])]
    label = "Network reads: the bytes in each, and how many pieces it completed"
    boxes = (tag("li", tag("code", f"{size:,}"), " ", tag("small", n)) for size, n in reads)
    parts += [tag("p.label", label), tag("ol.pieces.reads", *boxes)]
    text += [label, f"  {' '.join(f'{size} ({n})' for size, n in reads) or 'none'}"]
    if max(len(sizes), len(chunks)) > MAX_DRAWN:
        note = f"Only the first {MAX_DRAWN:,} pieces and reads are drawn."
        parts.append(tag("p.soft", note))
        text.append(note)

    style, mark = ("whole", "✓") if reply.ending == "complete" else ("wrong", "✗")
    ending = f"{mark} Ending: {reply.ending}"
    if reply.ending == "complete" and has_cut_json(reply):
        style, ending = "crashed", "△ Ending: called complete, but its JSON is cut short"
    parts.append(tag(f"div.panel.{style}", tag("p", tag("strong.ink", ending), " ", reply.why)))
    text.append(f"{ending}. {visible(reply.why)}".strip())
    return Picture("\n".join(text), join(parts))


def run_map(runs: Mapping[str, Recording | bytes]) -> Picture:
    """Show each named recording or raw body. Of two, say whether they show a cap or a ceiling."""
    if not isinstance(runs, Mapping) or not runs:
        raise TypeError('name each capture: run_map({"short": one, "long": another})')
    captures = {visible(str(name)): capture for name, capture in runs.items()}
    found = {name: examine(capture) for name, capture in captures.items()}
    longest = max(run.content_bytes for run in found.values()) or 1
    subtitle = counted(len(found), "capture")
    text, parts = [f"Run map: {subtitle}"], [heading("Run map", subtitle)]
    for (name, run), capture in zip(found.items(), captures.values(), strict=True):
        style, mark = ("whole", "✓") if run.ending == "complete" else ("wrong", "✗")
        title = f"{name}: {mark} {run.ending}"
        if run.ending == "complete" and has_cut_json(_reply(capture)):
            style, title = "crashed", f"{name}: △ called complete, but its JSON is cut short"
        size = f"HTTP {run.status}, " if isinstance(capture, Recording) else ""  # Bytes have none.
        content = "arguments" if run.tool_calls else "text"
        size += f"{counted(run.content_bytes, 'byte')} of {content} in a body of {run.body_bytes:,}"
        size += f", {counted(run.output_tokens, 'token')}" if run.output_tokens else ""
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
