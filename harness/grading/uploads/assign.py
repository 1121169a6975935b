"""Stage 2: which submissions are one student's. That depends on the set of them, not their order.

First, a person who is known under several ids or names is given one: see `_unified`.

An LMS's id or a grader's folder *decides* whose a submission is. A typed id or a file's name only
*claims* it, and two people can make the same claim. So the submissions are placed in this order:

1. The grader's folders, and an LMS's submissions. One id with two names makes two rows.
2. A claim that such a row has a copy of goes to that row. This is how a grader joins, splits or
   names rows: the submissions of an earlier run follow their copies into the grader's folders.
3. Every other claim goes by its id. One id from two working folders makes two rows.

No claim goes to an LMS's row if the roster says that it may be somebody else's.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.grading.notes import Note
from harness.grading.uploads import file_names, identity_flags, lms_names, manifest
from harness.grading.uploads.identity_flags import RowFacts
from harness.grading.uploads.submissions import CLAIMS, Identity, StoredFile, Submission
from harness.system.text import digest

Place = tuple[str, str]  # An id, and the sign that keeps this row apart from others with that id.
Places = dict[Submission, Place]
Person = frozenset[str]  # The ids, logins and e-mail addresses in a roster's row, in lower case.
Label = tuple[str, str]  # An id and a name.
TAG_LENGTH = 6


class Listed(NamedTuple):
    """What a roster says of one submission's id."""

    people: frozenset[Person] = frozenset()  # Each person whom it could mean.
    is_a_group: bool = False  # The upload is under a group's name.

    @property
    def person(self) -> Person:
        """Empty, unless there is just one."""
        return min(self.people) if len(self.people) == 1 else frozenset()


Lookup = Callable[[Submission], Listed]


def no_roster(submission: Submission) -> Listed:
    return Listed()


def person(roster: Lookup, id: str) -> Person:
    """Whom an id means, if somebody typed it or named a folder with it."""
    return roster(Submission(Identity(id, "folder"), id)).person


@dataclass(frozen=True)
class Student:
    id: str
    name: str
    submissions: tuple[Submission, ...]  # Sorted.
    notes: tuple[Note, ...] = ()
    folder: str = ""  # Their name in the results folder, once it has given them one.
    aliases: Set[str] = field(default=frozenset(), repr=False)  # See `RowFacts`.


def assign(submissions: Iterable[Submission], roster: Lookup = no_roster) -> list[Student]:
    """Each submission goes to just one student, and no two students have the same id."""
    read = _read_together(sorted(set(submissions)))
    listed = {s: roster(replace(s, who=each)) for s, each in read.items()}
    who = _unified(read, listed)
    places, unsure = _placed(who, listed)

    rows: dict[Place, dict[Submission, Identity]] = defaultdict(dict)
    known: dict[str, set[str]] = defaultdict(set)
    for submission, each in read.items():
        rows[places[submission]][submission] = each
        known[who[submission].id] |= {each.id.casefold(), *each.logins, *listed[submission].person}
    ids, rows_of_id = _ids(rows), Counter(id for id, _ in rows)
    borrowed = _borrowed(listed, roster)
    facts = [
        RowFacts(
            ids[id, sign],
            own,
            unsure & own.keys(),
            known[id],
            {typed for s in own for typed in borrowed[s]},
            sign,
            shares_its_id=rows_of_id[id] > 1,
            is_in_roster=any(listed[s].person for s in own),
        )
        for (id, sign), own in sorted(rows.items())
    ]
    notes = identity_flags.notes(facts)
    return [
        Student(each.id, each.name, tuple(each.who), notes[each.id], aliases=each.aliases)
        for each in facts
    ]


def _read_together(submissions: list[Submission]) -> dict[Submission, Identity]:
    """Read an LMS's names again, as one download. A late file that came alone showed less."""
    theirs = [s for s in submissions if s.who.is_from_lms and s.who.source != "gradescope"]
    folders = {s.entry for s in theirs if file_names.is_folder(s.entry, (f.name for f in s.files))}
    receipts = {s.entry: s.who for s in theirs if s.who.source == "blackboard" and s.who.name}
    named = lms_names.identify(sorted({s.entry for s in theirs}), folders, receipts)
    who = {s: s.who for s in submissions}
    for submission in theirs:
        entry = submission.entry
        if entry in named:
            who[submission] = named[entry].who
        elif entry in folders:
            who[submission] = Identity(entry, "folder")
        elif len(submission.hand_ins) == 1:
            who[submission] = Identity(submission.hand_ins[0].student, "hand_in")
        else:
            who[submission] = Identity(file_names.of_file(entry) or entry, "file_name")
    return who


