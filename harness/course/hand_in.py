"""`hand-in`: one zip to upload, and the score of exactly what is in it."""

import os
from pathlib import Path

from harness.course.packing import own_id, pack
from harness.grading import check
from harness.grading.scoring.attempts import attempts
from harness.grading.scoring.copies import none_found, saved_work
from harness.grading.scoring.student import nothing_attempted
from harness.grading.terminal import say
from harness.notebook.outline import GRADED
from harness.system.files import write_whole


def hand_in(student: str, folder: Path, *, out: Path = Path()) -> int:
    """Pack the graded notebooks. Unfinished work is packed too; 1 means that one is unreadable."""
    student = own_id(student)
    if not folder.is_dir():
        raise NotADirectoryError(f"There is no folder {folder}. Name the one with your notebooks.")
    work = saved_work([folder])
    if not any(notebook in work.copies for notebook in GRADED):
        raise none_found(str(folder), work)
    results = check.score(work, list(GRADED))
    counted = {
        f"{notebook.stem}.ipynb": attempts(notebook, work)[result.attempt]
        for notebook, result in zip(GRADED, results, strict=True)
        if result.tasks
    }
    packed = pack(student, folder, counted)
    target = out / packed.name
    write_whole(target, packed.data)

    check.show(results, work)
    check.warn_of_shadows([folder])
    for text in packed.notes:
        say(f"\n{text}")
    for text in packed.warnings:
        say(text, style="bold yellow")
    for note in nothing_attempted(results):
        say(f"\nWarning: {note.text}: {folder.resolve()}\n{note.student}", style="bold yellow")
    say(f"\nPacked {len(counted)} of {len(GRADED)} notebooks for {student}. Upload this file:")
    say(str(target.resolve()), style="bold")
    listed = os.environ.get("JUPYTER_SERVER_ROOT")  # JupyterLab sets it in its terminals.
    if listed and target.resolve().is_relative_to(Path(listed).resolve()):
        say("To get it, right-click it in JupyterLab's file list, and choose Download.")
    return int(any(each in work.unusable and each not in work.copies for each in GRADED))
