"""End an experiment whose code cannot run yet, most often because a task was skipped."""

from collections.abc import Callable
from typing import Any

from harness.lessons.checking.runner import Outcome, Runner
from harness.lessons.needs import what_is_needed


class Skipped(Exception):
    """There is nothing to draw yet. The message says what to do first."""


class PictureRunner(Runner):
    """Raises Skipped, where a Runner would note the same crash at every cut."""

    def __init__(self) -> None:
        super().__init__()
        self._own_errors: set[str] = set()  # Each is looked into only once: that reads files.

    def run(self, action: Callable[[], Any]) -> Outcome:
        outcome = super().run(action)
        if outcome.out_of_memory:  # What the code keeps between calls could double at each cut.
            raise Skipped(f"Your code cannot be drawn. {outcome.error}")
        if outcome.raised is not None and outcome.error not in self._own_errors:
            if advice := what_is_needed(outcome.raised):
                raise Skipped(advice)
            self._own_errors.add(outcome.error)
        return outcome
