"""One person's files, sorted: the copies of each notebook, and what could not be used."""

import io
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath

from harness.grading import limits
from harness.grading.notes import Note, first_few, flag, listed
from harness.grading.scoring.rebuild import RebuiltNotebook, rebuild
from harness.grading.uploads import file_names, manifest
from harness.grading.uploads.files import Upload, from_file, unzipped
from harness.grading.uploads.submissions import StoredFile
from harness.notebook.folder import NOTEBOOK
from harness.notebook.ipynb import Document, read_notebook
from harness.notebook.outline import VERSION, Notebook, known, versions
from harness.notebook.recognise import guess, recognise, references

Read = Callable[[int], bytes]  # Given a limit. A ValueError says why the file cannot be read.
# Every version of a file that was handed in, given its path from the notebook's folder.
Find = Callable[[str], list[Read]]

SEND_AGAIN = "Run `hand-in`, and upload the zip that it makes."
NOT_HANDED_IN = flag(
    "not handed in",
    student=f"If you did this work, save it. {SEND_AGAIN}",
    instructor="Grade the missing work when it comes. Until then it earns nothing.",
    is_sure=True,
)


@dataclass(frozen=True)
class Copy:
    file: Upload
    stored: StoredFile
    document: Document
    notebook: Notebook  # In the file's own version.
    find: Find
    when: str = ""
    stand_in: bool = False  # It is not the file that was handed in, which was not kept.

    @cached_property
    def versions_to_mark(self) -> list[RebuiltNotebook]:
        """On its own version, then on any that it was updated from."""
        return [rebuild(self.document, each) for each in references(self.document, self.notebook)]

    @property
    def saved_passes(self) -> frozenset[str]:
        """The tasks that passed in an earlier version, by its own account."""
        saved = self.document.saved_passes if self.notebook.course != VERSION else frozenset()
        return saved | self.document.passed_before_update

    @property
    def has_its_name(self) -> bool:
        """An LMS adds a prefix, and a number to a second upload."""
        return bool(re.search(rf"{self.notebook.stem}(-\d+)?\.ipynb$", self.file.name.lower()))

    @property
    def courses(self) -> list[str]:
        return [each.notebook.course for each in self.versions_to_mark]

    @property
    def code(self) -> list[str]:
        return [
            cell.source
            for cell in self.versions_to_mark[0].cells
            if cell.by_student and cell.role != "text"
        ]


