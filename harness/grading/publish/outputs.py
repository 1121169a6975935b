"""From the records and the gradebook to all that people read: pages, sheets and a summary."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.grading.notes import STATUSES, listed
from harness.grading.publish import lms, pages, sheet
from harness.grading.publish.returned import Returned
from harness.grading.records import results_folder
from harness.grading.records.marks import StudentMark, mark, without_text, written
from harness.grading.terminal import say
from harness.notebook.outline import VERSION

if TYPE_CHECKING:
    from harness.grading.records.gradebook import Book

OUTPUTS = {"Marks": "grades.csv", "Report": "report.html", "Feedback": "feedback"}


def publish(
    book: "Book", roster: lms.Roster | None, unsandboxed: str, strays: list[str], orphans: list[str]
) -> None:
    from harness.grading.records import gradebook

    out, manual = book.out, gradebook.manual_marks(book)
    names = roster.names(list(map(without_text, results_folder.saved(out)))) if roster else {}
    marks = []
    for result in results_folder.saved(out):
        result = replace(result, name=names.get(result.id, result.name))
        entered = manual.get(result.folder, {})
        pages.write_feedback(results_folder.page(out, result.folder), mark(result, entered))
        marks.append(mark(without_text(result), entered))
    marks.sort(key=lambda each: each.student.id.casefold())
    gradebook.rename(book, [each.student for each in marks], listed_by_lms=names)
    feedback = {each.student.id: results_folder.page(out, each.student.folder) for each in marks}
    returned = lms.write_back(out / results_folder.LMS, roster, marks, feedback) if roster else None
    report = out / OUTPUTS["Report"]
    pages.write_report(report, marks, unsandboxed, strays, returned=returned, orphans=orphans)
    sheet.write_roster(out / "roster.csv", marks)
    sheet.write_grades(out / OUTPUTS["Marks"], marks)

    if strays:
        say(f"Left out, as nobody's work: {_few(strays)}.")
    if orphans:
        say(f"No longer in the class, but with manual marks or comments: {_few(orphans)}.")
    _summarise(marks, returned, out)


def _summarise(marks: list[StudentMark], returned: Returned | None, out: Path) -> None:
    counts = Counter(each.status for each in marks)
    say(f"Students: {len(marks)}. " + ", ".join(f"{s}: {counts[s]}" for s in STATUSES) + ".")
    if list(used := pages.versions_used(marks)) != [VERSION]:
        say("Each notebook is marked on its own version of the course.")
        for name, count in used.items():
            say(f"  Version {name}: {count} student{'s' * (count != 1)}")
    files = dict(OUTPUTS)
    if returned:
        _tell(returned, {each.student.id: each.label for each in marks})
        files |= {"Import": returned.sheet, "Upload": returned.feedback}
    for what, name in files.items():
        if name:
            say(f"{what:<10}{out / name}")


def _tell(returned: Returned, labels: dict[str, str]) -> None:
    column = f"{returned.column} (out of {written(returned.points)})"
    say(f"{returned.system}: {returned.filled} filled in, under {column}.")
    if returned.unchanged:
        say(f"  Rows that have our mark already: {returned.unchanged}.")
    if not returned.sheet:
        say("  There is no sheet to import.")
    if returned.absent:
        say(f"  Handed in nothing: {_few(returned.absent)}.")
    until = "Left out until you add --reviewed ID, since"
    for why, ids in (
        ("Uploads that fill no row (the report says why)", returned.unmatched),
        (f"{until} the mark may be wrong (the report says why)", returned.flagged),
        (f"{until} it could replace a mark that this folder did not write", returned.blocked),
    ):
        if ids:
            say(f"  {why}: {_few(labels[id] for id in ids)}.", style="yellow")
    for text, names in returned.warnings.items():
        say(f"  {text}: {_few(names)}." if names else f"  {text}", style="yellow")


def _few(names: Iterable[str]) -> str:
    return listed(names, rest_in=OUTPUTS["Report"])
