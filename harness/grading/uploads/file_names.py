"""What a name that no LMS wrote says: whether it is a student's work, and whose."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile

from harness.grading.limits import NOTEBOOK_BYTES
from harness.grading.uploads import manifest
from harness.grading.uploads.files import Upload
from harness.notebook.ipynb import looks_like_a_notebook
from harness.notebook.outline import NOTEBOOKS, OLD_COPIES
from harness.notebook.recognise import guess

COPY_MARK = re.compile(r"( ?\(\d+\)|[ -]+copy ?\d*)+$", re.IGNORECASE)
OUR_NAMES = re.compile("|".join(rf"{notebook.stem}(-\d+$)?" for notebook in NOTEBOOKS), re.I)
OUR_FOLDERS = {"work", "extras", "notebooks", "solutions"}
KITS_FOLDERS = {"solutions", "harness", "tests", OLD_COPIES}  # Their notebooks are no attempts.

CODE_SUFFIXES = (".py", ".ipy", ".ipynb")  # What a notebook can import, or run with `%run`.
ARCHIVE = r"\.(zipx?|rar|7z|tgz|(tar\.)?(gz|bz2|xz)|tar)"
PRINTOUT = r"\.(pdf|html?|docx?|odt|rtf|pages)"  # It cannot be graded, but it was handed in.
SUFFIX = re.compile(rf"(\.ipynb.*|{ARCHIVE}|{PRINTOUT}|\.(json|txt|py|md))$", re.IGNORECASE)
# Browsers and mail programs save a notebook as .json or .txt, or with no suffix.
DISGUISE = re.compile(r"[^.]+|.*\.(json|txt)", re.IGNORECASE)
# What a grader keeps beside the uploads.
GRADERS_OWN = re.compile(
    r"(index|notes?|read ?me|roster|rubric|syllabus|instructions|handout|grades|marks|report"
    r"|slides|solutions)[\W\d_]*",
    re.IGNORECASE,
)
# What any student might call their work.
GENERIC = re.compile(
    r"(my[\W_]?)?((home|course)?work(shop)?|half[\W_]?sentence|main|master|notebooks?|untitled"
    r"|assignment|submission|upload|hand-?in|archive|files|final|old|backup|new folder"
    r"|version|v(?=\d)|try|attempt|draft|resubmission)"
    r"([\W_]*((\d{1,3}|20\d\d(\d{4})?)(?!\d)[\W\d_]*)?)",  # A count or a date, and not an id.
    re.IGNORECASE,
)
# What a system that gives no names calls each person's work. One person might too.
NUMBERED = re.compile(r"(submission|upload|hand-?in)[ _-]*\d+", re.IGNORECASE)
DATE = re.compile(r"20\d\d([\W_]\d\d?){2}.*")
# What a folder of several people's is called.
COLLECTION = re.compile(
    r"(.*[\W_])?(submissions|downloads?|uploads|hand-?ins|file responses)([\W_].*)?"
    r"|(class|late|batch|section)([\W\d_]+\w?)?|assignment_\d+_export",
    re.IGNORECASE,
)


def of_file(name: str) -> str:
    """The student's name in a file's name. `02_build_the_gate (1).ipynb` holds none."""
    return _owner(SUFFIX.sub("", name))


def of_folder(name: str) -> str:
    if name.startswith(manifest.ZIP_PREFIX):
        return _owner(name)
    return "" if name in OUR_FOLDERS else name


def _owner(stem: str) -> str:
    label = OUR_NAMES.sub("", COPY_MARK.sub("", stem).removeprefix(manifest.ZIP_PREFIX))
    return label if label == stem else COPY_MARK.sub("", label.strip(" _-."))


def original(name: str) -> str:
    """A file's name, less its suffix and the `(1)` that a browser adds to a second download."""
    return COPY_MARK.sub("", SUFFIX.sub("", name))


def is_copy(name: str) -> bool:
    return bool(COPY_MARK.search(SUFFIX.sub("", name)))


def is_collection(label: str) -> bool:
    return bool(COLLECTION.fullmatch(label))


def names_nobody(label: str) -> bool:
    """Whether two people could well have given their work this same name."""
    is_ours = label in OUR_FOLDERS or not _owner(label)
    is_common = GENERIC.fullmatch(label) or is_collection(label) or manifest.is_placeholder(label)
    return is_ours or bool(is_common)


def people(names: Iterable[str]) -> set[str]:
    """Those of the names in one folder that may each be somebody's."""
    numbered = set(filter(NUMBERED.fullmatch, names := set(names)))
    personal = {name for name in names if not GENERIC.fullmatch(name)}
    return personal | numbered if len(numbered) > 1 else personal


