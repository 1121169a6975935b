"""All that a student's notebook tells the room.

A student has one small record for each task and each prediction, one for joining, and one for
the Help button. The notebook changes a record, and sends it until the room says that it is
stored. The room keeps whichever copy is newer. So a record can be sent twice, late, or by two
notebooks, and a room that was down for an hour has no queue of events to work through.
"""

from dataclasses import dataclass, replace

from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.predictions import QUESTIONS
from harness.notebook.outline import TASKS

VERSION = 1  # of a message, and of the files that a student keeps
MAX_NAME = 40
MAX_COUNT = 999_999_999
CODE = r"[a-zA-Z0-9]{4}-?[a-zA-Z0-9]{4}"  # the end of a join link

SENT = (
    "The room gets the name that you choose, which tasks you check, pass or fail, the id of your"
    " mistake, how many hints you use, your prediction choices, and when you press Help. Each has"
    " its time, and a random id that shows it is yours. Tasks that you passed and choices that"
    " you made before joining are included. It never gets your code or your output, and it never"
    " affects your marks. Only the instructor and the helpers see names."
)

JOINED, HELP = "joined", "help"
NOT_BEGUN = ("not_attempted", "not_defined")  # These stand in for the id of a mistake.
BEFORE_JOINING = 0.0  # Such work counts, and has no time.


def task_key(task: str) -> str:
    return f"task-{task}"


def vote_key(question: str) -> str:
    return f"vote-{question}"


# Every record's key, and the results that it may have.
RESULTS: dict[str, tuple[str, ...]] = {
    JOINED: ("",),
    HELP: ("asked", "withdrawn", "helped"),
    **{task_key(task): ("", "passed", "failed") for task in TASKS},
    **{vote_key(name): question.letters for name, question in QUESTIONS.items()},
}


@dataclass(frozen=True)
class Record:
    at: float = 0.0  # when it last changed
    done_at: float | None = None  # when the student first passed, voted or joined
    result: str = ""  # of the latest check; or the letter of a vote; or the state of Help
    mistake: str = ""  # that of the latest check that failed, if it has an id
    repeats: int = 0  # how many checks in a row have failed in that way
    fails: int = 0
    hints: int = 0

    @property
    def is_done(self) -> bool:
        return self.done_at is not None

    @property
    def is_tried(self) -> bool:
        """Run All checks the next task too, and finds it not attempted. That is no try."""
        return self.is_done or self.fails > 0

    @property
    def is_failing(self) -> bool:
        return self.result == "failed" and not self.is_done

    def brought(self) -> "Record | None":
        """What a student brings of it to a class that they join later: a pass or a vote."""
        result = "passed" if self.result == "failed" else self.result
        return Record(self.at, BEFORE_JOINING, result) if self.is_done else None

    def done(self, result: str, at: float) -> "Record":
        first = at if self.done_at is None else self.done_at
        return replace(self, done_at=first, result=result, repeats=0)

    def failed(self, mistake: str) -> "Record":
        repeats = self.repeats + 1 if mistake == self.mistake else 1
        fails = self.fails + (mistake not in NOT_BEGUN)
        return replace(self, result="failed", mistake=mistake, repeats=repeats, fails=fails)

    def is_known(self, key: str) -> bool:
        """Whether a notebook of this course could have made it."""
        return (
            self.result in RESULTS.get(key, ())
            and (self.mistake in MISCONCEPTIONS or self.mistake in ("", *NOT_BEGUN))
            and all(0 <= count <= MAX_COUNT for count in (self.repeats, self.fails, self.hints))
        )


@dataclass(frozen=True)
class Message:
    """The body of one request."""

    version: int
    token: str  # The student's secret. Whoever lacks it cannot write as that student.
    name: str  # An empty one means that the student leaves.
    now: float  # on the student's clock, which may be hours out
    records: dict[str, Record]

    def when(self, theirs: float, arrived: float) -> float:
        """One of its times, on the clock by which it arrived."""
        return max(0.0, min(arrived, arrived - (self.now - theirs))) if theirs else 0.0


def tidy_name(typed: str) -> str:
    return " ".join(typed.split())
