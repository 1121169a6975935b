"""Whose each file or folder is, by the name that an LMS gave it.

To add an LMS, write one function like `_brightspace`, and list it in `identify`. Each is given all
the names of a download together, because one name alone can mislead. The `source` of the
identities that it gives is what joins them to that LMS's sheet: see publish/lms/.
"""

import re
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import yaml

from harness.grading.limits import MEGABYTE, ZIP_BYTES
from harness.grading.uploads import file_names
from harness.grading.uploads.files import Upload
from harness.grading.uploads.submissions import Identity


class Named(NamedTuple):
    """What an LMS's name for a file or a folder says."""

    who: Identity
    when: str = ""
    uploaded_as: str = ""  # The student's own name for the file.
    is_receipt: bool = False
    attachment: str = ""  # Canvas's number for the file.


class Listing(NamedTuple):
    """The top level of a download."""

    names: list[str]
    folders: Collection[str]  # Those of the names that are folders.
    receipts: Mapping[str, Identity]  # The owners that Blackboard has stated.


def identify(
    names: Collection[str], folders: Collection[str], receipts: Mapping[str, Identity]
) -> dict[str, Named]:
    """Those of `names` that an LMS wrote. Canvas is last, since others can look like it."""
    found: dict[str, Named] = {}
    for read in (_moodle, _brightspace, _blackboard, _canvas):
        found |= read(Listing([name for name in names if name not in found], folders, receipts))
    return found


def _matches(pattern: re.Pattern[str], names: Iterable[str]) -> dict[str, re.Match[str]]:
    return {name: match for name in names if (match := pattern.fullmatch(name))}


# Moodle

MOODLE = re.compile(r"(?P<name>.*?)(_(?P<id>\d+))?_assignsubmission_[a-z0-9]+_?(?P<file>.*)")
# Before Moodle 4.1, each member of a group had a folder, named `group-member_participant`.
MOODLE_GROUP = re.compile(
    r"(group|team|grupo|gruppe|gruppo|groupe|groep|equipo|équipe)(?![^\W\d])[^-]*", re.IGNORECASE
)


def _moodle(listing: Listing) -> dict[str, Named]:
    """A group's folder is named as a participant's is, but a download holds only one kind.

    The signs of group work are the default group, which has no number, and names like `Team A`.
    """
    matches = _matches(MOODLE, listing.names)
    owners = {(match["name"], match["id"]) for match in matches.values()}
    teams = sum(bool(MOODLE_GROUP.fullmatch(name)) for name, _ in owners)
    all_groups = 2 * teams > len(owners) or not all(number for _, number in owners)

    def who(name: str, number: str | None) -> Identity:
        if number and not all_groups and not MOODLE_GROUP.fullmatch(name):
            return Identity(number, "moodle", name)
        return Identity(f"group {number}" if number else name or "group", "moodle_group", name)

    return {name: Named(who(m["name"], m["id"]), "", m["file"]) for name, m in matches.items()}


# Brightspace

BRIGHTSPACE = re.compile(
    r"(?P<id>\d+)-\d{3,} - (?P<name>.+?) - (?P<time>((?! - ).)*\b20\d\d\b((?! - ).)*)"
    r"( - (?P<file>.+))?"
)
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"  # strptime's depend on the locale.
BRIGHTSPACE_TIME = re.compile(
    r"((?P<day_first>\d\d?) )?(?P<month>[a-z]{3})[a-z]*\.?( (?P<day>\d\d?))?,? (?P<year>\d{4})"
    r" (?P<hour>\d\d?)[:_]?(?P<minute>\d\d)(\s?(?P<half>[ap])m)?\b"
)


def _brightspace(listing: Listing) -> dict[str, Named]:
    return {
        name: Named(Identity(m["id"], "brightspace", m["name"]), _time(m["time"]), m["file"] or "")
        for name, m in _matches(BRIGHTSPACE, listing.names).items()
    }


