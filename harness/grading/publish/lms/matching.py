"""Which row of the sheet is each student's. Where there is doubt, the answer is none."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from harness.grading.publish.lms.sheet import Row, System
from harness.grading.scoring.results import StudentResult
from harness.grading.uploads.assign import Listed
from harness.grading.uploads.submissions import Identity, Submission

CHOOSE = (
    "Copy the upload into a folder named with an id or an e-mail address that only its student"
    " has, and grade that. Or enter the mark in the LMS by hand."
)


@dataclass(frozen=True)
class Match:
    rows: frozenset[Row]  # All that could be theirs.
    by: str = "id"  # Or "name", or "group".
    doubt: str = ""  # Why none of them can be filled, and what to do.
    is_stated: bool = False  # By the LMS, and not by what somebody typed.
    team: str = ""  # The group to which the LMS would pass on this row's mark.
    is_a_groups: bool = False  # The work is a group's, and each member's row gets the mark.


def match(students: Iterable[StudentResult], rows: list[Row], system: System) -> dict[str, Match]:
    matches = {each.id: _student(each.submissions, rows, system) for each in students}
    claims = defaultdict(set)
    for id, each in matches.items():
        if not each.doubt:
            for row in each.rows:
                claims[f"The row of {row.label}"].add(id)
            if each.team:
                claims[f"The group {each.team}"].add(id)
    for what, ids in claims.items():
        if len(ids) > 1:
            doubt = (
                f"{what} fits the uploads of {' and '.join(sorted(ids))}."
                " If they are flagged, follow that step. If not, drop the one that should not"
                " count, or enter the mark in the LMS by hand."
            )
            matches |= {id: replace(matches[id], doubt=doubt) for id in ids}
    return matches


def listed(submission: Submission, rows: list[Row], system: System) -> Listed:
    """Whom a submission's own id could mean, whatever was typed in its hand-ins."""
    found = _student([replace(submission, hand_ins=())], rows, system)
    people = frozenset(row.logins for row in found.rows if found.by != "group")
    return Listed(people, is_a_group=bool(found.team) or found.is_a_groups)


def _student(submissions: list[Submission], rows: list[Row], system: System) -> Match:
    """What this LMS says of an upload decides. Only without that do we go by what people typed."""
    stated = [each for each in submissions if each.who.source in system.sources]
    comparable = [each for each in stated if _can_compare(each.who, rows)]
    folders = {each.who.id for each in submissions if each.who.source == "folder"}
    if comparable:
        found = [_stated(each, rows) for each in comparable]
        advice = (
            "No row fits the number and name that the LMS gave this upload. Export the sheet again,"
            " for this assignment and with every section."
        )
    else:
        found = [_typed(submissions, rows, system)]
        advice = (
            "No row has this id, login or e-mail address. Put the upload in a folder named with"
            " one that the sheet has for the student, and grade that."
        )
        if folders:
            advice += " First delete the file in records/ that has the present folder's name."
    fitting, by = frozenset().union(*(each.rows for each in found)), max(e.by for e in found)
    if by != "group":  # Among several rows, the grader's folder decides.
        fitting = _with_login(folders, list(fitting)) or fitting
    if not fitting:
        return Match(fitting, by, f"{advice} Or enter the mark in the LMS by hand.")
    if len(fitting) > 1 and by != "group":
        where = sorted(fitting, key=lambda row: row.line.number)
        which = "; ".join(row.label for row in where)
        return Match(fitting, by, f"It fits several rows: {which}. {CHOOSE}")
    names = {each.who.name for each in comparable}
    is_team = all(system.is_team(name, row) for name in names for row in fitting)
    # Before Moodle 4.1, each member had a folder, named `group-member`.
    prefixes = tuple(f"{group}-" for row in fitting for group in row.groups if group)
    is_a_groups = by == "group" or any(name.startswith(prefixes) for name in names)
    return Match(fitting, by, "", bool(stated), min(names, default="") * is_team, is_a_groups)


def _can_compare(who: Identity, rows: list[Row]) -> bool:
    return who.source != "canvas_anonymous" and any(row.id or row.name for row in rows)


def _stated(submission: Submission, rows: list[Row]) -> Match:
    who = submission.who
    if who.source in ("moodle", "moodle_group"):
        # A group's folder is named just as a participant's is, so the sheet must tell them apart.
        name = _words(who.name)
        members = frozenset(r for r in rows if name and name in map(_words, r.groups))
        if members or who.source == "moodle_group":
            is_default = not re.search(r"_\d+_assignsubmission", submission.entry)
            return Match(frozenset() if is_default else members, "group")
    if any(row.id for row in rows):
        return Match(_with_id(who, rows))
    return Match(_with_name(submission, rows), "name")


def _with_id(who: Identity, rows: list[Row]) -> frozenset[Row]:
    """A Moodle number counts only if the name agrees, in case that it is a group's number."""
    found = [row for row in rows if row.id.casefold() == who.id.casefold()]
    if who.source == "moodle":
        words = set(_words(who.name))
        found = [r for r in found if words & set(_words(f"{r.name} {r.line.cell(0)}"))]
    return frozenset(found)


def _with_name(submission: Submission, rows: list[Row]) -> frozenset[Row]:
    """Some sites add a student number to the name. That, or a typed id, tells namesakes apart."""
    numbers = set(re.findall(r"\w*\d\w*", submission.who.name.casefold()))
    name = _words(re.sub(r"\w*\d\w*", "", submission.who.name))
    named = [
        row for row in rows if row.name and _words(row.name) in (name, _words(submission.who.name))
    ]
    typed = submission.typed_ids
    return _with_login(numbers, named) or _with_login(typed, named) or frozenset(named)


def _typed(submissions: list[Submission], rows: list[Row], system: System) -> Match:
    """The grader's folder comes before the id in a hand-in. Another LMS's numbers mean nothing."""
    given = {login for each in submissions for login in each.who.logins}
    typed = {id for each in submissions for id in each.typed_ids}
    # A stand-in does not say where its id was read. One with a name had it from an LMS.
    named = [each.who for each in submissions if each.is_stand_in and each.who.name]
    by_lms = (_with_id(replace(who, source=system.sources[0]), rows) for who in named)
    given -= {login for who in named for login in who.logins}
    return Match(frozenset().union(*by_lms) or _with_login(given, rows) or _with_login(typed, rows))


def _with_login(ids: set[str], rows: list[Row]) -> frozenset[Row]:
    wanted = {each.strip().casefold() for each in ids}
    return frozenset(row for row in rows if row.logins & wanted)


@cache
def _words(name: str) -> tuple[str, ...]:
    """In any order, and without the punctuation that a file's name may have lost."""
    plain = re.sub(r"['’\".]", "", unicodedata.normalize("NFKC", name).casefold())
    spaced = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain)
    return tuple(sorted(spaced.split()))
