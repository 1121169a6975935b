"""The run sheet's times, and what to drop when a class is late. docs/teaching.md says the same."""

from typing import NamedTuple


class Slot(NamedTuple):
    """In minutes from the start of the class."""

    start: int
    end: int


class Drop(NamedTuple):
    task: str  # It is too late once the room has finished this task.
    advice: str
    saves: int  # minutes


SLOTS = {
    "replay": Slot(3, 8),
    "gate": Slot(12, 21),
    "save": Slot(21, 28),
    "fool": Slot(32, 35),
    "finish_reason": Slot(35, 41),
    "terminator": Slot(41, 50),
    "commit_once": Slot(52, 61),
    "retry": Slot(61, 70),
    "live_pieces": Slot(72, 77),
    "mend": Slot(77, 85),
}
WHEN_LATE = (
    Drop("fool", "Solve `fool` aloud with the room.", 2),
    Drop("terminator", "Make `terminator` homework.", 6),
    Drop(
        "commit_once",
        "Make `commit_once` homework. Show its slide, and have students run its cell as it is.",
        8,
    ),
    Drop("retry", "Make `retry` homework, but still show its slide.", 7),
    Drop(
        "live_pieces",
        "Skip the live cell, and let students copy `live_pieces` from `show_solution`.",
        4,
    ),
)
