"""`grade`: a class's uploads to marks, feedback, a report and an nbgrader course."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.grading.limits import CELL_SECONDS
from harness.grading.publish.lms.roster import Roster
from harness.grading.records import last_run, results_folder
from harness.grading.records.recording import record, review
from harness.grading.scoring.kernels.launch import Launcher, launcher
from harness.grading.scoring.results import StudentResult
from harness.grading.settings import Settings, chosen, remember
from harness.grading.terminal import Said, agrees, is_interactive, progress_bar, say
from harness.grading.upgrade import upgrade, withhold_misread
from harness.grading.uploads.assign import Lookup, Student, assign, no_roster
from harness.grading.uploads.download import Download, read_uploads
from harness.notebook.outline import GRADED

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
        upgrade(out)
        settings, sheet = chosen(out, cell_seconds, roster, column)
        with results_folder.opened(out), launcher(GRADED, private=[submissions, out]) as kernels:
            if kernels.unsandboxed:
                _get_consent(kernels.unsandboxed, no_sandbox or settings.no_sandbox)
                settings = replace(settings, no_sandbox=True)
            accepted = review(out, reviewed) if reviewed else ()
            if sheet:
                sheet.history.allow(accepted)
            for line in _stages(submissions, out, settings, sheet, kernels, jobs):
                say(line.text, style=line.style)
    except KeyboardInterrupt:
        say("Interrupted. Earlier results are whole, and the same command carries on from here.")
        return INTERRUPTED
    return 0


def _stages(
    source: Path,
    out: Path,
    settings: Settings,
    roster: Roster | None,
    kernels: Launcher,
    jobs: int | None,
) -> list[Said]:
    """The five stages. Returns the summary for the terminal."""
    lookup = roster.listed if roster else no_roster

    # 1. Read the uploads. If nothing has changed since the last run, that is all.
    download = read_uploads(source, out, lookup)
    if not download.submissions:
        raise ValueError(f"{source} holds no notebook, zip or student's folder.")
    given = (download, settings, roster and roster.data)
    inputs = ascii((*given, kernels.environment_hash, kernels.unsandboxed))
    if summary := last_run.summary_if_current(out, inputs):
        return summary

    # 2. Assign them to students, together with the uploads of every earlier run.
    before = [each.without_text() for each in results_folder.saved(out)]
    students = _assign(download, before, lookup, out)
    remember(out, settings, roster)

    # 3. Score each student whose work has changed, and 4. record each result as it comes.
    with _score(students, before, out, kernels, settings, jobs) as results:
        recorded = record(out, results, before, students, roster.names if roster else lambda _: {})

    # 5. Publish.
    from harness.grading.publish.outputs import publish

    summary = publish(out, recorded, roster, kernels.unsandboxed, download.strays)
    if recorded.is_final:
        last_run.remember(out, inputs, recorded.gradebook_hash, summary)
    return summary


def _assign(
    download: Download, before: list[StudentResult], lookup: Lookup, out: Path
) -> list[Student]:
    kept = (submission for each in before for submission in each.submissions)
    students = withhold_misread(assign([*download.submissions, *kept], lookup))
    return results_folder.with_folders(students, before, out)


@contextmanager
def _score(
    students: list[Student],
    before: list[StudentResult],
    out: Path,
    kernels: Launcher,
    settings: Settings,
    threads: int | None,
) -> Iterator[Iterable[StudentResult]]:
    """The kernels work in the background until the block ends."""
    kernels.warm_up()
    # These are slow to import, and a run with nothing new does without them.
    from harness.grading.scoring.scorer import Scorer
    from harness.grading.scoring.student import fingerprint, newest_version, score_student

    scorer = Scorer(kernels, settings.cell_seconds or CELL_SECONDS)
    main_version = results_folder.main_version(out, partial(newest_version, students, out))

    def score(student: Student) -> StudentResult:
        earlier = results_folder.load(out, student.folder)
        return score_student(student, out, scorer, earlier, main_version)

    current = {each.fingerprint for each in before}
    jobs = [partial(score, each) for each in students if fingerprint(each, scorer) not in current]
    with kernels.in_parallel(jobs, threads) as results, progress_bar(hidden=not jobs) as bar:
        yield bar.track(results, len(jobs), description="Grading")


def _check_arguments(submissions: Path, out: Path, jobs: int | None, seconds: float | None) -> None:
    if (jobs is not None and jobs < 1) or (seconds is not None and not seconds > 0):
        raise ValueError("--jobs and --cell-seconds must be above zero")
    if not submissions.exists():
        raise FileNotFoundError(f"{submissions} does not exist")
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"{out} is a file. Name a folder for the results.")
    source, target = submissions.resolve(), out.resolve()
    if source == target or any(source.is_relative_to(target / n) for n in results_folder.FOLDERS):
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
