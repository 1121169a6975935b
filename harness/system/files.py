"""Write and rename files so that a crash, a full disk, or a program that has one open, costs
nothing."""

import errno
import io
import os
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Windows refuses to rename, or to replace, a file that any program has open. A virus scanner or
# a sync client lets go in a moment, so we try again after each of these waits. Excel does not.
WAITS = (0.01, 0.05, 0.2, 0.5, 1.0, 0.0)


def is_full(error: BaseException) -> bool:
    """Whether a write failed because the disk, or this user's share of it, has no room."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """An error in the block, such as a full disk, names `path`. The system names a file only when
    `open` fails."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = os.fspath(path)
        raise


def move(source: Path, target: Path) -> Path:
    """Rename `source` to `target`, in place of any file there."""
    for wait in WAITS:
        with suppress(PermissionError):
            return source.replace(target)
        time.sleep(wait)
    held = target if target.exists() else source
    raise PermissionError(f"{held} cannot be replaced. Close it if it is open, and try again.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden file to write and close. It becomes `path` if the block ends with no error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.part")
    try:
        with writing(path):
            yield draft
        move(draft, path)
    finally:
        with suppress(OSError):  # It has gone, unless something failed.
            draft.unlink()


def write_whole(path: Path, data: bytes) -> None:
    """Leave the old file or the new one, and never half of either."""
    with replacing(path) as draft:
        draft.write_bytes(data)


def write_output(path: Path, data: bytes) -> None:
    """`write_whole`, for a path that the user gave. A link, a pipe or a private file stays one."""
    if path.exists() and not path.is_file():
        with writing(path):
            path.write_bytes(data)
        return
    with replacing(path.resolve()) as draft:
        if path.exists():
            draft.touch(path.stat().st_mode)
        draft.write_bytes(data)


def zipped(files: Iterable[tuple[str, bytes]], *, programs: Container[str] = ()) -> bytes:
    """A zip with a fixed date, so that the same files always give the same bytes."""
    import zipfile  # Most users of this module never need it.

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files:
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, or the mode would be ignored.
            entry.external_attr = (0o100755 if name in programs else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
