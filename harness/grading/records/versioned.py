"""A dataclass of plain values, as a JSON file that states its format's version."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from harness.system.files import write_whole

T = TypeVar("T")


def load(path: Path, kind: type[T], version: int, *, if_damaged: str) -> T:
    try:
        fields = json.loads(path.read_bytes())
        if fields.pop("version") <= version:
            return kind(**fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ValueError(f"{path} is damaged. {if_damaged}") from None
    raise ValueError(f"{path} was written by a newer half-sentence. Upgrade this one.")


def save(path: Path, value: Any, version: int) -> None:
    write_whole(path, json.dumps({"version": version, **asdict(value)}).encode("utf-8"))
