"""Work through a list so that a crash costs at most the unit in flight."""

import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Integral
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, TypeVar
from uuid import UUID

from harness.jobs.checkpoints import open_checkpoints
from harness.jobs.steps import refuse_async_function, refuse_async_value

Unit = TypeVar("Unit")
KNOWN_BY_THEIR_TEXT = (date, time, timedelta, Decimal, UUID, range)
RUN_IT_YOURSELF = "Pass lambda unit: asyncio.run(do_one(unit))."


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
    remaining = iter(units)
    seen: Counter[str] = Counter()
    results = []
    with open_checkpoints(Path(state_path).resolve()) as done:
        for unit in remaining:
            name = _spell(unit if key is None else key(unit))
            digest = hashlib.sha256(name.encode("ascii")).hexdigest()[:32]
            seen[digest] += 1
            unit_id = f"{digest}-{seen[digest]}"  # A unit listed twice runs twice.
            if unit_id not in done.results:
                done.add(unit_id, _as_json(do_one(unit)))
            results.append(done.results[unit_id])
    return results


def _as_json(result: object) -> str:
    refuse_async_value(result, RUN_IT_YOURSELF)
    try:
        return json.dumps(result)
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
