"""Submissions, built from the official notebooks by cell id."""

import copy
import csv
import io
import json
import zipfile

from harness.grading import command
from harness.grading.scoring.copies import StudentFiles
from harness.grading.uploads import manifest
from harness.grading.uploads.files import Upload
from harness.notebook.answers import as_solved, solution_source
from harness.notebook.outline import GRADED, TASKS, VERSION, file_of, versions

STEMS = [notebook.stem for notebook in GRADED]
CUT, GATE, FOOL, ABORT, LIVE = STEMS
WRONG_REPLAY = """def replay(payload, cut_at, size=5):
    for start in range(0, cut_at, size):
        yield payload[start : start + size]
"""
# The release passed this. The task says to yield each piece as it arrives.
HOLDS_ALL_PIECES = """def live_pieces(client, prompt):
    messages = [{"role": "user", "content": prompt}]
    chunks = client.chat.completions.create(model=MODEL, messages=messages, stream=True)
    choices = [choice for chunk in chunks for choice in chunk.choices]
    yield from (choice.delta.content for choice in choices if choice.delta.content)
    if "stop" not in [choice.finish_reason for choice in choices]:
        raise RuntimeError("unfinished")
"""
SCRIPT = "<script>window.attacked = 1</script><img src=x onerror='window.attacked = 1'>"


class Draft:
    """A student's notebook. Each method changes it and returns it."""

    def __init__(self, stem, folder="notebooks", course=VERSION):
        self.stem = stem
        self.json = json.loads(file_of(versions()[course][stem], folder).read_bytes())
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


def answer(task, course=VERSION):
    if course == VERSION:
        return solution_source(TASKS[task]) + "\n"
    notebooks = versions()[course].values()
    stem = next(each.stem for each in notebooks if task in [t.id for t in each.tasks + each.deeper])
    source = Draft(stem, "solutions", course).source(task)
    return as_solved(source) + "\n"


def solved(stem, course=VERSION):
    draft = Draft(stem, course=course)
    for task in versions()[course][stem].tasks:
        draft.write(task.id, answer(task.id, course))
    return draft


def whole_set(*changed, course=VERSION):
    """All five notebooks by file name, solved but for those given."""
    drafts = [*(solved(stem, course) for stem in STEMS), *changed]
    return {f"{draft.stem}.ipynb": draft.data for draft in drafts}


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", compression) as writing:
        for name, data in files.items():
            writing.writestr(name, data)
    return archive.getvalue()


def handed_in(student, working_folder, files, day=1):
    """A hand-in zip. With no working folder, it is as the first release made it."""
    fields = {"version": 1, "student": student, "made": f"2026-03-0{day}T10:00:00+00:00"}
    fields |= {"working_folder": working_folder} if working_folder else {}
    return zipped({manifest.NAME: json.dumps(fields), **files})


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


def gather(files):
    work = StudentFiles()
    work.add(as_uploads(files))
    return work


def grade(source, out, **options):
    """With leave to run code, for a machine that has no sandbox."""
    return command.grade(source, out, no_sandbox=True, **options)


def read_grades(out, name="grades.csv"):
    with (out / name).open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def gradebook(out):
    from nbgrader.api import Gradebook

    return Gradebook(f"sqlite:///{out}/gradebook.db")


def by_hand(out, student, task, *, score=None, extra=None, comment=None):
    """Enter these as formgrader does, which also clears its own flag."""
    stem = next(each.stem for each in GRADED if task in [t.id for t in each.tasks])
    with gradebook(out) as book:
        mark = book.find_grade(f"{task}_check", stem, "workshop", student)
        mark.manual_score, mark.extra_credit, mark.needs_manual_grade = score, extra, False
        book.find_comment(task, stem, "workshop", student).manual_comment = comment
        book.db.commit()
