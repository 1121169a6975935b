"""Which parcels are one student's. That depends on the set of parcels, and not their order.

First `aliases.py` gives one id to a person who is known under several.

An LMS's id or a grader's folder *decides* whose a parcel is. A typed id or a file's name only
*claims* it, and two people can make the same claim. So the parcels are placed in this order:

1. The grader's folders, and an LMS's parcels. One id with two names makes two rows.
2. A claim that such a row has a copy of goes to that row. This is how a grader joins, splits or
   names rows: the parcels of an earlier run follow their copies into the grader's folders.
3. Every other claim goes by its id. One id from two working folders makes two rows.

No claim goes to an LMS's row if the roster says that it may be somebody else's.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from harness.grading.notes import Note
from harness.grading.uploads import aliases, file_names, identity_flags, lms_names, manifest
from harness.grading.uploads.aliases import Listed, Lookup
from harness.grading.uploads.identity_flags import Group
from harness.grading.uploads.submissions import LMS_SOURCES, Kept, Parcel, Who

Place = tuple[str, str]  # An id, and the sign that keeps this row apart from others with that id.
Places = dict[Parcel, Place]
TAG_LENGTH = 6


@dataclass(frozen=True)
class Student:
    id: str
    name: str
    parcels: tuple[Parcel, ...]  # Sorted.
    notes: tuple[Note, ...] = ()


def students(parcels: Iterable[Parcel], roster: Lookup = aliases.no_roster) -> list[Student]:
    """Each parcel goes to just one student, and no two students have the same id."""
    read = _read_together(sorted(set(parcels)))
    listed = {parcel: roster(replace(parcel, who=each)) for parcel, each in read.items()}
    who = aliases.unified(read, listed)
    places, unsure = _placed(who, listed)

    rows: dict[Place, dict[Parcel, Who]] = defaultdict(dict)
    known: dict[str, set[str]] = defaultdict(set)
    for parcel, each in read.items():
        rows[places[parcel]][parcel] = each
        known[who[parcel].id] |= {each.id.casefold(), *each.logins, *listed[parcel].person}
    ids, rows_of_id = _ids(rows), Counter(id for id, _ in rows)
    borrowed = _borrowed(listed, roster)
    groups = [
        Group(
            ids[id, sign],
            own,
            unsure & own.keys(),
            known[id],
            {typed for parcel in own for typed in borrowed[parcel]},
            sign,
            shares_its_id=rows_of_id[id] > 1,
            is_in_roster=any(listed[parcel].person for parcel in own),
        )
        for (id, sign), own in sorted(rows.items())
    ]
    notes = identity_flags.notes(groups)
    return [Student(each.id, each.name, tuple(each.who), notes[each.id]) for each in groups]


def _placed(
    who: Mapping[Parcel, Who], listed: Mapping[Parcel, Listed]
) -> tuple[Places, set[Parcel]]:
    """Each parcel's place, and the claims that have theirs only for their id."""
    places = _decided(who, listed)
    chosen = {place for parcel, place in places.items() if who[parcel].source == "folder"}
    owners = {
        at: listed[p].people for p, at in places.items() if listed[p].person and at not in chosen
    }

    def allowed(found: Places) -> Places:
        return {
            parcel: at
            for parcel, at in found.items()
            if at not in owners or listed[parcel].people <= owners[at]
        }

    claims = [p for p in who if p not in places and who[p].source != "earlier"]
    places |= allowed(_following_copies(claims, places, who))
    places |= allowed(_following_working_folders([p for p in claims if p not in places], places))
    unsure = {parcel for parcel in claims if parcel not in places}
    # A typed id that the roster lacks can equal an LMS's own number only by chance.
    unlisted = {p for p in unsure if who[p].source == "hand_in" and not listed[p].people}
    by_id = allowed(_by_id(unsure, places, who, _working_folders))
    places |= {p: at for p, at in by_id.items() if not (p in unlisted and at in owners)}
    rest = (parcel for parcel in who if parcel not in places)
    return places | {p: (who[p].id, identity_flags.ANOTHERS * (p in unsure)) for p in rest}, unsure


def _borrowed(listed: Mapping[Parcel, Listed], roster: Lookup) -> dict[Parcel, set[str]]:
    """The ids typed in each upload to an LMS that are another student's. A group's may be any."""
    owners = Counter(entry for entry, _ in {(parcel.entry, parcel.who) for parcel in listed})
    found = defaultdict(set)
    for parcel, own in listed.items():
        is_alone = not own.is_a_group and owners[parcel.entry] == 1
        if own.person and is_alone and parcel.who.source in LMS_SOURCES:
            typed = {each.student for each in parcel.hand_ins}
            found[parcel] = {id for id in typed if aliases.person(roster, id) - own.person}
    return found


