"""One person can appear under several ids or names. Give all of their parcels the same one.

The rule: two ids are one person's if something that we know lists both, unless an LMS says that
they are two accounts. We know a row of the roster, an account in an LMS, and a working folder.

A working folder is the weakest, since two people can share a computer. So it joins only two
spellings of one id: in another letter case, or under another name.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from harness.grading.intake import manifest
from harness.grading.parcels import LMS_SOURCES, Parcel, Who

# The ids, logins and e-mail addresses, in lower case, in the roster's one row for a parcel.
Logins = Callable[[Parcel], frozenset[str]]
Label = tuple[str, str]  # An id and a name.


def unified(
    who: Mapping[Parcel, Who], logins: Mapping[Parcel, frozenset[str]]
) -> dict[Parcel, Who]:
    stated = {login for e in who.values() if e.source in LMS_SOURCES for login in e.logins}
    parcels: dict[Label, list[Parcel]] = defaultdict(list)
    listed: dict[tuple[str, ...], set[Label]] = defaultdict(set)
    for parcel, each in who.items():
        parcels[each.id, each.name].append(parcel)
        for key in _keys(parcel, each, logins[parcel], stated):
            listed[key].add((each.id, each.name))

    person = {label: {label} for label in parcels}
    for key in sorted(listed):
        joined = set[Label]().union(*(person[label] for label in listed[key]))
        seen = [who[parcel] for label in joined for parcel in parcels[label]]
        accounts = {(e.source, e.email or e.id) for e in seen if e.source in LMS_SOURCES}
        if len(accounts) == len(dict(accounts)):  # At most one in each LMS.
            person |= dict.fromkeys(joined, joined)

    def rank(parcel: Parcel) -> tuple[object, ...]:
        """The surest id, and then the newest name. Lower case sorts last."""
        each = who[parcel]
        is_sure = each.source in LMS_SOURCES, each.source == "folder"
        return is_sure, "@" not in each.id, each.id, parcel.time, each.name

    found = {}
    for parcel, each in who.items():
        theirs = (p for label in person[each.id, each.name] for p in parcels[label])
        best = who[max(theirs, key=rank)]
        found[parcel] = replace(each, id=best.id, name=best.name or each.name)
    return found


def _keys(
    parcel: Parcel, who: Who, in_roster: frozenset[str], stated: set[str]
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
