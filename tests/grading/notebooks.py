"""Submissions, built from the official notebooks by cell id."""

import copy
import csv
import io
import json
import re
import zipfile

from harness.grading.intake.uploads import Upload
from harness.lessons.outline import GRADED, material

STEMS = [notebook.stem for notebook in GRADED]
CUT, GATE, FOOL, ABORT, LIVE = STEMS
WRONG_REPLAY = """def replay(payload, cut_at, size=5):
    for start in range(0, cut_at, size):
        yield payload[start : start + size]
"""
SCRIPT = "<script>window.attacked = 1</script><img src=x onerror='window.attacked = 1'>"


class Draft:
    """A student's notebook. Each method changes it and returns it."""

    def __init__(self, stem, folder="notebooks"):
        self.stem = stem
        self.json = json.loads((material(folder) / f"{stem}.ipynb").read_bytes())
        self.cells = self.json["cells"]

    def cell(self, cell_id):
        return next(cell for cell in self.cells if cell.get("id") == cell_id)

    def source(self, cell_id):
        return "".join(self.cell(cell_id)["source"])

    def write(self, cell_id, source):
        self.cell(cell_id)["source"] = source
        return self

    def append(self, cell_id, source):
        return self.write(cell_id, f"{self.source(cell_id)}\n{source}")

    def prepend(self, cell_id, source):
        return self.write(cell_id, f"{source}\n{self.source(cell_id)}")

    def delete(self, cell_id):
        self.cells.remove(self.cell(cell_id))
        return self

    def insert(self, source, *, after, kind="code"):
        cell = {"id": f"new-{len(self.cells)}", "cell_type": kind, "metadata": {}, "source": source}
        cell |= {"outputs": [], "execution_count": None} if kind == "code" else {}
        self.cells.insert(self.cells.index(self.cell(after)) + 1, cell)
        return self

    def duplicate(self, cell_id, source=None):
        """As JupyterLab pastes: the same metadata, under a new id."""
        twin = copy.deepcopy(self.cell(cell_id)) | {"id": f"twin-{len(self.cells)}"}
        twin["source"] = twin["source"] if source is None else source
        self.cells.insert(self.cells.index(self.cell(cell_id)) + 1, twin)
        return self

    def strip(self, *, ids):
        self.json["metadata"] = {}
        for cell in self.cells:
            cell["metadata"] = {}
            if ids:
                del cell["id"]
        return self

    @property
    def data(self):
        return json.dumps(self.json, indent=1, ensure_ascii=False).encode("utf-8")


def answer(task):
    stem = next(each.stem for each in GRADED if task in [t.id for t in each.tasks])
    return re.sub(r" *### (BEGIN|END) SOLUTION\n?", "", Draft(stem, "solutions").source(task))


def solved(stem):
    draft = Draft(stem)
    for task in GRADED[STEMS.index(stem)].tasks:
        draft.write(task.id, answer(task.id))
    return draft


def whole_set(*changed):
    """All five notebooks by file name, solved but for those given."""
    drafts = [*map(solved, STEMS), *changed]
    return {f"{draft.stem}.ipynb": draft.data for draft in drafts}


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", compression) as writing:
        for name, data in files.items():
            writing.writestr(name, data)
    return archive.getvalue()


def write_tree(folder, files):
    """`files` maps a path to bytes, or to more of the same."""
    for name, data in files.items():
        if isinstance(data, dict):
            (folder / name).mkdir(parents=True, exist_ok=True)
            write_tree(folder / name, data)
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    return folder


def as_uploads(files):
    return [
        Upload(tuple(name.split("/")), len(data), lambda data=data: io.BytesIO(data))
        for name, data in files.items()
    ]


def read_grades(out, name="grades.csv"):
    with (out / name).open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
