"""The zip of feedback pages, each under the name by which the LMS finds its student."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.grading.notes import listed
from harness.grading.output.lms.exports import System
from harness.grading.output.marks import StudentMark


def pack(
    system: System, marks: Sequence[StudentMark], pages: Mapping[str, Path]
) -> tuple[bytes, list[str]]:
    """The zip, or nothing if it would be empty, and warnings.

    A name is made only from what the LMS called the student's own upload, and never from a row
    of the sheet. So a page can reach nobody but whoever uploaded the work.
    """
    if system.page_name is None:
        return b"", [f"{system.name} has no bulk upload of feedback. The pages are in feedback/."]
    named, left_out = {}, []
    for each in marks:
        own = [parcel for parcel in each.student.parcels if parcel.who.source in system.sources]
        one_owner = len({parcel.who.id for parcel in own}) == 1 and not each.withheld
        if one_owner and (name := system.page_name(own)):
            named[each.student.id] = name
        else:
            left_out.append(each.student.id)
    names = list(named.values())
    left_out += [id for id, name in named.items() if names.count(name) > 1]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for id in (sent := sorted(named.keys() - left_out)):
            entry = zipfile.ZipInfo(named[id])  # With a fixed date: the same pages, the same zip.
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, pages[id].read_bytes(), zipfile.ZIP_DEFLATED)
    warning = (
        f"No feedback page goes to {system.name} for work that was not uploaded to the assignment"
        f" there, or that may be two people's: {listed(left_out)}."
    )
    return packed.getvalue() if sent else b"", [warning] if left_out else []
