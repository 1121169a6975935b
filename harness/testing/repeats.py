"""Does the uncut run commit the same thing more often than the payload holds it?

Every stop is judged against the uncut run, so a row that is always saved twice would pass them all.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from harness.testing.commits import leaves, rows_of, same
from harness.testing.session import Exchange


def repeated(commit: Any) -> Iterator[tuple[Any, int]]:
    """Each row that is there more than once, and how often. Empty rows are passed over."""
    if isinstance(commit, str):  # Single lines may well repeat, as braces do. The whole may not.
        text = commit.strip() + "\n"
        size = (text + text).find(text, 1)
        commit = [text[:size].strip()] * (len(text) // size)
    alike = defaultdict(list)
    for row in rows_of(commit):
        alike[tuple(_values(row))].append(row)
    for values, (row, *others) in alike.items():
        if values and (copies := sum(same(row, other) for other in others)):
            yield row, copies + 1


def different(requests: list[Exchange]) -> list[Exchange]:
    """Without those that only repeat an earlier request."""
    bodies = [request.body for request in requests]
    return [each for n, each in enumerate(requests) if each.body not in bodies[:n]]


def times_held(row: Any, text: str) -> int:
    """How often a reply holds a row, or 0 if the two have no value in common.

    A row is seldom a copy of the reply: it may be a tuple of two fields, a line, or a sentence
    with a field in it. So count the values that they share. The most frequent one decides, since
    {"to": "al", "amounts": [5, 5]} holds the row ("al", 5) twice.
    """
    theirs = Counter(_values(text))
    if theirs and Counter(_values(row)) >= theirs:  # The row is all of the reply.
        return 1
    forms = (text.casefold(), "\n".join(theirs.elements()))  # as sent, and with its escapes read
    counts = [0]
    for _, part in leaves(row):
        value = _as_text(part)
        # A piece of text may come from inside a word. The number 1 does not come from 12500.
        pattern = _alone(value) if isinstance(part, int | float) else re.escape(value)
        if found := max(len(re.findall(pattern, form)) for form in forms):
            counts.append(found)
        else:
            counts += (n for v, n in theirs.items() if v in value and re.search(_alone(v), value))
    return max(counts)


def _values(value: Any) -> list[str]:
    return [_as_text(part) for _, part in leaves(value)]


def _as_text(part: object) -> str:
    text = part.decode("utf-8", "replace") if isinstance(part, bytes) else str(part)
    return text.strip().casefold()


def _alone(word: str) -> str:
    return rf"(?<!\w){re.escape(word)}(?!\w)"
