"""What is in doubt about whose a row is, and how the instructor can settle it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import partial

from harness.grading.notes import Note, flag, listed
from harness.grading.uploads import file_names, lms_names, manifest
from harness.grading.uploads.files import Upload
from harness.grading.uploads.submissions import LMS_SOURCES, Parcel, Who

UNDECODED = re.compile(r"%[89A-F][0-9A-F]")  # As `uploads.py` writes a byte that is not UTF-8.

ANOTHERS = "roster"  # The sign of a claim that the roster keeps out of an LMS's row.
MOST_OWN_COPIES = 4  # Of one notebook in one upload. With more, it may be a whole class.

FOLDERS = (
    "Make an empty folder. Inside it, make a folder for each person, named with their id, and copy"
    " their uploads there under the same names. Grade the outer folder with the same `--out`."
)
AFRESH = (
    "Delete this row's file in `records/`, and grade the uploads again with the same `--out`,"
    " each person's in a folder of their own unless an LMS named them."
)
IF_ONE = "If it is all this one person's, clear the flag with `--reviewed`."
TELL = "Tell your instructor which files you handed in, and when."


@dataclass(frozen=True)
class Group:
    """The parcels of one row."""

    id: str
    who: Mapping[Parcel, Who]
    claims: Set[Parcel]  # Those that are here only for a typed id or a file's name.
    aliases: Set[str]  # Every id that is known to mean the same as this one, in lower case.
    borrowed: Set[str]  # Ids typed in its uploads, which the roster gives to other students.
    sign: str  # What keeps it apart from others with its id, if anything. It then has a tag.
    shares_its_id: bool
    is_in_roster: bool

    @property
    def name(self) -> str:
        """An LMS's newest name comes before one that an earlier result kept."""
        every = self.who.items()
        return max((bool(w.name), w.source != "earlier", p.time, w.name) for p, w in every)[-1]

    @property
    def sources(self) -> set[str]:
        return {who.source for who in self.who.values()}

    @property
    def is_decided(self) -> bool:
        return bool(self.sources & {"folder", *LMS_SOURCES})

    @property
    def uploads(self) -> list[Parcel]:
        return [parcel for parcel, who in self.who.items() if who.source != "earlier"]

    @property
    def working_folders(self) -> set[str]:
        return {each.working_folder for parcel in self.who for each in parcel.hand_ins} - {""}


def notes(groups: list[Group]) -> dict[str, tuple[Note, ...]]:
    misread, users = _misread(groups), defaultdict(set)
    for group in groups:
        for folder in group.working_folders:
            users[folder].add(group.id)
    lent = {id.casefold() for group in groups for id in group.borrowed}
    across = partial(_one_computer, users), partial(_borrowed, lent)
    checks = (_kept_apart, *across, _maybe_two, _typed_ids, _placeholders, _remarks)
    return {
        group.id: (*misread[group.id], *(note for check in checks for note in check(group)))
        for group in groups
    }


def a_class(files: Mapping[Parcel, list[Upload]]) -> Iterator[Note]:
    """A folder or a zip that was taken for one student's, and may hold several people's work.

    `files` has all of one row's. Those that the grader copied there, to join rows, do not count.
    """
    for parcel in (each for each in files if each.who.source not in {"earlier", *LMS_SOURCES}):
        own = _work(parcel).difference(*(_work(p) for p in files if p.entry != parcel.entry))
        digests = {file.name: file.digest for file in parcel.files if file.digest in own}
        for copies in file_names.copies_in(file for file in files[parcel] if file.name in digests):
            most = 1 if len(set(copies.values()) - {""}) > 1 else MOST_OWN_COPIES
            if len({digests[path] for path in copies}) > most:
                yield flag(
                    f"possibly several people: one notebook comes as {listed(copies)}",
                    student=f"It may hold someone else's work, so no code is shown here. {TELL}",
                    instructor=f"{IF_ONE} If not: {AFRESH}",
                    withholds=True,
                )
                break