def _unified(
    who: Mapping[Submission, Identity], found: Mapping[Submission, Listed]
) -> dict[Submission, Identity]:
    """The same identities, with one id and name for each person.

    Two ids are one person's if something that we know lists both, unless an LMS says that they are
    two accounts. We know a row of the roster, an account in an LMS, and a working folder.

    A working folder is the weakest, since two people can share a computer. So it joins only two
    spellings of one id: in another letter case, or under another name.
    """
    stated = {login for e in who.values() if e.is_from_lms for login in e.logins}
    submissions: dict[Label, list[Submission]] = defaultdict(list)
    listed: dict[tuple[str, ...], set[Label]] = defaultdict(set)
    for submission, each in who.items():
        submissions[each.id, each.name].append(submission)
        for key in _keys(submission, each, found[submission].person, stated):
            listed[key].add((each.id, each.name))

    same = {label: {label} for label in submissions}
    for key in sorted(listed):
        joined = set[Label]().union(*(same[label] for label in listed[key]))
        seen = [who[s] for label in joined for s in submissions[label]]
        accounts = {(e.source, e.email or e.id) for e in seen if e.is_from_lms}
        if len(accounts) == len(dict(accounts)):  # At most one in each LMS.
            same |= dict.fromkeys(joined, joined)

    def rank(submission: Submission) -> tuple[object, ...]:
        """The surest id, and then the newest name. Lower case sorts last."""
        each = who[submission]
        is_sure = each.is_from_lms, each.source == "folder"
        return is_sure, "@" not in each.id, each.id, submission.time, each.name

    result = {}
    for submission, each in who.items():
        theirs = (s for label in same[each.id, each.name] for s in submissions[label])
        best = who[max(theirs, key=rank)]
        result[submission] = replace(each, id=best.id, name=best.name or each.name)
    return result


def _keys(
    submission: Submission, who: Identity, in_roster: Person, stated: set[str]
) -> Iterator[tuple[str, ...]]:
    """One key for each thing that lists this submission's id."""
    if in_roster:
        yield "roster", *sorted(in_roster)
    yield from (("account", login) for login in who.logins & stated)
    for each in submission.hand_ins:
        if each.working_folder and not manifest.is_placeholder(who.id):
            # One typed id from two working folders is split later, and flagged.
            is_typed = who.source == "hand_in"
            yield "working folder", who.id.casefold(), "" if is_typed else each.working_folder


def _placed(
    who: Mapping[Submission, Identity], listed: Mapping[Submission, Listed]
) -> tuple[Places, set[Submission]]:
    """Each submission's place, and the claims that have theirs only for their id."""
    places = _decided(who, listed)
    chosen = {place for s, place in places.items() if who[s].source == "folder"}
    owners = {
        at: listed[s].people for s, at in places.items() if listed[s].person and at not in chosen
    }

    def allowed(found: Places) -> Places:
        return {
            s: at for s, at in found.items() if at not in owners or listed[s].people <= owners[at]
        }

    claims = [s for s in who if s not in places and who[s].source in CLAIMS]
    places |= allowed(_following_copies(claims, places, who))
    places |= allowed(_following_working_folders([s for s in claims if s not in places], places))
    unsure = {s for s in claims if s not in places}
    # A typed id that the roster lacks can equal an LMS's own number only by chance.
    unlisted = {s for s in unsure if who[s].source == "hand_in" and not listed[s].people}
    by_id = allowed(_by_id(unsure, places, who, _working_folders))
    places |= {s: at for s, at in by_id.items() if not (s in unlisted and at in owners)}
    rest = (s for s in who if s not in places)
    return places | {s: (who[s].id, identity_flags.ANOTHERS * (s in unsure)) for s in rest}, unsure


def _decided(who: Mapping[Submission, Identity], listed: Mapping[Submission, Listed]) -> Places:
    """An LMS's submission follows a copy into a folder only if it could be several people's."""

    def names(submission: Submission) -> set[str]:
        return {"".join(filter(str.isalnum, who[submission].name.casefold()))} - {""}

    places = {s: (each.id, "") for s, each in who.items() if each.source == "folder"}
    from_lms = [s for s, each in who.items() if each.is_from_lms]
    named = _by_id(from_lms, {}, who, names).items()
    disputed = [s for s, (_, sign) in named if sign or len(listed[s].people) > 1]
    places |= _following_copies(disputed, places, who)
    return places | _by_id([s for s in from_lms if s not in places], places, who, names)


