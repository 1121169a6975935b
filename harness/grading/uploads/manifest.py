"""The small file in a hand-in zip that says whose it is, and from which version of the course."""

import json
import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime

from harness.notebook import outline
from harness.notebook.outline import FIRST

NAME = "half-sentence.json"
ZIP_PREFIX = "half-sentence-"
VERSION = 1
LONGEST_ID = 100
DAMAGE = (TypeError, KeyError, AttributeError, RecursionError, UnicodeError, json.JSONDecodeError)
WORKING_FOLDER = re.compile(r"[A-Za-z0-9_-]{1,64}")
# What instructions write in place of an id: YOUR_ID, <student id>, my-name-here, $USERNAME, ...
PLACEHOLDER = re.compile(
    r"""[\W_]* ((insert|enter|put|type)[\W_]*)? ((your|my)[\W_]*(own[\W_]*)?)?
        ((student|user|school|university|login|full)[\W_]*)?
        (id|identifier|name|number|login|e-?mail) ([\W_]*(goes[\W_]*)?here)? [\W_]*
      | [<{\[$%]+ (student|user|you) [>}\]%]*""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, order=True)
class HandIn:
    """What a manifest says of who made it."""

    student: str
    made: str = ""  # In UTC, as YYYY-MM-DDTHH:MM:SS.
    working_folder: str = ""  # A random id, if it has one.


def checked_id(student: str) -> str:
    student = unicodedata.normalize("NFC", student.strip())
    if not (0 < len(student) <= LONGEST_ID and student.isprintable()):
        raise ValueError(f"a student id is 1 to {LONGEST_ID} printable characters")
    return student


def is_placeholder(student: str) -> bool:
    return bool(PLACEHOLDER.fullmatch(unicodedata.normalize("NFKC", student)))


def write(
    student: str,
    notebooks: dict[str, str] | None = None,
    working_folder: str = "",
    left_out: dict[str, str] | None = None,
) -> bytes:
    """`course` is the kit's version, and `notebooks` has each packed notebook's own.

    `working_folder` is a random id, which tells apart two people who type the same `student`.
    `left_out` says why, for each file of the student's that a notebook uses and the zip lacks.
    """
    if working_folder and not WORKING_FOLDER.fullmatch(working_folder):
        raise ValueError("a working folder's id is 1 to 64 ASCII letters, digits, - or _")
    made = datetime.now(UTC).isoformat(timespec="seconds")
    fields = {"version": VERSION, "student": student, "made": made}
    fields |= {"working_folder": working_folder}
    fields |= {"course": outline.VERSION, "notebooks": notebooks or {}}
    fields |= {"left_out": left_out} if left_out else {}
    return json.dumps(fields, indent=1, ensure_ascii=False).encode("utf-8")


def read(data: bytes) -> str:
    """The student's id."""
    try:
        fields = json.loads(data)
        if fields["version"] > VERSION:
            raise ValueError("a newer half-sentence made it, so upgrade this one")
        return checked_id(fields["student"])
    except DAMAGE:
        raise ValueError("it is damaged") from None


def hand_in(data: bytes) -> HandIn:
    """What a manifest says. Only the id must be valid: any other bad field is left empty."""
    student, fields = read(data), json.loads(data)
    folder = fields.get("working_folder")
    valid = isinstance(folder, str) and WORKING_FOLDER.fullmatch(folder)
    return HandIn(student, _in_utc(fields.get("made")), folder if valid else "")


def _in_utc(made: object) -> str:
    try:
        time = datetime.fromisoformat(str(made))
        time = time.astimezone(UTC) if time.tzinfo else time
    except (ValueError, OverflowError):
        return ""
    return time.replace(tzinfo=None).isoformat(timespec="seconds")


def left_out(data: bytes) -> dict[str, str]:
    """As `write` was given it, from a manifest that `read` accepts. A bad entry is passed over."""
    field = json.loads(data).get("left_out")
    entries = field.items() if isinstance(field, dict) else ()
    return {path: str(why)[:200] for path, why in entries if why and str(why).isprintable()}


def course(data: bytes) -> str:
    """The version of the course, from a manifest that `read` accepts."""
    return str(json.loads(data).get("course", FIRST))