def _time(text: str) -> str:
    """Brightspace's `May 18, 2025 901 AM`. A time that is not in English is left unknown."""
    if match := BRIGHTSPACE_TIME.match(text.lower()):
        hour = int(match["hour"])
        hour = hour % 12 + 12 * (match["half"] == "p") if match["half"] else hour
        day = int(match["day"] or match["day_first"] or 0)
        with suppress(ValueError):
            month = MONTHS.split().index(match["month"]) + 1
            return datetime(int(match["year"]), month, day, hour, int(match["minute"])).isoformat()
    return ""


# Blackboard

# The word is `attempt`, in the language of whoever downloaded it.
BLACKBOARD = re.compile(
    r"(?P<head>.+?_.+?)_(?P<word>[^_\d]+)_(?P<time>\d{4}(-\d\d){5})"
    r"((?P<receipt>\.txt)|_(?P<file>.+))"
)
ATTEMPT = {"attempt", "poging"}
RECEIPT = re.compile(r"[^:\n]+: (?P<name>.*) \((?P<id>[^()]+)\)")  # Name: Ada Quill (aquill)


def read_receipts(files: Iterable[Upload]) -> dict[str, Identity]:
    """The owner that each of Blackboard's receipts states, by the receipt's name."""
    owners = {}
    for file in files:
        if (attempt := BLACKBOARD.fullmatch(file.name)) and attempt["receipt"]:
            with suppress(ValueError):
                receipt = RECEIPT.match(file.read(MEGABYTE).decode("utf-8-sig", "replace"))
                if receipt and attempt["head"].endswith(f"_{receipt['id']}"):
                    owners[file.name] = Identity(receipt["id"], "blackboard", receipt["name"])
    return owners


def _blackboard(listing: Listing) -> dict[str, Named]:
    """A word that we do not know is Blackboard's if a receipt has it, or if all the names agree.

    They agree if they have one such word, after what could be one assignment's name.
    """
    matches, receipts = _matches(BLACKBOARD, listing.names), listing.receipts
    known = ATTEMPT | {match["word"] for name, match in matches.items() if name in receipts}
    unknown = [match for match in matches.values() if match["word"] not in known]
    if len({(match["head"].partition("_")[0], match["word"]) for match in unknown}) > 1:
        matches = {name: match for name, match in matches.items() if match["word"] in known}
    stated = {matches[name]["head"]: who for name, who in receipts.items() if name in matches}
    users = _usernames({match["head"] for match in matches.values()}, stated)
    return {
        name: Named(
            receipts.get(name) or users[match["head"]],
            "{}-{}-{}T{}:{}:{}".format(*match["time"].split("-")),
            match["file"] or "",
            bool(match["receipt"]),
        )
        for name, match in matches.items()
    }


def _usernames(heads: set[str], stated: dict[str, Identity]) -> dict[str, Identity]:
    """Take the username from each `<assignment>_<username>`.

    Both parts may hold underscores. Any receipt shows where the assignment's name ends.
    Without one, it is the start that all the names share.
    """
    assignments = sorted({head.removesuffix(who.id) for head, who in stated.items()})
    shared = file_names.shared_start(head.split("_")[:-1] for head in heads)

    def username(head: str) -> str:
        rests = [head.removeprefix(each) for each in assignments if head.startswith(each)]
        return (rests[-1] if rests else head.split("_", max(shared, 1))[-1]) or head

    return {head: Identity(username(head), "blackboard") for head in heads} | stated


# Canvas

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


def _canvas(listing: Listing) -> dict[str, Named]:
    """Canvas names each upload `name[_LATE]_user_attachment_file`.

    A group's name may end in a number and a student's file name may start with one, so some names
    can be read in two ways. Others, such as `ada_2026_10_05`, only look like Canvas's. The other
    names in the download settle both questions. Canvas makes no folders, but a grader may have
    unpacked each student's zip in place.
    """
    names, folders, _ = listing
    found = {name: reading for name in names if (reading := _unmistakable(name))}
    readings = {name: each for name in names if name not in found and (each := _readings(name))}
    chosen = _choose(readings)
    owners = _names_by((f"{r.who.id}_{r.attachment}", r.who.name) for r in chosen.values())
    # Canvas never gives two people's files the same numbers, though one person may change name.
    shared = {name for name, r in chosen.items() if len(owners[f"{r.who.id}_{r.attachment}"]) > 1}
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


