"""The rows to fill, and what the instructor should know before importing them.

The sheet holds only marks that we are sure of, and importing it changes nothing else. So a mark
is left out while a flag puts it in doubt, or while it would replace one that we did not write.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.grading.publish.lms.exports import Row, number
from harness.grading.publish.lms.history import History
from harness.grading.publish.lms.matching import Match
from harness.grading.publish.lms.roster import Roster
from harness.grading.records.marks import StudentMark, rounded

WARNINGS = {
    "name": "The sheet lacks the ids that are in the download, so these were matched by name",
    "group": "These have their group's mark",
    "capped": "The LMS takes no mark above the column's points, so these were cut down to that",
    "extra": "These are above the column's points, and the LMS may cut them down",
    "replaced": "These had someone else's mark, which is replaced since you reviewed it",
}
REOPEN = "To give the mark, change that in the LMS, and export the sheet again."


@dataclass
class Filling:
    values: dict[Row, float] = field(default_factory=dict)
    unchanged: int = 0
    # The next three are as in `Returned`.
    unmatched: dict[str, str] = field(default_factory=dict)
    flagged: dict[str, list[str]] = field(default_factory=dict)
    blocked: dict[str, list[str]] = field(default_factory=dict)
    warnings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def fill(
    roster: Roster, marks: Sequence[StudentMark], matches: dict[str, Match], history: History
) -> Filling:
    """`history` is brought up to date: with the marks filled in, and with what blocks others."""
    place, done = roster.system.place(roster.column), Filling()
    ours = _still_ours(roster, history.written.setdefault(place, {}))
    risks = _risks_to_teammates(roster, matches)
    reviewed, history.shown, history.allowed = history.allowed, {}, {}
    for each in marks:
        id, folder, found = each.student.id, each.student.folder, matches[each.student.id]
        if why := _why_not(each, found):
            done.unmatched[id] = why
            continue
        if each.doubts:
            done.flagged[id] = [note.text for note in each.doubts]
        earned = rounded((each.score or 0) * roster.points / each.max_score)
        value = earned if roster.system.allows_extra else min(earned, roster.points)
        for row in sorted(found.rows, key=lambda row: row.line.number):
            before, sent = roster.mark_in(row), ours.get(row.key, [])
            if closed := roster.why_closed(row):
                done.unmatched[id] = f"{closed}, says the row of {row.label}. {REOPEN}"
                continue
            if {number(before), *sent} == {value}:  # Any other of ours may be in the LMS by now.
                done.unchanged += not each.doubts
                continue
            is_others = bool(before) and number(before) not in (*sent, value)
            is_free = not each.doubts
            for obstacle in [f"{row.label} has {before}"] * is_others + risks.get(id, []):
                history.shown.setdefault(folder, []).append(key := f"{place}: {obstacle}")
                if key in reviewed.get(folder, ()):
                    history.allowed.setdefault(folder, []).append(key)
                else:
                    done.blocked.setdefault(id, []).append(obstacle)
                    is_free = False
            if is_free:
                done.values[row] = value
                ours[row.key] = sent if sent[-1:] == [value] else [*sent, value]
                facts = {
                    found.by: True,
                    "capped": value < earned,
                    "extra": value > rounded(roster.points),
                    "replaced": is_others,
                }
                for kind in filter(facts.get, WARNINGS):
                    done.warnings[WARNINGS[kind]].append(row.label)
    return done


def _still_ours(roster: Roster, ours: dict[str, list[float]]) -> dict[str, list[float]]:
    """Once an export shows a mark of ours, the older ones are gone from the LMS.

    Should one of them come back, such as a 0, then a person entered it.
    """
    for row in roster.export.rows:
        if (shown := number(roster.mark_in(row))) in (sent := ours.get(row.key, [])):
            del sent[: sent.index(shown)]
    return ours


def _risks_to_teammates(roster: Roster, matches: dict[str, Match]) -> dict[str, list[str]]:
    """For an LMS that gives one row's mark to a whole group, and does not say who is in it.

    Members share one mark. So a row with no upload is safe if an uploader's row has the same.
    """
    if not any(each.team for each in matches.values()):
        return {}
    shared = {"", *(roster.mark_in(row) for each in matches.values() for row in each.rows)}
    others = [
        f"{row.label}, who may be in this group, has {roster.mark_in(row)}"
        for row in roster.export.rows
        if row.is_student and roster.mark_in(row) not in shared
    ]
    apart = ["the work came from outside the LMS, which would give its mark to the whole group"]
    return {
        id: others if each.team else apart
        for id, each in matches.items()
        if each.team or not each.is_stated
    }


def _why_not(mark: StudentMark, found: Match) -> str:
    if mark.withheld:
        return "This may be two people's work. Follow the step in its flag, and grade again."
    if mark.score is None and not found.doubt:
        return "Nothing in it could be graded. Ask for a new upload, or mark it in formgrader."
    return found.doubt
