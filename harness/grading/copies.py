"""One person's files: which notebooks they hold, and which copy of each counts."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from harness.grading import limits
from harness.grading.intake import manifest
from harness.grading.intake.uploads import Upload, unzipped
from harness.grading.notebook.reading import read_notebook
from harness.grading.notebook.rebuild import Rebuilt, rebuild
from harness.grading.notebook.reference import Reference, guess, recognise, references
from harness.grading.notes import Note
from harness.grading.results import NotebookResult, TaskResult
from harness.grading.scoring import Scorer
from harness.grading.versions import OLD_COPIES, known, versions
from harness.lessons.outline import VERSION, Notebook

MOST_NAMED = 5
NOT_HANDED_IN = Note("not handed in", "needs_review")


@dataclass(frozen=True)
class Copy:
    file: Upload
    ways: list[tuple[Rebuilt, Reference]]  # On its own version, then on any it was updated from.
    saved_passes: frozenset[str]  # The tasks that passed in an earlier version, by its own account.

    @property
    def courses(self) -> list[str]:
        return [kit.notebook.course for _, kit in self.ways]

    @property
    def code(self) -> list[str]:
        return [
            cell.source for cell in self.ways[0][0].cells if cell.theirs and cell.role != "text"
        ]


@dataclass
class Work:
    """One student's files, sorted. `unusable` says why a copy of a notebook cannot be read.

    Copies of every version are filed under the current version's notebook.
    """

    copies: dict[Notebook, list[Copy]] = field(default_factory=lambda: defaultdict(list))
    unusable: dict[Notebook, list[str]] = field(default_factory=lambda: defaultdict(list))
    problems: list[str] = field(default_factory=list)  # Those that belong to no single notebook.
    others: list[str] = field(default_factory=list)  # Files that are none of our notebooks.
    hand_in_ids: set[str] = field(default_factory=set)


def gather(files: Iterable[Upload]) -> Work:
    work = Work()
    for file in unzipped(files):
        data, name = b"", file.parts[-1].lower()
        try:
            if file.refused or ".ipynb" in name or name == manifest.NAME:
                data = file.read(limits.NOTEBOOK_BYTES)
            if name == manifest.NAME:
                work.hand_in_ids.add(manifest.read(data))
                known(manifest.course(data))
            elif ".ipynb" in name:
                _take(file, data, work)
            elif name and not _take_if_disguised(file, work):
                work.others.append(file.name)
        except ValueError as error:
            meant = guess(name, data) if ".ipynb" in name else None
            notes = work.unusable[meant] if meant else work.problems
            notes.append(f"{file.name} was not used: {error}")
    return work


def _take(file: Upload, data: bytes, work: Work) -> None:
    document = read_notebook(data)
    if notebook := recognise(document):
        ways = [(rebuild(document, kit), kit) for kit in references(document, notebook)]
        saved = document.saved_passes if notebook.course != VERSION else frozenset()
        copy = Copy(file, ways, saved | document.passed_before_update)
        work.copies[versions()[VERSION][notebook.stem]].append(copy)
    elif guess(file.parts[-1], b""):
        raise ValueError("it holds none of the workshop's cells")
    else:
        work.others.append(file.name)


def _take_if_disguised(file: Upload, work: Work) -> bool:
    """Browsers and mail programs save a notebook as .json or .txt, or with no suffix."""
    if not re.fullmatch(r"[^.]*|.*\.(json|txt)", file.parts[-1], re.IGNORECASE):
        return False
    try:
        _take(file, file.read(limits.NOTEBOOK_BYTES), work)
    except ValueError:
        return False
    return True


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def best_result(
    notebook: Notebook, work: Work, scorer: Scorer, earlier: NotebookResult | None = None
) -> NotebookResult:
    """The notebook's result. Of copies with different code, the one that scores most counts."""
    remarks = [Note(why, "needs_review") for why in work.unusable.get(notebook, [])[:MOST_NAMED]]
    copies = work.copies.get(notebook, [])
    # Someone who zips the whole kit hands in our solutions too.
    copies = [copy for copy in copies if "solutions" not in copy.file.parts[1:]] or copies
    if not copies:
        return NotebookResult(notebook.stem, remarks=remarks or [NOT_HANDED_IN])

    def has_its_name(copy: Copy) -> bool:  # An LMS adds a prefix, and a number to a second upload.
        return bool(re.search(rf"{notebook.stem}(-\d+)?\.ipynb$", copy.file.name))

    def is_backup(copy: Copy) -> bool:  # `update` left it in old/, so it is no second attempt.
        updated = any(copy.courses[0] in each.courses[1:] for each in copies)
        return updated and copy.file.parts[-2:-1] == (OLD_COPIES,)

    def rank(copy: Copy) -> tuple[bool, bool, str]:
        return not is_backup(copy), has_its_name(copy), copy.file.name

    different: dict[tuple[str, ...], Copy] = {}
    for copy in sorted(copies, key=rank, reverse=True):
        different.setdefault((*copy.courses, *copy.code), copy)
    tried = list(different.values())[: limits.COPIES]
    results = [(scorer.score(copy.ways, earlier, copy.saved_passes), copy) for copy in tried]
    best, copy = max(
        results, key=lambda pair: (pair[0].points, not is_backup(pair[1]), _attempted(pair[0]))
    )
    if sum(each is copy or not is_backup(each) for each in different.values()) > 1:
        scores = ", ".join(f"{each.file.name} scores {result.points}" for result, each in results)
        scores += ", the rest were not run" * (len(different) > len(tried))
        text = f"{len(different)} different copies, and the best was counted ({scores})"
        remarks.append(Note(text, "needs_review"))
    elif not has_its_name(copy):
        remarks.append(Note(f"recognised in {copy.file.name}"))
    tasks = [replace(task, once_passed=_once_passed(task, copy, earlier)) for task in best.tasks]
    return replace(best, tasks=tasks, remarks=remarks, file=copy.file.name)


def _once_passed(task: TaskResult, copy: Copy, earlier: NotebookResult | None) -> str:
    """When a failing answer passed, if we know. It is remembered until the answer changes."""
    if task.passed:
        return ""
    for each in earlier.tasks if earlier else ():
        if (each.task, each.answer) == (task.task, task.answer) and (
            each.passed or each.once_passed
        ):
            return each.once_passed or "in an earlier run"
    saved = task.state == "failed" and task.task in copy.saved_passes
    return "when the notebook was saved" if saved else ""


def _attempted(result: NotebookResult) -> int:
    return sum(task.state != "not_attempted" for task in result.tasks)
