"""One person's files, sorted: the copies of each notebook, and what could not be used."""

import hashlib
import io
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath

from harness.grading import limits
from harness.grading.notes import Note, first_few, flag, listed
from harness.grading.scoring import own_files
from harness.grading.scoring.own_files import Read
from harness.grading.scoring.rebuild import Rebuilt, rebuild
from harness.grading.uploads import file_names, manifest
from harness.grading.uploads.files import Upload, from_file, unzipped
from harness.notebook.filenames import NOTEBOOK
from harness.notebook.ipynb import Document, read_notebook
from harness.notebook.outline import VERSION, Notebook, known, versions
from harness.notebook.recognise import Reference, guess, recognise, references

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
    digest: str
    document: Document
    notebook: Notebook  # In the file's own version.
    find: own_files.Find
    when: str = ""
    stand_in: bool = False  # Made from a saved result, in place of the file that was handed in.

    @cached_property
    def ways(self) -> list[tuple[Rebuilt, Reference]]:
        """On its own version, then on any that it was updated from."""
        kits = references(self.document, self.notebook)
        return [(rebuild(self.document, kit), kit) for kit in kits]

    @property
    def saved_passes(self) -> frozenset[str]:
        """The tasks that passed in an earlier version, by its own account."""
        saved = self.document.saved_passes if self.notebook.course != VERSION else frozenset()
        return saved | self.document.passed_before_update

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
        find: own_files.Find | None = None,
    ) -> None:
        """Sort files that came together. `find` is for those whose neighbours are on the disk."""
        together = list(unzipped(files))
        self.code_files += [f for f in together if f.name.lower().endswith(own_files.SUFFIXES)]
        made: dict[tuple[str, ...], str] = {}
        for file in sorted(together, key=lambda file: file.parts[-1] != manifest.NAME):
            data, name, folder = b"", file.parts[-1].lower(), file.parts[:-1]
            try:
                if file.refused or may_be_a_notebook(file) or name == manifest.NAME:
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
                    copy = Copy(file, digest_of(data), *found, beside, came, stand_in)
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


def gather(files: Iterable[Upload]) -> Work:
    work = Work()
    work.add(files)
    return work


def saved_work(paths: Iterable[Path]) -> Work:
    """Named files, and the notebooks directly in named folders: not old/, nor solutions/.

    Each file is read once, so that an autosave cannot come between scoring and packing.
    """
    work = Work()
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


def none_found(where: str, work: Work) -> ValueError:
    causes = sorted(note.text for note in work.problems.union(*work.unusable.values()))
    return ValueError(". ".join([f"No workshop notebook is in {where}", *causes]) + ".")


def may_be_a_notebook(file: Upload) -> bool:
    name = file.parts[-1].lower()
    return ".ipynb" in name or bool(
        file_names.DISGUISE.fullmatch(name) and file.size <= limits.NOTEBOOK_BYTES
    )


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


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
