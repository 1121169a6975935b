"""The files that make the results folder an nbgrader course, apart from the gradebook.

An nbgrader assignment has one list of tasks, so each version of the course that the class used
is an assignment of its own. A student's notebook is in the one that it is marked on.

formgrader writes a notebook's Markdown, outputs and metadata into its pages as HTML. So what goes
here is built from plain text alone.
"""

import re
from contextlib import suppress
from pathlib import Path

from harness.grading.scoring.results import NotebookResult, ShownCell, StudentResult
from harness.notebook.ipynb import Json, dumped, new_cell, read_cell, with_run
from harness.notebook.outline import file_of, graded, read_ours, versions
from harness.system.files import write_whole
from harness.system.text import escaped

ASSIGNMENT = "workshop"
COURSE = "half-sentence"
# No such kernel exists. So nothing runs our copy of a student's notebook unasked, not even an
# nbgrader that has not read this folder's settings.
NO_KERNEL = {"name": "not-sandboxed", "display_name": "None", "language": "python"}
CONFIG = f'''import os

c = get_config()  # noqa: F821
c.CourseDirectory.root = os.path.dirname(os.path.abspath(__file__))
c.CourseDirectory.course_id = "{COURSE}"
# formgrader complains on every page unless it has an exchange folder to write to.
c.Exchange.root = os.path.join(c.CourseDirectory.root, ".exchange")
'''
CHANGES = "half_sentence_nbgrader.py"  # The folder's copy of nbgrader_changes.py.
LOAD = f'load_subconfig("{CHANGES}")  # Keep this first: it protects the marks.\n'.encode("ascii")
MUST_BE_FIRST = re.compile(rb"(\xef\xbb\xbf)?((#|from __future__).*\n)*")

# Its lists show a name as text, and its marking page as HTML. An escape such as &lt; would show
# in the lists, so the two characters that make a tag are swapped for ones that look like them.
NO_TAGS = str.maketrans("<>", "\N{FULLWIDTH LESS-THAN SIGN}\N{FULLWIDTH GREATER-THAN SIGN}")


def assignment_names(main_version: str) -> dict[str, str]:
    """By the version of the course."""
    return {each: f"{ASSIGNMENT}-v{each}" for each in versions()} | {main_version: ASSIGNMENT}


def prepare(out: Path, assignments: dict[str, str]) -> None:
    """nbgrader_config.py is the instructor's to edit, so we only add one line to it."""
    (out / ".exchange").mkdir(exist_ok=True)
    changes = Path(__file__).with_name("nbgrader_changes.py").read_bytes()
    call = f"\n\ninstall(Path(__file__).parent, {assignments!a})\n"
    write_whole(out / CHANGES, changes + call.encode("ascii"))
    path = out / "nbgrader_config.py"
    before = config = path.read_bytes() if path.exists() else CONFIG.encode("utf-8")
    if not any(line.startswith(LOAD.partition(b" ")[0]) for line in config.splitlines()):
        config = MUST_BE_FIRST.sub(lambda start: start[0] + LOAD, config, count=1)
    try:
        compile(config, path, "exec")
    except SyntaxError as error:
        raise ValueError(
            f"{path} has a mistake: {error.msg}. nbgrader would ignore the whole file, and could"
            " then overwrite the results. Mend the file, or delete it."
        ) from None
    if config != before:
        write_whole(path, config)


def add_assignment(out: Path, course: str, name: str) -> None:
    for ours, theirs in (("solutions", "source"), ("notebooks", "release")):
        for notebook in graded(course):
            write_whole(out / theirs / name / notebook.path, file_of(notebook, ours).read_bytes())


def add_notebooks(out: Path, student: StudentResult, assignments: dict[str, str]) -> None:
    for result in student.notebooks:
        for step, outputs in (("submitted", False), ("autograded", True)):
            folder = out / step / student.folder / assignments[result.course]
            write_whole(folder / f"{result.stem}.ipynb", dumped(_notebook(result, outputs)))


def withdraw(out: Path, folder: str, assignment: str, stem: str) -> None:
    """Remove our copies of a notebook, and the folders that this leaves empty."""
    for step in ("submitted", "autograded"):
        (out / step / folder / assignment / f"{stem}.ipynb").unlink(missing_ok=True)
        with suppress(OSError):  # It holds other notebooks.
            (out / step / folder / assignment).rmdir()
            (out / step / folder).rmdir()


def _notebook(result: NotebookResult, outputs: bool) -> Json:
    """The notebook for formgrader. If it could not be graded, a blank one to mark by hand."""
    released = read_ours(result.notebook, "notebooks")
    ours = {cell.id: cell.raw for cell in released.cells}
    if result.updated_to:  # The later version's cells, with the points of the one that counts.
        for later in read_ours(versions()[result.updated_to][result.stem], "notebooks").cells:
            ours[later.id] = later.raw | {"metadata": ours.get(later.id, {}).get("metadata", {})}
    shown = result.cells or [ShownCell(cell_id, "") for cell_id in ours]
    if notes := [f"Note: {note.text}." for note in result.all_notes]:
        shown = [ShownCell("", "text", "\n".join(notes)), *shown]
    cells = []
    for number, each in enumerate(shown):
        cell = ours.get(each.reference_id) or _own_cell(each, f"added-{number}")
        cells.append(with_run(cell, each.source, each.output * outputs))
    return released.with_cells(map(read_cell, cells), {"kernelspec": NO_KERNEL})


def _own_cell(shown: ShownCell, cell_id: str) -> Json:
    if shown.kind == "code":
        return new_cell("code", cell_id, shown.source)
    # On one line, so that no blank line can end the block and return to Markdown.
    text = re.sub(r"[^\w .,:]", lambda found: f"&#{ord(found[0])};", shown.source)
    return new_cell("markdown", cell_id, f"<pre>{text}</pre>")


def names(student: StudentResult) -> dict[str, str]:
    """formgrader always writes "last, first", with "None" for a half that was not given.

    So both are given, and a student who has no name goes by their id.
    """
    name = _plain(student.name)
    if not name:
        return {"first_name": "", "last_name": _plain(student.id)}
    last, comma, first = name.partition(",")
    if not comma:
        first, _, last = name.rpartition(" ")
    # With an empty half, the marking page would show the id in place of the name.
    return {"first_name": first.strip() or " ", "last_name": last.strip()}


def _plain(text: str) -> str:
    return escaped(" ".join(text.split()), keep_layout=True).translate(NO_TAGS).strip(", ")