def copies_in(files: Iterable[Upload]) -> list[dict[str, str]]:
    """For each of our notebooks: the path of each copy, and the name that this copy is under.

    The name is the first part of the path that could be a person's, below the folder that holds
    all the notebooks. It is empty if there is none.
    """
    stems = {}
    for file in files:
        name = file.parts[-1].lower()
        named = (each.stem for each in NOTEBOOKS if each.stem in name and ".ipynb" in name)
        if stem := next(named, "") or renamed_notebook(file):
            stems[file.parts] = stem
    shared = shared_start(parts[:-1] for parts in stems)
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for parts, stem in sorted(stems.items()):
        *folders, last = parts[shared:]
        names = [of_file(each) if is_archive(each) else of_folder(each) for each in folders]
        if not KITS_FOLDERS.intersection(folders):
            found[stem]["/".join(parts)] = next(
                filter(_could_be_a_name, [*names, of_file(last)]), ""
            )
    return list(found.values())


def shared_start(names: Iterable[Sequence[str]]) -> int:
    """How many of their first parts all these names have in common."""
    columns = zip(*names, strict=False)
    return len(list(takewhile(lambda column: len(set(column)) == 1, columns)))


def _could_be_a_name(label: str) -> bool:
    is_other = names_nobody(label) or DATE.fullmatch(label) or GRADERS_OWN.fullmatch(label)
    return bool(NUMBERED.fullmatch(label) or not is_other)


def could_be_part_of(name: str, outer: str) -> bool:
    """Whether `name` could be what the owner of `outer` calls some work, as `ada_v2` could."""
    words, own = (set(re.split(r"[\W_]+", each.casefold())) for each in (name, of_file(outer)))
    return names_nobody(name) or own <= words


def is_personal(name: str) -> bool:
    """Whether a file's name is that of one hand-in or one notebook, and so not a class's."""
    return bool(name.startswith(manifest.ZIP_PREFIX) or OUR_NAMES.search(name))


def is_archive(name: str) -> bool:
    return bool(re.search(f"{ARCHIVE}$", name, re.IGNORECASE))


def is_printout(name: str) -> bool:
    return bool(re.search(f"{PRINTOUT}$", name, re.IGNORECASE))


def is_work(file: Upload) -> bool:
    return is_archive(file.parts[-1]) or is_notebook(file)


def may_be_a_notebook(file: Upload) -> bool:
    """By its name and size alone. `is_notebook` also looks inside."""
    name = file.parts[-1].lower()
    return ".ipynb" in name or bool(DISGUISE.fullmatch(name) and file.size <= NOTEBOOK_BYTES)


def is_notebook(file: Upload) -> bool:
    name = file.parts[-1]
    if ".ipynb" in name.lower():
        return True
    if name != manifest.NAME and DISGUISE.fullmatch(name):
        with suppress(ValueError):
            return bool(OUR_NAMES.search(name) or looks_like_a_notebook(file.read(NOTEBOOK_BYTES)))
    return False


def renamed_notebook(file: Upload) -> str:
    """Which of our notebooks a file such as `gate.ipynb` is. Nothing if it still has our name."""
    with suppress(ValueError):
        if is_notebook(file) and not OUR_NAMES.search(file.parts[-1]):
            return getattr(guess("", file.read(NOTEBOOK_BYTES)), "stem", "")
    return ""


def is_export(name: str) -> bool:
    """Work in a form that cannot be graded, such as `bao.pdf` or `bao_01_cut_the_stream.py`."""
    if OUR_NAMES.search(name):
        return bool(SUFFIX.search(name))
    return is_printout(name) and not GRADERS_OWN.fullmatch(original(name))


def module_of(name: str, owner: str) -> str:
    """`my_tools.py`, from `bao_my_tools.py` or `my_tools - bao.py`. Nothing if it is not bao's."""
    whose = re.escape(owner)
    pattern = rf"{whose}[ _-]+(?P<after>.+)|(?P<before>.+?)[ _-]+{whose}"
    match = re.fullmatch(pattern, original(name))
    return f"{match['after'] or match['before']}.py" if match else ""


def is_folder(top: str, paths: Iterable[str]) -> bool:
    """Whether `top` was a folder, from the paths of the files that were kept."""
    return not top.lower().endswith(".zip") and any(path.startswith(f"{top}/") for path in paths)


def endings(path: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`: what the path was before it was put into a folder."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
