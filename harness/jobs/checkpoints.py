"""The state file of `run_units`: a header, then one appended line for each finished unit.

Appending keeps the cost linear; rewriting the whole file after each unit would not.

A crash can only cut the last line short, and such a line is dropped. Anything else is damage.
The header is written by an atomic rename, so an empty file is damage too. Each line's checksum
includes the line before it, so a missing line is noticed.
"""

import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from harness.system.files import replacing, writing
from harness.system.locks import only_run
from harness.system.text import is_cut_short

FORMAT = "half-sentence-units"
VERSION = 1
OPENING = b'{"unit": "'


class DamagedState(ValueError):
    """The state file cannot be trusted. It was left as it was, and no unit ran."""


class Checkpoints:
    """The results so far, by unit id, and the open file that more are added to."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.results: dict[str, Any] = {}
        self._path, self._file, self._check = path, file, 0
        self._load()

    def add(self, unit_id: str, result_json: str) -> None:
        result = json.loads(result_json)
        self._check = self._next_check(unit_id, result)
        _write(
            self._path, self._file, _line({"unit": unit_id, "result": result, "check": self._check})
        )
        self.results[unit_id] = result

    def _next_check(self, unit_id: str, result: Any) -> int:
        return zlib.crc32(_line([unit_id, result]), self._check)

    def _load(self) -> None:
        data = self._file.read()
        header, *lines = data.split(b"\n")
        self._check_header(header, empty=not data)
        torn = lines.pop() if lines and _is_torn(lines[-1]) else b""
        for number, line in enumerate(lines, start=2):
            if line.strip():
                self._load_line(number, line)
        whole = len(data) - len(torn)
        self._file.seek(whole)
        if torn:
            self._file.truncate()
        if data[whole - 1 : whole] != b"\n":
            _write(self._path, self._file, b"\n")

    def _check_header(self, line: bytes, *, empty: bool) -> None:
        try:
            header = json.loads(line.decode("utf-8-sig"))
            ours, newer = header["format"] == FORMAT, header["version"] > VERSION
        except (ValueError, TypeError, KeyError, RecursionError):
            ours = newer = False
        if not ours:
            raise self._damaged("it is empty" if empty else "line 1 is not a state file's header")
        if newer:
            raise DamagedState(f"{self._path} was written by a newer half-sentence. Upgrade.")

    def _load_line(self, number: int, line: bytes) -> None:
        try:
            row = json.loads(line.decode("utf-8"))
            check = self._next_check(row["unit"], row["result"])
            sound = check == row["check"]
        except (ValueError, TypeError, KeyError, RecursionError):
            raise self._damaged(f"line {number} is not a checkpoint") from None
        if not sound:
            raise self._damaged(f"line {number} was changed, or a line before it is missing")
        self._check, self.results[row["unit"]] = check, row["result"]

    def _damaged(self, what: str) -> DamagedState:
        return DamagedState(
            f"{self._path} is damaged, or is not a state file: {what}. Nothing was run or "
            "changed. Check the path, restore a copy, or delete the file to redo every unit."
        )


@contextmanager
def open_checkpoints(path: Path) -> Iterator[Checkpoints]:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. state_path names a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with only_run(path, path.with_name(f"{path.name}.lock")):
        if not path.exists():
            with replacing(path) as draft, draft.open("wb", buffering=0) as new:
                _write(path, new, _line({"format": FORMAT, "version": VERSION}))
        # The state is locked too, in case a unit tidies the lock file away.
        with only_run(path, path), path.open("r+b", buffering=0) as file:
            yield Checkpoints(path, file)


def _is_torn(last_line: bytes) -> bool:
    """Whether a crash left this line. After a power cut, a disk may pad a line with zeros."""
    start = last_line.rstrip(b"\0")
    ours = OPENING.startswith(start[: len(OPENING)]) and not re.search(rb"[^ -~]", start)
    return ours and (start != last_line or is_cut_short(start))


def _line(value: Any) -> bytes:
    return json.dumps(value).encode("ascii") + b"\n"


def _write(path: Path, file: BinaryIO, data: bytes) -> None:
    """The file has no buffer, so that closing it after a failed write cannot fail too."""
    with writing(path):
        while data:
            data = data[file.write(data) :]
        os.fsync(file.fileno())
