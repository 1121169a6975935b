"""nbgrader's gradebook. We write the automatic scores; the manual marks and comments are kept."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import nbformat
import sqlalchemy
from alembic.script import ScriptDirectory
from nbgrader import api
from nbgrader.dbutil import ALEMBIC_DIR
from nbgrader.preprocessors import ComputeChecksums, SaveCells

from harness.grading.notebook.reference import reference
from harness.grading.output.course import COURSE, Assignments, add_assignment, withdraw
from harness.grading.output.formgrader import names
from harness.grading.output.marks import Manual, Place
from harness.grading.results import NotebookResult, StudentResult
from harness.grading.versions import file_of, graded, versions
from harness.jobs.files import replacing
from harness.lessons.outline import CHECKED_TASK


def _url(path: Path) -> sqlalchemy.URL:
    return sqlalchemy.URL.create("sqlite", database=str(path.absolute()))


@dataclass
class Book:
    api: Any
    out: Path
    assigned: Assignments
    ready: set[str] = field(default_factory=set)  # The versions whose cells this run has saved.


@contextmanager
def opened(out: Path, assigned: Assignments) -> Iterator[Book]:
    path = out / "gradebook.db"
    try:
        if not path.exists():
            _create(path)
        with api.Gradebook(_url(path), COURSE) as gradebook:
            book = Book(gradebook, out, assigned)
            _add_version(book, assigned.main)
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


def _add_version(book: Book, course: str) -> None:
    """What `generate_assignment` records: the released cells, with the hidden tests put back."""
    if course in book.ready:
        return
    name = book.assigned.name(course)
    book.api.update_or_create_assignment(name)
    for notebook in graded(course):
        text = file_of(notebook, "notebooks").read_text(encoding="utf-8")
        node = nbformat.reads(text, as_version=4)  # type: ignore[no-untyped-call]
        for cell in node.cells:
            if cell.id in CHECKED_TASK:
                cell.source = reference(notebook).solved[cell.id].source
        where = {"assignment": name, "notebook": notebook.stem, "db_url": book.api.engine.url}
        try:
            for step in (ComputeChecksums, SaveCells):
                node, _ = step().preprocess(node, {"nbgrader": where})
        except RuntimeError as error:
            raise ValueError(f"{error}. The tasks have changed, so use a new --out.") from error
    book.api.db.expire_all()
    add_assignment(book.out, course, name)
    book.ready.add(course)


def enter(book: Book, student: StudentResult, earlier: StudentResult | None = None) -> None:
    """Write the automatic scores. A manual mark whose answer has changed is flagged."""
    db = book.api.db
    for result in student.notebooks:
        _add_version(book, result.course)
    before = {name: task.answer for name, task in (earlier or student).tasks.items()}
    if db.get(api.Student, student.folder) is None:
        db.add(api.Student(id=student.folder, lms_user_id=student.id, **names(student)))
        db.flush()
    ours = [book.assigned.name(course) for course in versions()]
    owner = db.get(api.Student, student.folder)
    for result in student.notebooks:
        with db.no_autoflush:  # A row is built before it is added to the session.
            row = _submitted(book, owner, result)
        db.flush()
        for submission in [each for each in owner.submissions if each.name in ours]:
            for other in [n for n in submission.notebooks if n.name == row.name and n is not row]:
                _hand_over(book, other, row)
        for grade in row.grades:
            task = student.tasks.get(CHECKED_TASK.get(grade.name, ""))
            grade.auto_score = grade.cell.max_score * task.passed if task else None
            if grade.manual_score is None:
                grade.needs_manual_grade = task is None
            elif task and task.answer != before.get(task.task):
                grade.needs_manual_grade = True  # Until someone presses Resolve in formgrader.
    db.commit()


def _submitted(book: Book, owner: Any, result: NotebookResult) -> Any:
    """The student's row for one notebook. nbgrader's own way adds all five to the assignment."""
    name = book.assigned.name(result.course)
    submission = next((each for each in owner.submissions if each.name == name), None)
    if submission is None:
        assignment = book.api.find_assignment(name)
        submission = api.SubmittedAssignment(assignment=assignment, student=owner)
        book.api.db.add(submission)
    row = next((each for each in submission.notebooks if each.name == result.stem), None)
    if row is None:
        notebook = book.api.find_notebook(result.stem, name)
        row = api.SubmittedNotebook(notebook=notebook, assignment=submission)
        for cell in notebook.grade_cells:
            api.Grade(cell_id=cell.id, notebook=row)
        for cell in notebook.solution_cells:
            api.Comment(cell_id=cell.id, notebook=row)
        book.api.db.add(row)
    return row


def _hand_over(book: Book, old: Any, new: Any) -> None:
    """A notebook has changed version. Move what people entered to its new row, and drop the old.

    A mark moves only to a task with the same points. If anything cannot move, the old row stays
    to hold it, and `marks.py` flags it.
    """
    grades = {(grade.name, grade.cell.max_score): grade for grade in new.grades}
    for grade in old.grades:
        heir = grades.get((grade.name, grade.cell.max_score))
        if heir and _is_marked(grade) and not _is_marked(heir):
            heir.manual_score, heir.extra_credit = grade.manual_score, grade.extra_credit
            heir.needs_manual_grade = grade.needs_manual_grade
            grade.manual_score = grade.extra_credit = None
        grade.auto_score, grade.needs_manual_grade = None, _is_marked(grade)
    comments = {comment.name: comment for comment in new.comments}
    for comment in old.comments:
        if (heir := comments.get(comment.name)) and not heir.manual_comment:
            heir.manual_comment, comment.manual_comment = comment.manual_comment, None
    if any(map(_is_marked, old.grades)) or any(each.manual_comment for each in old.comments):
        return
    submission, db = old.assignment, book.api.db
    withdraw(book.out, submission.student_id, submission.name, old.name)
    emptied = [submission] if len(submission.notebooks) == 1 else []
    for row in (*old.grades, *old.comments, old, *emptied):
        db.delete(row)
    db.flush()
    db.expire_all()


def _is_marked(grade: Any) -> bool:
    return grade.manual_score is not None or bool(grade.extra_credit)


def _rows(book: Book, kind: Any, condition: Any) -> Iterator[tuple[Any, str, Place]]:
    """Grades or comments, each with its student's folder and its place."""
    courses = {book.assigned.name(course): course for course in versions()}
    columns = api.SubmittedAssignment.student_id, api.Assignment.name, api.Notebook.name
    query = (
        book.api.db.query(kind, api.BaseCell.name, *columns)
        .join(api.BaseCell, kind.cell_id == api.BaseCell.id)
        .join(api.SubmittedNotebook, kind.notebook_id == api.SubmittedNotebook.id)
        .join(api.Notebook, api.SubmittedNotebook.notebook_id == api.Notebook.id)
        .join(api.SubmittedAssignment, api.SubmittedNotebook.assignment)
        .join(api.Assignment, api.SubmittedAssignment.assignment)
    )
    for row, cell, folder, name, stem in query.filter(api.Assignment.name.in_(courses), condition):
        yield row, folder, Place(courses[name], stem, CHECKED_TASK.get(cell, cell))


def manual_marks(book: Book) -> dict[str, dict[Place, Manual]]:
    """What people entered, by student's folder."""
    found: dict[str, dict[Place, Manual]] = defaultdict(dict)
    touched = api.Grade.manual_score.isnot(None) | api.Grade.extra_credit.isnot(None)
    for grade, folder, place in _rows(book, api.Grade, touched):
        stale = grade.needs_manual_grade and grade.manual_score is not None
        found[folder][place] = Manual(grade.manual_score, grade.extra_credit or 0.0, stale)
    for comment, folder, place in _rows(book, api.Comment, api.Comment.manual_comment != ""):
        entered = found[folder].get(place, Manual())
        found[folder][place] = replace(entered, comment=comment.manual_comment)
    return found
