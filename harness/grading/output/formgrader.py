"""Students' names, as formgrader must be given them."""

from harness.grading.results import StudentResult


def names(student: StudentResult) -> dict[str, str]:
    """formgrader does not escape these, and shows a name only if it has both halves."""
    words = "".join(c if c.isalnum() or c in "-." else " " for c in student.name).split()
    return {"first_name": " ".join(words[:-1]), "last_name": words[-1]} if words[1:] else {}