def _kept_apart(group: Group) -> Iterator[Note]:
    if not group.shares_its_id or (group.is_decided and not group.sign):
        return
    if not group.sign:
        why = "several rows have this id, and nothing shows which of them these files belong to"
    elif group.sign == ANOTHERS:
        why = "the LMS has this id too, and the roster does not show that they are one student"
    elif group.is_decided:
        why = "the LMS gives this id under another name too, so the two were kept apart"
    else:
        why = "a hand-in with this id may be from another working folder, so they were kept apart"
        if group.working_folders:
            why = why.replace("may be", "came")
    yield flag(
        f"{why}; this row has {_described(group.uploads) or 'an earlier result'}",
        student=f"Someone else may have used your id, or you used two computers. {TELL}",
        instructor=f"To join the rows, or to give each person their own id: {FOLDERS}"
        " To keep the rows as they are, clear the flag with `--reviewed`.",
    )


def _one_computer(users: Mapping[str, set[str]], group: Group) -> Iterator[Note]:
    """Two people who share a computer look just like one who mistyped their id."""
    others = {id for folder in group.working_folders for id in users[folder]} - {group.id}
    if others and not (group.is_decided or group.is_in_roster or group.shares_its_id):
        yield flag(
            f"its working folder also made a hand-in for {listed(others)}",
            student="If you handed in under two ids, tell your instructor which one is right.",
            instructor="If they are different people, clear the flag with `--reviewed`."
            f" To join the rows: {FOLDERS}",
            is_sure=True,
        )


def _borrowed(lent: Set[str], group: Group) -> Iterator[Note]:
    """One student uploaded a hand-in with another's id. So a later one with it may be either's."""
    claimed = {each.student for parcel in group.claims for each in parcel.hand_ins}
    if group.borrowed:
        text = f"its hand-in has the id {listed(group.borrowed)}, which is another student's"
    elif ids := [id for id in claimed if id.casefold() in lent]:
        text = f"another student uploaded a hand-in with this id, {listed(ids)}"
    else:
        return
    remedy = "Ask whose work it is. If it is this student's, clear the flag with `--reviewed`."
    yield flag(text, student=TELL, instructor=f"{remedy} If not: {AFRESH}")


def _maybe_two(group: Group) -> Iterator[Note]:
    """Different work under one id, with no working folder to show that one person made it."""
    work = {parcel: _work(parcel) for parcel in group.uploads}
    is_nameless = file_names.names_nobody(group.id)
    originals = {parcel: file_names.original(parcel.entry) for parcel in work}

    def are_rivals(one: Parcel, other: Parcel) -> bool:
        if not work[other] or work[one] <= work[other]:
            return False
        is_numbered = file_names.is_copy(one.entry) or file_names.is_copy(other.entry)
        is_namesake = originals[one] == originals[other] and (is_numbered or is_nameless)
        return is_namesake or bool(one.hand_ins and other.hand_ins)

    unsure = [p for p in group.claims if not any(each.working_folder for each in p.hand_ins)]
    rivals = {each for p in unsure for q in work if are_rivals(p, q) for each in (p, q)}
    if rivals:
        yield flag(
            f"possibly two people: nothing shows that one person made {_described(rivals)}",
            student=f"Someone else may have used your id, so no code is shown here. {TELL}",
            instructor=f"{IF_ONE} If not, split the row. {FOLDERS}",
            withholds=True,
        )


def _work(parcel: Parcel) -> set[str]:
    own = (file for file in parcel.files if file.name.rpartition("/")[2] != manifest.NAME)
    return {file.digest for file in own} - {""}


def _typed_ids(group: Group) -> Iterator[Note]:
    """Several people's hand-ins may be in one folder or zip. An LMS knows who uploaded its own."""
    hand_ins = [each for parcel in group.uploads for each in parcel.hand_ins]
    ids = {each.student for each in hand_ins if not manifest.is_placeholder(each.student)}
    folders = {each.working_folder for each in hand_ins}
    if len({"" if id in group.aliases else id for id in map(str.casefold, ids)}) > 1:
        is_one = bool(group.sources & LMS_SOURCES) or (len(folders) == 1 and all(folders))
        text, withholds = f"the hand-ins carry different ids: {listed(ids)}", not is_one
    elif len(folders - {""}) > 1 and not group.is_decided:
        text, withholds = "possibly two people: one zip holds two working folders' hand-ins", True
    else:
        return
    yield flag(text, student=TELL, instructor=f"{IF_ONE} If not: {AFRESH}", withholds=withholds)