def _read_together(parcels: list[Parcel]) -> dict[Parcel, Who]:
    """Read an LMS's names again, as one download. A late file that came alone showed less."""
    theirs = [parcel for parcel in parcels if parcel.who.source in LMS_SOURCES - {"gradescope"}]
    folders = {p.entry for p in theirs if file_names.is_folder(p.entry, (f.name for f in p.files))}
    receipts = {p.entry: p.who for p in theirs if p.who.source == "blackboard" and p.who.name}
    named = lms_names.identify(sorted({parcel.entry for parcel in theirs}), folders, receipts)
    who = {parcel: parcel.who for parcel in parcels}
    for parcel in theirs:
        if parcel.entry in named:
            who[parcel] = named[parcel.entry].who
        elif parcel.entry in folders:
            who[parcel] = Who(parcel.entry, "folder")
        elif len(parcel.hand_ins) == 1:
            who[parcel] = Who(parcel.hand_ins[0].student, "hand_in")
        else:
            who[parcel] = Who(file_names.of_file(parcel.entry) or parcel.entry, "file_name")
    return who


def _decided(who: Mapping[Parcel, Who], listed: Mapping[Parcel, Listed]) -> Places:
    """An LMS's parcel follows a copy into a folder only if it could be several people's."""

    def names(parcel: Parcel) -> set[str]:
        return {"".join(filter(str.isalnum, who[parcel].name.casefold()))} - {""}

    places = {parcel: (each.id, "") for parcel, each in who.items() if each.source == "folder"}
    from_lms = [parcel for parcel, each in who.items() if each.source in LMS_SOURCES]
    named = _by_id(from_lms, {}, who, names).items()
    disputed = [parcel for parcel, (_, sign) in named if sign or len(listed[parcel].people) > 1]
    places |= _following_copies(disputed, places, who)
    return places | _by_id([p for p in from_lms if p not in places], places, who, names)


def _by_id(
    parcels: Collection[Parcel],
    placed: Places,
    who: Mapping[Parcel, Who],
    signs: Callable[[Parcel], set[str]],
) -> Places:
    """One row for each id, unless its parcels show signs of different people.

    The signs in a row that is already `placed` are one person's. A parcel with no sign stays
    under the plain id.
    """
    known, new = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for parcel, (id, sign) in placed.items():
        known[id] |= set() if sign else signs(parcel)
    shown = {p: " ".join(sorted(signs(p) - known[who[p].id])) for p in parcels}
    for parcel, sign in shown.items():
        new[who[parcel].id] |= {sign} - {""}
    several = {id for id, each in new.items() if len(each) + bool(known[id]) > 1}
    return {p: (who[p].id, sign if who[p].id in several else "") for p, sign in shown.items()}


def _working_folders(parcel: Parcel) -> set[str]:
    """Anyone could have typed a placeholder, so each such hand-in counts as a different folder."""
    digests = "".join(sorted(file.digest for file in parcel.files))
    return {
        digests if manifest.is_placeholder(each.student) else each.working_folder
        for each in parcel.hand_ins
    } - {""}


def _following_copies(parcels: list[Parcel], placed: Places, who: Mapping[Parcel, Who]) -> Places:
    """The row that has all of a parcel's files, for each parcel that has just one such row.

    A hand-in is known by its bytes, which include its manifest. Two people's notebooks can be
    the same, so any other file must also have kept its name, in a grader's folder.
    """
    holders: dict[Kept, set[Place]] = defaultdict(set)
    for parcel, place in placed.items() if parcels else ():
        for file in parcel.files:
            holders[Kept("", file.digest)].add(place)
            for name in file_names.endings(file.name) if who[parcel].source == "folder" else ():
                holders[Kept(name, file.digest)].add(place)

    def keys(parcel: Parcel) -> Iterator[Kept]:
        for file in parcel.files:
            if file.digest or not parcel.hand_ins:
                yield Kept("" if parcel.hand_ins else file.name, file.digest)

    places = {}
    for parcel in parcels:
        found = set.intersection(*[holders[key] for key in keys(parcel)] or [set()])
        if len(found := found & {(who[parcel].id, "")} or found) == 1:
            (places[parcel],) = found
    return places


def _following_working_folders(parcels: list[Parcel], placed: Places) -> Places:
    """A later hand-in goes where the others with its id and its working folder have gone."""

    def makers(parcel: Parcel) -> set[tuple[str, str]]:
        return {(each.student.casefold(), each.working_folder) for each in parcel.hand_ins}

    rows = defaultdict(set)
    for parcel, place in placed.items():
        for typed, folder in makers(parcel):
            if folder and not manifest.is_placeholder(typed):
                rows[typed, folder].add(place)
    found = {p: rows[makers(p).pop()] for p in parcels if len(makers(p)) == 1}
    return {parcel: min(places) for parcel, places in found.items() if len(places) == 1}


def _ids(places: Collection[Place]) -> dict[Place, str]:
    """A row that is kept apart has a tag, as in `alex (3fa2c1)`, which its sign alone decides."""
    ids: dict[Place, str] = {(id, sign): id for id, sign in places if not sign}
    taken = set(ids.values())
    for id, sign in sorted(set(places) - ids.keys()):
        tag = hashlib.sha256(sign.encode("utf-8")).hexdigest()[:TAG_LENGTH]
        while f"{id} ({tag})" in taken:
            tag += "+"
        ids[id, sign] = f"{id} ({tag})"
        taken.add(ids[id, sign])
    return ids
