"""`hand-in`: one zip to upload, and the score of exactly what is in it."""

import hashlib
import io
import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from harness.grading import local
from harness.grading.attempts import attempts, nothing_attempted
from harness.grading.intake import manifest
from harness.grading.limits import MEGABYTE, NOTEBOOK_BYTES, ZIP_BYTES
from harness.grading.output.terminal import say
from harness.jobs.files import write_whole
from harness.lessons import journal
from harness.lessons.outline import GRADED, material

IDENTITY = "folder-id"  # Any bytes will do, so the file needs no version.


def hand_in(student: str, folder: Path, *, out: Path = Path()) -> int:
    """Pack the graded notebooks. Unfinished work is packed too; 1 means that one is unreadable."""
    student = manifest.checked_id(student)
    if manifest.is_placeholder(student):
        raise ValueError(
            f"{student} is a placeholder. Put your own student id in its place:"
            " the one that your instructor knows you by."
        )
    if not folder.is_dir():
        raise NotADirectoryError(f"There is no folder {folder}. Name the one with your notebooks.")
    work = local.saved_work([folder])
    if not any(notebook in work.copies for notebook in GRADED):
        raise local.none_found(str(folder), work)
    results = local.score(work, list(GRADED))
    packed, own, left_out = {}, dict[str, bytes](), dict[str, str]()
    for notebook, result in zip(GRADED, results, strict=True):
        if result.tasks:
            counted = attempts(notebook, work)[result.attempt]
            packed[f"{notebook.stem}.ipynb"] = counted.copy.file.read(NOTEBOOK_BYTES)
            own |= counted.files.used
            left_out |= counted.files.left_out
    courses = {each.stem: each.updated_to or each.course for each in results if each.tasks}

    files = own | packed
    files = {manifest.NAME: manifest.write(student, courses, _identity(folder), left_out)} | files
    if sum(map(len, files.values())) > ZIP_BYTES:
        raise ValueError(
            f"Your notebooks and their files come to more than {ZIP_BYTES // MEGABYTE} MB, and"
            " grading would refuse them. Clear the notebooks' outputs, save, and try again."
        )
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writing:
        for name, data in files.items():
            writing.writestr(name, data)
    safe_id = re.sub(r"[^\w.@-]+", "_", student)[:50]
    target = out / f"{manifest.ZIP_PREFIX}{safe_id}.zip"
    write_whole(target, archive.getvalue())

    local.show(results, work)
    local.warn_of_shadows([folder])
    if used := sorted(own.keys() - packed.keys()):
        say(f"\nYour notebooks use these files of yours, so they go too: {', '.join(used)}")
    for path in sorted(left_out.keys() - files.keys()):
        say(f"Warning: {path} is not in the zip: {left_out[path]}.", style="bold yellow")
    for note in nothing_attempted(results):
        say(f"\nWarning: {note.text}: {folder.resolve()}\n{note.student}", style="bold yellow")
    say(f"\nPacked {len(packed)} of {len(GRADED)} notebooks for {student}. Upload this file:")
    say(str(target.resolve()), style="bold")
    listed = os.environ.get("JUPYTER_SERVER_ROOT")  # JupyterLab sets it in its terminals.
    if listed and target.resolve().is_relative_to(Path(listed).resolve()):
        say("To get it, right-click it in JupyterLab's file list, and choose Download.")
    return int(any(each in work.unusable and each not in work.copies for each in GRADED))


def _identity(folder: Path) -> str:
    """The working folder's random id, by which `grade` tells apart two people who type one id.

    It says nothing of the person or the machine. A folder that cannot keep one has none.
    """
    path = folder / journal.FOLDER / IDENTITY
    with suppress(OSError):
        if not path.exists() and folder.resolve() not in map(material, ("solutions", "notebooks")):
            write_whole(path, uuid4().hex.encode("ascii"))
        return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    return ""
