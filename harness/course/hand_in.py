"""`hand-in`: one zip to upload, and the score of exactly what is in it."""

import io
import re
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.grading import local
from harness.grading.copies import gather
from harness.grading.intake import manifest
from harness.grading.intake.uploads import Upload
from harness.grading.limits import NOTEBOOK_BYTES
from harness.grading.output.terminal import say
from harness.jobs.files import write_whole
from harness.lessons.outline import GRADED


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
    files = {file.name: _frozen(file) for file in local.notebook_files([folder])}
    work = gather(files.values())
    if not any(notebook in work.copies for notebook in GRADED):
        causes = [why for each in work.unusable.values() for why in each] + work.problems
        raise ValueError(". ".join([f"No workshop notebook is in {folder}", *causes]) + ".")
    results = local.score(work, list(GRADED))
    packed = {f"{each.stem}.ipynb": files[each.file] for each in results if each.tasks}
    courses = {each.stem: each.updated_to or each.course for each in results if each.tasks}

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writing:
        writing.writestr(manifest.NAME, manifest.write(student, courses))
        for name, file in packed.items():
            writing.writestr(name, file.read(NOTEBOOK_BYTES))
    safe_id = re.sub(r"[^\w.@-]+", "_", student)[:50]
    target = out / f"{manifest.ZIP_PREFIX}{safe_id}.zip"
    write_whole(target, archive.getvalue())

    local.show(results, work)
    say(f"\nPacked {len(packed)} of {len(GRADED)} notebooks for {student}. Upload this file:")
    say(str(target.resolve()), style="bold")
    return int(any(each in work.unusable and each not in work.copies for each in GRADED))


def _frozen(file: Upload) -> Upload:
    """Read it once, so that an autosave cannot come between the scoring and the packing."""
    try:
        data = file.read(NOTEBOOK_BYTES)
    except ValueError as error:
        return replace(file, refused=str(error))
    return replace(file, size=len(data), open=partial(io.BytesIO, data))
