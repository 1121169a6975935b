"""Students' names, as formgrader must be given them."""

from harness.grading.results import StudentResult
from harness.wire.text import escaped

# Its lists show a name as text, and its marking page as HTML. An escape such as &lt; would show
# in the lists, so the two characters that make a tag are swapped for ones that look like them.
NO_TAGS = str.maketrans("<>", "\N{FULLWIDTH LESS-THAN SIGN}\N{FULLWIDTH GREATER-THAN SIGN}")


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
