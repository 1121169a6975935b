"""Stage 1: split a folder or a zip into submissions, each with the id that it carries.

No file is read as a notebook yet. Which submissions are one person's is decided in assign.py.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from harness.grading.limits import MEGABYTE
from harness.grading.uploads import file_names, lms_names, manifest
from harness.grading.uploads.assign import Lookup, no_roster, person
from harness.grading.uploads.files import Upload, from_file, from_folder, peek, unzipped
from harness.grading.uploads.submissions import Identity, Submission, store

DEEPEST_WRAPPING = 40  # Folders.
ZIP_LEVELS = 10  # A zip counts as this many, since it must be opened.
CROWD = 3  # One student may keep a notebook under two names, but hardly under this many.


class Download(NamedTuple):
    submissions: list[Submission]
    strays: list[str]  # Files that belong to no student.


def read_uploads(source: Path, out: Path, roster: Lookup = no_roster) -> Download:
    """The submissions in `source`. Their files are kept in `out`, which may lie inside it."""
    with ExitStack() as stack:  # It holds open the zips whose files are yet to be kept.
        if source.is_dir():
            name = from_file(source.resolve()).name or "uploads"
            inside = list(from_folder(source, skip=out.resolve()))
            found = _from_folder(file_names.of_folder(name) or name, inside, stack, roster)
        else:
            try:
                found = _from_file(from_file(source), stack, roster)
            except ValueError as error:
                raise ValueError(f"{source} is not a folder, and {error}") from None
        kept = [store(out, each.who, each.name, each.files, each.when) for each in found.entries]
    return Download(kept, found.strays)


@dataclass(frozen=True)
class _Entry:
    """One file, zip or folder of a download, before its files are kept."""

    who: Identity
    name: str
    files: list[Upload]
    when: str = ""


@dataclass
class _Contents:
    """What one folder or zip holds."""

    entries: list[_Entry] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)  # Files that belong to no student.

    @property
    def work(self) -> list[_Entry]:
        """The entries that show a layout. A PDF, or a folder of pictures, could be anywhere."""
        return [
            entry
            for entry in self.entries
            if entry.who.is_from_lms or any(map(file_names.is_work, entry.files))
        ]

    @property
    def owners(self) -> set[str]:
        return {entry.who.id for entry in self.work}

    @property
    def from_lms(self) -> set[str]:
        return {entry.who.id for entry in self.entries if entry.who.is_from_lms}

    @property
    def stated(self) -> set[str]:
        """The ids that an LMS or a manifest gives. A file's or a folder's name is less sure."""
        return self.from_lms | {each.who.id for each in self.work if each.who.source == "hand_in"}

    @property
    def is_one_renamed_set(self) -> bool:
        loose = (entry.files[0] for entry in self.work if entry.who.source == "file_name")
        return len(set(map(file_names.renamed_notebook, loose)) - {""}) == len(self.work)

    @property
    def has_nameless_copies(self) -> bool:
        """A class's nameless notebooks look like one student's, but a browser numbers them."""
        loose = (entry.name for entry in self.entries if entry.who.source == "file_name")
        return any(file_names.is_copy(name) and not file_names.of_file(name) for name in loose)


def _from_folder(name: str, files: list[Upload], stack: ExitStack, roster: Lookup) -> _Contents:
    """A class, unless the grader named one student's own folder."""
    found = _split(files, name, stack, roster, 0)
    if not _is_one_students(found, found.owners, name):
        return found
    own = [replace(file, parts=(name, *file.parts)) for file in files]
    who = Identity(name, "file_name" if file_names.names_nobody(name) else "folder")
    return _Contents([_Entry(who, name, own)])


def _from_file(file: Upload, stack: ExitStack, roster: Lookup) -> _Contents:
    """A class, unless it is one student's upload. That is read as it would be among others."""
    label = file_names.of_file(file.name) or file_names.original(file.name)
    named = lms_names.identify([file.name], (), {}).get(file.name)
    inside = []
    try:
        if file.is_zip or not (file_names.is_notebook(file) or file_names.is_export(file.name)):
            inside = peek(file, stack)
    except ValueError:
        if not (named or file_names.is_personal(file.name)):  # It may have been the whole class.
            raise
    if inside and not _typed_id(inside, deepest=1):
        found = _split(inside, label, stack, roster, 0)
        # A student who zips a folder has often called it `workshop`, or the like.
        people = file_names.people(found.owners)
        owners = {id if id in people else label for id in found.owners}
        if len(found.stated) > 1 or not (named or _is_one_students(found, owners, label)):
            return found
    if named:
        return _Contents([_named(file.name, [file], named)])
    return _Contents([_Entry(_claimed(_typed_id(inside, deepest=2), label), file.name, [file])])


