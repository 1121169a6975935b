"""Say which file a failed write was for. The system names it only when `open` fails."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager


def is_full(error: BaseException) -> bool:
    """Whether a write failed because the disk, or this user's share of it, has no room."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """An error in the block, such as a full disk, names `path` if it names no file."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = os.fspath(path)
        raise
