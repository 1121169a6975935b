"""What a kernel tells the grader about a statement that failed.

An obstacle is what a student's code may have had in their own kernel, and lacks here: a library,
a file, a key, the network, room for files, or a person to answer `input()`. A fault is a mistake
in the code, which is an error in any kernel.
"""

from dataclasses import dataclass

from harness.grading.limits import FILE_BYTES, MEGABYTE

MIME = "application/vnd.half-sentence.obstacle+json"
FAULT_MIME = "application/vnd.half-sentence.fault+json"
LONGEST = 200
# These take the place of Python's words, which would mislead.
NO_PERSON = "nobody can type a reply to input() or getpass() in grading"
NO_ROOM = f"grading allows a notebook {FILE_BYTES // MEGABYTE} MB for the files that it writes"


@dataclass(frozen=True)
class Obstacle:
    code: str  # The statement that met it.
    error: str
    passed_over: bool = False  # The rest of its cell was run, as another kernel would not have.

    @property
    def described(self) -> str:
        line = self.code.partition("\n")[0]
        return f"{line[:LONGEST]} ({self.error[:LONGEST]})"


@dataclass(frozen=True)
class Fault:
    """Lines are counted from 1, and from the cell's first line that is not blank."""

    error: str
    line: int
    lost_from: int  # The first line that had no effect. A cell with a syntax error never starts.
    goes_on: bool = False  # Only that line had none, as when `%run` meets an error in its file.
