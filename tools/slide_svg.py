"""The few shapes that the slides' pictures are made of. Sizes are pixels on a 1280 by 720 slide."""

from html import escape
from typing import NamedTuple

WIDTH = 1152
SMALLEST = 24  # Anything smaller cannot be read from the back of a room.
SANS = "Arial, Helvetica, 'Liberation Sans', sans-serif"
AS_WIDE_AS_ARIAL = "font-size-adjust: ch-width 0.556"  # for a machine that has none of those
MONO = "Menlo, Consolas, 'DejaVu Sans Mono', 'Liberation Mono', monospace"
ADVANCE = 0.602  # A character's width, in ems, in the widest of those fonts.


class Tone(NamedTuple):
    ink: str
    tint: str
    mark: str = ""  # A path, so that colour is never the only signal and no font can lack it.


PLAIN = Tone("#17212e", "#ffffff")
ACCENT = Tone("#1552a8", "#e1ebfa")
QUIET = Tone("#545c68", "#e9e5dc", "M-1 0h2")
GOOD = Tone("#0a6b41", "#dcf1e5", "M-9 1l6 7l12-16")
BAD = Tone("#b82020", "#fbe3e0", "M-8-8l16 16m0-16l-16 16")
STOPPED = Tone("#7d4a00", "#fbecce", "M-7-7h14v14h-14z")


def picture(description: str, height: int, *shapes: str) -> str:
    """A whole SVG file. The description becomes its alt text in the deck."""
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH + 6}" height="{height + 6}" '
        f'viewBox="-3 -3 {WIDTH + 6} {height + 6}" role="img" font-family="{SANS}">'
    )
    return "\n".join((head, f"<title>{escape(description)}</title>", *shapes, "</svg>\n"))


def text(
    x: float,
    y: float,
    words: object,
    size: int = 28,
    tone: Tone = PLAIN,
    *,
    mono: bool = False,
    bold: bool = False,
    anchor: str = "start",
) -> str:
    if size < SMALLEST:
        raise ValueError(f"{words!r} would be too small to read: use at least {SMALLEST}")
    font = f' font-family="{MONO}" xml:space="preserve"' if mono else f' style="{AS_WIDE_AS_ARIAL}"'
    font += ' font-weight="700"' * bold
    return (
        f'<text x="{x:g}" y="{y:g}" font-size="{size}" fill="{tone.ink}" '
        f'text-anchor="{anchor}"{font}>{escape(str(words), quote=False)}</text>'
    )


def box(
    x: float, y: float, width: float, height: float, tone: Tone = PLAIN, *, solid: bool = False
) -> str:
    edge = "#c4beb0" if tone in (PLAIN, QUIET) else tone.ink
    return (
        f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" rx="7" '
        f'fill="{tone.ink if solid else tone.tint}" stroke="{edge}" stroke-width="2"/>'
    )


def arrow(start: float, end: float, y: float) -> str:
    back = -12 if end > start else 12
    path = f"M{start:g} {y:g}H{end:g}m{back} -10l{-back} 10l{back} 10"
    return f'<path d="{path}" fill="none" stroke="{PLAIN.ink}" stroke-width="3"/>'


def badge(x: float, y: float, tone: Tone, width: float = 40, height: float = 40) -> str:
    """A tile that carries the tone's mark, centred on x and y."""
    loud = tone is not QUIET
    return box(x - width / 2, y - height / 2, width, height, tone, solid=loud) + (
        f'<path transform="translate({x:g} {y:g})" d="{tone.mark}" fill="none" '
        f'stroke="{"#ffffff" if loud else tone.ink}" stroke-width="4" stroke-linecap="round" '
        'stroke-linejoin="round"/>'
    )
