"""One student's result. Of their attempts at each notebook, the one that scores most counts.

The result depends on the set of their files alone. An earlier result only saves running an attempt
again, and shows which marks a corrected check has lowered.
"""

import itertools
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from harness.grading import limits
from harness.grading.notes import Note, first_few, flag, listed
from harness.grading.scoring.attempts import NotebookAttempt, attempts
from harness.grading.scoring.copies import Copy, StudentFiles
from harness.grading.scoring.results import NotebookResult, StudentResult, TaskResult
from harness.grading.scoring.scorer import Scorer
from harness.grading.uploads.assign import Student
from harness.grading.uploads.identity_flags import several_people
from harness.notebook.outline import GRADED, VERSION, Notebook, graded, versions
from harness.system.text import digest


def score_student(
    student: Student,
    out: Path,
    scorer: Scorer,
    earlier: StudentResult | None = None,
    main_version: str = VERSION,
) -> StudentResult:
    """`earlier` is their last result. Someone with no notebook at all is on `main_version`."""
    work = _files_of(student, out)
    before = {result.stem: result for result in earlier.notebooks} if earlier else {}
    results = [best_result(each, work, scorer, before.get(each.stem)) for each in GRADED]
    usual = statistics.mode([each.course for each in results if each.tasks] or [main_version])
    results = [r if r.tasks else _blank(r, before.get(r.stem), usual) for r in results]

    uploads = {each: each.uploads(out) for each in student.submissions}
    notes = [*student.notes, *several_people(uploads), *_on_all_files(work, results)]
    is_settled = all(each.fingerprint for result in results for each in result.attempts)
    return StudentResult(
        student.id,
        student.name,
        student.folder,
        hand_in_id=listed({id for each in student.submissions for id in each.typed_ids}),
        notebooks=[_with_given_notes(each, student) for each in results],
        notes=notes + _given_notes(student, "", said=notes),
        submissions=list(student.submissions),
        reviewed=earlier.reviewed if earlier else [],
        fingerprint=fingerprint(student, scorer) if is_settled else "",
    )


def fingerprint(student: Student, scorer: Scorer) -> str:
    """A result that has this fingerprint is up to date."""
    return digest(repr((scorer.environment_hash, student)), 24)


def newest_version(students: Iterable[Student], out: Path) -> str:
    """Of the course, among these students' notebooks."""
    seen = set()
    for student in students:
        copies = _files_of(student, out).copies
        seen |= {copy.notebook.course for each in GRADED for copy in copies.get(each, ())}
        if VERSION in seen:
            break
    return next((each for each in versions() if each in seen), VERSION)


def best_result(
    notebook: Notebook, work: StudentFiles, scorer: Scorer, earlier: NotebookResult | None = None
) -> NotebookResult:
    """The notebook's result. Of attempts with different code, the one that scores most counts."""
    different = attempts(notebook, work)
    if not different:
        return NotebookResult(notebook.stem, file_notes=work.why_missing(notebook))
    before = {each.attempt: each for each in earlier.attempts} if earlier else {}
    results = [
        _result(key, attempt, scorer, before.get(key) or before.get(""))
        for key, attempt in itertools.islice(different.items(), limits.COPIES)
    ]

    def merit(result: NotebookResult) -> tuple[object, ...]:
        attempted = sum(task.state != "not_attempted" for task in result.tasks)
        is_backup = different[result.attempt].is_backup
        return bool(result.tasks), result.standing, not is_backup, attempted

    best = max(results, key=merit)
    others = [each for each in results if each is not best]
    file_notes = first_few({*work.unusable.get(notebook, ()), *_doubts(best, others)})
    if best.has_full_marks:  # No other copy could earn more.
        file_notes = [Note(note.text) for note in file_notes]
    if len(different) > limits.COPIES:
        file_notes.append(_too_many())
    if any(not different[each.attempt].is_backup for each in others):
        file_notes.append(_several(results))
    elif not different[best.attempt].copy.has_its_name:
        file_notes.append(Note(f"recognised in {best.file}"))
    return replace(best, file_notes=file_notes, others=others)


