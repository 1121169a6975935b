"""One upload to Gradescope's results.json, by the steps that `grade` takes for one student."""

import json
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.grading.publish import pages
from harness.grading.records.marks import StudentMark, mark
from harness.grading.scoring.kernels.launch import launcher
from harness.grading.scoring.results import StudentResult
from harness.grading.scoring.scorer import Scorer
from harness.grading.scoring.student import score_student
from harness.grading.uploads.assign import assign
from harness.grading.uploads.files import from_folder
from harness.grading.uploads.submissions import Identity, store
from harness.notebook.outline import GRADED
from harness.system.files import write_whole

SECONDS = 510  # Of Gradescope's 600. The rest is for the last cell, and for a slow start.
KEPT_SHARE = 0.75  # How much of its equal share of that time a notebook is sure to get.
NOBODY = 65534  # The user id.
REVIEW = "Needs review by the course staff"
ALONE = "<p>Each upload is marked by itself, so upload all your notebooks every time.</p>"
STOPPED = "The autograder stopped before it had a mark. Please tell your instructor."


def run(submission: Path, target: Path, *, user: int = 0) -> None:
    """Notebooks run one at a time: a container shows cores that it has no memory for."""
    deadline = time.monotonic() + SECONDS
    _write(target, 0, f"<p>{STOPPED}</p>", [_test(REVIEW, STOPPED, passed=False)])
    files = [replace(f, parts=("upload", *f.parts)) for f in from_folder(submission, depth=1)]
    # Each notebook must end early enough to leave time for those that follow it.
    kept = KEPT_SHARE * SECONDS / len(GRADED)
    deadlines = {each.stem: deadline - n * kept for n, each in enumerate(reversed(GRADED))}
    with tempfile.TemporaryDirectory() as scratch, launcher(GRADED) as kernels:
        if user:
            kernels.run_as(user)
        (student,) = assign([store(Path(scratch), Identity("you", "gradescope"), "upload", files)])
        result = score_student(student, Path(scratch), Scorer(kernels, deadlines=deadlines))
    marked = mark(_without_other_cells(result), {})
    body = pages.body(pages.feedback(marked))
    _write(target, marked.score or 0, ALONE + body, _tests(marked))


def _without_other_cells(student: StudentResult) -> StudentResult:
    """They can be huge, and Gradescope shows the upload itself."""
    return replace(student, notebooks=[replace(each, cells=[]) for each in student.notebooks])


def _tests(marked: StudentMark) -> list[dict[str, Any]]:
    """One for each task. Any flags come first, as a test that fails and has no points."""
    flags = [f"{note.text}." for note in marked.notes if note.is_flag]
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
