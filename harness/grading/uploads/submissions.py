"""What was handed in, as it is kept between runs. Every mark is worked out from these alone."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from harness.grading.notes import Note

# Where a student's id was read. "earlier" is a result that was saved without its uploads.
Source = Literal[
    "canvas",
    "canvas_anonymous",
    "moodle",
    "moodle_group",
    "blackboard",
    "brightspace",
    "gradescope",
    "folder",
    "hand_in",
    "file_name",
    "earlier",
]
LMS_SOURCES = frozenset(get_args(Source)) - {"folder", "hand_in", "file_name", "earlier"}


@dataclass(frozen=True, order=True)
class Who:
    id: str
    source: Source
    name: str = ""
    late: bool = False
    email: str = ""  # Only Gradescope gives one.

    @property
    def logins(self) -> set[str]:
        """What a roster may know them by, in lower case. Most LMSs' numbers mean nothing there."""
        is_internal = self.source in LMS_SOURCES - {"blackboard", "gradescope"}
        return set() if is_internal else {self.id.casefold(), self.email.casefold()} - {""}


@dataclass(frozen=True, order=True)
class HandIn:
    """What a hand-in's manifest says."""

    student: str
    made: str = ""  # In UTC, as YYYY-MM-DDTHH:MM:SS.
    working_folder: str = ""  # A random id. The first release wrote none.


@dataclass(frozen=True, order=True)
class Kept:
    """One file, with any zip around it opened."""

    name: str  # Its path in the download.
    digest: str = ""  # Of its bytes. Empty if they are of no use, and so were not kept.
    refused: str = ""  # Why it could not be read.
    uploaded_as: str = ""  # Its own name, if an LMS gave it another.


@dataclass(frozen=True, order=True)
class Parcel:
    """One file, zip or folder of a download, as it was in one run."""

    who: Who
    entry: str  # Its name in the download, just as an LMS wrote it.
    when: str = ""  # When an LMS says that it came, as YYYY-MM-DDTHH:MM:SS.
    hand_ins: tuple[HandIn, ...] = ()
    files: tuple[Kept, ...] = ()
    carried: tuple[tuple[str, Note], ...] = ()  # An "earlier" result's notes, by notebook or "".

    @property
    def made(self) -> str:
        """When its newest hand-in was made, if that is known."""
        return max((each.made for each in self.hand_ins), default="")

    @property
    def time(self) -> str:
        """When it came, or else when its newest hand-in was made. It may be unknown."""
        return self.when or self.made

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Parcel":
        """The reverse of `asdict`."""
        parts: dict[str, Any] = {
            "who": Who(**fields["who"]),
            "hand_ins": tuple(HandIn(**each) for each in fields["hand_ins"]),
            "files": tuple(Kept(**each) for each in fields["files"]),
            "carried": tuple((stem, Note(**note)) for stem, note in fields["carried"]),
        }
        return cls(**fields | parts)
