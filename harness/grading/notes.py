"""What grading has to say about a student's work, and what each reader should do about it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

Status = Literal["graded", "repaired", "needs_review"]
STATUSES: tuple[Status, ...] = ("graded", "repaired", "needs_review")  # The last wins.
MOST_NAMED = 5


@dataclass(frozen=True, order=True)
class Note:
    text: str  # What happened: plain text, with no capital and no full stop.
    status: Status = "repaired"
    student: str = ""  # The student's next step, in whole sentences of Markdown.
    instructor: str = ""  # And the instructor's.
    withholds: bool = False  # The work may be two people's: show no code, and fill no LMS's row.
    is_sure: bool = False  # Though it is a flag, the mark is right for all that was handed in.

    @property
    def is_flag(self) -> bool:
        return self.status == "needs_review"


def flag(
    text: str, *, student: str, instructor: str, withholds: bool = False, is_sure: bool = False
) -> Note:
    """A note that needs a person. Advice is Markdown, so keep what a student typed out of it."""
    return Note(text, "needs_review", student, instructor, withholds, is_sure)


def first_few(notes: Iterable[Note]) -> list[Note]:
    """One zip may hold thousands of bad files. The last note says how many are not shown."""
    every = sorted(notes)
    if more := every[MOST_NAMED:]:
        last = every[MOST_NAMED - 1]
        every[MOST_NAMED - 1 :] = [
            replace(last, text=f"{last.text} (and {len(more)} more in the upload)")
        ]
    return every


def listed(names: Iterable[str], *, rest_in: str = "") -> str:
    """In alphabetical order. Only a list that can say where the rest is may be cut short."""
    every = sorted(names)
    separator = "; " if any("," in name for name in every) else ", "  # As in "Quill, Ada".
    if not rest_in or len(every) <= MOST_NAMED:
        return separator.join(every)
    return f"{separator.join(every[:MOST_NAMED])} and {len(every) - MOST_NAMED} more in {rest_in}"
