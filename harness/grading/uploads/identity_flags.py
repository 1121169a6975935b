"""What is in doubt about whose a row is, and how the instructor can settle it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import partial

from harness.grading.notes import Note, flag, listed
from harness.grading.uploads import file_names, manifest
from harness.grading.uploads.files import Upload
from harness.grading.uploads.submissions import CLAIMS, Identity, Submission

UNDECODED = re.compile(r"%[89A-F][0-9A-F]")  # As `files.py` writes a byte that is not UTF-8.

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
class RowFacts:
    """The submissions of one row, and how they came to be there."""

    id: str
    who: Mapping[Submission, Identity]
    claims: Set[Submission]  # Those that are here only for a typed id or a file's name.
    aliases: Set[str]  # Every id that is known to mean the same as this one, in lower case.
    borrowed: Set[str]  # Ids typed in its uploads, which the roster gives to other students.
    sign: str  # What keeps it apart from others with its id, if anything. It then has a tag.
    shares_its_id: bool
    is_in_roster: bool

    @property
    def name(self) -> str:
        """An LMS's newest name comes before one that a stand-in kept."""
        every = self.who.items()
        return max((bool(w.name), not s.is_stand_in, s.time, w.name) for s, w in every)[-1]

    @property
    def is_from_lms(self) -> bool:
        return any(who.is_from_lms for who in self.who.values())

    @property
    def is_decided(self) -> bool:
        return self.is_from_lms or any(who.source == "folder" for who in self.who.values())

    @property
    def uploads(self) -> list[Submission]:
        return [each for each in self.who if not each.is_stand_in]

    @property
    def working_folders(self) -> set[str]:
        return {each.working_folder for s in self.who for each in s.hand_ins} - {""}


def notes(rows: list[RowFacts]) -> dict[str, tuple[Note, ...]]:
    users = defaultdict(set)
    for row in rows:
        for folder in row.working_folders:
            users[folder].add(row.id)
    lent = {id.casefold() for row in rows for id in row.borrowed}
    across = partial(_one_computer, users), partial(_borrowed, lent)
    checks = (_kept_apart, *across, _maybe_two, _typed_ids, _placeholders, _remarks)
    return {row.id: tuple(note for check in checks for note in check(row)) for row in rows}


def several_people(files: Mapping[Submission, list[Upload]]) -> Iterator[Note]:
    """A folder or a zip that was taken for one student's, and may hold several people's work.

    `files` has all of one row's. Those that the grader copied there, to join rows, do not count.
    """
    for submission in (each for each in files if each.who.source in ("folder", *CLAIMS)):
        own = _work(submission).difference(
            *(_work(p) for p in files if p.entry != submission.entry)
        )
        digests = {file.name: file.digest for file in submission.files if file.digest in own}
        for copies in file_names.copies_in(
            file for file in files[submission] if file.name in digests
        ):
            most = 1 if len(set(copies.values()) - {""}) > 1 else MOST_OWN_COPIES
            if len({digests[path] for path in copies}) > most:
                yield flag(
                    f"possibly several people: one notebook comes as {listed(copies)}",
                    student=f"It may hold someone else's work, so no code is shown here. {TELL}",
                    instructor=f"{IF_ONE} If not: {AFRESH}",
                    withholds=True,
                )
                break


def _kept_apart(row: RowFacts) -> Iterator[Note]:
    if not row.shares_its_id or (row.is_decided and not row.sign):
        return
    if not row.sign:
        why = "several rows have this id, and nothing shows which of them these files belong to"
    elif row.sign == ANOTHERS:
        why = "the LMS has this id too, and the roster does not show that they are one student"
    elif row.is_decided:
        why = "the LMS gives this id under another name too, so the two were kept apart"
    else:
        why = "a hand-in with this id may be from another working folder, so they were kept apart"
        if row.working_folders:
            why = why.replace("may be", "came")
    yield flag(
        f"{why}; this row has {_described(row.uploads) or 'an earlier result'}",
        student=f"Someone else may have used your id, or you used two computers. {TELL}",
        instructor=f"To join the rows, or to give each person their own id: {FOLDERS}"
        " To keep the rows as they are, clear the flag with `--reviewed`.",
    )


def _one_computer(users: Mapping[str, set[str]], row: RowFacts) -> Iterator[Note]:
    """Two people who share a computer look just like one who mistyped their id."""
    others = {id for folder in row.working_folders for id in users[folder]} - {row.id}
    if others and not (row.is_decided or row.is_in_roster or row.shares_its_id):
        yield flag(
            f"its working folder also made a hand-in for {listed(others)}",
            student="If you handed in under two ids, tell your instructor which one is right.",
            instructor="If they are different people, clear the flag with `--reviewed`."
            f" To join the rows: {FOLDERS}",
            is_sure=True,
        )


