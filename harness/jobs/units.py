"""Work through a list so that a crash costs at most the unit in flight.

The state file has a header, and then one appended line for each finished unit. Appending keeps the
cost linear; rewriting the whole file after each unit would not.

A crash can only cut the last line short, and such a line is dropped. Anything else is damage.
The header is written by an atomic rename, so an empty file is damage too. Each line's checksum
includes the line before it, so a missing line is noticed.
"""

import dataclasses
import json
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Integral
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, BinaryIO, TypeVar
from uuid import UUID

from harness.jobs.sync_async import refuse_async_function, refuse_async_value
from harness.system.files import replacing, writing
from harness.system.locks import only_run
from harness.system.text import digest, is_cut_short

Unit = TypeVar("Unit")
KNOWN_BY_THEIR_TEXT = (date, time, timedelta, Decimal, UUID, range)
RUN_IT_YOURSELF = "Pass lambda unit: asyncio.run(do_one(unit))."
FORMAT = "half-sentence-units"
VERSION = 1
OPENING = b'{"unit": "'


class DamagedState(ValueError):
    """The state file cannot be trusted. It was left as it was, and no unit ran."""


def run_units(
    units: Iterable[Unit],
    do_one: Callable[[Unit], object],
    state_path: str | PathLike[str],
    *,
    key: Callable[[Unit], object] | None = None,
) -> list[Any]:
    """Call `do_one(unit)` for each unit not yet done, and checkpoint after each.

    Returns every unit's result in order, as JSON gives it back, those of earlier runs included.
    A unit is known by its value, or by `key(unit)`, so the list may change between runs.
    The unit in flight at a crash runs again: make its effect safe to repeat, with a CommitStore.
    """
    if isinstance(units, str | bytes):
        raise TypeError("units is a list of units, not one string: put it in brackets")
    if not callable(do_one) or not (key is None or callable(key)):
        raise TypeError("do_one and key must be functions that take one unit")
    refuse_async_function("do_one", do_one, RUN_IT_YOURSELF)
    remaining, path = iter(units), Path(state_path).resolve()
    seen: Counter[str] = Counter()
    results = []
    with _open_state(path) as file:
        done, check = _load(path, file)
        for unit in remaining:
            name = digest(_spell(unit if key is None else key(unit)), 32)
            seen[name] += 1
            unit_id = f"{name}-{seen[name]}"  # A unit listed twice runs twice.
            if unit_id not in done:
                done[unit_id] = result = _through_json(do_one(unit))
                check = _next_check(check, unit_id, result)
                _write(path, file, _line({"unit": unit_id, "result": result, "check": check}))
            results.append(done[unit_id])
    return results


def _through_json(result: object) -> Any:
    refuse_async_value(result, RUN_IT_YOURSELF)
    try:
        return json.loads(json.dumps(result))
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"do_one ran, but its result cannot be checkpointed ({error}), so this unit will "
            "run again. Return None, or what JSON can hold."
        ) from None


def _spell(unit: object) -> str:
    """A unit's name as text. Unlike repr and hash, it is the same in every process."""
    match unit:
        case None | bool() | str() | float():
            return json.dumps(unit)
        case Integral():
            return str(int(unit))
        case list() | tuple():
            return f"[{','.join(map(_spell, unit))}]"
        case Mapping():
            return f"dict[{','.join(sorted(map(_spell, unit.items())))}]"
        case Set():
            return f"set[{','.join(sorted(map(_spell, unit)))}]"
        case bytes() | bytearray():
            return f"bytes[{unit.hex()}]"
        case PurePath():
            return _spell(unit.as_posix())
        case Enum():
            return _spell([type(unit).__name__, unit.name])
    if isinstance(unit, KNOWN_BY_THEIR_TEXT):
        return type(unit).__name__ + _spell(str(unit))
    if dataclasses.is_dataclass(unit):
        return _spell({field.name: getattr(unit, field.name) for field in dataclasses.fields(unit)})
    raise TypeError(
        f"run_units cannot recognise a {type(unit).__name__} in a later run. "
        "Say what identifies a unit, as in key=lambda unit: unit.id"
    )


@contextmanager
def _open_state(path: Path) -> Iterator[BinaryIO]:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. state_path names a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with only_run(path, path.with_name(f"{path.name}.lock")):
        if not path.exists():
            with replacing(path) as draft, draft.open("wb", buffering=0) as new:
                _write(path, new, _line({"format": FORMAT, "version": VERSION}))
        # The state is locked too, in case a unit tidies the lock file away.
        with only_run(path, path), path.open("r+b", buffering=0) as file:
            yield file


def _load(path: Path, file: BinaryIO) -> tuple[dict[str, Any], int]:
    """The results by unit id, and the last checksum. It leaves the file ready for the next line."""
    data = file.read()
    header, *lines = data.split(b"\n")
    _check_header(path, header, empty=not data)
    torn = lines.pop() if lines and _is_torn(lines[-1]) else b""
    done, check = {}, 0
    for number, line in enumerate(lines, start=2):
        if not line.strip():
            continue
        try:
            row = json.loads(line.decode("utf-8"))
            check, stated = _next_check(check, row["unit"], row["result"]), row["check"]
        except (ValueError, TypeError, KeyError, RecursionError):
            raise _damaged(path, f"line {number} is not a checkpoint") from None
        if check != stated:
            raise _damaged(path, f"line {number} was changed, or a line before it is missing")
        done[row["unit"]] = row["result"]
    whole = file.seek(len(data) - len(torn))
    if torn:
        file.truncate()
    if data[whole - 1 : whole] != b"\n":
        _write(path, file, b"\n")
    return done, check


def _check_header(path: Path, line: bytes, *, empty: bool) -> None:
    try:
        header = json.loads(line.decode("utf-8-sig"))
        ours, newer = header["format"] == FORMAT, header["version"] > VERSION
    except (ValueError, TypeError, KeyError, RecursionError):
        ours = newer = False
    if not ours:
        raise _damaged(path, "it is empty" if empty else "line 1 is not a state file's header")
    if newer:
        raise DamagedState(f"{path} was written by a newer half-sentence. Upgrade.")


def _damaged(path: Path, what: str) -> DamagedState:
    return DamagedState(
        f"{path} is damaged, or is not a state file: {what}. Nothing was run or "
        "changed. Check the path, restore a copy, or delete the file to redo every unit."
    )


def _next_check(check: int, unit_id: str, result: Any) -> int:
    return zlib.crc32(_line([unit_id, result]), check)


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
