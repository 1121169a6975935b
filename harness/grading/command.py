"""`grade`: a class's uploads to marks, feedback, a report and an nbgrader course."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from harness.grading import rows, settings
from harness.grading.publish.outputs import publish
from harness.grading.records import formgrader, results_folder
from harness.grading.review import review
from harness.grading.scoring import store
from harness.grading.scoring.results import StudentResult
from harness.grading.scoring.scorer import Scorer, finished, workers
from harness.grading.terminal import agrees, is_interactive, progress_bar, say
from harness.grading.uploads.download import Intake, intake
from harness.notebook.outline import GRADED
from harness.system.locks import only_run

INTERRUPTED = 130
NOT_RUN = "Nothing was run. Grade on Linux with bubblewrap, or add --no-sandbox to take the risk."


def grade(
    submissions: Path,
    out: Path,
    *,
    jobs: int | None = None,
    cell_seconds: float | None = None,
    roster: Path | None = None,
    column: str | None = None,
    reviewed: Sequence[str] = (),
    no_sandbox: bool = False,
) -> int:
    """Exit with 0 once the results are written, whatever they say."""
    _check_arguments(submissions, out, jobs, cell_seconds)
    try:
        with ExitStack() as stack:
            options = settings.chosen(out, cell_seconds, roster, column)
            found = stack.enter_context(
                intake(submissions, skip=out.resolve(), roster=options.lookup)
            )
            if not found.entries:
                raise ValueError(f"{submissions} holds no notebook, zip or student's folder.")
            out.mkdir(parents=True, exist_ok=True)
            stack.enter_context(only_run(out, out / results_folder.LOCK))
            results_folder.refuse_two_gradebooks(out)
            seconds = options.settings.cell_seconds
            pool, scorer = stack.enter_context(
                workers(GRADED, private=[submissions, out], jobs=jobs, cell_seconds=seconds)
            )
            if unsandboxed := scorer.kernels.unsandboxed():
                _get_consent(unsandboxed, no_sandbox or options.settings.no_sandbox)
                options = replace(options, settings=replace(options.settings, no_sandbox=True))
            if reviewed:
                review(out, reviewed)
            _grade(found, out, pool, scorer, options)
    except KeyboardInterrupt:
        say("Interrupted. Earlier results are whole, and the same command carries on from here.")
        return INTERRUPTED
    return 0


def _check_arguments(submissions: Path, out: Path, jobs: int | None, seconds: float | None) -> None:
    if (jobs is not None and jobs < 1) or (seconds is not None and not seconds > 0):
        raise ValueError("--jobs and --cell-seconds must be above zero")
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"{out} is a file. Name a folder for the results.")
    source, target = submissions.resolve(), out.resolve()
    if source == target or any(
        source.is_relative_to(target / name) for name in results_folder.FOLDERS
    ):
        raise ValueError(f"The results would overwrite {submissions}. Choose another --out.")


def _get_consent(why: str, is_given: bool) -> None:
    """Return only if the grader agrees to run students' code with no sandbox."""
    risk = (
        f"Not sandboxed: {why}. Without a sandbox, students' code can read your keys and files,"
        " change or delete them, and use the network."
    )
    if is_given:
        say(risk, style="bold yellow")
    elif not is_interactive():
        raise ValueError(f"{risk} {NOT_RUN}")
    elif not agrees(risk, "Run their code, now and whenever you grade into this folder?"):
        raise ValueError(NOT_RUN)


def _grade(
    found: Intake, out: Path, pool: Executor, scorer: Scorer, options: settings.Options
) -> None:
    before = rows.saved(out)
    now = rows.rows(before, found.entries, out, options.lookup)
    assigned = results_folder.assignments(out, lambda: rows.newest_version(now, out))
    formgrader.prepare(out, assigned)
    settings.save(out, options)
    due = {row.folder: row for row in now if not row.is_up_to_date(scorer)}
    running = {pool.submit(rows.grade_row, row, out, scorer, assigned.main) for row in due.values()}
    from harness.grading.records import gradebook

    with gradebook.opened(out, assigned) as book, progress_bar(hidden=not due) as bar:

        def save(result: StudentResult) -> None:
            gradebook.enter(book, result, results_folder.load(out, result.folder))
            results_folder.save(out, result, assigned)

        # A parcel leaves its old record only when the new one is saved, so a crash loses none.
        last = []
        for result in bar.track(finished(running), len(due), description="Grading"):
            if due[result.folder].gives_up_a_parcel:
                last.append(result)
            else:
                save(result)
        for result in last:
            save(result)
        folders = {row.folder for row in now}
        for record in (each for each in before if each.folder not in folders):
            if heir := rows.heir(record, now):  # Its manual marks and comments go with its work.
                result = StudentResult.load(results_folder.record(out, heir.folder))
                gradebook.enter(book, result, results_folder.load(out, record.folder))
            results_folder.record(out, record.folder).unlink()
        for folder in gradebook.unsettled(book, folders):
            result = StudentResult.load(results_folder.record(out, folder))
            gradebook.enter(book, result, result)
        orphans = gradebook.keep_only(book, folders)
        store.prune(out, (parcel for row in now for parcel in row.student.parcels))
        publish(book, options.roster, scorer.kernels.unsandboxed(), found.strays, orphans)