def _borrowed(lent: Set[str], row: RowFacts) -> Iterator[Note]:
    """One student uploaded a hand-in with another's id. So a later one with it may be either's."""
    claimed = {id for each in row.claims for id in each.typed_ids}
    if row.borrowed:
        text = f"its hand-in has the id {listed(row.borrowed)}, which is another student's"
    elif ids := [id for id in claimed if id.casefold() in lent]:
        text = f"another student uploaded a hand-in with this id, {listed(ids)}"
    else:
        return
    remedy = "Ask whose work it is. If it is this student's, clear the flag with `--reviewed`."
    yield flag(text, student=TELL, instructor=f"{remedy} If not: {AFRESH}")


def _maybe_two(row: RowFacts) -> Iterator[Note]:
    """Different work under one id, with no working folder to show that one person made it."""
    work = {s: _work(s) for s in row.uploads}
    is_nameless = file_names.names_nobody(row.id)
    originals = {s: file_names.original(s.entry) for s in work}

    def are_rivals(one: Submission, other: Submission) -> bool:
        if not work[other] or work[one] <= work[other]:
            return False
        is_numbered = file_names.is_copy(one.entry) or file_names.is_copy(other.entry)
        is_namesake = originals[one] == originals[other] and (is_numbered or is_nameless)
        return is_namesake or bool(one.hand_ins and other.hand_ins)

    unsure = [s for s in row.claims if not any(each.working_folder for each in s.hand_ins)]
    rivals = {each for s in unsure for q in work if are_rivals(s, q) for each in (s, q)}
    if rivals:
        yield flag(
            f"possibly two people: nothing shows that one person made {_described(rivals)}",
            student=f"Someone else may have used your id, so no code is shown here. {TELL}",
            instructor=f"{IF_ONE} If not, split the row. {FOLDERS}",
            withholds=True,
        )


def _work(submission: Submission) -> set[str]:
    own = (file for file in submission.files if file.name.rpartition("/")[2] != manifest.NAME)
    return {file.digest for file in own} - {""}


def _typed_ids(row: RowFacts) -> Iterator[Note]:
    """Several people's hand-ins may be in one folder or zip. An LMS knows who uploaded its own."""
    hand_ins = [each for s in row.uploads for each in s.hand_ins]
    ids = {each.student for each in hand_ins if not manifest.is_placeholder(each.student)}
    folders = {each.working_folder for each in hand_ins}
    if len({"" if id in row.aliases else id for id in map(str.casefold, ids)}) > 1:
        is_one = row.is_from_lms or (len(folders) == 1 and all(folders))
        text, withholds = f"the hand-ins carry different ids: {listed(ids)}", not is_one
    elif len(folders - {""}) > 1 and not row.is_decided:
        text, withholds = "possibly two people: one zip holds two working folders' hand-ins", True
    else:
        return
    yield flag(text, student=TELL, instructor=f"{IF_ONE} If not: {AFRESH}", withholds=withholds)


def _placeholders(row: RowFacts) -> Iterator[Note]:
    typed = {id for each in row.uploads for id in each.typed_ids}
    advice = "Next time, give `hand-in` your own student id."
    for id in sorted(filter(manifest.is_placeholder, typed)):
        text = f"the hand-in's id, {id}, is a placeholder"
        if any(id in each.typed_ids for each in row.claims):
            remedy = f"Find out whose it is, and give the row their id. {FOLDERS}"
            yield flag(text, student=f"{TELL} {advice}", instructor=remedy)
        else:
            yield Note(text, "graded", advice, "You need do nothing: the row has another id.")


def _remarks(row: RowFacts) -> Iterator[Note]:
    if any(who.late for who in row.who.values()):
        yield Note(
            "the LMS marked it late",
            "graded",
            "This score has no late penalty. Your course may apply one.",
            "The score has no late penalty. Apply any in the LMS.",
        )
    brought = [
        s
        for s, who in row.who.items()
        if row.is_decided and who.source in CLAIMS and who.id != row.id
    ]
    if brought:
        yield Note(
            f"also counted here, as its id or files are this student's: {_described(brought)}",
            "graded",
            f"If it is not yours: {TELL}",
            f"If it is someone else's: {AFRESH}",
        )
    if UNDECODED.search(row.id):
        yield Note(
            "its name is not in UTF-8, so the id has codes in place of some letters",
            "graded",
            "You need do nothing.",
            f"To mend the id, unpack the zip on the computer that made it. {AFRESH}",
        )


def _described(submissions: Iterable[Submission]) -> str:
    """Two hand-ins can have one name, so each is given with its time."""
    made = ((s.entry, s.made) for s in submissions)
    return listed(
        f"{name} (made {time.replace('T', ' ')} UTC)" if time else name for name, time in made
    )
