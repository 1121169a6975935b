"""One upload to Gradescope's results.json, by the steps that `grade` takes for one student."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.grading import rows
from harness.grading.publish import pages
from harness.grading.records.marks import StudentMark, mark
from harness.grading.scoring.kernels.launch import launcher
from harness.grading.scoring.rebuild import Rebuilt
from harness.grading.scoring.results import NotebookResult, StudentResult
from harness.grading.scoring.scorer import Scorer
from harness.grading.uploads.aliases import no_roster
from harness.grading.uploads.download import Entry
from harness.grading.uploads.files import from_folder
from harness.grading.uploads.submissions import Who
from harness.notebook.outline import GRADED, VERSION
from harness.notebook.recognise import Reference
from harness.system.files import write_whole

SECONDS = 510  # Of Gradescope's 600. The rest is for the last cell, and for a slow start.
KEPT_SHARE = 0.75  # How much of its equal share of that time a notebook is sure to get.
NOBODY = 65534  # The user id.
REVIEW = "Needs review by the course staff"
ALONE = "<p>Each upload is marked by itself, so upload all your notebooks every time.</p>"
STOPPED = "The autograder stopped before it had a mark. Please tell your instructor."


@dataclass(frozen=True)
class Sharing(Scorer):
    """Each notebook must end early enough to leave time for those that follow it."""

    kept: float = 0.0  # Seconds for each of those.

    def score(
        self, ways: Sequence[tuple[Rebuilt, Reference]], *rest: Any, **options: Any
    ) -> NotebookResult:
        following = [each.stem for each in reversed(GRADED)].index(ways[0][1].notebook.stem)
        scorer = Scorer(self.kernels, self.seconds, self.deadline - following * self.kept)
        return scorer.score(ways, *rest, **options)


def run(submission: Path, target: Path, *, user: int = 0) -> None:
    """Notebooks run one at a time: a container shows cores that it has no memory for."""
    deadline = time.monotonic() + SECONDS
    _write(target, 0, f"<p>{STOPPED}</p>", [_test(REVIEW, STOPPED, passed=False)])
    files = [replace(f, parts=("upload", *f.parts)) for f in from_folder(submission, depth=1)]
    task_ids = [task.id for notebook in GRADED for task in notebook.tasks]
    with tempfile.TemporaryDirectory() as name, launcher(task_ids=task_ids) as kernels:
        if user:
            kernels.run_as(user)
        scratch, kept = Path(name), KEPT_SHARE * SECONDS / len(GRADED)
        (row,) = rows.rows(
            [], [Entry(Who("you", "gradescope"), "upload", files)], scratch, no_roster
        )
        scorer = Sharing(kernels, deadline=deadline, kept=kept)
        student = rows.grade_row(row, scratch, scorer, VERSION)
        marked = mark(_without_other_cells(student), {})
        pages.write_feedback(scratch / "feedback.html", marked)
        body = pages.body((scratch / "feedback.html").read_bytes())
    _write(target, marked.score or 0, ALONE + body, _tests(marked))


def _without_other_cells(student: StudentResult) -> StudentResult:
    """They can be huge, and Gradescope shows the upload itself."""
    return replace(student, notebooks=[replace(each, cells=[]) for each in student.notebooks])


def _tests(marked: StudentMark) -> list[dict[str, Any]]:
    """One for each task. Any flags come first, as a test that fails and has no points."""
    flags = [f"{note.text}." for note in marked.notes if note.status == "needs_review"]
    tests = [_test(REVIEW, "\n".join(flags), passed=False)] if flags else []
    for notebook in marked.notebooks:
        for each in notebook.tasks:
            name, result = f"{notebook.notebook.stem}: {each.task.id}", each.result
            text, passed = (result.text, result.passed) if result else ("Not graded.", False)
            points = {"score": each.automatic, "max_score": each.task.points}
            tests.append(_test(name, text, passed=passed) | points)
    return tests


def _test(name: str, text: str, *, passed: bool) -> dict[str, Any]:
    status = "passed" if passed else "failed"
    return {"name": name, "status": status, "output": text, "output_format": "text"}


def _write(target: Path, score: float, html: str, tests: list[dict[str, Any]]) -> None:
    results = {"score": score, "output": html, "output_format": "html", "tests": tests}
    write_whole(target, json.dumps(results, indent=1).encode("ascii"))


if __name__ == "__main__":
    os.umask(0o022)
    run(Path(sys.argv[1]), Path(sys.argv[2]), user=NOBODY)
