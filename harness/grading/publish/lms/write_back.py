"""What goes back into an LMS: the sheet to import, a zip of feedback, and what to know of both.

The sheet holds only marks that we are sure of, and importing it changes nothing else. So a mark
is left out while a flag puts it in doubt, or while it would replace one that we did not write.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePosixPath

from harness.grading.publish.lms.history import FOLDER, replace_ours
from harness.grading.publish.lms.matching import Match
from harness.grading.publish.lms.roster import Roster
from harness.grading.publish.lms.sheet import Row, System, number
from harness.grading.publish.pages import Returned, body
from harness.grading.records.marks import StudentMark, rounded
from harness.grading.records.results_folder import page
from harness.notebook.ipynb import dumped, new_cell, new_notebook
from harness.system.files import zipped

ZIP = "feedback.zip"
WARNINGS = {
    "name": "The sheet lacks the ids that are in the download, so these were matched by name",
    "group": "These have their group's mark",
    "capped": "The LMS takes no mark above the column's points, so these were cut down to that",
    "extra": "These are above the column's points, and the LMS may cut them down",
    "replaced": "These had someone else's mark, which is replaced since you reviewed it",
}
REOPEN = "To give the mark, change that in the LMS, and export the sheet again."
WRONG_SHEET = "No upload matches any row. Is this the right assignment's sheet?"
TEAMS = (
    "This seems to be group work. Each mark will go to a whole group, and we cannot tell who"
    " handed in nothing. Give no mark to an empty row: it could replace its group's. These uploads"
    " are not under their student's name, which could also mean that the name has changed"
)
NOT_DOWNLOADED = "The LMS has work from these that is not among the uploads. Download them again"
LATER = "Grade the work when it comes"


def write_back(out: Path, roster: Roster, marks: Sequence[StudentMark]) -> Returned:
    values, returned = _fill(roster, marks)
    files = {}
    if values:
        files[roster.sheet_name] = roster.sheet(values)
        returned.steps.append(roster.how_to_import)
    if pages := _pages_by_name(roster.system, marks, returned):
        files[ZIP] = zipped(
            (name, TYPES[PurePosixPath(name).suffix](page(out, folder).read_bytes()))
            for name, folder in pages.items()
        )
        returned.steps.append(roster.system.upload_feedback)
    roster.history.save(out)  # First, so that no sheet has a mark that we might forget.
    paths = {name: f"{FOLDER}/{new}" for name, new in replace_ours(out / FOLDER, files).items()}
    for name, path in paths.items():
        if path != (usual := f"{FOLDER}/{name}"):
            returned.warnings[f"{usual} is a file of yours, and is untouched. Use {path}."] = []
    returned.sheet, returned.feedback = paths.get(roster.sheet_name, ""), paths.get(ZIP, "")
    return returned


def _fill(roster: Roster, marks: Sequence[StudentMark]) -> tuple[dict[Row, float], Returned]:
    """The roster's history is brought up to date: with these marks, and with what blocks others."""
    place, history = roster.system.place(roster.column), roster.history
    matches = roster.match(each.student for each in marks)
    values, done = {}, Returned(roster.system.name, roster.column.header, roster.points)
    _list_the_absent(done, roster, matches.values())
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
                values[row] = value
                ours[row.key] = sent if sent[-1:] == [value] else [*sent, value]
                facts = {
                    found.by: True,
                    "capped": value < earned,
                    "extra": value > rounded(roster.points),
                    "replaced": is_others,
                }
                for kind in filter(facts.get, WARNINGS):
                    done.warnings.setdefault(WARNINGS[kind], []).append(row.label)
    done.filled = len(values)
    return values, done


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


def _list_the_absent(done: Returned, roster: Roster, matches: Collection[Match]) -> None:
    """A 0 is advised only if no upload could be theirs."""
    claimed = {row for each in matches for row in each.rows}
    if matches and not claimed:
        done.warnings[WRONG_SHEET] = []
        return
    if teams := [
        f"{each.team}, as {row.label}" for each in matches for row in each.rows if each.team
    ]:
        done.warnings[TEAMS] = teams
        return
    rows = [
        row
        for row in roster.export.rows
        if row.is_student and not (row in claimed or roster.mark_in(row) or roster.why_closed(row))
    ]
    # A cell that is no mark may be a status, such as `Needs Grading`.
    waiting = [row for row in rows if row.has_work or row.line.cell(roster.column.index).strip("-")]
    if not all(each.rows for each in matches):
        step = "First find whose the uploads that fill no row are. They may be from these students."
    elif any(each.is_a_groups for each in matches):
        step = f"This is group work, so check that each is in the right group. {LATER}."
    else:
        step = f"{LATER}, or enter a 0 in the LMS."
    if waiting:
        done.warnings[NOT_DOWNLOADED] = [row.label for row in waiting]
    done.absent, done.if_absent = [row.label for row in rows if row not in waiting], step


def _pages_by_name(
    system: System, marks: Sequence[StudentMark], returned: Returned
) -> dict[str, str]:
    """Each name in the zip, with the folder of the student whose page it is. The rest are listed.

    A name is made only from what the LMS called the student's own upload, and never from a row
    of the sheet. So a page can reach nobody but whoever uploaded the work. Those who are
    blocked may have another mark in the LMS than their page shows, so they get none.
    """
    if system.page_names is None:
        returned.warnings[f"{system.name} has no bulk upload of feedback. It is in feedback/."] = []
        return {}
    no_page = f"No feedback goes to {system.name} for these, so send their pages from feedback/."
    elsewhere = f"{no_page} The work was not uploaded there as a file, or may be two people's"
    wrong_type = f"{no_page} It would get their upload's name, and we cannot make that type of file"
    waiting = f"No feedback goes to {system.name} for these until their mark does"
    chosen: dict[str, str] = {}
    why: dict[str, str] = {}
    for each in marks:
        id = each.student.id
        own = [s for s in each.student.submissions if s.who.source in system.sources]
        one_owner = len({s.who.id for s in own}) == 1 and not each.withheld
        names = system.page_names(own) if one_owner else []
        usable = [name for name in names if PurePosixPath(name).suffix in TYPES]
        why[id] = wrong_type if names and not usable else elsewhere
        if usable and id in returned.blocked:
            why[id] = waiting
        elif usable:
            chosen[id] = usable[0]
    uses, folders = Counter(chosen.values()), {}
    for each in marks:
        if uses[name := chosen.get(each.student.id, "")] == 1:
            folders[name] = each.student.folder
        else:
            returned.warnings.setdefault(why[each.student.id], []).append(each.label)
    return folders


def _as_notebook(page: bytes) -> bytes:
    """One cell of HTML. It has no line break, and no sign of mathematics, to start any Markdown."""
    text = re.sub(r"[\r\n$\\`]", lambda found: f"&#{ord(found[0])};", body(page))
    return dumped(new_notebook([new_cell("markdown", "feedback", f"<div>{text}</div>")]))


# How to make a page into a file of each type.
TYPES: dict[str, Callable[[bytes], bytes]] = {
    ".html": bytes,
    ".htm": bytes,
    ".zip": lambda page: zipped([("feedback.html", page)]),
    ".ipynb": _as_notebook,
}
