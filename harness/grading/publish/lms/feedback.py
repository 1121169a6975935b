"""The zip of feedback pages, each under the name by which the LMS finds its student."""

import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from harness.grading.publish.lms.exports import System
from harness.grading.publish.pages import body
from harness.grading.records.marks import StudentMark


def _zipped(files: Iterable[tuple[str, bytes]]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files:
            entry = zipfile.ZipInfo(name)  # With a fixed date: the same pages, the same zip.
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _as_notebook(page: bytes) -> bytes:
    """One cell of HTML. It has no line break, and no sign of mathematics, to start any Markdown."""
    text = re.sub(r"[\r\n$\\`]", lambda found: f"&#{ord(found[0])};", body(page))
    cell = {"cell_type": "markdown", "metadata": {}, "source": f"<div>{text}</div>"}
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(notebook, indent=1).encode("utf-8")


# How to make a page into a file of each type.
TYPES: dict[str, Callable[[bytes], bytes]] = {
    ".html": bytes,
    ".htm": bytes,
    ".zip": lambda page: _zipped([("feedback.html", page)]),
    ".ipynb": _as_notebook,
}


def pack(
    system: System, marks: Sequence[StudentMark], pages: Mapping[str, Path], blocked: Container[str]
) -> tuple[bytes, dict[str, list[str]]]:
    """The zip, or nothing if it would be empty, and warnings.

    A name is made only from what the LMS called the student's own upload, and never from a row
    of the sheet. So a page can reach nobody but whoever uploaded the work. Those who are
    `blocked` may have another mark in the LMS than their page shows, so they get none.
    """
    if system.page_names is None:
        return b"", {f"{system.name} has no bulk upload of feedback. It is in feedback/.": []}
    no_page = f"No feedback goes to {system.name} for these, so send their pages from feedback/."
    elsewhere = f"{no_page} The work was not uploaded there as a file, or may be two people's"
    wrong_type = f"{no_page} It would get their upload's name, and we cannot make that type of file"
    chosen: dict[str, str] = {}
    why: dict[str, str] = {}
    for each in marks:
        own = [parcel for parcel in each.student.parcels if parcel.who.source in system.sources]
        one_owner = len({parcel.who.id for parcel in own}) == 1 and not each.withheld
        names = system.page_names(own) if one_owner else []
        if usable := [name for name in names if PurePosixPath(name).suffix in TYPES]:
            chosen[each.student.id] = usable[0]
        why[each.student.id] = wrong_type if names and not usable else elsewhere
        if each.student.id in blocked and chosen.pop(each.student.id, ""):
            why[each.student.id] = (
                f"No feedback goes to {system.name} for these until their mark does"
            )
    uses = Counter(chosen.values())
    sent = {id: name for id, name in sorted(chosen.items()) if uses[name] == 1}
    warnings: dict[str, list[str]] = {}
    for each in marks:
        if each.student.id not in sent:
            warnings.setdefault(why[each.student.id], []).append(each.label)
    files = ((n, TYPES[PurePosixPath(n).suffix](pages[id].read_bytes())) for id, n in sent.items())
    return _zipped(files) if sent else b"", warnings
