"""The small file in a hand-in zip that says whose it is."""

import json
import unicodedata
from datetime import UTC, datetime

NAME = "half-sentence.json"
ZIP_PREFIX = "half-sentence-"
VERSION = 1
LONGEST_ID = 100


def checked_id(student: str) -> str:
    student = unicodedata.normalize("NFC", student.strip())
    if not (0 < len(student) <= LONGEST_ID and student.isprintable()):
        raise ValueError(f"a student id is 1 to {LONGEST_ID} printable characters")
    return student


def write(student: str) -> bytes:
    made = datetime.now(UTC).isoformat(timespec="seconds")
    fields = {"version": VERSION, "student": student, "made": made}
    return json.dumps(fields, indent=1, ensure_ascii=False).encode("utf-8")


def read(data: bytes) -> str:
    """The student's id."""
    try:
        fields = json.loads(data)
        if fields["version"] > VERSION:
            raise ValueError("a newer half-sentence made it, so upgrade this one")
        return checked_id(fields["student"])
    except (TypeError, KeyError, AttributeError, RecursionError, json.JSONDecodeError):
        raise ValueError("it is damaged") from None
