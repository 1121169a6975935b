"""Where a real reply was split, drawn on its text."""

from collections import Counter
from itertools import groupby

from harness.lessons.picture_data.meaning import has_cut_json, split
from harness.views.markup import BLANKS, count, join, tag, visible
from harness.views.picture import Picture, heading
from harness.wire import Recording

MAX_DRAWN = 2000


def chunk_map(recording: Recording) -> Picture:
    """Show a reply's pieces, the network reads that carried them, and how it ended.

    Only the first 2,000 pieces and reads are drawn; the counts cover them all.
    """
    result = split(recording)
    reply, sizes = result.reply, [len(piece.text) for piece in result.pieces]
    subtitle = f"{count(len(sizes), 'piece')} in {count(len(result.reads), 'network read')}"
    text, parts = [f"Chunk map: {subtitle}"], [heading("Chunk map", subtitle)]

    calls = {index: visible(call.name) for index, call in enumerate(reply.tool_calls)}
    for tool, run in groupby(result.pieces[:MAX_DRAWN], lambda piece: piece.tool):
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

    carried = Counter(piece.read for piece in result.pieces)
    reads = [(size, carried[index]) for index, size in enumerate(result.reads[:MAX_DRAWN])]
    label = "Network reads: the bytes in each, and how many pieces it completed"
    boxes = (tag("li", tag("code", f"{size:,}"), " ", tag("small", n)) for size, n in reads)
    parts += [tag("p.label", label), tag("ol.pieces.reads", *boxes)]
    text += [label, f"  {' '.join(f'{size} ({n})' for size, n in reads) or 'none'}"]
    if max(len(sizes), len(result.reads)) > MAX_DRAWN:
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
