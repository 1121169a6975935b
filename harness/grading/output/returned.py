"""What went back into an LMS's sheet, for the report and the terminal to tell."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Returned:
    system: str  # Such as "Canvas".
    column: str  # The header of the column that was filled.
    points: float  # What that column is out of.
    sheet: str  # Its path from the results folder, with forward slashes.
    feedback: str  # The zip's, or nothing if none was written.
    filled: int  # Rows.
    absent: list[str] = field(default_factory=list)  # Names in the sheet with no upload.
    unmatched: dict[str, str] = field(default_factory=dict)  # Why no row got this id's mark.
    steps: list[str] = field(default_factory=list)  # How to import it, in Markdown.
    warnings: list[str] = field(default_factory=list)  # Whole sentences of plain text.
