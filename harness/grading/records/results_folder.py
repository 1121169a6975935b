"""The results folder: what is where in it, and each student's record."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

from harness.grading.scoring.results import StudentResult
from harness.grading.uploads.assign import Student
from harness.notebook.ipynb import Json
from harness.notebook.outline import VERSION, known
from harness.system.files import write_whole
from harness.system.locks import only_run
from harness.system.text import digest

T = TypeVar("T")

FOLDERS = ("source", "release", "submitted", "autograded", "feedback", "records", "attempts", "lms")
GRADEBOOK = "gradebook.db"
COURSE_FILE = "course.json"  # Says which version of the course is the main one.
LOCK = ".lock"
RECORD_FORMAT = 5
IF_A_RECORD_IS_DAMAGED = "Restore it, or delete it and grade all of that student's uploads again."
# formgrader writes a student's folder into its pages as HTML, so the name must be safe anywhere.
SAFE_ID = re.compile(r"\w([\w .@-]*\w)?")
LONGEST_FOLDER = 50
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)


@contextmanager
def opened(out: Path) -> Iterator[None]:
    """Make the folder if need be, and keep any other run out of it."""
    out.mkdir(parents=True, exist_ok=True)
    with only_run(out, out / LOCK):
        _refuse_two_gradebooks(out)
        yield


def _refuse_two_gradebooks(out: Path) -> None:
    """Manual marks are kept nowhere else, and we cannot tell which of two has the newer ones."""
    if copy := min(out.glob("gradebook?*.db"), default=None):
        raise ValueError(
            f"{copy} may be a copy of gradebook.db, as a folder that is synced can leave. Keep the"
            f" one with your manual marks as gradebook.db, and move the other out of {out}."
        )


def read_json(path: Path, build: Callable[[Json], T], version: int, *, if_damaged: str) -> T:
    """Each of our JSON files states its format's version. `build` is given its other fields."""
    try:
        fields = json.loads(path.read_bytes())
        if fields.pop("version") <= version:
            return build(fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ValueError(f"{path} is damaged. {if_damaged}") from None
    raise ValueError(f"{path} was written by a newer half-sentence. Upgrade this one.")


def write_json(path: Path, fields: Json, version: int) -> None:
    write_whole(path, json.dumps({"version": version, **fields}).encode("utf-8"))


def main_version(out: Path, choose: Callable[[], str] = lambda: VERSION) -> str:
    """The version of the course that the folder was first used for."""
    if not (path := out / COURSE_FILE).exists():
        write_json(path, {"course": choose()}, 1)
    remedy = "Restore it, or use a new --out."
    course = read_json(path, lambda fields: fields["course"], 1, if_damaged=remedy)
    require_known(path, [course])
    return str(course)


def require_known(path: Path, courses: Iterable[str]) -> None:
    """Stop if this file is about a version of the course that the kit lacks."""
    try:
        for course in courses:
            known(str(course))
    except ValueError as error:
        raise ValueError(f"{path} cannot be used: {error}.") from None


def page(out: Path, folder: str) -> Path:
    return out / "feedback" / f"{folder}.html"


def record(out: Path, folder: str) -> Path:
    return out / "records" / f"{folder}.json"


def records(out: Path) -> list[Path]:
    return sorted((out / "records").glob("[!.]*.json"))


def save(out: Path, student: StudentResult) -> None:
    write_json(record(out, student.folder), asdict(student), RECORD_FORMAT)


def load(out: Path, folder: str) -> StudentResult | None:
    path = record(out, folder)
    return read_record(path) if path.exists() else None


def read_record(path: Path) -> StudentResult:
    remedy = IF_A_RECORD_IS_DAMAGED
    student = read_json(path, StudentResult.from_json, RECORD_FORMAT, if_damaged=remedy)
    results = [each for one in student.notebooks for each in (one, *one.others)]
    require_known(path, (course for r in results for course in (r.updated_to, r.course) if course))
    return student


def saved(out: Path) -> Iterator[StudentResult]:
    """Every student that any run has graded here, one at a time."""
    for path in records(out):
        student = read_record(path)
        if not (own := record(out, student.folder)).exists() or not own.samefile(path):
            raise ValueError(
                f"{path} is a copy of {own.name}, as a folder that is synced can leave. Keep the"
                f" newer of the two as {own.name}, and move the other out of records/. Then grade"
                " all of that student's uploads again."
            )
        yield student


def with_folders(students: list[Student], before: list[StudentResult], out: Path) -> list[Student]:
    """Give each student a folder. Manual marks are kept under it, so it stays if the id changes.

    A record's folder goes to a student who has one of its submissions: the one with its id, if any.
    """
    owner = {each: student.id for student in students for each in student.submissions}
    claims = {(owner[s] != old.id, owner[s], old.folder) for old in before for s in old.submissions}
    folders: dict[str, str] = {}
    for _, id, folder in sorted(claims):
        if id not in folders and folder not in folders.values():
            folders[id] = folder
    new = [each.id for each in students if each.id not in folders]
    folders |= _new_folders(new, [each.folder for each in before], out)
    return [replace(each, folder=folders[each.id]) for each in students]


def _new_folders(students: Iterable[str], in_use: Iterable[str], out: Path) -> dict[str, str]:
    """A folder for each new student. No two differ only in case.

    A student who was dropped and has come back gets their old one, with any manual marks.
    """
    folders: dict[str, str] = {}
    taken = {folder.casefold() for folder in in_use}
    left = {path.name.casefold(): path.name for path in out.glob("autograded/*")}
    for student in sorted(students):
        folder = student
        # To `re`, the vowel signs of a script such as Devanagari are no part of a word.
        letters = "".join(c for c in student if not unicodedata.category(c).startswith("M"))
        if (
            not SAFE_ID.fullmatch(letters)
            or len(student) > LONGEST_FOLDER
            or WINDOWS_DEVICE.fullmatch(folder)
            or folder.casefold() in taken
            or left.get(folder.casefold(), folder) != folder
        ):
            folder = re.sub(r"\W+", "_", student)[:40].strip("_") + f"_{digest(student, 8)}"
        while folder.casefold() in taken:  # A record can outlive the id that it was named for.
            folder += "_"
        folders[student] = folder
        taken.add(folder.casefold())
    return folders
