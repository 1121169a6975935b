"""Regression checks over finished recordings, with no network and no model.

A cut reply says nothing about the prompt's quality. So an unfinished transcript is
reported as such: no check sees it, and it counts neither for the score nor against it. But it
proves nothing either, so the report is not true until it has been recorded again.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from harness.jobs.sync_async import Steps, refuse_async_function, run
from harness.verdict import Ending
from harness.wire.events import Reply
from harness.wire.recording import Recording

ReplyTest = Callable[[Reply], object]
SUFFIXES = (".jsonl", ".sse", ".ndjson")
PLAIN_CHECK = "Pass lambda reply: asyncio.run(check(reply))."


@dataclass(frozen=True, slots=True)
class EvalResult:
    """One recording's result. It is true only when passed."""

    path: Path
    status: Literal["passed", "failed", "unfinished", "unreadable"]
    why: str = ""

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __str__(self) -> str:
        return f"{self.status:<10}  {self.path.name}  {self.why}".rstrip()


@dataclass(frozen=True, slots=True)
class EvalReport:
    """A folder's results. It is true only if every recording passed."""

    results: list[EvalResult]

    def having(self, *statuses: str) -> list[EvalResult]:
        return [result for result in self.results if result.status in statuses]

    @property
    def score(self) -> float | None:
        """The share of the scored recordings that passed, or None if none was scored."""
        scored = self.having("passed", "failed")
        return len(self.having("passed")) / len(scored) if scored else None

    def __bool__(self) -> bool:
        return bool(self.results) and all(self.results)

    def __str__(self) -> str:
        passed, failed, unfinished, unreadable = (
            len(self.having(status)) for status in ("passed", "failed", "unfinished", "unreadable")
        )
        total = (
            f"{passed} of {passed + failed} scored recordings passed. "
            f"Not scored: {unfinished} unfinished, {unreadable} unreadable."
        )
        return "\n".join([*map(str, self.results), total])


def run_evals(folder: str | PathLike[str], checks: Iterable[ReplyTest]) -> EvalReport:
    """Evaluate every .jsonl, .sse and .ndjson file in a folder and its subfolders."""
    checks, folder = _check_list(checks), Path(folder)
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder of recordings.")
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        # Jupyter and macOS leave hidden copies, such as .ipynb_checkpoints/ and ._name.sse.
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not paths:  # An eval of nothing must not pass.
        raise ValueError(f"{folder} holds no recording ({', '.join(SUFFIXES)}).")
    return EvalReport([evaluate(path, checks) for path in paths])


def evaluate(path: str | PathLike[str], checks: Iterable[ReplyTest]) -> EvalResult:
    """Score one recording, if it is finished. A check takes the Reply, and returns true to pass."""
    checks, path = _check_list(checks), Path(path)
    try:
        recording = Recording.load(path)
        if not 200 <= recording.status < 300:
            return EvalResult(path, "unfinished", f"The HTTP status was {recording.status}.")
        reply = recording.reply()
    except (ValueError, OSError) as error:
        return EvalResult(path, "unreadable", str(error))
    if reply.ending != Ending.complete:
        return EvalResult(path, "unfinished", f"Its ending was '{reply.ending}'.")
    failures = [why for check in checks if (why := run(_failure(check, reply), PLAIN_CHECK))]
    return EvalResult(path, "failed" if failures else "passed", " ".join(failures))


def _failure(check: ReplyTest, reply: Reply) -> Steps[str | None]:
    name = getattr(check, "__name__", type(check).__name__)
    try:
        answer = yield partial(check, reply)
        return None if answer else f"{name} returned {answer!r}."
    except Exception as error:
        return f"{name} raised {error!r}."


def _check_list(checks: Iterable[ReplyTest]) -> list[ReplyTest]:
    listed = [] if callable(checks) else list(checks)
    if not listed or not all(map(callable, listed)):  # With no check, everything would pass.
        raise TypeError("checks is a list of one or more functions, each from a Reply to a bool")
    for check in listed:
        refuse_async_function("a check", check, PLAIN_CHECK)
    return listed