def _is_small(reading: Named) -> bool:
    """Attachments are numbered across a whole school, so a small number is something else."""
    return 0 < len(reading.attachment) < 3


def _names_by(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for key, name in pairs:
        names[key].add(name)
    return names


def _unmistakable(name: str) -> Named | None:
    if match := ANONYMOUS.fullmatch(name):
        late = bool(match["before"] or match["after"])
        return _reading(match, Identity(match["id"], "canvas_anonymous", late=late))
    # A student's own file name can hold anything, so it must not be what makes this a quiz.
    if (match := QUIZ.fullmatch(name)) and not IDS.search(match["name"] + match["id"] + "_q"):
        return _reading(match, Identity(match["id"], "canvas", match["name"]))
    return None


def _reading(match: re.Match[str], who: Identity) -> Named:
    return Named(who, "", REPEAT.sub("", match["file"] or ""), attachment=match["attachment"] or "")


def _readings(name: str) -> list[Named]:
    """The first pair of numbers, and the next if the first number could end a group's name."""
    first = IDS.search(name)
    if not first or DATE.match(name, first.start()):
        return []
    before = name[: first.start()]
    who = Identity(first["id"], "canvas", LATE.sub("", before), bool(LATE.search(before)))
    readings = [_reading(first, who)]
    if not who.late and (second := IDS.fullmatch(name, first.end("id"))):
        reading = _reading(second, Identity(second["id"], "canvas", name[: second.start()]))
        readings += [] if _is_small(reading) else [reading]
    return readings


def _choose(readings: dict[str, list[Named]]) -> dict[str, Named]:
    """For each name, the reading that fits the rest of the download best."""
    sure = [each[0] for each in readings.values() if len(each) == 1]
    people = {(reading.who.id, reading.who.name) for reading in sure}
    digits = statistics.median([len(r.attachment) for r in sure if r.attachment] or [0])
    names = _names_by((r.who.id, r.who.name) for each in readings.values() for r in each)

    def fit(reading: Named) -> tuple[bool, bool, float]:
        distance = abs(len(reading.attachment) - digits) if digits and reading.attachment else 0
        who = reading.who
        return (who.id, who.name) in people, len(names[who.id]) == 1, -distance

    # Of two that fit equally well, the first wins. Groups have smaller numbers than users have.
    return {
        name: max(each[::-1] if len(each[0].who.id) < 3 else each, key=fit)
        for name, each in readings.items()
    }


# Gradescope: a folder for each submission, and one file that says whose each is.

GRADESCOPE_LIST = "submission_metadata.yml"
# It reads every value as text, so an id keeps its leading zeros.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
DOCUMENT_MARK = re.compile(rb"^(\.\.\.|---)[ \r]*$", re.MULTILINE)  # Some exports have several.
CREATED_AT = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")


def gradescope_submitters(metadata: Upload) -> list[tuple[str, Identity, str]]:
    """Each submission's folder, owner and time. A group's is given once for each member."""
    try:
        listing = yaml.load(DOCUMENT_MARK.sub(b"", metadata.read(ZIP_BYTES)), LOADER) or {}
        return [
            (top, who, _created_at(each)) for top, each in listing.items() for who in _members(each)
        ]
    except (yaml.YAMLError, ValueError, AttributeError, TypeError):
        raise OSError(
            f"Gradescope's {GRADESCOPE_LIST} cannot be read, so nothing says whose each submission"
            " is. Export the submissions again."
        ) from None


def _members(submission: dict[str, Any]) -> Iterator[Identity]:
    for person in submission.get(":submitters", ()):
        sid, email, name = (person.get(key, "").strip() for key in (":sid", ":email", ":name"))
        if sid or email:
            yield Identity(sid or email, "gradescope", name, email=email)


def _created_at(submission: dict[str, Any]) -> str:
    found = CREATED_AT.match(submission.get(":created_at", ""))
    return found[0].replace(" ", "T") if found else ""