def _is_one_students(found: _Contents, owners: set[str], label: str) -> bool:
    """Whether all the work carries the name of what holds it, or no name."""
    return (
        owners == {label} and not found.has_nameless_copies and not file_names.is_collection(label)
    )


def _claimed(typed: str, label: str) -> Identity:
    """The id typed at hand-in comes before a file's name, unless it is only a placeholder."""
    if typed and (file_names.names_nobody(label) or not manifest.is_placeholder(typed)):
        return Identity(typed, "hand_in")
    return Identity(label, "file_name")


def _split(
    files: list[Upload], container: str, stack: ExitStack, roster: Lookup, depth: int
) -> _Contents:
    """Decide whose each file is, in one folder or zip that is named `container`.

    Each file, folder or zip at the top level is one entry. The first rule that fits decides:

    1. Gradescope's export lists it, or an LMS named it, so we have the student's id.
    2. It cannot be work, such as notes.txt, so it is a stray. A student's module is not.
    3. It only wraps a class, such as an LMS's zip in a folder. We split its contents in the same
       way, at most DEEPEST_WRAPPING levels down, and keep its zip open on `stack`.
    4. It is a hand-in, packed or unpacked, so its manifest gives the id.
    5. Its own name is the id. If that names nobody, as `work` does, the entry belongs to the
       owner of the container.
    """
    tops: dict[str, list[Upload]] = defaultdict(list)
    for file in files:
        tops[file.parts[0]].append(file)
    found = _Contents(strays=[file.name for file in tops.pop("..", [])])
    found.entries += _from_gradescope(tops)
    folders = {top for top, own in tops.items() if len(own[0].parts) > 1}
    work = {top for top, own in tops.items() if any(map(file_names.is_work, own))}
    named = lms_names.identify(tops, folders, lms_names.read_receipts(files))
    found.entries += _from_lms(tops, named)

    has_students = bool(found.entries)
    unlisted = (top for top in work - named.keys() if not person(roster, top))
    crowds = _crowds({top: tops[top] for top in unlisted}, has_students)
    loose, nameless = [], []
    for top, own in tops.items():
        if top in named:
            continue
        if not (top in folders or top in work or file_names.is_export(top)):
            loose += own
            continue
        label = file_names.of_folder(top) if top in folders else file_names.of_file(top)
        with ExitStack() as opened:
            inside = _inside(own, opened)
            typed = _typed_id(inside, deepest=1 if top in folders else 2)
            if inside and not typed and depth < DEEPEST_WRAPPING:
                deeper = depth + (1 if top in folders else ZIP_LEVELS)
                within = _split(inside, label or container, opened, roster, deeper)
                alone = not has_students and work <= {top}
                is_a_class = _is_a_class(within, label or container, roster, alone=alone)
                if is_a_class or top in crowds:
                    stack.enter_context(opened.pop_all())
                    namesakes = set() if is_a_class else crowds[top]
                    found.entries += (_apart(each, label, namesakes) for each in within.entries)
                    found.strays += within.strays
                    continue
        # A folder's name is the grader's choice, unless it is ours or an unpacked hand-in's.
        if top in folders and label == top:
            found.entries.append(_Entry(Identity(label, "folder"), top, own))
        elif typed or label:
            found.entries.append(_Entry(_claimed(typed, label), top, own))
        else:
            nameless.append(_Entry(Identity(container, "file_name"), top, own))

    if nameless and (typed := _typed_id(loose, deepest=1)):  # A hand-in was unpacked right here.
        ours = [file for file in loose if file.name == manifest.NAME or file.name.endswith(".py")]
        own = [file for entry in nameless for file in entry.files] + ours
        found.entries.append(_Entry(Identity(typed, "hand_in"), container, own))
        nameless, loose = [], [file for file in loose if file not in ours]
    _share_modules(loose, found, nameless)
    return found


def _from_gradescope(tops: dict[str, list[Upload]]) -> list[_Entry]:
    """The submissions that an export lists. They are taken out of `tops`."""
    if lms_names.GRADESCOPE_LIST not in tops:
        return []
    listed = lms_names.gradescope_submitters(tops.pop(lms_names.GRADESCOPE_LIST)[0])
    entries = [_Entry(who, top, tops[top], when) for top, who, when in listed if top in tops]
    for entry in entries:
        tops.pop(entry.name, None)
    return entries


def _from_lms(tops: dict[str, list[Upload]], named: dict[str, lms_names.Named]) -> Iterator[_Entry]:
    """A receipt is no part of the work. With no file beside it, it still shows an attempt."""
    attempts = {(each.who.id, each.when) for each in named.values() if not each.is_receipt}
    for top, own in tops.items():
        if (each := named.get(top)) and not each.is_receipt:
            yield _named(top, own, each)
        elif each and (each.who.id, each.when) not in attempts:
            yield _named(top, [], each)