def nothing_attempted(results: Iterable[NotebookResult]) -> list[Note]:
    """The flag for a whole hand-in in which no task was attempted, or no flag."""
    if {task.state for result in results for task in result.tasks} != {"not_attempted"}:
        return []
    note = flag(
        "no task was attempted in any notebook, so these may be from the wrong folder",
        student="If you did the work, save each notebook. Then run `hand-in` with the name of the"
        " folder that holds your work, and upload the zip that it makes.",
        instructor="Ask the student whether these are the notebooks that they worked in. If they"
        " are, clear the flag, and the 0 stands.",
    )
    return [note]


def _files_of(student: Student, out: Path) -> StudentFiles:
    work = StudentFiles()
    for each in student.submissions:
        work.add(each.uploads(out), when=each.when, stand_in=each.is_stand_in)
    return work


def _blank(result: NotebookResult, earlier: NotebookResult | None, usual: str) -> NotebookResult:
    """A notebook that could not be graded is a blank in the student's usual version.

    If the points allow, it stays where it was, since someone may have marked it by hand there.
    """

    def totals(version: str) -> list[int]:
        return [each.points for each in graded(version)]

    stays = earlier and totals(earlier.course) == totals(usual)
    return replace(result, course=earlier.course if earlier and stays else usual)


def _on_all_files(work: StudentFiles, results: list[NotebookResult]) -> list[Note]:
    """The notes that belong to no single notebook."""
    notes = first_few(work.problems)
    if all(each.has_full_marks for each in results):  # No other file could earn more.
        notes = [Note(note.text) for note in notes]
    notes += nothing_attempted(results)
    unread = [name for name in work.others if not name.endswith(".py")]  # Those are imported.
    if unread and work.copies and not all(each in work.copies for each in GRADED):
        others = listed(unread, rest_in="the upload")
        notes.append(Note(f"not a workshop notebook or a zip: {others}", "graded"))
    return notes


def _with_given_notes(result: NotebookResult, student: Student) -> NotebookResult:
    """A submission's own notes on a notebook hold until another submission's copy counts."""
    others = (file.place for each in student.submissions if not each.notes for file in each.files)
    if result.kept_as in others:
        return result
    notes = _given_notes(student, result.stem, said=result.all_notes)
    return replace(result, file_notes=[*result.file_notes, *notes])


def _given_notes(student: Student, stem: str, *, said: list[Note]) -> list[Note]:
    given = {note for each in student.submissions for on, note in each.notes if on == stem}
    return sorted(note for note in given if note.text not in [each.text for each in said])


def _result(
    key: str, attempt: NotebookAttempt, scorer: Scorer, earlier: NotebookResult | None
) -> NotebookResult:
    copy = attempt.copy
    result = scorer.score(copy.versions_to_mark, attempt.files, earlier, copy.saved_passes)
    return replace(
        result,
        tasks=[replace(t, once_passed=_once_passed(t, copy, earlier)) for t in result.tasks],
        file=copy.file.name,
        when=copy.when,
        kept_as=copy.stored.place,
        attempt=key,
        others=[],
    )


def _once_passed(task: TaskResult, copy: Copy, earlier: NotebookResult | None) -> str:
    """When a failing answer passed, if we know."""
    if task.passed:
        return ""
    for each in earlier.tasks if earlier else ():
        if (each.task, each.answer) == (task.task, task.answer) and (
            each.passed or each.once_passed
        ):
            return each.once_passed or "in an earlier run"
    saved = task.state == "failed" and task.task in copy.saved_passes
    return "when the notebook was saved" if saved else ""


def _doubts(best: NotebookResult, others: list[NotebookResult]) -> Iterator[Note]:
    """What may have kept a later attempt from counting, or any attempt from being run."""
    for each in others:
        for note in each.code_notes if each.when >= best.when or not each.tasks else ():
            if note.is_flag and note not in best.code_notes:
                yield replace(note, text=f"in another copy, {each.file}: {note.text}")


def _several(results: list[NotebookResult]) -> Note:
    scores = ", ".join(map(str, sorted(each.points for each in results)))
    return flag(
        f"{len(results)} different copies, and the best was counted (they score {scores})",
        student="You need do nothing: handing in again never lowers the checks' score.",
        instructor="If you accept resubmissions, clear the flag. If not, mark by hand.",
        is_sure=True,
    )


def _too_many() -> Note:
    return flag(
        f"there are more than {limits.COPIES} different copies, and the rest were not run",
        student="Tell your instructor if the copy that you meant is not among those listed.",
        instructor="To count another copy, drop the student, and grade only the copies you want.",
    )
