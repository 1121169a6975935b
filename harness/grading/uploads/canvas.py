"""How Canvas names each upload: `name[_LATE]_user_attachment_file`.

A group's name may end in a number and a student's file name may start with one, so some names
can be read in two ways. Others, such as `ada_2026_10_05`, only look like Canvas's. The other
names in the download settle both questions.
"""

import re
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from harness.grading.uploads.submissions import Who

# An id has no leading zero, unlike our notebooks' numbers. Text and links have no attachment.
REST = r"_(?:(?P<attachment>[1-9]\d*)_(?P<file>.+)|(?:text|link)\.html)"
IDS = re.compile(rf"_(?P<id>[1-9]\d*){REST}")
ANONYMOUS = re.compile(rf"(?P<before>LATE_)?(?P<id>anon_[A-Za-z0-9]+)(?P<after>_LATE)?{REST}")
QUIZ = re.compile(rf"(?P<name>.*?)(?P<id>[1-9]\d*)_question_\d+{REST}")
LATE = re.compile(r"_late$", re.IGNORECASE)
DATE = re.compile(
    r"""_( 20\d\d_(1[0-2]|[1-9])_[0-3]?\d | [1-3]?\d_[1-3]?\d_20\d\d
         | 20\d\d[01]\d[0-3]\d_[12]\d{3}(\d\d)? ) (?!\d)""",
    re.VERBOSE,
)
REPEAT = re.compile(r"-\d+(?=\.\w+$)")  # Canvas adds it to a file name that a student reuses.


@dataclass(frozen=True)
class Reading:
    who: Who
    attachment: str
    file: str

    @property
    def upload(self) -> str:
        return f"{self.who.id}_{self.attachment}"

    @property
    def uploaded_as(self) -> str:
        return REPEAT.sub("", self.file)


def identify(names: Collection[str], folders: Collection[str]) -> dict[str, Reading]:
    """Canvas makes no folders, but a grader may have unpacked each student's zip in place."""
    found = {name: reading for name in names if (reading := _unmistakable(name))}
    readings = {name: each for name in names if name not in found and (each := _readings(name))}
    chosen = _choose(readings)
    owners = _names_by((r.upload, r.who.name) for r in chosen.values())
    # Canvas never gives two people's files the same numbers, though one person may change name.
    shared = {name for name, reading in chosen.items() if len(owners[reading.upload]) > 1}
    unlike = {name for name in chosen if name in folders and _is_small(chosen[name])}
    unlike |= shared if 2 * len(shared) > len(chosen) else set()
    chosen = {name: reading for name, reading in chosen.items() if name not in unlike}
    names_of_user = _names_by((r.who.id, r.who.name) for r in chosen.values())
    typical = any(
        name not in folders and not _is_small(reading) and re.fullmatch(r"[\w-]*", reading.who.name)
        for name, reading in chosen.items()
    )
    consistent = all(len(each) == 1 for each in names_of_user.values())
    return found | chosen if typical or (consistent and 2 * len(chosen) > len(names)) else found


def _is_small(reading: Reading) -> bool:
    """Attachments are numbered across a whole school, so a small number is something else."""
    return 0 < len(reading.attachment) < 3


def _names_by(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for key, name in pairs:
        names[key].add(name)
    return names


def _unmistakable(name: str) -> Reading | None:
    if match := ANONYMOUS.fullmatch(name):
        late = bool(match["before"] or match["after"])
        return _reading(match, Who(match["id"], "canvas_anonymous", late=late))
    # A student's own file name can hold anything, so it must not be what makes this a quiz.
    if (match := QUIZ.fullmatch(name)) and not IDS.search(match["name"] + match["id"] + "_q"):
        return _reading(match, Who(match["id"], "canvas", match["name"]))
    return None


def _reading(match: re.Match[str], who: Who) -> Reading:
    return Reading(who, match["attachment"] or "", match["file"] or "")


def _readings(name: str) -> list[Reading]:
    """The first pair of numbers, and the next if the first number could end a group's name."""
    first = IDS.search(name)
    if not first or DATE.match(name, first.start()):
        return []
    before = name[: first.start()]
    who = Who(first["id"], "canvas", LATE.sub("", before), bool(LATE.search(before)))
    readings = [_reading(first, who)]
    if not who.late and (second := IDS.fullmatch(name, first.end("id"))):
        reading = _reading(second, Who(second["id"], "canvas", name[: second.start()]))
        readings += [] if _is_small(reading) else [reading]
    return readings


def _choose(readings: dict[str, list[Reading]]) -> dict[str, Reading]:
    """For each name, the reading that fits the rest of the download best."""
    sure = [each[0] for each in readings.values() if len(each) == 1]
    people = {(reading.who.id, reading.who.name) for reading in sure}
    digits = statistics.median([len(r.attachment) for r in sure if r.attachment] or [0])
    names = _names_by((r.who.id, r.who.name) for each in readings.values() for r in each)

    def fit(reading: Reading) -> tuple[bool, bool, float]:
        distance = abs(len(reading.attachment) - digits) if digits and reading.attachment else 0
        who = reading.who
        return (who.id, who.name) in people, len(names[who.id]) == 1, -distance

    # Of two that fit equally well, the first wins. Groups have smaller numbers than users have.
    return {
        name: max(each[::-1] if len(each[0].who.id) < 3 else each, key=fit)
        for name, each in readings.items()
    }
