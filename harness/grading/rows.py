"""The class as it stands after this upload: each student's row, and what it was before."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from harness.grading import upgrade
from harness.grading.notes import Note, first_few, listed
from harness.grading.records import results_folder
from harness.grading.scoring import store
from harness.grading.scoring.attempts import attempts, best_result, nothing_attempted
from harness.grading.scoring.copies import Work, digest_of
from harness.grading.scoring.results import NotebookResult, StudentResult
from harness.grading.scoring.scorer import Scorer
from harness.grading.uploads import assign, identity_flags
from harness.grading.uploads.aliases import Lookup
from harness.grading.uploads.assign import Student
from harness.grading.uploads.download import Entry
from harness.grading.uploads.files import Upload
from harness.grading.uploads.submissions import Parcel
from harness.notebook.outline import GRADED, VERSION, Notebook, graded, versions


@dataclass(frozen=True)
class Saved:
    """The part of a student's record that is needed before grading."""

    id: str
    folder: str
    parcels: frozenset[Parcel]
    fingerprint: str


@dataclass(frozen=True)
class Row:
    student: Student
    folder: str  # In the gradebook, where manual marks are. It stays when the id changes.
    saved: Saved | None

    def fingerprint(self, scorer: Scorer) -> str:
        return digest_of(repr((scorer.basis, self.student)).encode("utf-8"))

    def is_up_to_date(self, scorer: Scorer) -> bool:
        return bool(self.saved and self.saved.fingerprint == self.fingerprint(scorer))

    @property
    def gives_up_a_parcel(self) -> bool:
        return bool(self.saved and self.saved.parcels.difference(self.student.parcels))


def saved(out: Path) -> list[Saved]:
    return [
        Saved(
            each.id,
            each.folder,
            frozenset(each.parcels or [upgrade.as_parcel(each, out)]),
            each.fingerprint,
        )
        for each in results_folder.saved(out)
    ]


def rows(before: list[Saved], entries: Iterable[Entry], out: Path, roster: Lookup) -> list[Row]:
    """Keep the new files, and share all parcels among students.

    A record goes on with a student who has one of its parcels: the one with its id, if any.
    """
    parcels = {store.keep(entry, out) for entry in entries}
    students = assign.students(parcels.union(*(each.parcels for each in before)), roster)
    owner = {parcel: student.id for student in students for parcel in student.parcels}
    pairs = {(owner[parcel], each) for each in before for parcel in each.parcels}
    inherited: dict[str, Saved] = {}
    free = {each.folder for each in before}
    for id, record in sorted(pairs, key=lambda p: (p[0] != p[1].id, p[0], p[1].folder)):
        if id not in inherited and record.folder in free:
            inherited[id] = record
            free.remove(record.folder)
    new = [each.id for each in students if each.id not in inherited]
    folders = results_folder.name_folders(new, [each.folder for each in before], out)
    folders |= {id: record.folder for id, record in inherited.items()}
    return [Row(each, folders[each.id], inherited.get(each.id)) for each in students]


def heir(record: Saved, class_rows: Iterable[Row]) -> Row | None:
    """The row that now has all of a record's parcels, if there is one."""
    return next((row for row in class_rows if record.parcels <= {*row.student.parcels}), None)


def newest_version(class_rows: Iterable[Row], out: Path) -> str:
    seen = set()
    for row in class_rows:
        copies = _work(_files(row.student, out)).copies
        seen |= {copy.notebook.course for each in GRADED for copy in copies.get(each, ())}
        if VERSION in seen:
            break
    return next((each for each in versions() if each in seen), VERSION)


def grade_row(row: Row, out: Path, scorer: Scorer, main: str) -> StudentResult:
    student, files = row.student, _files(row.student, out)
    work = _work(files)
    earlier = results_folder.load(out, row.folder) if row.saved else None
    before = {result.stem: result for result in earlier.notebooks} if earlier else {}
    carried = sorted({pair for parcel in student.parcels for pair in parcel.carried})
    results = [best_result(each, work, scorer, before.get(each.stem)) for each in GRADED]
    results = [_with_carried(*each, work, carried) for each in zip(GRADED, results, strict=True)]
    usual = statistics.mode([each.course for each in results if each.tasks] or [main])
    results = [r if r.tasks else _blank(r, before.get(r.stem), usual) for r in results]

    problems = first_few(work.problems)
    if all(each.has_full_marks for each in results):  # No other file could earn more.
        problems = [Note(note.text) for note in problems]
    notes = [*student.notes, *identity_flags.a_class(files), *problems, *nothing_attempted(results)]
    unread = [name for name in work.others if not name.endswith(".py")]  # Those are imported.
    if unread and work.copies and not all(each in work.copies for each in GRADED):
        others = listed(unread, rest_in="the upload")
        notes.append(Note(f"not a workshop notebook or a zip: {others}", "graded"))
    notes += _unsaid([note for stem, note in carried if not stem], notes)
    typed = {each.student for parcel in student.parcels for each in parcel.hand_ins}
    settled = all(each.fingerprint for result in results for each in result.attempts)
    return StudentResult(
        *(student.id, student.name, row.folder, listed(typed), results, notes),
        parcels=list(student.parcels),
        reviewed=earlier.reviewed if earlier else [],
        fingerprint=row.fingerprint(scorer) if settled else "",
    )


def _files(student: Student, out: Path) -> dict[Parcel, list[Upload]]:
    return {parcel: store.uploads(parcel, out) for parcel in student.parcels}


def _work(files: dict[Parcel, list[Upload]]) -> Work:
    work = Work()
    for parcel, own in files.items():
        stand_in = parcel.who.source == "earlier"
        work.add(own, when=parcel.when, stand_in=stand_in)
    return work


def _with_carried(
    notebook: Notebook, result: NotebookResult, work: Work, carried: list[tuple[str, Note]]
) -> NotebookResult:
    """While a stand-in counts, so do the notes on the file that it stands for."""
    notes = [note for stem, note in carried if stem == notebook.stem]
    if notes and (not result.file or attempts(notebook, work)[result.attempt].copy.stand_in):
        return replace(result, remarks=[*result.remarks, *_unsaid(notes, result.all_notes)])
    return result


def _unsaid(notes: list[Note], said: list[Note]) -> list[Note]:
    return [note for note in notes if note.text not in [each.text for each in said]]


def _blank(result: NotebookResult, earlier: NotebookResult | None, usual: str) -> NotebookResult:
    """A notebook that could not be graded is a blank in the student's usual version.

    If the points allow, it stays where it was, since someone may have marked it by hand there.
    """

    def totals(version: str) -> list[int]:
        return [each.points for each in graded(version)]

    stays = earlier and totals(earlier.course) == totals(usual)
    return replace(result, course=earlier.course if earlier and stays else usual)
