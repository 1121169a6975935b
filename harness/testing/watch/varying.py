"""Learn what differs between two uncut runs, such as ids and times, and leave it out.

A value is split into words, of which a whole id or a whole time is one. A slot is one word's
position, in values with the same punctuation, in one place: the second word of each line like
`_ _: _` in notes.txt. Only a slot whose words were seen to differ is masked, so a reply that sits
beside a time is still compared.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any
from uuid import UUID

from harness.testing.watch.changes import OPAQUE, Change
from harness.testing.watch.formats import opened

MASK = "<varies>"
DEPTH, ID_LENGTH = 20, 8
WORD = re.compile(
    r"""(
      [0-9a-fA-F]{8} (?:-[0-9a-fA-F]{4}){3} -[0-9a-fA-F]{12}  # a UUID
    | (?:\d{4}-\d\d-\d\d[T _])? \d\d?:\d\d (?::\d\d (?:\.\d+)?)? (?!\d)  # a time
    | \d{4}-\d\d-\d\d[T _] \d\d[.-]\d\d (?:[.-]\d\d (?:\.\d+)?)? (?!\d)  # in a file's name
    | (?<![\w+/]) [\w+/]{16,}+ ==? (?!\w)  # Base64
    | (?<![\w-]) (?![\w-]*\d-\d\d-\d) (?![\w-]*(?:-[0-9a-fA-F]{4}){3}) (?=(?:[a-z\d_-]*+[A-Z]){2})
      [\w-]{16,}  # a random id in both cases, which may hold - or _
    | tmp\w{8}\b  # from tempfile
    | (?:^-)? \d+ (?:\.\d+)? (?:e-\d+)? [a-zA-Z0-9]*  # a number, with its unit
    | [a-zA-Z0-9]+
    )""",
    re.VERBOSE | re.ASCII,
)
ID = re.compile(rf"((?:[a-z]+[-_]+)*){MASK}")  # such as call_<varies>
NO_ID = re.compile(r"(?!tmp)[a-zA-Z]{1,20}")
NAME, ITEM = "<name>", "<item>"  # the places of a file's name or a key, and of a list's items
PLAIN = (str, bytes, int, float, date, UUID)  # The text of another object may not show all of it.
Place = tuple[str, ...]
Slot = tuple[Place, str, int]


class Varying:
    def __init__(self) -> None:
        self.names: list[str] = []
        # The slots that vary. One may also hold words that do not, as in a table of settings.
        self._steady: dict[Slot, set[str]] = {}
        self._short: set[Slot] = set()  # those that hold counts or durations, and not ids or times
        self._places: set[Place] = set()  # those with such a slot, in them or further down
        self._ids: dict[Place, set[str]] = defaultdict(set)  # values that hold nothing else
        self._opaque: set[str] = set()  # binary files that vary, and have no words to mask
        self._replies: set[str] = set()
        self._words: set[str] = set()

    def learn(self, one: list[Change], other: list[Change], replies: Sequence[str]) -> bool:
        """Compare two uncut runs, and say whether that showed anything new."""
        self._replies |= {reply.strip().lower() for reply in replies}
        self._words |= {word.lower() for reply in replies for word in WORD.findall(reply)}
        known, ours, theirs = dict(self._steady), _slots(one), _slots(other)
        for slot, words in ours.items():
            others = theirs.get(slot, Counter())
            steady = {word for word in words if words[word] == others[word]}
            varied = (words.keys() | others.keys()) - steady
            if varied and words.total() == others.total() and not any(map(self._is_reply, varied)):
                self._steady[slot] = steady & self._steady.get(slot, steady)
                if min(map(len, varied)) < ID_LENGTH:
                    self._short.add(slot)
                self._places |= {slot[0][:end] for end in range(1, len(slot[0]) + 1)}
        for place, value in _leaves(one):
            match = ID.fullmatch(str(self._mask_words(place, value, False)))
            if match and self._words.isdisjoint(WORD.findall(match[1])):
                self._ids[place].add(match[0])
        if not self._agree(one, other):
            # A number can seem steady by chance: seconds 1 and 2 in one run, then 2 and 3.
            cautious = self._steady
            self._steady = {
                slot: {word for word in steady if word.isalpha() or word.lower() in self._words}
                for slot, steady in cautious.items()
            }
            if not self._agree(one, other):
                self._steady = cautious
        left, right = self.without(one), self.without(other)
        differing = [each for each in left + right if left.count(each) != right.count(each)]
        opaque = {_general(each.where) for each in differing if self._is_opaque(each.value)}
        self._opaque |= opaque
        self.names = sorted({_name(place) for place, _, _ in self._steady} | self._opaque)
        return self._steady != known or bool(opaque)

    def _is_opaque(self, value: object) -> bool:
        if not isinstance(value, bytes) or opened(value) is not value:
            return False
        return not any(len(word) > 2 and word.encode() in value.lower() for word in self._words)

    def without(self, changes: list[Change]) -> list[Change]:
        """The changes with what varies masked. One that alters nothing else is dropped."""
        kept = []
        for change in changes:
            place = (_general(change.where),)
            if change.replaced:
                old, new = (self._mask(place, value, True) for value in change.replaced)
                if old == new:
                    continue
            value = self._mask(place, change.value, False)
            if value is None and not change.how and self._ids.get(place):
                value = min(self._ids[place])
            where = self._mask_words((*place, NAME), change.where, False)
            kept.append(replace(change, where=where, value=value, replaced=None))
            if place[0] in self._opaque and self._is_opaque(change.value):
                kept[-1] = replace(kept[-1], value=None, how=OPAQUE)
        return kept

    def _agree(self, one: list[Change], other: list[Change]) -> bool:
        return Counter(map(repr, self.without(one))) == Counter(map(repr, self.without(other)))

    def _is_reply(self, word: str) -> bool:
        """A short number may be in the reply by chance, and so may a part of a long id."""
        word = word.lower().removesuffix(".0")
        if word in self._replies or (len(word) > 2 and word in self._words):
            return True
        return any(len(theirs) > 4 and theirs in word for theirs in self._words)

    def _mask(self, place: Place, value: Any, only_pure: bool) -> Any:
        if place not in self._places:
            return value
        value = opened(value)
        if isinstance(value, list):
            return [self._mask((*place, ITEM), item, only_pure) for item in value]
        if not isinstance(value, dict):
            return self._mask_words(place, value, only_pure)
        masked: dict[str, Any] = {}
        for key, part in value.items():
            inner = (*place, _general(key))
            part = self._mask(inner, part, only_pure)
            name = self._mask_words((*place, NAME), key, only_pure)
            if name != key or not self._is_blank(inner, part):
                masked[f"{name} {len(masked)}" if name in masked else name] = part
        return masked

    def _is_blank(self, place: Place, value: Any) -> bool:
        """Whether a masked field says no more than NULL would. A stopped reply has no usage."""
        if isinstance(value, str):
            return value in self._ids.get(place, ())
        has_ids = any(inner[: len(place)] == place for inner in list(self._ids))
        return has_ids and (value is None or (isinstance(value, dict) and _is_zero(value)))

    def _mask_words(self, place: Place, value: Any, only_pure: bool) -> Any:
        """`only_pure` leaves alone each slot that also holds steady words."""
        if place not in self._places or not isinstance(value, PLAIN):
            return value
        parts, shape = _split(value)
        masked = list(parts)
        for position, word in enumerate(parts[1::2]):
            steady = self._steady.get(slot := (place, shape, position))
            if steady is None or word in steady or (steady and only_pure):
                continue
            # A count may be a piece of the reply by chance. If in doubt, it is taken for the reply.
            shares_with_reply = ITEM not in place and any(w.lower() in self._words for w in steady)
            is_count = slot in self._short and not shares_with_reply
            if is_count or not any(word.lower() in reply for reply in self._replies):
                masked[2 * position + 1] = MASK
        return value if masked == parts else "".join(masked)


def _split(value: Any) -> tuple[list[str], str]:
    """The gaps and the words by turns, and the shape, which is the gaps alone."""
    if isinstance(value, bytes):
        is_uuid = len(value) == 16 and not value.isascii()
        value = value.hex() if is_uuid else value.decode("latin-1")
    parts = WORD.split(str(value))
    return parts, "*".join(parts[::2])


def _general(name: object) -> str:
    """A name without its ids and times, so that it is the same in each run."""
    return WORD.sub(lambda word: word[0] if NO_ID.fullmatch(word[0]) else "*", str(name))


def _leaves(changes: list[Change]) -> Iterator[tuple[Place, Any]]:
    waiting: list[tuple[Place, Any]] = []
    for change in changes:
        place = _general(change.where)
        waiting += [((place, NAME), change.where), ((place,), change.value)]
    for above, value in waiting:
        if len(above) > DEPTH:  # It may hold itself.
            continue
        if isinstance(value := opened(value), dict):
            waiting += (((*above, NAME), key) for key in value)
            waiting += (((*above, _general(key)), part) for key, part in value.items())
        elif isinstance(value, list):
            waiting += (((*above, ITEM), item) for item in value)
        elif isinstance(value, PLAIN):
            yield above, value


def _slots(changes: list[Change]) -> dict[Slot, Counter[str]]:
    slots: dict[Slot, Counter[str]] = defaultdict(Counter)
    for place, value in _leaves(changes):
        parts, shape = _split(value)
        for position, word in enumerate(parts[1::2]):
            slots[place, shape, position][word] += 1
    return slots


def _is_zero(value: Any) -> bool:
    return all(map(_is_zero, value.values())) if isinstance(value, dict) else value in (0, None)


def _name(place: Place) -> str:
    """A file, a column, or a field of a JSON item. What is further down would only be noise."""
    where, *keys = (key for key in place if key not in (NAME, ITEM))
    if place[1:] == (NAME,):
        return f"the name {where}"
    return where + ("." if ": " in where else ": ") + keys[0] if keys else where
