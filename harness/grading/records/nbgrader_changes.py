"""What nbgrader does differently in a folder of results. `grade` writes this file on every run.

It refuses to run or to change the workshop's files, and it counts each notebook once in a total.
Other assignments are left alone. nbgrader has no setting for either, so its methods are wrapped.

nbgrader_config.py loads this file, in any Python that has nbgrader. So it imports nothing of ours.
"""

from __future__ import annotations

import glob
import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import nbgrader
from nbgrader import api, apps, converters, exchange, plugins, validator
from sqlalchemy import func

REFUSAL = """Nothing was changed. Run `grade` again instead.
nbgrader would overwrite the workshop's results, or run
students' code outside the sandbox. The results are in
{}"""
RESULTS = ("attempts", "records", "lms", "gradebook.db", "grades.csv", "roster.csv", "report.html")
EXPORT = "nbgrader_grades.csv"  # Its usual name is that of our own sheet.
# For each folder of results, the assignment of each version. formgrader loads this file afresh
# for every request, so the table is kept where it lasts.
FOLDERS: dict[Path, dict[str, str]] = vars(nbgrader).setdefault("half_sentence_folders", {})


def install(folder: Path, assignments: dict[str, str]) -> None:
    try:
        if not FOLDERS:
            for owner, method, touched in (
                (converters.BaseConverter, "start", _assignment),  # autograde, and generate_*
                (exchange.ExchangeCollect, "start", _assignment),
                (apps.ZipCollectApp, "start", _assignment),
                (apps.DbAssignmentRemoveApp, "start", _named_assignment),
                (apps.DbStudentRemoveApp, "start", _named_student),
                (apps.QuickStartApp, "start", lambda app: app.extra_args),
                (apps.UpdateApp, "start", lambda app: app.extra_args),
                (validator.Validator, "validate", lambda _, filename: [filename]),
            ):
                _wrap(owner, method, partial(_refusing, touched))
            for method in ("get_student", "get_students", "get_submission", "get_submissions"):
                _wrap(apps.NbGraderAPI, method, _with_totals)
            _wrap(apps.NbGraderAPI, "get_assignment", _with_average)
            _wrap(plugins.CsvExportPlugin, "export", _export)
        FOLDERS[folder.resolve()] = assignments
    except AttributeError as error:  # nbgrader would only log an exception, and go on.
        raise SystemExit(f"This nbgrader cannot be used safely in {folder}: {error}") from None


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    usual = getattr(owner, name)
    setattr(owner, name, lambda self, *args, **options: wrapper(usual, self, *args, **options))


# Refusing


def _refusing(
    touched: Callable[..., Iterable[Path | str]], usual: Any, app: Any, *args: Any, **options: Any
) -> Any:
    for folder in filter(None, map(_results_at, touched(app, *args, **options))):
        app.log.error(REFUSAL.format(folder))  # formgrader shows the log, and Validate the error.
        raise SystemExit("Refused. Run `half-sentence grade` instead.")
    return usual(app, *args, **options)


def _assignment(app: Any) -> list[str]:
    """Its folders in source/. nbgrader takes a pattern, and any spelling of a path."""
    root, name = app.coursedir.root, app.coursedir.assignment_id
    pattern = os.path.join(glob.escape(root), "source", name)
    return [os.path.join(root, "source", name), *glob.glob(pattern)]


def _named_assignment(app: Any) -> list[Path]:
    return [Path(app.coursedir.root, "source", name) for name in app.extra_args]


def _named_student(app: Any) -> list[Path]:
    records = (Path(app.coursedir.root, "records", f"{name}.json") for name in app.extra_args)
    return list(filter(Path.exists, records))


def _results_at(path: Path | str) -> Path | None:
    """The folder of results, if `path` is something that `grade` wrote there, or holds some."""
    parts = Path(os.path.realpath(path)).parts
    for folder, assignments in FOLDERS.items():
        steps = ("source", "release", "submitted/*", "autograded/*")
        ours = [*RESULTS, *(f"{step}/{name}" for step in steps for name in assignments.values())]
        for place in (folder / each for each in ours):
            pairs = zip(place.parts, parts)  # noqa: B905  As far as the shorter one goes.
            if all(a == "*" or a.casefold() == b.casefold() for a, b in pairs):
                return folder
    return None


