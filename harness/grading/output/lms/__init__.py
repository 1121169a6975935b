"""Marks go back into the sheet that an LMS exported, with a zip of feedback pages beside it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.grading.output.marks import StudentMark
from harness.grading.output.returned import Returned
from harness.grading.results import StudentResult


@dataclass(frozen=True)
class Roster:
    def names(self, students: Iterable[StudentResult]) -> dict[str, str]:
        return {}


def read_roster(data: bytes, name: str, column: str | None) -> Roster:
    raise ValueError(f"{name} is not a gradebook export that can be read.")


def write_back(
    folder: Path, roster: Roster, marks: Sequence[StudentMark], pages: Mapping[str, Path]
) -> Returned:
    raise NotImplementedError
