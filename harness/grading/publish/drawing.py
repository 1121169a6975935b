"""Text as HTML. None of it can run a script, or make a page fetch anything."""

import itertools
import re
import textwrap
from functools import lru_cache

from markdown_it import MarkdownIt
from markupsafe import Markup

LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
EVIDENCE = "    "  # How far a diagnosis indents its code and values.


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(LINK.match(url))


# A comment is typed in a small box, so its line breaks are meant. A picture becomes a link.
MARKDOWN = (
    _Markdown("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable("image")
)
ONLY_CODE = MarkdownIt("zero").enable("backticks")


@lru_cache(maxsize=1024)  # A class gets the same advice many times.
def markdown(text: str) -> Markup:
    return Markup(MARKDOWN.render(text))


@lru_cache(maxsize=1024)
def phrase(text: str) -> Markup:
    """Markdown with no paragraph around it."""
    return Markup(MARKDOWN.renderInline(text))


def diagnosis(text: str) -> Markup:
    """A check's report, as the notebook shows it: sentences that wrap, and code that does not.

    It can quote the student's values, so only backticks have a meaning in it.
    """
    parts = []
    for is_code, lines in itertools.groupby(text.split("\n"), lambda s: s.startswith(EVIDENCE)):
        if is_code:
            parts.append(Markup("<pre>{}</pre>").format(textwrap.dedent("\n".join(lines))))
        else:
            parts += [Markup(ONLY_CODE.render(line)) for line in lines]
    return Markup("\n").join(parts)
