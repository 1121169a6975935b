"""One way to read the files in a folder or in a zip. Nothing is ever unpacked onto the disk."""

import io
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from harness.grading.limits import MEGABYTE, ZIP_BYTES, ZIP_DEPTH, ZIP_FILES

LITTER = re.compile(
    r"\..*[^.].*|__MACOSX|__pycache__|site-packages|node_modules|Thumbs\.db|desktop\.ini|Icon\r",
    re.IGNORECASE,
)
NOT_TEXT = re.compile(r"[\ud800-\udfff\\]")  # And a backslash that separates no folders.
UTF8_FLAG = 0x800
# What zipfile raises for a file that is damaged, encrypted or oddly compressed.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


@dataclass(frozen=True)
class Upload:
    parts: tuple[str, ...]  # Its path, which may pass through zips.
    size: int
    open: Callable[[], IO[bytes]]
    refused: str = ""  # Why it must not be read.
    uploaded_as: str = ""  # Its own name, if an LMS gave it another.

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def is_zip(self) -> bool:
        return self.parts[-1].lower().endswith(".zip")

    def read(self, limit: int) -> bytes:
        if self.refused:
            raise ValueError(self.refused)
        if self.size > limit:
            raise ValueError(f"it is larger than {limit // MEGABYTE} MB")
        try:
            with self.open() as file:
                return file.read(self.size)  # And no more, should a zip lie about the size.
        except ZIP_ERRORS as error:
            cause = "it needs a password" if "encrypted" in str(error) else "it cannot be read"
            raise ValueError(cause) from error


def _clean(name: str) -> str:
    """One spelling for a name, since macOS splits off accents.

    A byte that is not UTF-8 is written as in a URL, so that two such names stay different.
    """
    return unicodedata.normalize("NFC", NOT_TEXT.sub(lambda c: f"%{ord(c[0]) % 256:02X}", name))


def from_file(path: Path) -> Upload:
    return Upload((_clean(path.name),), path.stat().st_size, lambda: path.open("rb"))


def from_folder(folder: Path, *, skip: Path | None = None, depth: int = 0) -> Iterator[Upload]:
    """A folder's files, less LITTER. An empty or unreadable folder is given as one empty file."""
    for path in sorted(folder.iterdir()):
        if LITTER.fullmatch(path.name) or os.path.realpath(path) == str(skip):
            continue
        name = _clean(path.name)
        try:
            if depth and path.is_symlink():  # At the top, it is the grader's own arrangement.
                yield Upload((name,), 0, io.BytesIO, "it is a link, and links are not followed")
            elif path.is_dir():
                inside = list(from_folder(path, skip=skip, depth=depth + 1))
                yield from (replace(file, parts=(name, *file.parts)) for file in inside)
                if not inside:
                    yield Upload((name, ""), 0, io.BytesIO)
            elif path.is_file():
                yield from_file(path)
        except (OSError, RecursionError):
            yield Upload((name, ""), 0, io.BytesIO, "it cannot be read")


def from_zip(file: IO[bytes]) -> list[Upload]:
    """A zip's files, less LITTER. They can be read for as long as `file` is open."""
    try:
        archive = zipfile.ZipFile(file, metadata_encoding="latin-1")  # Each byte as it is.
    except ZIP_ERRORS as error:
        raise ValueError("it is damaged, or is not a zip") from error
    uploads = []
    for entry in archive.infolist():
        path = _path(entry)
        parts = tuple(part for part in path.split("/") if part not in ("", "."))
        refused = ""
        if ".." in parts or (parts and re.match(r"/|[A-Za-z]:/", path)):
            refused = "its path leaves its folder"
        elif not parts or path.endswith("/") or any(map(LITTER.fullmatch, parts)):
            continue
        elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            refused = "it is compressed in an unusual way"  # The others unpack without a limit.
        uploads.append(Upload(parts, entry.file_size, partial(archive.open, entry), refused))
    return uploads


def _path(entry: zipfile.ZipInfo) -> str:
    """Every name is read as UTF-8, by itself. macOS writes UTF-8 without the flag that says so."""
    flagged = entry.flag_bits & UTF8_FLAG
    raw = entry.orig_filename.encode("utf-8" if flagged else "latin-1").partition(b"\0")[0]
    # PowerShell separates folders with a backslash. In cp932, that byte can be half of a letter.
    if flagged or raw.isascii():
        raw = raw.replace(b"\\", b"/")
    return _clean(raw.decode("utf-8", "surrogateescape"))


def peek(archive: Upload, stack: ExitStack) -> list[Upload]:
    """The files in a zip that may hold a whole class, and so has no limit of its own."""
    try:
        file = stack.enter_context(archive.open())
    except ZIP_ERRORS as error:
        raise ValueError("it cannot be read") from error
    if archive.refused or isinstance(file, zipfile.ZipExtFile):  # Too slow to seek in.
        file = io.BytesIO(archive.read(ZIP_BYTES))
    return from_zip(file)


def unzipped(uploads: Iterable[Upload]) -> Iterator[Upload]:
    """One student's files, with each zip replaced by its contents or else marked as refused."""
    for upload in uploads:
        try:
            yield from _unzip(upload, [], 1) if upload.is_zip else [upload]
        except ValueError as error:
            yield replace(upload, refused=str(error))


def _unzip(archive: Upload, sizes: list[int], depth: int) -> list[Upload]:
    if depth > ZIP_DEPTH:
        raise ValueError(f"its zips are nested more than {ZIP_DEPTH} deep")
    inside = from_zip(io.BytesIO(archive.read(ZIP_BYTES)))
    sizes += [file.size for file in inside]
    if len(sizes) > ZIP_FILES:
        raise ValueError(f"it holds more than {ZIP_FILES} files")
    if sum(sizes) > ZIP_BYTES:
        raise ValueError(f"it unpacks to more than {ZIP_BYTES // MEGABYTE} MB")
    files = []
    for file in inside:
        if file.refused:
            raise ValueError(f"it holds {file.name}, and {file.refused}")
        file = replace(file, parts=(*archive.parts, *file.parts))
        files += _unzip(file, sizes, depth + 1) if file.is_zip else [file]
    return files
