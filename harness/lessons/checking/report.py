"""The result of checking one task, as text for a person and as a record for the grader."""

from dataclasses import dataclass
from typing import Any, Literal

from harness.notebook.outline import TASKS
from harness.system.text import clip

State = Literal["passed", "failed", "not_attempted", "not_defined"]
MAX_SHOWN = 240


@dataclass(frozen=True)
class Failure:
    problem: str
    misconception: str | None = None
    call: str = ""
    got: str = ""
    expected: str = ""
    line: str = ""
    printed: str = ""
    note: str = ""

    @property
    def evidence(self) -> list[str]:
        rows = {
            "got": self.got,
            "expected": self.expected,
            "at": self.line,
            "printed": self.printed,
            "note": self.note,
        }
        return self.call.splitlines() + [f"{name:<10}{text}" for name, text in rows.items() if text]


@dataclass(frozen=True)
class Report:
    task: str
    seed: int | None
    state: State
    checks_passed: int
    checks: int
    failure: Failure | None = None

    @property
    def passed(self) -> bool:
        return self.state == "passed"

    @property
    def misconception(self) -> str | None:
        return self.failure.misconception if self.failure else None

    @property
    def summary(self) -> str:
        if self.state in ("not_attempted", "not_defined"):
            return f"{self.task}: {self.state.replace('_', ' ')}"
        where = "" if self.seed is None else " on the grading payloads"
        return f"{self.task}: {self.checks_passed} of {self.checks} checks pass{where}"

    @property
    def headline(self) -> str:
        return f"{'✓' if self.passed else '✗'} {self.summary}"

    @property
    def footer(self) -> str:
        if not self.passed:
            return f'Stuck? Run `hint("{self.task}")` in a new cell.'
        if self.seed is None and TASKS[self.task].points:
            return "Grading runs these same checks, and may use other payloads."
        return ""

    @property
    def text(self) -> str:
        lines = [self.headline]
        if self.failure:
            lines += [f"  {self.failure.problem}", *(f"    {row}" for row in self.failure.evidence)]
        return "\n".join([*lines, f"  {self.footer}"]).rstrip()

    def record(self) -> dict[str, Any]:
        """Saved in the notebook under MIME: the proof that the check ran to its end."""
        return {
            "version": 1,
            "task": self.task,
            "seed": self.seed,
            "passed": self.passed,
            "state": self.state,
            "misconception": self.misconception,
            "text": self.text,
        }


def as_shown(value: Any) -> str:
    """A student's value on one short line, even if its own __repr__ is broken."""
    try:
        text = repr(value)
    except Exception:
        text = f"a {type(value).__name__} that cannot be printed"
    text = text.encode("utf-8", "backslashreplace").decode("utf-8").replace("\n", "\\n")
    return clip(text, MAX_SHOWN)
