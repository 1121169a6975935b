"""nbgrader's gradebook. We write the automatic scores; the manual marks and comments are kept."""

import errno
import logging
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import nbformat
import sqlalchemy
from alembic.script import ScriptDirectory
from nbgrader import api
from nbgrader.dbutil import ALEMBIC_DIR
from nbgrader.preprocessors import ComputeChecksums, SaveCells

from harness.grading.records.marks import Manual, TaskPlace
from harness.grading.records.nbgrader_files import (
    COURSE,
    NO_KERNEL,
    add_assignment,
    assignment_names,
    names,
    withdraw,
)
from harness.grading.records.results_folder import GRADEBOOK, page
from harness.grading.scoring.results import NotebookResult, StudentResult
from harness.notebook.outline import CHECKED_TASK, GRADED, graded, read_ours
from harness.notebook.recognise import reference
from harness.system.files import replacing

STALE = api.Grade.needs_manual_grade & (
    api.Grade.manual_score.isnot(None) | api.Grade.auto_score.isnot(None)
)

# nbgrader logs a traceback for each write that fails, and then raises an error that we report.
logging.getLogger("tornado.application").addFilter(
    lambda record: not str(record.msg).startswith("Rolling back session")
)


def _url(path: Path) -> sqlalchemy.URL:
    return sqlalchemy.URL.create("sqlite", database=str(path.absolute()))


@dataclass
class Book:
    api: Any
    out: Path
    assignments: dict[str, str]  # By the version of the course.
    ready: set[str] = field(default_factory=set)  # The versions whose cells this run has saved.

    @cached_property
    def courses(self) -> dict[str, str]:
        """The version of each assignment that is ours."""
        return {name: course for course, name in self.assignments.items()}


@contextmanager
def opened(out: Path, main_version: str) -> Iterator[Book]:
    path = out / GRADEBOOK
    try:
        if not path.exists():
            _create(path)
        with api.Gradebook(_url(path), COURSE) as gradebook:
            book = Book(gradebook, out, assignment_names(main_version))
            _add_version(book, main_version)
            yield book
    except (sqlalchemy.exc.DatabaseError, api.InvalidEntry) as error:
        wrapped = error.__context__ if isinstance(error, api.InvalidEntry) else error
        cause = getattr(wrapped, "orig", error)
        if getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            raise OSError(errno.ENOSPC, "No space left on device", str(path)) from error
        raise OSError(f"{path} cannot be used: {cause}") from error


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
    name = book.assignments[course]
    book.api.update_or_create_assignment(name)
    for notebook in graded(course):
        ours = reference(notebook)
        node = nbformat.from_dict(read_ours(notebook, "notebooks").raw)  # type: ignore[no-untyped-call]
        node.metadata.kernelspec = NO_KERNEL
        for cell in node.cells:
            cell.source = (ours.solved if cell.id in CHECKED_TASK else ours.released)[
                cell.id
            ].source
        where = {"assignment": name, "notebook": notebook.stem, "db_url": book.api.engine.url}
        try:
            for step in (ComputeChecksums, SaveCells):
                node, _ = step().preprocess(node, {"nbgrader": where})
        except RuntimeError as error:
            raise ValueError(f"{error}. The tasks have changed, so use a new --out.") from error
    book.api.db.expire_all()
    add_assignment(book.out, course, name)
    book.ready.add(course)


def enter(book: Book, student: StudentResult, earlier: StudentResult | None) -> None:
    """Write the automatic scores. What a person entered is flagged if another answer has come.

    The flag is nbgrader's `needs_manual_grade`, so saving the mark in formgrader clears it.
    If `earlier` is another row, which has been joined to this one, its entries move here.
    """
    db = book.api.db
    for result in student.notebooks:
        _add_version(book, result.course)
    owner = db.get(api.Student, student.folder)
    if owner is None:
        owner = api.Student(id=student.folder)
        db.add(owner)
    if (earlier and earlier.name != student.name) or owner.lms_user_id != student.id:
        _name(book, owner, student)
    changed = student.changed_since(earlier)
    former = earlier and db.get(api.Student, earlier.folder)
    holders = dict.fromkeys([owner, former or owner])
    if former and former is not owner:  # What was entered here has been compared already.
        changed &= {task for row in _notebooks(book, former) for task in _entered(row)}
    for result in student.notebooks:
        with db.no_autoflush:  # A row is built before it is added to the session.
            row = _submitted(book, owner, result)
        db.flush()
        for other in [each for holder in holders for each in _notebooks(book, holder)]:
            if other.name == row.name and other is not row:
                _hand_over(book, other, row)
        entered = _entered(row)
        for grade in row.grades:
            task_id = CHECKED_TASK.get(grade.name, "")
            task = student.tasks.get(task_id)
            stale = task_id in entered and (task_id in changed or _is_stale(grade))
            grade.auto_score = grade.cell.max_score * task.passed if task else None
            grade.needs_manual_grade = stale or (task is None and grade.manual_score is None)
    if former and not former.submissions:
        page(book.out, former.id).unlink(missing_ok=True)
        db.delete(former)
    db.commit()


def _is_stale(grade: Any) -> bool:
    """A task with no score at all needs a manual grade too, but for that reason."""
    scored = grade.manual_score is not None or grade.auto_score is not None
    return bool(grade.needs_manual_grade and scored)


def _notebooks(book: Book, owner: Any) -> list[Any]:
    """A student's rows in our assignments. The course may have others."""
    return [
        row for each in owner.submissions if each.name in book.courses for row in each.notebooks
    ]