# Totals


class Totals:
    """Each student's score and maximum, in each assignment.

    nbgrader would put every student out of the sum of all assignments, and so of all versions.
    It would also count a manual mark that was left behind when a notebook changed version.
    """

    def __init__(self, gradebook: Any) -> None:
        folder = Path(gradebook.engine.url.database or "").resolve().parent
        versions = FOLDERS.get(folder, {})
        self.ours = set(versions.values())
        self.maximum = {each.name: each.max_score for each in gradebook.assignments}
        submission, notebook = api.SubmittedAssignment, api.SubmittedNotebook
        columns = submission.student_id, api.Assignment.name, api.Notebook.name
        rows = (
            gradebook.db.query(*columns, func.sum(api.Grade.score), func.sum(api.Grade.max_score))
            .select_from(notebook)
            .join(api.Notebook, notebook.notebook)
            .join(submission, notebook.assignment)
            .join(api.Assignment, submission.assignment)
            .join(api.Grade, notebook.grades)
            .group_by(*columns)
            .all()
        )
        copies = Counter((student, stem) for student, name, stem, *_ in rows if name in self.ours)
        self.marks: dict[str, dict[str, list[float]]] = defaultdict(dict)
        for student, name, stem, score, most in rows:
            record = folder / "records" / f"{student}.json"
            if name in self.ours and copies[student, stem] > 1 and record.exists():
                counted = json.loads(record.read_bytes())["notebooks"]
                if (stem, name) not in [(n["stem"], versions.get(n["course"])) for n in counted]:
                    score = most = 0.0
            sums = self.marks[student].setdefault(name, [0.0, 0.0])
            sums[:] = sums[0] + score, sums[1] + most

    def of(self, student: str, name: str) -> list[float]:
        """Someone who has none of our notebooks is out of the main version's points."""
        marks = self.marks[student]
        if name in self.ours and (self.ours & marks.keys() or name != "workshop"):
            return marks.get(name, [0.0, 0.0])
        return [marks.get(name, [0.0])[0], self.maximum[name]]


def _totals(formgrader: Any) -> Totals:
    with formgrader.gradebook as gradebook:
        return Totals(gradebook)


def _with_totals(usual: Any, formgrader: Any, *args: Any, **options: Any) -> Any:
    """A student, a submission, or a list of either."""
    found, totals = usual(formgrader, *args, **options), cache(partial(_totals, formgrader))
    for row in filter(None, found if isinstance(found, list) else [found]):
        if "student" not in row:
            marks = [totals().of(row["id"], name) for name in totals().maximum]
            row["score"], row["max_score"] = (sum(each[at] for each in marks) for at in (0, 1))
        elif row["autograded"] and row["name"] in totals().ours:
            row["score"], row["max_score"] = totals().of(row["student"], row["name"])
            row["code_score"], row["max_code_score"] = row["score"], row["max_score"]
    return found


def _with_average(usual: Any, formgrader: Any, *args: Any, **options: Any) -> Any:
    """A student who has only some notebooks in an assignment must not lower its average."""
    row, totals = usual(formgrader, *args, **options), _totals(formgrader)
    if row and row["name"] in totals.ours:
        marks = [each[row["name"]] for each in totals.marks.values() if row["name"] in each]
        score, most = (sum(each[at] for each in marks) for at in (0, 1))
        row["average_score"] = row["average_code_score"] = most and row["max_score"] * score / most
    return row


def _export(usual: Any, plugin: Any, gradebook: Any) -> None:
    if not plugin.to:
        plugin.to = EXPORT if _results_at("grades.csv") else "grades.csv"
    _refusing(lambda *_: [plugin.to], usual, plugin, gradebook)
    totals, sheet = Totals(gradebook), Path(plugin.to)
    # nbgrader writes in the system's encoding, and quotes nothing. So count from each end.
    lines = [line.split(",") for line in sheet.read_text().splitlines()]
    for cells in lines:
        if cells[0] in totals.ours:
            score, most = totals.of(cells[3], cells[0])
            cells[-4:] = map(str, (score, cells[-3], max(0.0, score - float(cells[-3])), most))
    sheet.write_text("".join(",".join(cells) + "\n" for cells in lines))
