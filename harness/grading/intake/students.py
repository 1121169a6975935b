"""Split a folder or a zip into students. No file is read as a notebook yet."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from harness.grading.intake import lms, manifest, uploads
from harness.grading.intake.uploads import Upload
from harness.grading.limits import MEGABYTE
from harness.grading.notes import Note
from harness.grading.parcels import Who
from harness.lessons.outline import NOTEBOOKS

COPY_MARK = re.compile(r"( ?\(\d+\)|[ -]+copy ?\d*)+$", re.IGNORECASE)
OUR_NAMES = re.compile("|".join(rf"{notebook.stem}(-\d+$)?" for notebook in NOTEBOOKS), re.I)
OUR_FOLDERS = {"work", "extras", "notebooks", "solutions"}
WORK_SUFFIXES = (".ipynb", ".zip", ".rar", ".7z", ".tar", ".tgz", ".gz")
DEEPEST_WRAPPING = 4


@dataclass
class Submission:
    who: Who
    files: list[Upload] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class Entry:
    """One file, zip or folder of a download. It is kept as a `Parcel`."""

    who: Who
    name: str
    files: list[Upload]
    when: str = ""


@dataclass
class Intake:
    students: dict[str, Submission] = field(default_factory=dict)
    strays: list[str] = field(default_factory=list)  # Files that belong to no student.
    by_lms: bool = False

    @property
    def entries(self) -> list[Entry]:
        return [
            Entry(each.who, top, [file for file in each.files if file.parts[0] == top])
            for each in self.students.values()
            for top in dict.fromkeys(file.parts[0] for file in each.files)
        ]

    def give(self, who: Who, files: list[Upload], *notes: Note) -> None:
        submission = self.students.setdefault(who.id, Submission(who))
        submission.who = replace(who, late=who.late or submission.who.late)
        submission.files += files
        submission.notes += notes


@contextmanager
def intake(source: Path, *, skip: Path | None = None) -> Iterator[Intake]:
    """The students in `source`, whose files can be read until the block ends."""
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    with ExitStack() as stack:
        if source.is_dir():
            files = list(uploads.from_folder(source, skip=skip))
        else:
            files = [uploads.from_file(source)]
            try:
                inside = uploads.peek(files[0], stack) if source.suffix != ".ipynb" else files
            except ValueError as error:
                raise ValueError(f"{source} is not a folder, and {error}") from None
            files = files if _hand_in_id(inside, deepest=1) else inside
        yield _split(files, source.resolve().name.removesuffix(".zip"), stack, 0)


def _split(files: list[Upload], container: str, stack: ExitStack, depth: int) -> Intake:
    """Decide whose each file is, in one folder or zip that is named `container`.

    Files are grouped into entries: each file, folder or zip at the top level is one entry.
    The first rule that fits an entry decides:

    1. An LMS named it, so its name holds the student's id.
    2. It cannot be work, such as notes.txt, so it is a stray.
    3. It only wraps a class, such as an LMS's zip in a folder. We split its contents in the same
       way, at most DEEPEST_WRAPPING levels down, and keep its zip open on `stack`.
    4. It is a hand-in, packed or unpacked, so its manifest gives the id.
    5. Its own name is the id. If that names nobody, as `work` does, the entry belongs to the
       owner of the container.
    """
    found, named = Intake(), lms.identify(files)
    entries: dict[str, list[Upload]] = defaultdict(list)
    for file in files:
        if file.parts[0] in named:
            found.give(named[file.parts[0]], [file])
        elif file.parts[0] == ".." or not _may_be_work(file):
            found.strays.append(file.name)
        else:
            entries[file.parts[0]].append(file)
    found.by_lms = bool(named) and not entries

    alone = len(entries) == 1 and not named
    claims: dict[str, dict[str, list[Upload]]] = defaultdict(lambda: defaultdict(list))
    for top, own in entries.items():
        label = _label(top, own[0])
        with ExitStack() as opened:
            inside = _inside(own, opened)
            claimed = _hand_in_id(inside, deepest=2 if len(own[0].parts) == 1 else 1)
            if inside and not claimed and depth < DEEPEST_WRAPPING:
                within = _split(inside, label, opened, depth + 1)
                if _is_a_class(within, label, alone=alone):
                    stack.enter_context(opened.pop_all())
                    found.by_lms = alone and within.by_lms
                    found.strays += within.strays
                    for student in within.students.values():
                        found.give(student.who, student.files, *student.notes)
                    continue
        # A folder's name is the grader's choice, unless it is only an unpacked hand-in.
        if claimed and (len(own[0].parts) == 1 or top.startswith(manifest.ZIP_PREFIX)):
            # Two people can both hand in as YOUR_ID, so "(1)" does not mean a second attempt.
            apart = manifest.is_placeholder(claimed)
            claims[claimed][top.removesuffix(".zip") if apart else label] += own
        else:
            found.give(Who(label or _hand_in_id(files, deepest=1) or container, "folder"), own)
    _assign_hand_ins(claims, found)
    return found


def _may_be_work(file: Upload) -> bool:
    name = file.parts[0].lower()
    return len(file.parts) > 1 or name.endswith(WORK_SUFFIXES) or ".ipynb" in name


def _label(top: str, first: Upload) -> str:
    """The student's name in an entry's name. `work` and `02_build_the_gate (1)` hold none."""
    if len(first.parts) > 1 and not top.startswith(manifest.ZIP_PREFIX):
        return "" if top in OUR_FOLDERS else top
    if len(first.parts) == 1:
        top = top.partition(".ipynb")[0] if ".ipynb" in top else PurePosixPath(top).stem
    label = OUR_NAMES.sub("", COPY_MARK.sub("", top).removeprefix(manifest.ZIP_PREFIX))
    return label if label == top else COPY_MARK.sub("", label.strip(" _-."))


def _inside(own: list[Upload], stack: ExitStack) -> list[Upload]:
    if len(own[0].parts) > 1:
        return [replace(file, parts=file.parts[1:]) for file in own if len(file.parts) > 1]
    with suppress(ValueError):  # The student is told later, when the zip is graded.
        return uploads.peek(own[0], stack) if own[0].is_zip else []
    return []


def _hand_in_id(files: list[Upload], *, deepest: int) -> str:
    """The id in the manifest, if there is just one, at most `deepest` levels down."""
    manifests = [file for file in files if file.parts[-1] == manifest.NAME]
    if len(manifests) == 1 and len(manifests[0].parts) <= deepest:
        with suppress(ValueError):
            return manifest.read(manifests[0].read(MEGABYTE))
    return ""


def _is_a_class(within: Intake, label: str, *, alone: bool) -> bool:
    """Whether an entry holds a whole class. If it has siblings, only an LMS's download does."""
    if alone:
        return within.by_lms or (len(within.students) > 1 and label not in within.students)
    return within.by_lms and len(within.students) > 1


def _assign_hand_ins(claims: dict[str, dict[str, list[Upload]]], found: Intake) -> None:
    """Use the id in each manifest. Hand-ins with one id but different file names stay apart."""
    for claimed, by_label in claims.items():
        for label, files in by_label.items():
            if len(by_label) == 1:
                found.give(Who(claimed, "hand_in"), files)
                continue
            text = f"{len(by_label)} hand-ins with different names all carry the id {claimed}"
            found.give(Who(label or claimed, "hand_in"), files, Note(text, "needs_review"))
