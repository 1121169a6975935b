"""Gradescope's export: a folder for each submission, and one file that says whose each is."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from harness.grading.limits import ZIP_BYTES
from harness.grading.uploads.files import Upload
from harness.grading.uploads.submissions import Who

METADATA = "submission_metadata.yml"
# It reads every value as text, so an id keeps its leading zeros.
LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
DOCUMENT_MARK = re.compile(rb"^(\.\.\.|---)[ \r]*$", re.MULTILINE)  # Some exports have several.
TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")


def submitters(metadata: Upload) -> list[tuple[str, Who, str]]:
    """Each submission's folder, owner and time. A group's is given once for each member."""
    try:
        listing = yaml.load(DOCUMENT_MARK.sub(b"", metadata.read(ZIP_BYTES)), LOADER) or {}
        return [(top, who, _time(each)) for top, each in listing.items() for who in _people(each)]
    except (yaml.YAMLError, ValueError, AttributeError, TypeError):
        raise OSError(
            f"Gradescope's {METADATA} cannot be read, so nothing says whose each submission is."
            " Export the submissions again."
        ) from None


def _people(submission: dict[str, Any]) -> Iterator[Who]:
    for person in submission.get(":submitters", ()):
        sid, email, name = (person.get(key, "").strip() for key in (":sid", ":email", ":name"))
        if sid or email:
            yield Who(sid or email, "gradescope", name, email=email)


def _time(submission: dict[str, Any]) -> str:
    found = TIME.match(submission.get(":created_at", ""))
    return found[0].replace(" ", "T") if found else ""
