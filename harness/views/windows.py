"""The window map: how much of a forbidden phrase reached the reader."""

from collections.abc import Iterable

from harness.lessons.picture_data.screening import Screen, Screened, Screening, try_windows
from harness.system.text import counted
from harness.views.guidance import or_what_it_needs
from harness.views.picture import Html, Picture, heading, join, lines, tag, visible

MARKS = {
    "missed": ("wrong", "✗ missed"),
    "shown anyway": ("wrong", "✗ found, but shown anyway"),
    "ended early": ("wrong", "✗ ended early, without finding the phrase"),
    "changed": ("wrong", "✗ the text was shown with gaps or repeats"),
    "late": ("crashed", "△ caught late"),
    "in time": ("whole", "✓ caught in time"),
    "crashed": ("wrong", "! crashed"),
}


@or_what_it_needs
def window_map(
    screen: Screen, pieces: Iterable[str], phrase: str, windows: Iterable[int]
) -> Picture:
    """Show what `screen(pieces, flagged, window)` yields, for each size of window.

    `flagged(text)` is true if the text holds the phrase. A text of more than 2,000 characters,
    or one without the phrase, is a ValueError.
    """
    result = try_windows(screen, pieces, phrase, windows)
    subtitle = f"forbidding “{visible(phrase)}”, {counted(len(phrase), 'character')}"
    text, parts = [f"Window map: {subtitle}"], [heading("Window map", subtitle)]
    for row in result.rows:
        style, words = MARKS[row.outcome]
        label, seen = f"Window {row.window}: {words}", result.text[: row.shown] + row.notice
        is_counted = row.outcome not in ("crashed", "changed")
        detail = f"{row.leaked} of the phrase's characters shown" if is_counted else ""
        text += [f"{label}. {detail}".strip(), f"  {lines(seen)}"]
        title = tag("p", tag("strong.ink", label), " ", tag("span.soft", detail))
        parts.append(tag(f"div.panel.{style}", title, tag("p", _screen(result, row))))
    parts.append(tag("p.soft", "The phrase is underlined. Text that is crossed out was not shown."))
    return Picture("\n".join(text), join(parts))


def _screen(result: Screening, row: Screened) -> Html:
    if row.outcome == "crashed":
        return tag("code", row.notice)
    if row.outcome == "changed":
        before, found, after = (result.text[: row.shown] + row.notice).partition(
            result.text[result.phrase]
        )
        return tag("code.big", before, tag("u.ink", found), after)
    seen, phrase = result.text[: row.shown], result.phrase
    return tag(
        "code.big",
        seen[: phrase.start],
        tag("u.ink", seen[phrase]),
        seen[phrase.stop :],
        tag("strong", row.notice),
        tag("s.soft", result.text[row.shown :]),
    )