def _by_id(
    submissions: Collection[Submission],
    placed: Places,
    who: Mapping[Submission, Identity],
    signs: Callable[[Submission], set[str]],
) -> Places:
    """One row for each id, unless its submissions show signs of different people.

    The signs in a row that is already `placed` are one person's. A submission with no sign stays
    under the plain id.
    """
    known, new = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for submission, (id, sign) in placed.items():
        known[id] |= set() if sign else signs(submission)
    shown = {s: " ".join(sorted(signs(s) - known[who[s].id])) for s in submissions}
    for submission, sign in shown.items():
        new[who[submission].id] |= {sign} - {""}
    several = {id for id, each in new.items() if len(each) + bool(known[id]) > 1}
    return {s: (who[s].id, sign if who[s].id in several else "") for s, sign in shown.items()}


def _working_folders(submission: Submission) -> set[str]:
    """Anyone could have typed a placeholder, so each such hand-in counts as a different folder."""
    digests = "".join(sorted(file.digest for file in submission.files))
    return {
        digests if manifest.is_placeholder(each.student) else each.working_folder
        for each in submission.hand_ins
    } - {""}


def _following_copies(
    submissions: list[Submission], placed: Places, who: Mapping[Submission, Identity]
) -> Places:
    """The row that has all of a submission's files, for each submission that has just one such row.

    A hand-in is known by its bytes, which include its manifest. Two people's notebooks can be
    the same, so any other file must also have kept its name, in a grader's folder.
    """
    holders: dict[StoredFile, set[Place]] = defaultdict(set)
    for submission, place in placed.items() if submissions else ():
        for file in submission.files:
            holders[StoredFile("", file.digest)].add(place)
            for name in file_names.endings(file.name) if who[submission].source == "folder" else ():
                holders[StoredFile(name, file.digest)].add(place)

    def keys(submission: Submission) -> Iterator[StoredFile]:
        for file in submission.files:
            if file.digest or not submission.hand_ins:
                yield StoredFile("" if submission.hand_ins else file.name, file.digest)

    places = {}
    for submission in submissions:
        found = set.intersection(*[holders[key] for key in keys(submission)] or [set()])
        if len(found := found & {(who[submission].id, "")} or found) == 1:
            (places[submission],) = found
    return places


def _following_working_folders(submissions: list[Submission], placed: Places) -> Places:
    """A later hand-in goes where the others with its id and its working folder have gone."""

    def makers(submission: Submission) -> set[tuple[str, str]]:
        return {(each.student.casefold(), each.working_folder) for each in submission.hand_ins}

    rows = defaultdict(set)
    for submission, place in placed.items():
        for typed, folder in makers(submission):
            if folder and not manifest.is_placeholder(typed):
                rows[typed, folder].add(place)
    found = {s: rows[makers(s).pop()] for s in submissions if len(makers(s)) == 1}
    return {s: min(places) for s, places in found.items() if len(places) == 1}


def _ids(places: Collection[Place]) -> dict[Place, str]:
    """A row that is kept apart has a tag, as in `alex (3fa2c1)`, which its sign alone decides."""
    ids: dict[Place, str] = {(id, sign): id for id, sign in places if not sign}
    taken = set(ids.values())
    for id, sign in sorted(set(places) - ids.keys()):
        tag = digest(sign, TAG_LENGTH)
        while f"{id} ({tag})" in taken:
            tag += "+"
        ids[id, sign] = f"{id} ({tag})"
        taken.add(ids[id, sign])
    return ids


def _borrowed(listed: Mapping[Submission, Listed], roster: Lookup) -> dict[Submission, set[str]]:
    """The ids typed in each upload to an LMS that are another student's. A group's may be any."""
    owners = Counter(entry for entry, _ in {(s.entry, s.who) for s in listed})
    found = defaultdict(set)
    for submission, own in listed.items():
        is_alone = not own.is_a_group and owners[submission.entry] == 1
        if own.person and is_alone and submission.who.is_from_lms:
            found[submission] = {
                id for id in submission.typed_ids if person(roster, id) - own.person
            }
    return found
