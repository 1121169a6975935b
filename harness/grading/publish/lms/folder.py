"""Write our files into the results' lms/ folder, and never over one that a person put there."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from harness.system.files import write_whole

WRITTEN = ".written"  # The hash of each file that we wrote.


def ours(folder: Path) -> set[Path]:
    """The files that are just as we wrote them."""
    earlier, present = _hashes(folder), (path for path in folder.glob("[!.]*") if path.is_file())
    return {path for path in present if _hash(path.read_bytes()) in earlier}


def replace_ours(folder: Path, files: Mapping[str, bytes]) -> dict[str, str]:
    """Return the name that each file got. An earlier run's go, or they might be imported."""
    record, earlier, old = folder / WRITTEN, _hashes(folder), ours(folder)
    hashes = list(map(_hash, files.values()))
    write_whole(record, b"\n".join([*earlier, *hashes]))  # In case this run stops half way.
    names = {}
    for name, data in files.items():
        path = folder / name
        while path.exists() and not any(map(path.samefile, old)):
            path = path.with_name(f"new-{path.name}")
        write_whole(path, data)
        names[name] = path.name
    for path in old:
        if not any(path.samefile(folder / name) for name in names.values()):
            path.unlink()
    write_whole(record, b"\n".join(hashes))
    return names


def _hashes(folder: Path) -> list[bytes]:
    return (folder / WRITTEN).read_bytes().split() if (folder / WRITTEN).exists() else []


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode("ascii")
