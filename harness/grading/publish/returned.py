"""What went back into an LMS's sheet, for the report and the terminal to tell."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Returned:
    system: str  # Such as "Canvas".
    column: str  # The header of the column that was filled.
    points: float  # What that column is out of.
    sheet: str  # Its path from the results folder, or nothing if it would have no rows.
    feedback: str  # The zip's, likewise.
    filled: int  # Rows.
    unchanged: int = 0  # Rows that have our mark already.
    absent: list[str] = field(default_factory=list)  # Each with a name and an id.
    if_absent: str = ""  # What to do about them.
    # Why a mark was left out, by the student's id. `--reviewed` ends the last two.
    unmatched: dict[str, str] = field(default_factory=dict)  # No row can take it.
    flagged: dict[str, list[str]] = field(default_factory=dict)  # It may be wrong.
    blocked: dict[str, list[str]] = field(default_factory=dict)  # It would replace another.
    steps: list[str] = field(default_factory=list)  # How to import it, in Markdown.
    # Plain text, and whom it is about. If that is nobody, the text has its full stop.
    warnings: dict[str, list[str]] = field(default_factory=dict)
