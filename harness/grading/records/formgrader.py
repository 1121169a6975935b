"""What formgrader and nbgrader need: the folder's settings, and names that they can show."""

import re
from pathlib import Path

from harness.grading.records.results_folder import COURSE, Assignments
from harness.grading.scoring.results import StudentResult
from harness.notebook.outline import versions
from harness.system.files import write_whole
from harness.system.text import escaped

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


def prepare(out: Path, assigned: Assignments) -> None:
    """nbgrader_config.py is the instructor's to edit, so we only add one line to it."""
    (out / ".exchange").mkdir(exist_ok=True)
    named = {course: assigned.name(course) for course in versions()}
    changes = Path(__file__).with_name("nbgrader_changes.py").read_bytes()
    call = f"\n\ninstall(Path(__file__).parent, {named!a})\n"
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
