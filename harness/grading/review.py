"""`--reviewed`: accept the flags and the LMS's marks that the last run showed, and no others."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.grading.notes import listed
from harness.grading.publish.lms import history
from harness.grading.records import results_folder
from harness.grading.records.marks import mark
from harness.notebook.outline import FIRST

EVERYONE = "all"


def review(out: Path, ids: Sequence[str]) -> None:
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
    with gradebook.opened(out, results_folder.assignments(out, lambda: FIRST)) as book:
        manual = gradebook.manual_marks(book)
        for student in results_folder.saved(out):
            if student.id in wanted:
                cleared = {*student.reviewed, *mark(student, manual.get(student.folder, {})).flags}
                replace(student, reviewed=sorted(cleared)).save(
                    results_folder.record(out, student.folder)
                )
        gradebook.resolve(book, {folders[id] for id in wanted})
    history.allow(out / results_folder.LMS, (folders[id] for id in wanted))
