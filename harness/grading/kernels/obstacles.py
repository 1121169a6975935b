"""What a student's code may have had in their own kernel, and lacks here.

That is a library, a file, a key, the network, or a person to answer `input()`.
"""

from dataclasses import dataclass

MIME = "application/vnd.half-sentence.obstacle+json"
LONGEST = 200


@dataclass(frozen=True)
class Obstacle:
    code: str  # The statement that met it.
    error: str
    passed_over: bool = False  # The rest of its cell was run, as another kernel would not have.

    @property
    def described(self) -> str:
        line = self.code.partition("\n")[0]
        return f"{line[:LONGEST]} ({self.error[:LONGEST]})"
