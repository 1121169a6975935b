"""nbgrader's gradebook. We write the automatic scores; the manual marks and comments are kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import nbformat
import sqlalchemy
from alembic.script import ScriptDirectory
from nbgrader import api
from nbgrader.dbutil import ALEMBIC_DIR
from nbgrader.preprocessors import ComputeChecksums, SaveCells

from harness.grading.notebook.reference import reference
from harness.grading.output.course import ASSIGNMENT, COURSE
from harness.grading.output.marks import Manual
from harness.grading.results import StudentResult
from harness.jobs.files import replacing
from harness.lessons.outline import GRADED, TASKS, material

CHECKED_TASK = {task.check_id: task.id for task in TASKS.values()}


def _url(path: Path) -> sqlalchemy.URL:
    return sqlalchemy.URL.create("sqlite", database=str(path.absolute()))


@contextmanager
def opened(out: Path) -> Iterator[Any]:
    path = out / "gradebook.db"
    try:
        if not path.exists():
            _create(path)
        with api.Gradebook(_url(path), COURSE) as book:
            book.update_or_create_assignment(ASSIGNMENT)
            _save_cells(book)
            yield book
    except sqlalchemy.exc.DatabaseError as error:
        raise OSError(f"{path} cannot be used: {error.orig}") from error


def _create(path: Path) -> None:
    """Make an empty gradebook. nbgrader's own way needs the `alembic` command on PATH."""
    with replacing(path) as draft:
        # With no pool, the file is closed after the next block, so that Windows can rename it.
        engine = sqlalchemy.create_engine(_url(draft), poolclass=sqlalchemy.NullPool)
        with engine.begin() as db:
            api.Base.metadata.create_all(db)
            version = ScriptDirectory(ALEMBIC_DIR).get_current_head()
            db.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL)")
            db.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (version,))


def _save_cells(book: Any) -> None:
    """What `generate_assignment` records: the released cells, with the hidden tests put back."""
    for notebook in GRADED:
        text = (material("notebooks") / notebook.path).read_text(encoding="utf-8")
        node = nbformat.reads(text, as_version=4)  # type: ignore[no-untyped-call]
        for cell in node.cells:
            if cell.id in CHECKED_TASK:
                cell.source = reference(notebook).solved[cell.id].source
        names = {"assignment": ASSIGNMENT, "notebook": notebook.stem, "db_url": book.engine.url}
        try:
            for step in (ComputeChecksums, SaveCells):
                node, _ = step().preprocess(node, {"nbgrader": names})
        except RuntimeError as error:
            raise ValueError(f"{error}. The tasks have changed, so use a new --out.") from error
    book.db.expire_all()


def enter(book: Any, student: StudentResult, earlier: StudentResult | None = None) -> None:
    """Write the automatic scores. A manual mark whose answer has changed is flagged."""
    before = {name: task.answer for name, task in (earlier or student).tasks.items()}
    if book.db.get(api.Student, student.folder) is None:
        book.db.add(api.Student(id=student.folder, lms_user_id=student.id, **_names(student)))
        book.db.flush()
    with book.db.no_autoflush:  # nbgrader builds a submission before it adds it to the session.
        submission = book.update_or_create_submission(ASSIGNMENT, student.folder)
    for grade, cell, _ in _rows(book, api.Grade, api.SubmittedAssignment.id == submission.id):
        task = student.tasks.get(CHECKED_TASK.get(cell, ""))
        grade.auto_score = task.points if task else None
        if grade.manual_score is None:
            grade.needs_manual_grade = task is None
        elif task and task.answer != before.get(task.task):
            grade.needs_manual_grade = True  # Until someone presses Resolve in formgrader.
    book.db.commit()


def _names(student: StudentResult) -> dict[str, str]:
    """formgrader does not escape these, and shows a name only if it has both halves."""
    words = "".join(c if c.isalnum() or c in "-." else " " for c in student.name).split()
    return {"first_name": " ".join(words[:-1]), "last_name": words[-1]} if words[1:] else {}


def _rows(book: Any, kind: Any, *conditions: Any) -> list[Any]:
    """Grades or comments, each with its cell's name and its student's."""
    query = (
        book.db.query(kind, api.BaseCell.name, api.SubmittedAssignment.student_id)
        .join(api.BaseCell, kind.cell_id == api.BaseCell.id)
        .join(api.SubmittedNotebook, kind.notebook_id == api.SubmittedNotebook.id)
        .join(api.SubmittedAssignment, api.SubmittedNotebook.assignment)
        .join(api.Assignment, api.SubmittedAssignment.assignment)
    )
    return list(query.filter(api.Assignment.name == ASSIGNMENT, *conditions))


def manual_marks(book: Any) -> dict[tuple[str, str], Manual]:
    """What people entered, by student's folder and task."""
    found: dict[tuple[str, str], Manual] = {}
    touched = api.Grade.manual_score.isnot(None) | api.Grade.extra_credit.isnot(None)
    for grade, cell, folder in _rows(book, api.Grade, touched):
        stale = grade.needs_manual_grade and grade.manual_score is not None
        key = folder, CHECKED_TASK.get(cell, cell)
        found[key] = Manual(grade.manual_score, grade.extra_credit or 0.0, stale)
    for comment, cell, folder in _rows(book, api.Comment, api.Comment.manual_comment != ""):
        found[folder, cell] = replace(
            found.get((folder, cell), Manual()), comment=comment.manual_comment
        )
    return found
