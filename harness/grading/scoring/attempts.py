"""Which copies of a notebook are different attempts, and which attempt counts.

The answer depends on the set of copies alone. An earlier result only saves running one again,
and shows which marks a corrected check has lowered.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from harness.grading import limits
from harness.grading.notes import Note, first_few, flag
from harness.grading.scoring import store
from harness.grading.scoring.copies import Copy, Work, digest_of
from harness.grading.scoring.own_files import OwnFiles, own_files
from harness.grading.scoring.results import NotebookResult, TaskResult
from harness.notebook.outline import OLD_COPIES, Notebook

if TYPE_CHECKING:  # The browser edition packs attempts, and has no kernels to score them with.
    from harness.grading.scoring.scorer import Scorer


@dataclass(frozen=True)
class Attempt:
    copy: Copy
    files: OwnFiles
    is_backup: bool  # `update` left it in old/, so it is no second attempt.


def best_result(
    notebook: Notebook, work: Work, scorer: "Scorer", earlier: NotebookResult | None = None
) -> NotebookResult:
    """The notebook's result. Of attempts with different code, the one that scores most counts."""
    different = attempts(notebook, work)
    if not different:
        return NotebookResult(notebook.stem, remarks=work.why_missing(notebook))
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
    remarks = first_few({*work.unusable.get(notebook, ()), *_doubts(best, others)})
    if best.has_full_marks:  # No other copy could earn more.
        remarks = [Note(note.text) for note in remarks]
    if len(different) > limits.COPIES:
        remarks.append(_too_many())
    if any(not different[each.attempt].is_backup for each in others):
        remarks.append(_several(results))
    elif not _has_its_name(different[best.attempt].copy):
        remarks.append(Note(f"recognised in {best.file}"))
    return replace(best, remarks=remarks, others=others)


def attempts(notebook: Notebook, work: Work) -> dict[str, Attempt]:
    """Each different attempt, by a hash of its code.

    Those with the notebook's own name come first, and then the newest. The first wins a tie, and
    those past the limit are not run.
    """
    copies = work.copies.get(notebook, [])
    # Someone who zips the whole kit hands in our solutions too.
    copies = [copy for copy in copies if "solutions" not in copy.file.parts[1:]] or copies

    def is_backup(copy: Copy) -> bool:
        in_old = copy.file.parts[-2:-1] == (OLD_COPIES,)
        return in_old and any(copy.courses[0] in each.courses[1:] for each in copies)

    def rank(copy: Copy) -> tuple[bool, bool, bool, str, list[str], str]:
        name = [part.zfill(20) for part in re.findall(r"\d+|\D+", copy.file.name)]  # 10 after 9.
        real = not copy.stand_in
        return not is_backup(copy), real, _has_its_name(copy), copy.when, name, copy.digest

    different: dict[str, Attempt] = {}
    for copy in sorted(copies, key=rank, reverse=True):
        for files in itertools.islice(own_files(copy.code, copy.find), limits.COPIES + 1):
            code = (copy.courses, copy.code, sorted(files.used.items()))
            key = digest_of(repr(code).encode("utf-8"))
            different.setdefault(key, Attempt(copy, files, is_backup(copy)))
    return different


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


def _has_its_name(copy: Copy) -> bool:  # An LMS adds a prefix, and a number to a second upload.
    return bool(re.search(rf"{copy.notebook.stem}(-\d+)?\.ipynb$", copy.file.name.lower()))


def _result(
    key: str, attempt: Attempt, scorer: "Scorer", earlier: NotebookResult | None
) -> NotebookResult:
    copy = attempt.copy
    result = scorer.score(copy.ways, attempt.files, earlier, copy.saved_passes)
    return replace(
        result,
        tasks=[replace(t, once_passed=_once_passed(t, copy, earlier)) for t in result.tasks],
        file=copy.file.name,
        when=copy.when,
        kept_as=store.place(copy.file.name, copy.digest),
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
        for note in each.notes if each.when >= best.when or not each.tasks else ():
            if note.status == "needs_review" and note not in best.notes:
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
