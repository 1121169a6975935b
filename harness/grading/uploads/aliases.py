"""One person can appear under several ids or names. Give all of their parcels the same one.

The rule: two ids are one person's if something that we know lists both, unless an LMS says that
they are two accounts. We know a row of the roster, an account in an LMS, and a working folder.

A working folder is the weakest, since two people can share a computer. So it joins only two
spellings of one id: in another letter case, or under another name.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from harness.grading.uploads import manifest
from harness.grading.uploads.submissions import LMS_SOURCES, Parcel, Who

Person = frozenset[str]  # The ids, logins and e-mail addresses in a roster's row, in lower case.
Label = tuple[str, str]  # An id and a name.


class Listed(NamedTuple):
    """What a roster says of one parcel's id."""

    people: frozenset[Person] = frozenset()  # Each person whom it could mean.
    is_a_group: bool = False  # The upload is under a group's name.

    @property
    def person(self) -> Person:
        """Empty, unless there is just one."""
        return min(self.people) if len(self.people) == 1 else frozenset()


Lookup = Callable[[Parcel], Listed]


def no_roster(parcel: Parcel) -> Listed:
    return Listed()


def person(roster: Lookup, id: str) -> Person:
    """Whom an id means, if somebody typed it or named a folder with it."""
    return roster(Parcel(Who(id, "folder"), id)).person


def unified(who: Mapping[Parcel, Who], found: Mapping[Parcel, Listed]) -> dict[Parcel, Who]:
    stated = {login for e in who.values() if e.source in LMS_SOURCES for login in e.logins}
    parcels: dict[Label, list[Parcel]] = defaultdict(list)
    listed: dict[tuple[str, ...], set[Label]] = defaultdict(set)
    for parcel, each in who.items():
        parcels[each.id, each.name].append(parcel)
        for key in _keys(parcel, each, found[parcel].person, stated):
            listed[key].add((each.id, each.name))

    same = {label: {label} for label in parcels}
    for key in sorted(listed):
        joined = set[Label]().union(*(same[label] for label in listed[key]))
        seen = [who[parcel] for label in joined for parcel in parcels[label]]
        accounts = {(e.source, e.email or e.id) for e in seen if e.source in LMS_SOURCES}
        if len(accounts) == len(dict(accounts)):  # At most one in each LMS.
            same |= dict.fromkeys(joined, joined)

    def rank(parcel: Parcel) -> tuple[object, ...]:
        """The surest id, and then the newest name. Lower case sorts last."""
        each = who[parcel]
        is_sure = each.source in LMS_SOURCES, each.source == "folder"
        return is_sure, "@" not in each.id, each.id, parcel.time, each.name

    result = {}
    for parcel, each in who.items():
        theirs = (p for label in same[each.id, each.name] for p in parcels[label])
        best = who[max(theirs, key=rank)]
        result[parcel] = replace(each, id=best.id, name=best.name or each.name)
    return result


def _keys(
    parcel: Parcel, who: Who, in_roster: Person, stated: set[str]
) -> Iterator[tuple[str, ...]]:
    """One key for each thing that lists this parcel's id."""
    if in_roster:
        yield "roster", *sorted(in_roster)
    yield from (("account", login) for login in who.logins & stated)
    for each in parcel.hand_ins:
        if each.working_folder and not manifest.is_placeholder(who.id):
            # One typed id from two working folders is split later, and flagged.
            is_typed = who.source == "hand_in"
            yield "working folder", who.id.casefold(), "" if is_typed else each.working_folder