def _placeholders(group: Group) -> Iterator[Note]:
    typed = {each.student for parcel in group.uploads for each in parcel.hand_ins}
    advice = "Next time, give `hand-in` your own student id."
    for id in sorted(filter(manifest.is_placeholder, typed)):
        text = f"the hand-in's id, {id}, is a placeholder"
        if any(each.student == id for parcel in group.claims for each in parcel.hand_ins):
            remedy = f"Find out whose it is, and give the row their id. {FOLDERS}"
            yield flag(text, student=f"{TELL} {advice}", instructor=remedy)
        else:
            yield Note(text, "graded", advice, "You need do nothing: the row has another id.")


def _remarks(group: Group) -> Iterator[Note]:
    if any(who.late for who in group.who.values()):
        yield Note(
            "the LMS marked it late",
            "graded",
            "This score has no late penalty. Your course may apply one.",
            "The score has no late penalty. Apply any in the LMS.",
        )
    brought = [
        parcel
        for parcel, who in group.who.items()
        if group.is_decided and who.source in ("hand_in", "file_name") and who.id != group.id
    ]
    if brought:
        yield Note(
            f"also counted here, as its id or files are this student's: {_described(brought)}",
            "graded",
            f"If it is not yours: {TELL}",
            f"If it is someone else's: {AFRESH}",
        )
    if UNDECODED.search(group.id):
        yield Note(
            "its name is not in UTF-8, so the id has codes in place of some letters",
            "graded",
            "You need do nothing.",
            f"To mend the id, unpack the zip on the computer that made it. {AFRESH}",
        )


def _misread(groups: list[Group]) -> dict[str, list[Note]]:
    """An earlier result has the id that an earlier kit read, which may have joined two people."""
    earlier = {p: group for group in groups for p in group.who if p.who.source == "earlier"}
    paths = {parcel: [file.name for file in parcel.files] for parcel in earlier}
    tops = {parcel: {path.partition("/")[0] for path in paths[parcel]} for parcel in earlier}
    folders = {top for p in earlier for top in tops[p] if file_names.is_folder(top, paths[p])}
    named = lms_names.identify(sorted(set().union(*tops.values())), folders, {})
    holders = _holders(groups if earlier else [])

    def reads_as(top: str, parcel: Parcel) -> str:
        id = parcel.who.id
        if top in named:  # Only a receipt, which was not kept, shows where a username starts.
            is_theirs = named[top].who.source == "blackboard" and f"_{id}_attempt_" in top
            return id if is_theirs else named[top].who.id
        if any(each.student == id for each in parcel.hand_ins):
            return id
        return (file_names.of_folder(top) if top in folders else file_names.of_file(top)) or id

    found = defaultdict(list)
    for parcel, group in earlier.items():
        ids = {reads_as(top, parcel) for top in tops[parcel]}
        typed = min((each.student for each in parcel.hand_ins), default="")
        for path in paths[parcel]:
            if (top := path.partition("/")[0]) not in folders and file_names.of_file(top):
                ids |= holders[path, typed]
        if others := {id for id in ids - {group.id} if id.casefold() not in group.aliases}:
            text = f"an earlier result's files now read as belonging to {listed(others)}"
        elif len(set(map(file_names.original, tops[parcel]))) < len(tops[parcel]) and any(
            file_names.is_copy(top) and top not in named for top in tops[parcel]
        ):
            text = f"possibly two people: an earlier result came from {listed(tops[parcel])}"
        else:
            continue
        remedy = f"{IF_ONE} If not: {AFRESH}"
        found[group.id].append(flag(text, student=TELL, instructor=remedy, withholds=True))
    return found


def _holders(groups: list[Group]) -> dict[tuple[str, str], set[str]]:
    """The rows that have a file, by its path and the id typed in its hand-in."""
    holders = defaultdict(set)
    for group in groups:
        for parcel in group.uploads:
            typed = {each.student for each in parcel.hand_ins} or {""}
            for path in (end for file in parcel.files for end in file_names.endings(file.name)):
                for id in typed:
                    holders[path, id].add(group.id)
    return holders


def _described(parcels: Iterable[Parcel]) -> str:
    """Two hand-ins can have one name, so each is given with its time."""
    made = ((parcel.entry, parcel.made) for parcel in parcels)
    return listed(
        f"{name} (made {time.replace('T', ' ')} UTC)" if time else name for name, time in made
    )
