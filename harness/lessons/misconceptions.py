"""Each task's hints and named misconceptions. The wording is in tasks/*.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Misconception:
    name: str
    says: str  # what the failed check tells the student
    hint: str  # what to do about it
    reteach: str  # what the class report tells the instructor
    asks: str = ""  # a question that leads towards the hint, and comes before it
    example: str = ""  # an answer that makes this mistake, for the tests to try


_TABLES = {
    path.stem: tomllib.loads(path.read_text(encoding="utf-8"))
    for path in sorted(Path(__file__).with_name("tasks").glob("*.toml"))
}
HINTS: dict[str, list[str]] = {
    task: table["hints"] for task, table in _TABLES.items() if "hints" in table
}
# Codes are "<task>.<name>". Those that fit every task are "any.<name>".
MISCONCEPTIONS = {
    f"{task}.{name}": Misconception(**entry)
    for task, table in _TABLES.items()
    for name, entry in table.items()
    if isinstance(entry, dict)
}


def hints(task: str, misconception: str | None) -> list[str]:
    """Three steps. Those about the failure just seen take the place of the first ones."""
    mistake = MISCONCEPTIONS.get(misconception or "")
    own = [each for each in (mistake.asks, mistake.hint) if each] if mistake else []
    return own + HINTS[task][len(own) :]