def _named(top: str, own: list[Upload], named: lms_names.Named) -> _Entry:
    files = [replace(f, uploaded_as=named.uploaded_as) if f.name == top else f for f in own]
    return _Entry(named.who, top, files, named.when)


def _share_modules(loose: list[Upload], found: _Contents, nameless: list[_Entry]) -> None:
    """Give each loose .py file to the student that it names, or else to the nameless notebooks."""
    owners = sorted({each.who for each in found.entries}, key=lambda who: (-len(who.id), who))
    found.entries += nameless
    for file in loose:
        claims = ((who, file_names.module_of(file.name, who.id)) for who in owners)
        if not file.name.endswith(".py"):
            found.strays.append(file.name)
        elif claim := next((each for each in claims if each[1]), None):
            own = [replace(file, uploaded_as=claim[1])]
            found.entries.append(_Entry(Identity(claim[0].id, "file_name"), file.name, own))
        elif nameless:
            found.entries.append(_Entry(nameless[0].who, file.name, [file]))
        else:
            found.strays.append(file.name)


def _inside(own: list[Upload], stack: ExitStack) -> list[Upload]:
    if len(own[0].parts) > 1:
        return [replace(file, parts=file.parts[1:]) for file in own if len(file.parts) > 1]
    with suppress(ValueError):  # The student is told later, when the zip is graded.
        return peek(own[0], stack) if own[0].is_zip else []
    return []


def _typed_id(files: list[Upload], *, deepest: int) -> str:
    """The id in the one manifest, if it is at most `deepest` levels down, with all the work."""
    manifests = [file for file in files if file.parts[-1] == manifest.NAME]
    if len(manifests) == 1 and len(manifests[0].parts) <= deepest:
        folder = manifests[0].parts[:-1]
        outside = (file for file in files if file.parts[: len(folder)] != folder)
        with suppress(ValueError):
            if not any(map(file_names.is_work, outside)):
                return manifest.read(manifests[0].read(MEGABYTE))
    return ""


def _crowds(work: dict[str, list[Upload]], has_students: bool) -> dict[str, set[str]]:
    """The folders and zips that hold several people, each with the names that another uses too.

    Each has one notebook under CROWD names, or all of them have one under two. A name that another
    uses too may be `laptop`, and is not counted. One with a notebook under no name, or under its
    own name, may be a student's: it stays whole, and identity_flags.py flags it if it may not be.
    """
    names = {}
    for top, own in work.items():
        with ExitStack() as opened:
            copies = file_names.copies_in(unzipped(_inside(own, opened)))
        each = [set(paths.values()) for paths in copies]
        is_own = any(file_names.could_be_part_of(name, top) for name in set().union(*each))
        names[top] = max(each, key=len) if each and not is_own else set()
    uses = Counter(name for each in names.values() for name in each)
    shared = {name for name, count in uses.items() if count > 1}
    counts = {top: len(each - shared) for top, each in names.items()}
    are_all = not has_students and len(counts) > 1 and min(counts.values()) > 1
    return {top: shared for top, count in counts.items() if are_all or count >= CROWD}


def _apart(entry: _Entry, group: str, namesakes: set[str]) -> _Entry:
    """Two groups may each have an `alex`, so the group's name becomes part of that id."""
    if entry.who.source in ("folder", "file_name") and entry.who.id in namesakes:
        return replace(entry, who=replace(entry.who, id=f"{group}/{entry.who.id}"))
    return entry


def _is_a_class(within: _Contents, label: str, roster: Lookup, *, alone: bool) -> bool:
    """Whether an entry only wraps people's uploads, and is not itself one student's.

    Its name can say so, as `submissions` does, and so can the roster. Otherwise, if it has
    siblings, only an LMS's download does. If it has none, it does unless it is named after a
    student inside it, or holds what one student might: folders such as `v1` and `v2`, or one set
    of renamed notebooks.
    """
    ids, from_lms = within.owners, within.from_lms
    people = file_names.people(ids - {label})
    if file_names.is_collection(label):
        return bool(people) or within.has_nameless_copies
    is_listed = bool(person(roster, label))
    if not is_listed and len({person(roster, id) for id in ids} - {frozenset()}) > 1:
        return True
    if is_listed or not alone:
        return len(from_lms) > 1 and from_lms == ids
    if label.casefold() in {each.casefold() for each in ids}:
        all_named = not any(
            file_names.names_nobody(file_names.of_file(each.name)) for each in within.work
        )
        others = (within.stated | (people if all_named else set())) - {label}
        return len(from_lms) > 1 or len(others) > 1
    return bool(from_lms) or (len(people) > 1 and not within.is_one_renamed_set)
