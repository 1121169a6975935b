"""Stage 5: from the records and the manual marks to the pages, the sheets and a summary."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harness.grading.notes import STATUSES, listed
from harness.grading.publish.lms.roster import Roster
from harness.grading.publish.lms.write_back import write_back
from harness.grading.publish.pages import Returned, feedback, report, versions_used
from harness.grading.records import results_folder
from harness.grading.records.marks import StudentMark, mark, written
from harness.grading.records.recording import Recorded
from harness.grading.terminal import Said
from harness.notebook.outline import GRADED, VERSION
from harness.system.files import write_whole
from harness.system.text import counted, escaped

GRADES, REPORT = "grades.csv", "report.html"
# Where a formula could begin. In much of Europe, Excel starts a new cell at a semicolon.
FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")
LONGEST_CELL = 30_000  # Excel holds 32,767 characters, and spills the rest into a new row.


def publish(
    out: Path, recorded: Recorded, roster: Roster | None, unsandboxed: str, strays: list[str]
) -> list[Said]:
    """Write it all, and return the summary. Only one student's text is in memory at a time."""
    marks, orphans = [], recorded.orphans
    for result in results_folder.saved(out):
        result = replace(result, name=recorded.names.get(result.id, result.name))
        manual = recorded.manual.get(result.folder, {})
        write_whole(results_folder.page(out, result.folder), feedback(mark(result, manual)))
        marks.append(mark(result.without_text(), manual))
    marks.sort(key=lambda each: each.student.id.casefold())
    returned = write_back(out, roster, marks) if roster else None
    write_whole(
        out / REPORT, report(marks, unsandboxed, strays, returned=returned, orphans=orphans)
    )
    write_roster(out / "roster.csv", marks)
    write_grades(out / GRADES, marks)
    return list(_summary(out, marks, returned, strays, orphans))


def write_grades(path: Path, marks: list[StudentMark]) -> None:
    header = ["student", "status", "score", "max_score", *(each.stem for each in GRADED)]
    rows = (
        [
            *(each.student.id, each.status, each.score, each.max_score),
            *(notebook.score for notebook in each.notebooks),
            each.student.name,
            "; ".join(note.text for note in each.notes),
        ]
        for each in marks
    )
    _write_csv(path, [[*header, "name", "notes"], *rows])


def write_roster(path: Path, marks: list[StudentMark]) -> None:
    students = (each.student for each in marks)
    rows = ([s.id, s.name, s.hand_in_id, f"feedback/{s.folder}.html"] for s in students)
    _write_csv(path, [["student", "name", "hand_in_id", "feedback"], *rows])


def _write_csv(path: Path, rows: Iterable[Sequence[str | float | None]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    write_whole(path, text.getvalue().encode("utf-8-sig"))  # Without the mark, Excel guesses.


def _cell(value: str | float | None) -> str:
    if isinstance(value, str):
        one_line = escaped(re.sub(r"[\t\r\n]+", " ", value), keep_layout=True)
        return FORMULA.sub(r"\1'", one_line)[:LONGEST_CELL]
    return "" if value is None else written(value)


def _summary(
    out: Path,
    marks: list[StudentMark],
    returned: Returned | None,
    strays: list[str],
    orphans: list[str],
) -> Iterator[Said]:
    if strays:
        yield Said(f"Left out, as nobody's work: {_few(strays)}.")
    if orphans:
        yield Said(f"No longer in the class, but with manual marks or comments: {_few(orphans)}.")
    counts = Counter(each.status for each in marks)
    statuses = ", ".join(f"{each}: {counts[each]}" for each in STATUSES)
    yield Said(f"Students: {len(marks)}. {statuses}.")
    if list(used := versions_used(marks)) != [VERSION]:
        yield Said("Each notebook is marked on its own version of the course.")
        for name, count in used.items():
            yield Said(f"  Version {name}: {counted(count, 'student')}")
    files = {"Marks": GRADES, "Report": REPORT, "Feedback": "feedback"}
    if returned:
        yield from _lms_summary(returned, {each.student.id: each.label for each in marks})
        files |= {"Import": returned.sheet, "Upload": returned.feedback}
    yield from (Said(f"{what:<10}{out / name}") for what, name in files.items() if name)


def _lms_summary(returned: Returned, labels: dict[str, str]) -> Iterator[Said]:
    column = f"{returned.column} (out of {written(returned.points)})"
    yield Said(f"{returned.system}: {returned.filled} filled in, under {column}.")
    if returned.unchanged:
        yield Said(f"  Rows that have our mark already: {returned.unchanged}.")
    if not returned.sheet:
        yield Said("  There is no sheet to import.")
    if returned.absent:
        yield Said(f"  Handed in nothing: {_few(returned.absent)}.")
    until = "Left out until you add --reviewed ID, since"
    for why, ids in (
        ("Uploads that fill no row (the report says why)", returned.unmatched),
        (f"{until} the mark may be wrong (the report says why)", returned.flagged),
        (f"{until} it could replace a mark that this folder did not write", returned.blocked),
    ):
        if ids:
            yield Said(f"  {why}: {_few(labels[id] for id in ids)}.", "yellow")
    for text, names in returned.warnings.items():
        yield Said(f"  {text}: {_few(names)}." if names else f"  {text}", "yellow")


def _few(names: Iterable[str]) -> str:
    return listed(names, rest_in=REPORT)
