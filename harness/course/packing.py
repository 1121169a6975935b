"""The hand-in zip. `hand-in` and the browser edition both make it here."""

import io
import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from harness.grading.limits import MEGABYTE, NOTEBOOK_BYTES, ZIP_BYTES
from harness.grading.scoring.attempts import NotebookAttempt
from harness.grading.uploads import manifest
from harness.lessons.progress import JOURNALS
from harness.notebook.outline import is_the_kits
from harness.system.files import write_whole
from harness.system.text import digest

IDENTITY = "folder-id"  # Any bytes will do, so the file needs no version.


class Packed(NamedTuple):
    name: str
    data: bytes
    notes: list[str]  # On the student's other files that went in.
    warnings: list[str]  # On those that could not.


def own_id(student: str) -> str:
    student = manifest.checked_id(student)
    if manifest.is_placeholder(student):
        raise ValueError(
            f"{student} is a placeholder. Put your own student id in its place:"
            " the one that your instructor knows you by."
        )
    return student


def pack(
    student: str, folder: Path, chosen: dict[str, NotebookAttempt], extras: Iterable[Path] = ()
) -> Packed:
    """Zip each attempt under the name that it is given, with the files that its code uses.

    `extras` are further files of the folder, for a zip that is also a backup.
    """
    notebooks, courses, own, left_out = {}, dict[str, str](), dict[str, bytes](), dict[str, str]()
    for name, attempt in chosen.items():
        notebooks[name] = attempt.copy.file.read(NOTEBOOK_BYTES)
        courses.setdefault(attempt.copy.notebook.stem, attempt.copy.notebook.course)
        own |= attempt.files.used
        left_out |= attempt.files.left_out
    files = {manifest.NAME: manifest.write(student, courses, _identity(folder), left_out)}
    files |= own | notebooks | {name.as_posix(): (folder / name).read_bytes() for name in extras}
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
    used = ", ".join(sorted(own.keys() - notebooks.keys()))
    missing = sorted(left_out.keys() - files.keys())
    return Packed(
        f"{manifest.ZIP_PREFIX}{safe_id}.zip",
        archive.getvalue(),
        [f"Your notebooks use these files of yours, so they go too: {used}"] if used else [],
        [f"Warning: {path} is not in the zip: {left_out[path]}." for path in missing],
    )


def _identity(folder: Path) -> str:
    """The working folder's random id, by which `grade` tells apart two people who type one id.

    It says nothing of the person or the machine. A folder that cannot keep one has none.
    """
    path = folder / JOURNALS / IDENTITY
    with suppress(OSError):
        if not path.exists() and not is_the_kits(folder):
            write_whole(path, uuid4().hex.encode("ascii"))
        return digest(path.read_bytes(), 16)
    return ""
