"""Bring a results folder that an older kit wrote up to date. Only this file knows older formats.

Record format 1 names no version of the course. Formats 1 and 2 kept no uploads. Format 4 added
fields, and format 5 renamed some.

A result that was kept without its uploads still has the student's cells. We make notebooks of
them, and these become a *stand-in*: a submission that is graded like any other.
"""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from harness.grading.notes import Note, flag, listed
from harness.grading.publish.lms import history
from harness.grading.publish.lms.roster import recognise
from harness.grading.publish.lms.sheet import number
from harness.grading.records import results_folder
from harness.grading.records.results_folder import RECORD_FORMAT, read_json, write_json
from harness.grading.scoring.results import NotebookResult, StudentResult
from harness.grading.settings import EXPORT
from harness.grading.uploads import file_names, lms_names
from harness.grading.uploads.assign import Student
from harness.grading.uploads.identity_flags import AFRESH, IF_ONE, TELL
from harness.grading.uploads.manifest import HandIn
from harness.grading.uploads.submissions import (
    STAND_IN,
    Identity,
    StoredFile,
    Submission,
    store_file,
)
from harness.notebook.ipynb import Json, dumped, new_cell, read_cell, with_text
from harness.notebook.outline import FIRST, read_ours, versions

RENAMED = {
    "parcels": "submissions",
    "carried": "notes",
    "remarks": "file_notes",
    "official": "reference_id",
}
UNUSABLE = re.compile(r"(.+?) was not used: (.+)", re.DOTALL)
OUTDATED = ("not handed in", "this upload has no usable copy")


def upgrade(out: Path) -> None:
    if not out.is_dir():
        return
    with results_folder.opened(out):
        if (out / results_folder.GRADEBOOK).exists():
            results_folder.main_version(out, lambda: FIRST)  # The first release did not say.
        for path in results_folder.records(out):
            if not path.read_bytes().startswith(b'{"version": %d,' % RECORD_FORMAT):
                _upgrade_record(path, out)
        if (out / EXPORT).is_file() and not (out / history.MARKS).exists():
            _history_from_the_filled_sheet(out).save(out)


def _upgrade_record(path: Path, out: Path) -> None:
    remedy = results_folder.IF_A_RECORD_IS_DAMAGED
    student = read_json(path, _student, RECORD_FORMAT, if_damaged=remedy)
    courses = (course for each in student.notebooks for course in (each.updated_to, each.course))
    results_folder.require_known(path, filter(None, courses))
    if not student.submissions:
        # The gradebook has their name without its accents and apostrophes. With none in the
        # record, the stand-in's name is a new one, and is entered there.
        student = replace(student, name="", submissions=[_stand_in(student, out)])
    write_json(path, asdict(student), RECORD_FORMAT)


def _student(fields: Json) -> StudentResult:
    fields = {"submissions": []} | _renamed(fields)
    submissions = list(map(_renamed, fields["submissions"]))
    for who in (each["who"] for each in submissions if each["who"]["source"] == "earlier"):
        who["source"] = STAND_IN
    notebooks = list(map(_notebook, fields["notebooks"]))
    return StudentResult.from_json(fields | {"submissions": submissions, "notebooks": notebooks})


def _notebook(fields: Json) -> Json:
    fields = asdict(NotebookResult(fields["stem"], course=FIRST)) | _renamed(fields)
    fields["code_notes"] += fields.pop("notes", [])
    fields["cells"] = list(map(_renamed, fields["cells"]))
    return fields | {"others": list(map(_notebook, fields["others"]))}


def _renamed(fields: Json) -> Json:
    return {RENAMED.get(name, name): value for name, value in fields.items()}


def _stand_in(student: StudentResult, out: Path) -> Submission:
    graded = (each for each in student.notebooks if each.tasks)
    files = [store_file(out, each.file, _notebook_again(each)) for each in graded]
    notes = [("", note) for note in student.notes]
    for result in student.notebooks:
        # What was mended no longer shows in the cells. What went wrong in a run is found afresh.
        mended = [note for note in result.code_notes if note.status == "repaired"]
        notes += [(result.stem, note) for note in (*result.file_notes, *mended)]
    kept: list[tuple[str, Note]] = []
    for stem, note in notes:
        if unusable := UNUSABLE.fullmatch(note.text):
            files.append(StoredFile(unusable[1], refused=unusable[2]))
        elif not note.text.startswith(OUTDATED):
            kept.append((stem, note))
    hand_ins = (HandIn(student.hand_in_id),) if student.hand_in_id else ()
    who = Identity(student.id, STAND_IN, student.name)
    return Submission(who, student.id, "", hand_ins, tuple(sorted(files)), tuple(kept))


