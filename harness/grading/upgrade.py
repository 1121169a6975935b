"""A result that was saved without its uploads still has the student's cells. Make them a parcel."""

import json
import re
from pathlib import Path
from typing import Any

from harness.grading.notes import Note
from harness.grading.scoring import store
from harness.grading.scoring.results import NotebookResult, StudentResult
from harness.grading.uploads.submissions import HandIn, Kept, Parcel, Who
from harness.notebook.outline import file_of, versions

UNUSABLE = re.compile(r"(.+?) was not used: (.+)", re.DOTALL)
OUTDATED = ("not handed in", "this upload has no usable copy")
CODE: dict[str, Any] = {"cell_type": "code", "outputs": [], "execution_count": None}


def as_parcel(student: StudentResult, out: Path) -> Parcel:
    files = [store.put(out, each.file, _stand_in(each)) for each in student.notebooks if each.tasks]
    notes = [("", note) for note in student.notes]
    for result in student.notebooks:
        # What was mended no longer shows in the cells. What went wrong in a run is found afresh.
        mended = [note for note in result.notes if note.status == "repaired"]
        notes += [(result.stem, note) for note in (*result.remarks, *mended)]
    carried: list[tuple[str, Note]] = []
    for stem, note in notes:
        if unusable := UNUSABLE.fullmatch(note.text):
            files.append(Kept(unusable[1], refused=unusable[2]))
        elif not note.text.startswith(OUTDATED):
            carried.append((stem, note))
    hand_ins = (HandIn(student.hand_in_id),) if student.hand_in_id else ()
    who = Who(student.id, "earlier", student.name)
    return Parcel(who, student.id, "", hand_ins, tuple(sorted(files)), tuple(carried))


def _stand_in(result: NotebookResult) -> bytes:
    """Our notebook, with the cells that the student wrote."""
    ours = versions()[result.updated_to or result.course][result.stem]
    notebook = json.loads(file_of(ours, "notebooks").read_bytes())
    released = {cell["id"]: cell for cell in notebook["cells"]}
    notebook["cells"] = []
    for number, shown in enumerate(result.cells):
        own = {"id": f"added-{number}", "cell_type": "markdown", "metadata": {}, "source": ""}
        cell = released.get(shown.official) or own | (CODE if shown.kind == "code" else {})
        notebook["cells"].append(cell | {"source": shown.source or cell["source"]})
    if result.updated_to:
        notebook["metadata"]["half_sentence"]["updated_from"] = [result.course]
    return json.dumps(notebook, indent=1).encode("utf-8")
