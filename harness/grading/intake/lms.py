"""How Canvas, Moodle and Blackboard name each student's files in a download."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

from harness.grading.intake.uploads import Upload
from harness.grading.limits import MEGABYTE
from harness.grading.parcels import Who

BLACKBOARD = re.compile(r"(?P<head>.+?_.+?)_attempt_\d{4}(-\d\d){5}(?P<receipt>\.txt$)?")
MOODLE = re.compile(r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_")
# The last number is the attachment's. It has no leading zero, unlike our notebooks' numbers.
CANVAS = re.compile(
    r"(?P<name>.*?)(?P<late>_(?i:late))?_(?P<id>\d+)_([1-9]\d*_.|(text|link)\.html$)"
)
CANVAS_ANONYMOUS = re.compile(
    r"(?P<late>LATE_)?(?P<id>anon_[A-Za-z0-9]+)(_LATE)?_([1-9]\d*_.|(text|link)\.html$)"
)
RECEIPT = re.compile(r"\w+: (?P<name>.*) \((?P<id>[^()]+)\)")  # Name: Ada Quill (aquill)


def identify(uploads: Iterable[Upload]) -> dict[str, Who]:
    """Whose each top-level file or folder is, for those that an LMS named."""
    tops = {upload.parts[0]: upload for upload in uploads}
    attempts = {top: match for top in tops if (match := BLACKBOARD.match(top))}
    users = _usernames({match["head"] for match in attempts.values()})
    for top, attempt in attempts.items():
        if attempt["receipt"]:
            with suppress(ValueError):
                receipt = RECEIPT.match(tops[top].read(MEGABYTE).decode("utf-8-sig", "replace"))
                if receipt and attempt["head"].endswith(f"_{receipt['id']}"):
                    users[attempt["head"]] = Who(receipt["id"], "blackboard", receipt["name"])
    found = {top: users[attempt["head"]] for top, attempt in attempts.items()}
    for top in tops.keys() - found.keys():
        if match := MOODLE.match(top) or CANVAS_ANONYMOUS.match(top) or CANVAS.match(top):
            fields = match.groupdict()
            found[top] = Who(
                fields["id"],
                "moodle" if match.re is MOODLE else "canvas",
                fields.get("name", ""),
                bool(fields.get("late")),
            )
    return found


def _usernames(heads: set[str]) -> dict[str, Who]:
    """Take the username from each `<assignment>_<username>`.

    Both parts may hold underscores, so the assignment is the start that all the names share.
    """
    columns = zip(*(head.split("_")[:-1] for head in heads), strict=False)
    shared = len(list(takewhile(lambda words: len(set(words)) == 1, columns)))
    return {head: Who(head.split("_", max(shared, 1))[-1], "blackboard") for head in heads}