def _notebook_again(result: NotebookResult) -> bytes:
    """Our notebook, with the cells that the student wrote."""
    ours = read_ours(versions()[result.updated_to or result.course][result.stem], "notebooks")
    released, cells = {cell.id: cell.raw for cell in ours.cells}, []
    for at, shown in enumerate(result.cells):
        kind = "code" if shown.kind == "code" else "markdown"
        cell = released.get(shown.reference_id) or new_cell(kind, f"added-{at}", "")
        cells.append(with_text(cell, shown.source) if shown.source else cell)
    updated = {"updated_from": [result.course]} if result.updated_to else {}
    metadata = {"half_sentence": ours.metadata["half_sentence"] | updated}
    return dumped(ours.with_cells(map(read_cell, cells), metadata))


def _history_from_the_filled_sheet(out: Path) -> history.History:
    """Our marks are the cells in which the filled sheet differs from the export."""

    def cells(path: Path) -> set[tuple[str, str, str]]:
        system, _, export = recognise(path.read_bytes())
        return {
            (system.place(column), row.key, row.line.cell(column.index))
            for column in export.columns
            for row in export.rows
        }

    found = history.History()
    for path in history.ours(out / history.FOLDER):
        with suppress(ValueError):  # The zip is no sheet.
            for place, key, cell in cells(path) - cells(out / EXPORT):
                if (value := number(cell)) is not None:
                    found.written.setdefault(place, {})[key] = [value]
    return found


def withhold_misread(students: list[Student]) -> list[Student]:
    """A stand-in has the id that an older kit read, which may have joined two people's work.

    Any later upload can show that, so this is asked after stage 2 of every run.
    """
    owners = {each: s for s in students for each in s.submissions if each.is_stand_in}
    if not owners:
        return students
    paths = {each: [file.name for file in each.files] for each in owners}
    tops = {each: {path.partition("/")[0] for path in paths[each]} for each in owners}
    folders = {top for s in owners for top in tops[s] if file_names.is_folder(top, paths[s])}
    named = lms_names.identify(sorted(set().union(*tops.values())), folders, {})
    holders = _holders(students)

    def reads_as(top: str, stand_in: Submission) -> str:
        id = stand_in.who.id
        if top in named:  # Only a receipt, which was not kept, shows where a username starts.
            is_theirs = named[top].who.source == "blackboard" and f"_{id}_attempt_" in top
            return id if is_theirs else named[top].who.id
        if id in stand_in.typed_ids:
            return id
        return (file_names.of_folder(top) if top in folders else file_names.of_file(top)) or id

    flags, remedy = defaultdict(list), f"{IF_ONE} If not: {AFRESH}"
    for stand_in, student in owners.items():
        own = tops[stand_in]
        ids = {reads_as(top, stand_in) for top in own}
        for path in paths[stand_in]:
            if (top := path.partition("/")[0]) not in folders and file_names.of_file(top):
                ids |= holders[path, min(stand_in.typed_ids, default="")]
        if others := {id for id in ids - {student.id} if id.casefold() not in student.aliases}:
            text = f"an earlier result's files now read as belonging to {listed(others)}"
        elif len(set(map(file_names.original, own))) < len(own) and any(
            file_names.is_copy(top) and top not in named for top in own
        ):
            text = f"possibly two people: an earlier result came from {listed(own)}"
        else:
            continue
        flags[student.id].append(flag(text, student=TELL, instructor=remedy, withholds=True))
    return [replace(each, notes=(*flags[each.id], *each.notes)) for each in students]


def _holders(students: list[Student]) -> dict[tuple[str, str], set[str]]:
    """The students who have uploaded a file, by its path and the id typed in its hand-in."""
    holders = defaultdict(set)
    for student in students:
        for upload in (each for each in student.submissions if not each.is_stand_in):
            for path in (end for file in upload.files for end in file_names.endings(file.name)):
                for typed in upload.typed_ids or {""}:
                    holders[path, typed].add(student.id)
    return holders