@dataclass
class StudentFiles:
    """One student's files. Copies of every version are filed under the current version's notebook.

    All that is read from it is sorted, so the order in which files were added does not show.
    """

    copies: dict[Notebook, list[Copy]] = field(default_factory=lambda: defaultdict(list))
    unusable: dict[Notebook, set[Note]] = field(default_factory=lambda: defaultdict(set))
    problems: set[Note] = field(default_factory=set)  # Those that belong to no single notebook.
    unopened: set[str] = field(default_factory=set)  # Files that we cannot look into.
    others: set[str] = field(default_factory=set)  # Files that are none of our notebooks.
    lookalikes: set[str] = field(default_factory=set)  # Those of them that start as notebooks do.
    code_files: list[Upload] = field(default_factory=list)  # Those that a notebook could import.

    def add(
        self,
        files: Iterable[Upload],
        *,
        when: str = "",
        stand_in: bool = False,
        find: Find | None = None,
    ) -> None:
        """Sort files that came together. `find` is for those whose neighbours are on the disk."""
        together = list(unzipped(files))
        self.code_files += [
            f for f in together if f.name.lower().endswith(file_names.CODE_SUFFIXES)
        ]
        made: dict[tuple[str, ...], str] = {}
        for file in sorted(together, key=lambda file: file.parts[-1] != manifest.NAME):
            data, name, folder = b"", file.parts[-1].lower(), file.parts[:-1]
            try:
                if file.refused or file_names.may_be_a_notebook(file) or name == manifest.NAME:
                    data = file.read(limits.NOTEBOOK_BYTES)
                if name == manifest.NAME:
                    made[folder] = manifest.hand_in(data).made
                    known(manifest.course(data))
                    self.code_files += [
                        Upload((*folder, *path.split("/")), 0, io.BytesIO, why)
                        for path, why in manifest.left_out(data).items()
                    ]
                elif file_names.is_archive(name):  # Every zip has been opened, or refused.
                    raise ValueError(f"it is a {PurePosixPath(name).suffix}, and not a zip")
                elif found := _recognised(name, data):
                    beside = find or partial(self._find, together, folder)
                    came = when or made.get(folder, "")
                    copy = Copy(
                        file, StoredFile.of(file.name, data), *found, beside, came, stand_in
                    )
                    self.copies[versions()[VERSION][copy.notebook.stem]].append(copy)
                elif name:
                    self.others.add(file.name)
                    self.lookalikes.update([file.name] * file_names.is_notebook(file))
            except ValueError as error:
                self._refuse(file, data, str(error))

    def _refuse(self, file: Upload, data: bytes, cause: str) -> None:
        name = file.parts[-1].lower()
        remedy = "Ask for it again, and grade what comes."
        if file_names.is_archive(name):
            remedy = "If it opens for you, unpack it into a folder named with the student's id,"
            remedy += " and grade that. If not, ask for it again."
        remedy += " If the flag stays once you have the work, clear it."
        note = flag(f"{file.name} was not used: {cause}", student=SEND_AGAIN, instructor=remedy)
        if meant := guess(name, data) if ".ipynb" in name else None:
            self.unusable[meant].add(note)
            return
        self.problems.add(note)
        if name != manifest.NAME:
            self.unopened.add(file.name)

    def _find(self, together: list[Upload], folder: tuple[str, ...], path: str) -> list[Read]:
        """The file beside the notebook. If none came with it, each that came at another time."""
        wanted = tuple(path.split("/"))
        beside = [file for file in together if _own_path(file) == (*folder, *wanted)]
        apart = (file for file in self.code_files if _own_path(file)[-len(wanted) :] == wanted)
        return [file.read for file in beside or apart]

    def why_missing(self, notebook: Notebook) -> list[Note]:
        """Why there is no copy of it. A file that may hold it is named."""
        if unusable := self.unusable.get(notebook):
            return first_few(unusable)
        likely = self.lookalikes | {
            name
            for name in self.others
            if file_names.is_printout(name) or notebook.stem in name.lower()
        }
        suspects = self.unopened | (likely if self.copies else self.others)
        if not suspects:
            return [NOT_HANDED_IN]
        return [
            flag(
                f"no notebook could be read from {listed(suspects, rest_in='the upload')}",
                student=f"Only a notebook (`.ipynb`), loose or in a zip, can be run. {SEND_AGAIN}",
                instructor="Ask for the zip that `hand-in` makes, or mark by hand in formgrader.",
            )
        ]


def saved_work(paths: Iterable[Path]) -> StudentFiles:
    """Named files, and the notebooks directly in named folders: not old/, nor solutions/.

    Each file is read once, so that an autosave cannot come between scoring and packing.
    """
    work = StudentFiles()
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        inside = sorted(path.glob(f"[!.]{NOTEBOOK}*")) if path.is_dir() else [path]
        for file in map(_frozen, filter(Path.is_file, inside)):
            folder = path if path.is_dir() else path.parent
            work.add([file], find=None if file.is_zip else cache(partial(_beside, folder)))
    return work


def _frozen(path: Path, limit: int = limits.NOTEBOOK_BYTES) -> Upload:
    file = from_file(path)
    try:
        data = file.read(limits.ZIP_BYTES if file.is_zip else limit)
    except ValueError as error:
        return replace(file, refused=str(error))
    return replace(file, size=len(data), open=partial(io.BytesIO, data))


def _beside(folder: Path, name: str) -> list[Read]:
    there = os.path.isfile(folder / name)  # Unlike Path's, it takes a name that is too long.
    return [_frozen(folder / name, limits.OWN_FILE_BYTES).read] if there else []


def none_found(where: str, work: StudentFiles) -> ValueError:
    causes = sorted(note.text for note in work.problems.union(*work.unusable.values()))
    return ValueError(". ".join([f"No workshop notebook is in {where}", *causes]) + ".")


def _own_path(file: Upload) -> tuple[str, ...]:
    return (*file.parts[:-1], file.uploaded_as or file.parts[-1])


def _recognised(name: str, data: bytes) -> tuple[Document, Notebook] | None:
    """Only a file that is named as a notebook is blamed for not being one."""
    claims_to_be = ".ipynb" in name
    try:
        document = read_notebook(data)
    except ValueError:
        if claims_to_be:
            raise
        return None
    if notebook := recognise(document):
        return document, notebook
    if claims_to_be and guess(name, b""):
        raise ValueError("it holds none of the workshop's cells")
    return None
