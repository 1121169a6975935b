"""`grade`: a class's uploads to marks, feedback, a report and an nbgrader course."""

import statistics
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from harness.grading.copies import MOST_NAMED, NOT_HANDED_IN, best_result, gather, listed
from harness.grading.intake import manifest
from harness.grading.intake.students import Submission, intake
from harness.grading.notes import STATUSES, Note
from harness.grading.output import course, pages, sheet
from harness.grading.output.marks import StudentMark, mark, without_text
from harness.grading.output.terminal import progress_bar, say
from harness.grading.pool import finished, workers
from harness.grading.results import NotebookResult, StudentResult
from harness.grading.scoring import Scorer
from harness.grading.versions import versions
from harness.lessons.outline import GRADED, VERSION

INTERRUPTED = 130
OUTPUTS = {"Marks": "grades.csv", "Report": "report.html", "Feedback": "feedback"}


def grade(
    submissions: Path, out: Path, *, jobs: int | None = None, cell_seconds: float | None = None
) -> int:
    """Exit with 0 once the results are written, whatever they say."""
    _check_arguments(submissions, out, jobs, cell_seconds)
    try:
        marks = _grade(submissions, out, jobs, cell_seconds)
    except KeyboardInterrupt:
        say("Interrupted. Earlier results are whole, and the same command carries on from here.")
        return INTERRUPTED
    counts = Counter(each.status for each in marks)
    say(f"Students: {len(marks)}. " + ", ".join(f"{s}: {counts[s]}" for s in STATUSES) + ".")
    if list(used := pages.versions_used(marks)) != [VERSION]:
        say("Each notebook is marked on its own version of the course.")
        for name, count in used.items():
            say(f"  Version {name}: {count} student{'s' * (count != 1)}")
    for what, name in OUTPUTS.items():
        say(f"{what:<10}{out / name}")
    return 0


def _check_arguments(submissions: Path, out: Path, jobs: int | None, seconds: float | None) -> None:
    if (jobs is not None and jobs < 1) or (seconds is not None and not seconds > 0):
        raise ValueError("--jobs and --cell-seconds must be above zero")
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"{out} is a file. Name a folder for the results.")
    source, target = submissions.resolve(), out.resolve()
    if source == target or any(source.is_relative_to(target / name) for name in course.FOLDERS):
        raise ValueError(f"The results would overwrite {submissions}. Choose another --out.")


def _grade(source: Path, out: Path, jobs: int | None, seconds: float | None) -> list[StudentMark]:
    with (
        intake(source, skip=out.resolve()) as found,
        workers(GRADED, private=[source, out], jobs=jobs, cell_seconds=seconds) as (pool, scorer),
    ):
        if not found.students:
            raise ValueError(f"{source} holds no notebook, zip or student's folder.")
        folders = course.name_folders(found.students, out)
        assigned = course.assignments(out, lambda: _newest_version(found.students.values()))
        course.prepare(out)
        if unsandboxed := scorer.kernels.unsandboxed():
            warning = "Students' code runs with your access to files and the network."
            say(f"Not sandboxed: {unsandboxed}. {warning}", style="bold yellow")
        running = {
            pool.submit(_grade_one, student, folders[student_id], out, scorer, assigned.main)
            for student_id, student in found.students.items()
        }
        with progress_bar() as bar:
            progress = bar.add_task("Grading", total=len(running))
            from harness.grading.output import (
                gradebook,  # Seconds of imports, while the kernels work.
            )

            with gradebook.opened(out, assigned) as book:
                for result in finished(running):
                    gradebook.enter(book, result, course.load(out, result.folder))
                    course.save(out, result, assigned)
                    bar.advance(progress)
                absent = folders.keys() - found.students.keys()
                for result in course.saved(out) if absent else ():
                    if result.id in absent:
                        gradebook.enter(book, result)
                manual = gradebook.manual_marks(book)
    if absent:
        say(f"Kept from an earlier run: {listed(sorted(absent))}.")
    if found.strays:
        say(f"Left out, as nobody's work: {listed(found.strays)}.")

    marks = []
    for result in course.saved(out):
        entered = manual.get(result.folder, {})
        pages.write_feedback(out / "feedback" / f"{result.folder}.html", mark(result, entered))
        marks.append(mark(without_text(result), entered))
    marks.sort(key=lambda each: each.student.id.casefold())
    pages.write_report(out / "report.html", marks, unsandboxed, found.strays)
    sheet.write_roster(out / "roster.csv", marks)
    sheet.write_grades(out / "grades.csv", marks)
    return marks


def _newest_version(submissions: Iterable[Submission]) -> str:
    seen = set()
    for submission in submissions:
        copies = gather(submission.files).copies
        seen |= {copy.courses[0] for each in GRADED for copy in copies.get(each, ())}
        if VERSION in seen:
            break
    return next((each for each in versions() if each in seen), VERSION)


def _grade_one(
    submission: Submission, folder: str, out: Path, scorer: Scorer, main: str
) -> StudentResult:
    earlier = course.load(out, folder)
    before = {result.stem: result for result in earlier.notebooks} if earlier else {}
    work = gather(submission.files)
    results = [
        _or_earlier(best_result(each, work, scorer, before.get(each.stem)), before.get(each.stem))
        for each in GRADED
    ]
    # A notebook that could not be graded is a blank in the student's usual version. It stays
    # where an earlier run put it, since someone may have marked it by hand there.
    usual = statistics.mode([each.course for each in results if each.tasks] or [main])
    blank = {stem: result.course for stem, result in before.items()}
    results = [r if r.tasks else replace(r, course=blank.get(r.stem, usual)) for r in results]

    complete = all(each in work.copies for each in GRADED)
    notes = [*submission.notes]
    notes += [Note(problem, "needs_review") for problem in work.problems[:MOST_NAMED]]
    if work.others and not complete:
        notes.append(Note(f"not a workshop notebook or a zip: {listed(work.others)}", "graded"))
    if len(work.hand_in_ids) > 1:
        ids = listed(sorted(work.hand_in_ids))
        notes.append(Note(f"the hand-ins carry different ids: {ids}", "needs_review"))
    for typed in sorted(filter(manifest.is_placeholder, work.hand_in_ids)):
        notes.append(Note(f"the hand-in's id, {typed}, is a placeholder", "needs_review"))
    if submission.who.late:
        notes.append(Note("the LMS marked it late", "graded"))
    who, hand_in_id = submission.who, listed(sorted(work.hand_in_ids))
    return StudentResult(who.id, who.name, folder, hand_in_id, results, notes)


def _or_earlier(result: NotebookResult, earlier: NotebookResult | None) -> NotebookResult:
    """Keep the earlier result if this upload has no usable copy of the notebook."""
    if result.tasks or not (earlier and earlier.tasks):
        return result
    kept = Note("this upload has no usable copy, so the result of an earlier run stands")
    return replace(earlier, remarks=[*(n for n in result.remarks if n != NOT_HANDED_IN), kept])
