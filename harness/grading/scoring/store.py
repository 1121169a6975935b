"""attempts/, in the results folder: every file that a mark can depend on, named by its content."""

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from harness.grading import limits
from harness.grading.scoring import own_files
from harness.grading.scoring.copies import digest_of, may_be_a_notebook
from harness.grading.uploads import manifest
from harness.grading.uploads.files import Upload, unzipped
from harness.grading.uploads.submissions import Kept, Parcel
from harness.system.files import write_whole

if TYPE_CHECKING:  # `check` and `hand-in` need nothing that reads a class's download.
    from harness.grading.uploads.download import Entry

FOLDER = "attempts"


def place(name: str, digest: str) -> str:
    """Where a file is kept, from the results folder."""
    path = PurePosixPath(name)
    is_other = path.name == manifest.NAME or path.suffix in own_files.SUFFIXES
    return f"{FOLDER}/{digest}{path.suffix if is_other else '.ipynb'}"


def put(out: Path, name: str, data: bytes, uploaded_as: str = "") -> Kept:
    kept = Kept(name, digest_of(data), uploaded_as=uploaded_as)
    if not (path := out / place(name, kept.digest)).exists():
        write_whole(path, data)
    return kept


def keep(entry: "Entry", out: Path) -> Parcel:
    files, hand_ins = set(), set()
    for file in unzipped(entry.files):
        is_manifest = file.parts[-1] == manifest.NAME
        is_module = file.name.endswith(own_files.SUFFIXES) and file.size <= limits.OWN_FILE_BYTES
        if not (file.refused or is_manifest or is_module or may_be_a_notebook(file)):
            files.add(Kept(file.name))
            continue
        try:
            data = file.read(limits.NOTEBOOK_BYTES)
        except ValueError as error:
            files.add(Kept(file.name, refused=str(error)))
            continue
        files.add(put(out, file.name, data, file.uploaded_as))
        if is_manifest:
            with suppress(ValueError):  # The student is told when the files are sorted.
                hand_ins.add(manifest.hand_in(data))
    return Parcel(entry.who, entry.name, entry.when, tuple(sorted(hand_ins)), tuple(sorted(files)))


def uploads(parcel: Parcel, out: Path) -> list[Upload]:
    return [_upload(kept, out) for kept in parcel.files]


def _upload(kept: Kept, out: Path) -> Upload:
    parts = tuple(kept.name.split("/"))
    if not kept.digest:  # Its size keeps it from being read as an empty file.
        return Upload(parts, limits.NOTEBOOK_BYTES + 1, io.BytesIO, kept.refused)
    path = out / place(kept.name, kept.digest)
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is missing, and a mark depends on it."
            f" Restore it, or grade the upload with {kept.name} again."
        )
    return Upload(parts, path.stat().st_size, lambda: path.open("rb"), "", kept.uploaded_as)


def prune(out: Path, parcels: Iterable[Parcel]) -> None:
    """Delete the files that none of these parcels holds."""
    needed = {out / place(kept.name, kept.digest) for parcel in parcels for kept in parcel.files}
    for path in set(out.glob(f"{FOLDER}/{'[0-9a-f]' * len(digest_of(b''))}.*")) - needed:
        path.unlink()