def _name(book: Book, owner: Any, student: StudentResult) -> None:
    for holder in book.api.db.query(api.Student).filter_by(lms_user_id=student.id):
        holder.lms_user_id = None  # It must be unique.
    book.api.db.flush()
    for column, value in (names(student) | {"lms_user_id": student.id}).items():
        setattr(owner, column, value)


def rename(book: Book, students: Iterable[StudentResult], in_roster: Mapping[str, str]) -> None:
    """Give the roster's names, and fill in missing ones. Any that a person typed in stays."""
    owners = {owner.id: owner for owner in book.api.students}
    for student in students:
        owner = owners[student.folder]
        owner.email = owner.email or ""  # Or formgrader shows "None".
        if student.id in in_roster or None in (owner.first_name, owner.last_name):
            named = replace(student, name=in_roster.get(student.id, student.name))
            for column, value in names(named).items():
                setattr(owner, column, value)
    book.api.db.commit()


def unsettled(book: Book, folders: Set[str]) -> list[str]:
    """The students whose rows may need mending, though their results have not changed."""
    rows = Counter(
        folder
        for (folder,) in book.api.db.query(api.SubmittedAssignment.student_id)
        .join(api.SubmittedNotebook, api.SubmittedAssignment.notebooks)
        .join(api.Assignment, api.SubmittedAssignment.assignment)
        .filter(api.Assignment.name.in_(book.courses))
    )
    flagged = {folder for _, folder, _ in _rows(book, api.Grade, STALE)}
    return sorted(each for each in folders if rows[each] != len(GRADED) or each in flagged)


def resolve(book: Book, folders: Set[str]) -> None:
    """What the Resolve button in formgrader does, for all of these students' tasks."""
    for grade, folder, _ in list(_rows(book, api.Grade, STALE)):
        if folder in folders:
            grade.needs_manual_grade = False
    book.api.db.commit()


def keep_only(book: Book, folders: Set[str]) -> list[str]:
    """Remove everyone else, and their pages. Those with manual entries stay, and are returned."""
    orphans = []
    for owner in [each for each in book.api.students if each.id not in folders]:
        page(book.out, owner.id).unlink(missing_ok=True)
        rows = _notebooks(book, owner)
        if any(map(_entered, rows)):
            orphans.append(owner.id)
        elif rows:
            for row in rows:
                _remove(book, row)
            if not owner.submissions:
                book.api.db.delete(owner)
    book.api.db.commit()
    return sorted(orphans)


def _submitted(book: Book, owner: Any, result: NotebookResult) -> Any:
    """The student's row for one notebook. nbgrader's own way adds all five to the assignment."""
    name = book.assignments[result.course]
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
            api.Grade(cell_id=cell.id, notebook=row, needs_manual_grade=False)
        for cell in notebook.solution_cells:
            api.Comment(cell_id=cell.id, notebook=row)
        book.api.db.add(row)
    return row


def _hand_over(book: Book, old: Any, new: Any) -> None:
    """A notebook has changed version. Move what people entered to its new row, and drop the old.

    A mark moves only to a task with the same points. If anything cannot move, the old row stays
    to hold it, and `marks.py` flags it.
    """
    grades = {grade.name: grade for grade in new.grades}
    for grade in old.grades:
        heir = grades.get(grade.name)
        if heir and _is_stale(grade):
            heir.auto_score, heir.needs_manual_grade = heir.auto_score or 0, True
        same_points = heir and heir.cell.max_score == grade.cell.max_score
        if heir and same_points and _is_marked(grade) and not _is_marked(heir):
            heir.manual_score, heir.extra_credit = grade.manual_score, grade.extra_credit
            grade.manual_score = grade.extra_credit = None
        grade.auto_score, grade.needs_manual_grade = None, False
    comments = {comment.name: comment for comment in new.comments}
    for comment in old.comments:
        if (heir := comments.get(comment.name)) and not heir.manual_comment:
            heir.manual_comment, comment.manual_comment = comment.manual_comment, None
    if not _entered(old):
        _remove(book, old)


def _remove(book: Book, row: Any) -> None:
    submission, db = row.assignment, book.api.db
    withdraw(book.out, submission.student_id, submission.name, row.name)
    emptied = [submission] if len(submission.notebooks) == 1 else []
    for each in (*row.grades, *row.comments, row, *emptied):
        db.delete(each)
    db.flush()
    db.expire_all()


def _entered(row: Any) -> set[str]:
    """The tasks on which a person entered a mark, extra credit or a comment."""
    marked = {CHECKED_TASK.get(each.name, each.name) for each in row.grades if _is_marked(each)}
    return marked | {each.name for each in row.comments if each.manual_comment}


def _is_marked(grade: Any) -> bool:
    return grade.manual_score is not None or bool(grade.extra_credit)


def _rows(book: Book, kind: Any, condition: Any) -> Iterator[tuple[Any, str, TaskPlace]]:
    """Grades or comments, each with its student's folder and its place."""
    courses = book.courses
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
        yield row, folder, TaskPlace(courses[name], stem, CHECKED_TASK.get(cell, cell))


def manual_marks(book: Book) -> dict[str, dict[TaskPlace, Manual]]:
    """What people entered, by student's folder."""
    found: dict[str, dict[TaskPlace, Manual]] = defaultdict(dict)
    touched = api.Grade.manual_score.isnot(None) | api.Grade.extra_credit.isnot(None)
    for grade, folder, place in _rows(book, api.Grade, touched | STALE):
        extra = grade.extra_credit or 0.0
        found[folder][place] = Manual(grade.manual_score, extra, _is_stale(grade))
    for comment, folder, place in _rows(book, api.Comment, api.Comment.manual_comment != ""):
        entered = found[folder].get(place, Manual())
        found[folder][place] = replace(entered, comment=comment.manual_comment)
    return found
