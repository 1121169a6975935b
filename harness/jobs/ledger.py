"""A row of JSON for each attempt, so that "it retried three times" can be explained later."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from io import FileIO
from itertools import groupby, pairwise
from pathlib import Path

from harness.system.files import writing
from harness.system.locks import taking_turns
from harness.wire.decisions import DECISIONS

VERSION = 1
OPENING = b'{"ledger": '
# This many failures in a row, at the same size, point to a limit and not to bad luck.
TELLING_RUN = {"length": 2, "no_terminator": 2, "cut": 3, "error": 3, "unknown": 3, "invalid": 3}


@dataclass(frozen=True, slots=True)
class Attempt:
    """One row. It holds no prompt, no text and no error message."""

    request_id: str
    attempt: int  # from 1
    outcome: str  # a key of DECISIONS
    finish_reason: str | None = None  # the provider's own word
    bytes: int = 0  # of text, in UTF-8
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))

    def __post_init__(self) -> None:
        for column in fields(self):
            if not isinstance(getattr(self, column.name), column.type):  # type: ignore[arg-type]
                raise TypeError(f"an attempt's {column.name} must be {column.type}")


@dataclass(frozen=True, slots=True)
class Summary:
    """What a ledger shows. Print it."""

    attempts: int
    outcomes: dict[str, int]
    transport_retries: int  # attempts that followed a transport fault
    model_retries: int  # attempts that followed a reply which the model itself ended
    advice: list[str]
    unreadable_lines: list[int]

    def __str__(self) -> str:
        counts = ", ".join(f"{count} {outcome}" for outcome, count in self.outcomes.items())
        lines = [
            f"Attempts: {self.attempts}" + (f" ({counts})" if counts else ""),
            f"Transport retries: {self.transport_retries}. Model retries: {self.model_retries}.",
            *self.advice,
        ]
        if self.unreadable_lines:
            lines.append(f"Torn or unreadable lines, skipped: {self.unreadable_lines}")
        return "\n".join(lines)


class Ledger:
    """An append-only JSON Lines file of attempts."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        if not any(self._row(line) for _, line in self._lines()):
            starts = (line.strip().rstrip(b"\0")[: len(OPENING)] for _, line in self._lines())
            if not all(map(OPENING.startswith, starts)):  # No row, and not even a torn one.
                raise ValueError(f"{self.path} is not a ledger. Name a new file.")

    def append(self, attempt: Attempt) -> None:
        line = json.dumps({"ledger": VERSION, **asdict(attempt)}).encode("ascii") + b"\n"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # On Windows, two handles that append at once can overwrite each other.
        with writing(self.path), FileIO(self.path, "a+") as file, taking_turns(file):
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # A crash tore the last line: do not join on to it.
                    line = b"\n" + line
            while line:  # A disk that is nearly full takes a part, and then raises.
                line = line[file.write(line) :]

    def rows(self) -> list[Attempt]:
        """Every whole row, oldest first. `summary` names the lines that were skipped."""
        return [row for _, line in self._lines() if (row := self._row(line))]

    def summary(self) -> Summary:
        found = {number: self._row(line) for number, line in self._lines()}
        rows = [row for row in found.values() if row]
        by_request = defaultdict(list)
        for row in rows:
            by_request[row.request_id].append(row)
        retried = [
            DECISIONS.get(before.outcome)
            for tries in by_request.values()
            for before, after in pairwise(tries)
            if after.attempt > before.attempt  # Otherwise a later run started again from 1.
        ]
        transport = sum(decision is not None and decision.action == "retry" for decision in retried)
        return Summary(
            attempts=len(rows),
            outcomes=dict(Counter(row.outcome for row in rows).most_common()),
            transport_retries=transport,
            model_retries=len(retried) - transport,
            advice=_advice([*by_request.values(), rows]),
            unreadable_lines=[number for number, row in found.items() if row is None],
        )

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        if self.path.exists():
            with self.path.open("rb") as file:
                yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())

    def _row(self, line: bytes) -> Attempt | None:
        try:
            row = json.loads(line.decode("utf-8-sig"))
            if row["ledger"] <= VERSION:
                return Attempt(**{column.name: row[column.name] for column in fields(Attempt)})
        except (ValueError, TypeError, KeyError, RecursionError):
            return None
        raise ValueError(f"{self.path} was written by a newer half-sentence. Upgrade.")


def _advice(histories: Iterable[list[Attempt]]) -> list[str]:
    longest: dict[tuple[str, int], list[Attempt]] = {}
    for history in histories:
        for (outcome, size), group in groupby(history, lambda row: (row.outcome, row.bytes)):
            run = list(group)
            truncated = outcome in TELLING_RUN and (size > 0 or outcome == "length")
            if truncated and len(run) >= TELLING_RUN[outcome]:
                longest[outcome, size] = max(longest.get((outcome, size), []), run, key=len)
    return [
        f"{len(run)} attempts in a row, from {run[0].request_id!r} on, ended '{outcome}' at "
        f"{size} bytes. That is a limit, not bad luck: shrink the task instead of retrying."
        for (outcome, size), run in longest.items()
    ]
