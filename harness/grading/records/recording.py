"""Stage 4: save each result, enter it in the gradebook, and read back what people entered."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness.grading.notes import listed
from harness.grading.records import last_run, nbgrader_files, results_folder
from harness.grading.records.marks import Manual, TaskPlace, mark
from harness.grading.scoring.results import StudentResult
from harness.grading.uploads.assign import Student
from harness.grading.uploads.submissions import Submission, prune

EVERYONE = "all"


class Recorded(NamedTuple):
    names: dict[str, str]  # The roster's, by a student's id.
    manual: dict[str, dict[TaskPlace, Manual]]  # By a student's folder.
    orphans: list[str]  # Those who have left the class, but have manual marks or comments.
    gradebook_hash: str  # From before `manual` was read, so that no later entry can be missed.
    is_final: bool  # False, if a notebook could not be run, so that the next run must try again.


def record(
    out: Path,
    results: Iterable[StudentResult],
    before: list[StudentResult],
    assigned: list[Student],
    names_in_roster: Callable[[Iterable[StudentResult]], dict[str, str]],
) -> Recorded:
    """`results` are the new ones, `before` has every record, and `assigned` is the class now."""
    main_version = results_folder.main_version(out)
    nbgrader_files.prepare(out, nbgrader_files.assignment_names(main_version))
    from harness.grading.records import gradebook  # Slow to import, so the kernels start first.

    folders = {each.folder for each in assigned}
    held = {each.folder: set(each.submissions) for each in before}
    students = {each.folder: each for each in before if each.folder in folders}

    def read(folder: str) -> StudentResult:
        return results_folder.read_record(results_folder.record(out, folder))

    with gradebook.opened(out, main_version) as book:
        for result in _givers_last(results, held):
            gradebook.enter(book, result, results_folder.load(out, result.folder))
            nbgrader_files.add_notebooks(out, result, book.assignments)
            results_folder.save(out, result)
            students[result.folder] = result.without_text()
        for gone in sorted(held.keys() - folders):
            for heir in (each for each in students.values() if held[gone] <= {*each.submissions}):
                gradebook.enter(book, read(heir.folder), read(gone))  # Entries go with the work.
            results_folder.record(out, gone).unlink()
        for student in map(read, gradebook.unsettled(book, folders)):
            gradebook.enter(book, student, student)
        orphans = gradebook.keep_only(book, folders)
        prune(out, (each for student in students.values() for each in student.submissions))

        names = names_in_roster(students.values())
        gradebook.rename(book, students.values(), names)
        gradebook_hash = last_run.gradebook_hash(out)
        manual = gradebook.manual_marks(book)
    is_final = all(each.fingerprint for each in students.values())
    return Recorded(names, manual, orphans, gradebook_hash, is_final)


def _givers_last(
    results: Iterable[StudentResult], held: dict[str, set[Submission]]
) -> Iterator[StudentResult]:
    """A submission leaves its old record only once its new one is saved, so a crash loses none."""
    last = []
    for result in results:
        if held.get(result.folder, set()) <= {*result.submissions}:
            yield result
        else:
            last.append(result)
    yield from last


def review(out: Path, ids: Sequence[str]) -> set[str]:
    """`--reviewed`: clear the flags that the last run showed. Returns these students' folders."""
    from harness.grading.records import gradebook

    folders = {each.id: each.folder for each in results_folder.saved(out)}
    if not folders:
        raise ValueError(f"{out} has no results to review yet. Run `grade` without --reviewed.")
    # A student whose id is "all" is meant before everyone is.
    wanted = folders.keys() if EVERYONE in ids and EVERYONE not in folders else set(ids)
    if unknown := sorted(wanted - folders.keys()):
        raise ValueError(
            f"--reviewed names nobody in {out}: {listed(unknown)}."
            " Copy the id from the report, in quotes if it has a space."
        )
    with gradebook.opened(out, results_folder.main_version(out)) as book:
        manual = gradebook.manual_marks(book)
        for student in results_folder.saved(out):
            if student.id in wanted:
                cleared = {*student.reviewed, *mark(student, manual.get(student.folder, {})).flags}
                results_folder.save(out, replace(student, reviewed=sorted(cleared)))
        gradebook.resolve(book, reviewed := {folders[id] for id in wanted})
    return reviewed
