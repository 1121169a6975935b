"""Whose each file or folder is, by the name that an LMS gave it.

Each layout is read from all the names together, because one name alone can mislead.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from harness.grading.limits import MEGABYTE
from harness.grading.uploads import canvas, file_names
from harness.grading.uploads.files import Upload
from harness.grading.uploads.submissions import Who

MOODLE = re.compile(r"(?P<name>.*?)(_(?P<id>\d+))?_assignsubmission_[a-z0-9]+_?(?P<file>.*)")
# Before Moodle 4.1, each member of a group had a folder, named `group-member_participant`.
GROUP = re.compile(
    r"(group|team|grupo|gruppe|gruppo|groupe|groep|equipo|équipe)(?![^\W\d])[^-]*", re.IGNORECASE
)
# The word is `attempt`, in the language of whoever downloaded it.
BLACKBOARD = re.compile(
    r"(?P<head>.+?_.+?)_(?P<word>[^_\d]+)_(?P<time>\d{4}(-\d\d){5})"
    r"((?P<receipt>\.txt)|_(?P<file>.+))"
)
ATTEMPT = {"attempt", "poging"}
RECEIPT = re.compile(r"[^:\n]+: (?P<name>.*) \((?P<id>[^()]+)\)")  # Name: Ada Quill (aquill)
BRIGHTSPACE = re.compile(
    r"(?P<id>\d+)-\d{3,} - (?P<name>.+?) - (?P<time>((?! - ).)*\b20\d\d\b((?! - ).)*)"
    r"( - (?P<file>.+))?"
)
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"  # strptime's depend on the locale.
BRIGHTSPACE_TIME = re.compile(
    r"((?P<day_first>\d\d?) )?(?P<month>[a-z]{3})[a-z]*\.?( (?P<day>\d\d?))?,? (?P<year>\d{4})"
    r" (?P<hour>\d\d?)[:_]?(?P<minute>\d\d)(\s?(?P<half>[ap])m)?\b"
)


@dataclass(frozen=True)
class Named:
    who: Who
    when: str = ""
    uploaded_as: str = ""  # The student's own name for the file.
    is_receipt: bool = False


def identify(
    names: Collection[str], folders: Collection[str], receipts: Mapping[str, Who]
) -> dict[str, Named]:
    """Those of `names` that an LMS wrote. `receipts` has the owners that Blackboard has stated."""
    found = _moodle(names)
    found |= _brightspace([name for name in names if name not in found])
    found |= _blackboard([name for name in names if name not in found], receipts)
    rest = canvas.identify([name for name in names if name not in found], folders)
    return found | {name: Named(r.who, "", r.uploaded_as) for name, r in rest.items()}


def _matches(pattern: re.Pattern[str], names: Iterable[str]) -> dict[str, re.Match[str]]:
    return {name: match for name in names if (match := pattern.fullmatch(name))}


def _moodle(names: Iterable[str]) -> dict[str, Named]:
    """A group's folder is named as a participant's is, but a download holds only one kind.

    The signs of group work are the default group, which has no number, and names like `Team A`.
    """
    matches = _matches(MOODLE, names)
    owners = {(match["name"], match["id"]) for match in matches.values()}
    teams = sum(bool(GROUP.fullmatch(name)) for name, _ in owners)
    all_groups = 2 * teams > len(owners) or not all(number for _, number in owners)

    def who(name: str, number: str | None) -> Who:
        if number and not all_groups and not GROUP.fullmatch(name):
            return Who(number, "moodle", name)
        return Who(f"group {number}" if number else name or "group", "moodle_group", name)

    return {name: Named(who(m["name"], m["id"]), "", m["file"]) for name, m in matches.items()}


def _brightspace(names: Iterable[str]) -> dict[str, Named]:
    return {
        name: Named(Who(m["id"], "brightspace", m["name"]), _time(m["time"]), m["file"] or "")
        for name, m in _matches(BRIGHTSPACE, names).items()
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


def read_receipts(files: Iterable[Upload]) -> dict[str, Who]:
    """The owner that each of Blackboard's receipts states, by the receipt's name."""
    owners = {}
    for file in files:
        if (attempt := BLACKBOARD.fullmatch(file.name)) and attempt["receipt"]:
            with suppress(ValueError):
                receipt = RECEIPT.match(file.read(MEGABYTE).decode("utf-8-sig", "replace"))
                if receipt and attempt["head"].endswith(f"_{receipt['id']}"):
                    owners[file.name] = Who(receipt["id"], "blackboard", receipt["name"])
    return owners


def _blackboard(names: Iterable[str], receipts: Mapping[str, Who]) -> dict[str, Named]:
    """A word that we do not know is Blackboard's if a receipt has it, or if all the names agree.

    They agree if they have one such word, after what could be one assignment's name.
    """
    matches = _matches(BLACKBOARD, names)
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


def _usernames(heads: set[str], stated: dict[str, Who]) -> dict[str, Who]:
    """Take the username from each `<assignment>_<username>`.

    Both parts may hold underscores. Any receipt shows where the assignment's name ends.
    Without one, it is the start that all the names share.
    """
    assignments = sorted({head.removesuffix(who.id) for head, who in stated.items()})
    shared = file_names.shared_start(head.split("_")[:-1] for head in heads)

    def username(head: str) -> str:
        rests = [head.removeprefix(each) for each in assignments if head.startswith(each)]
        return (rests[-1] if rests else head.split("_", max(shared, 1))[-1]) or head

    return {head: Who(username(head), "blackboard") for head in heads} | stated
