"""What was handed in, as it is kept between runs. Every mark is worked out from these alone.

A submission is kept in its student's record. Its files are in attempts/, named by their content.
"""

import io
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from harness.grading import limits
from harness.grading.notes import Note
from harness.grading.uploads import manifest
from harness.grading.uploads.file_names import CODE_SUFFIXES, may_be_a_notebook
from harness.grading.uploads.files import Upload, unzipped
from harness.grading.uploads.manifest import HandIn
from harness.system.files import write_whole
from harness.system.text import digest

FOLDER = "attempts"
DIGEST_LENGTH = 24
CLAIMS = ("hand_in", "file_name")  # Anybody can type any id, and give a file any name.
STAND_IN = "stand_in"  # Its files were made again from a result, since the real ones were not kept.
IDS_ARE_LOGINS = ("blackboard", "gradescope")  # Other LMSs' numbers mean nothing outside them.


@dataclass(frozen=True, order=True)
class Identity:
    id: str
    source: str  # Where the id was read: "folder", one of CLAIMS, STAND_IN, or else an LMS.
    name: str = ""
    late: bool = False
    email: str = ""  # Only Gradescope gives one.

    @property
    def is_from_lms(self) -> bool:
        return self.source not in ("folder", *CLAIMS, STAND_IN)

    @property
    def logins(self) -> set[str]:
        """What a roster may know them by, in lower case."""
        if self.is_from_lms and self.source not in IDS_ARE_LOGINS:
            return set()
        return {self.id.casefold(), self.email.casefold()} - {""}


@dataclass(frozen=True, order=True)
class StoredFile:
    """One file, with any zip around it opened."""

    name: str  # Its path in the download.
    digest: str = ""  # Of its bytes. Empty if they are of no use, and so were not kept.
    refused: str = ""  # Why it could not be read.
    uploaded_as: str = ""  # Its own name, if an LMS gave it another.

    @classmethod
    def of(cls, name: str, data: bytes, uploaded_as: str = "") -> "StoredFile":
        return cls(name, digest(data, DIGEST_LENGTH), "", uploaded_as)

    @property
    def place(self) -> str:
        """Where it is kept, from the results folder."""
        path = PurePosixPath(self.name)
        is_other = path.name == manifest.NAME or path.suffix in CODE_SUFFIXES
        return f"{FOLDER}/{self.digest}{path.suffix if is_other else '.ipynb'}"

    def upload(self, out: Path) -> Upload:
        parts, path = tuple(self.name.split("/")), out / self.place
        if not self.digest:  # Its size keeps it from being read as an empty file.
            return Upload(parts, limits.NOTEBOOK_BYTES + 1, io.BytesIO, self.refused)
        if not path.is_file():
            raise FileNotFoundError(
                f"{path} is missing, and a mark depends on it."
                f" Restore it, or grade the upload with {self.name} again."
            )
        return Upload(parts, path.stat().st_size, lambda: path.open("rb"), "", self.uploaded_as)


@dataclass(frozen=True, order=True)
class Submission:
    """One file, zip or folder of a download, as it was in one run."""

    who: Identity
    entry: str  # Its name in the download, just as an LMS wrote it.
    when: str = ""  # When an LMS says that it came, as YYYY-MM-DDTHH:MM:SS.
    hand_ins: tuple[HandIn, ...] = ()
    files: tuple[StoredFile, ...] = ()
    notes: tuple[tuple[str, Note], ...] = ()  # What its files cannot show, by notebook or "".

    @property
    def is_stand_in(self) -> bool:
        return self.who.source == STAND_IN

    @property
    def typed_ids(self) -> set[str]:
        return {each.student for each in self.hand_ins}

    @property
    def made(self) -> str:
        """When its newest hand-in was made, if that is known."""
        return max((each.made for each in self.hand_ins), default="")

    @property
    def time(self) -> str:
        """When it came, or else when its newest hand-in was made. It may be unknown."""
        return self.when or self.made

    def uploads(self, out: Path) -> list[Upload]:
        return [file.upload(out) for file in self.files]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Submission":
        parts: dict[str, Any] = {
            "who": Identity(**fields["who"]),
            "hand_ins": tuple(HandIn(**each) for each in fields["hand_ins"]),
            "files": tuple(StoredFile(**each) for each in fields["files"]),
            "notes": tuple((stem, Note(**note)) for stem, note in fields["notes"]),
        }
        return cls(**fields | parts)


def store(
    out: Path, who: Identity, entry: str, uploads: Iterable[Upload], when: str = ""
) -> Submission:
    """Keep every file that a mark can depend on, and the names of the rest."""
    files, hand_ins = set(), set()
    for file in unzipped(uploads):
        is_manifest = file.parts[-1] == manifest.NAME
        is_module = file.name.endswith(CODE_SUFFIXES) and file.size <= limits.OWN_FILE_BYTES
        if not (file.refused or is_manifest or is_module or may_be_a_notebook(file)):
            files.add(StoredFile(file.name))
            continue
        try:
            data = file.read(limits.NOTEBOOK_BYTES)
        except ValueError as error:
            files.add(StoredFile(file.name, refused=str(error)))
            continue
        files.add(store_file(out, file.name, data, file.uploaded_as))
        if is_manifest:
            with suppress(ValueError):  # The student is told when the files are sorted.
                hand_ins.add(manifest.hand_in(data))
    return Submission(who, entry, when, tuple(sorted(hand_ins)), tuple(sorted(files)))


def store_file(out: Path, name: str, data: bytes, uploaded_as: str = "") -> StoredFile:
    file = StoredFile.of(name, data, uploaded_as)
    if not (out / file.place).exists():
        write_whole(out / file.place, data)
    return file


def prune(out: Path, submissions: Iterable[Submission]) -> None:
    """Delete the files that none of these submissions holds."""
    needed = {out / file.place for each in submissions for file in each.files}
    for path in set(out.glob(f"{FOLDER}/{'[0-9a-f]' * DIGEST_LENGTH}.*")) - needed:
        path.unlink()
