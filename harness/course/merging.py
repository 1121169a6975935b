"""Move a student's work from an earlier version or wording of a notebook into the current one.

`release` notes in each notebook's metadata what its cells said. Whatever differs is the student's.
We start from the new notebook, and put into it:

1. each answer, in its task's cell;
2. each edit to one of our cells, in that cell if it can go there, and otherwise as their own;
3. each cell of their own, beside a cell that was its neighbour;
4. whatever that code used in the old notebook, and would not find in the new one.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, replace

from harness.course.statements import OldStatement, statements, statements_for, with_edits
from harness.grading.scoring.rebuild import Placed, rebuild
from harness.notebook.ipynb import (
    CHOICE_MIME,
    Document,
    Json,
    dumped,
    exact_digest,
    new_cell,
    read_cell,
    read_notebook,
    with_text,
)
from harness.notebook.names import names
from harness.notebook.outline import LIVE_CELL, VERSION, read_ours
from harness.notebook.recognise import SETUP_CELL, Reference

KEPT = "# From the earlier version of this notebook, because your code uses it."


@dataclass
class MergedCell:
    """A cell of the merged notebook."""

    raw: Json
    source: str
    kept: str = ""  # The part of it that the student wrote.
    at: int = -1  # Where that part was in their file.

    @property
    def id(self) -> str:
        return str(self.raw.get("id", ""))

    @property
    def is_code(self) -> bool:
        return bool(self.raw["cell_type"] == "code")


def is_current(document: Document, kit: Reference) -> bool:
    """Whether their file began as the notebook that the kit now hands out."""
    if kit.notebook.course != VERSION:
        return False
    if document.edition:
        return document.edition == kit.edition
    # The file does not say. But students add to our text, and seldom take from it.
    texts = ((cell, kit.released.get(cell.id)) for cell in document.cells if cell.kind != "code")
    return all(_holds(c.source, ours.source) for c, ours in texts if ours and ours.kind != "code")


def _holds(text: str, ours: str) -> bool:
    return all(line in text for line in ours.split("\n"))


def _as_given(document: Document, kit: Reference) -> Reference:
    """`kit`, in the words that this student was given. It may have been reworded since."""
    known = {cell.id: cell for cell in document.cells} | kit.released
    given = {
        cell_id: replace(known[cell_id], source=source)
        for cell_id, source in document.given
        if cell_id in known
    }
    texts = {cell.source.strip(): cell.id for cell in given.values() if cell.source.strip()}
    return replace(kit, released=kit.released | given, by_text=kit.by_text | texts)


def merge(data: bytes, old: Reference, new: Reference) -> bytes | None:
    """The new notebook with their work in it, or None if they have written and chosen nothing."""
    document = read_notebook(data)
    old = _as_given(document, old)
    placed = rebuild(document, old).cells
    has_chosen = any(cell.records(CHOICE_MIME) for cell in document.cells)
    if not (has_chosen or any(each.by_student for each in placed)):
        return None
    ours = {name: MergedCell(cell.raw, cell.source) for name, cell in new.released.items()}
    matches = [old.match(cell) for cell in document.cells]
    extras = {task.id for task in old.notebook.deeper if matches.count(task.id) == 1}
    own, answers = [], {}
    for each in sorted((each for each in placed if each.by_student), key=lambda each: each.at):
        raw, match = document.cells[each.at].raw, each.reference_id or matches[each.at]
        if (each.role == "answer" or match in extras) and match in ours:
            matches[each.at], answers[match] = match, each.source
            ours[match] = MergedCell(ours[match].raw, each.source, each.source, each.at)
        elif not _edit(ours, match if matches.count(match) == 1 else "", each, old):
            own.append(_own_cell(raw, each, match, old))
    cells = _arranged(ours, own, matches)
    cells = _with_what_they_need(cells, _old_statements(document, matches, old))
    return _as_a_file(cells, document, answers, old, new)


def _as_a_file(
    cells: list[MergedCell],
    theirs: Document,
    answers: dict[str, str],
    old: Reference,
    new: Reference,
) -> bytes:
    """Its metadata notes the versions that it has been in, and the answers that had passed."""
    taken = {cell.id for cell in cells} | old.released.keys()
    free = (name for n in itertools.count(1) if (name := f"kept-{n}") not in taken)
    raw = (with_text(cell.raw | {"id": cell.id or next(free)}, cell.source) for cell in cells)
    notebook = read_ours(new.notebook, "notebooks")
    passed = theirs.saved_passes | theirs.passed_before_update
    courses = (*theirs.updated_from, old.notebook.course)
    ours = notebook.metadata["half_sentence"] | {
        "course": new.notebook.course,
        "updated_from": [course for course in courses if course != new.notebook.course],
        "passed_before_update": {t: exact_digest(answers[t]) for t in sorted(passed & {*answers})},
    }
    metadata = theirs.metadata | {"half_sentence": ours}  # Such as the kernel that they chose.
    return dumped(notebook.with_cells(map(read_cell, raw), metadata))


def _edit(ours: dict[str, MergedCell], cell_id: str, edited: Placed, old: Reference) -> bool:
    """Make their edit to the new version of the same cell. False if it cannot go there."""
    tasks = old.notebook.tasks
    if cell_id not in ours or any(cell_id in (task.id, task.check_id) for task in tasks):
        return False
    cell, base = ours[cell_id], old.released[cell_id].source
    only_comments = cell.is_code and all(line[:1] in "#" for line in cell.source.split("\n"))
    if only_comments or (cell.source == base and (cell.is_code or _holds(edited.source, base))):
        ours[cell_id] = MergedCell(cell.raw, edited.source, edited.source, edited.at)
    elif cell_id in (SETUP_CELL, LIVE_CELL) and (
        source := with_edits(base, edited.source, cell.source)
    ):
        unchanged = {each.text.strip() for each in statements(cell.source)}
        kept = (each.text for each in statements(source) if each.text.strip() not in unchanged)
        ours[cell_id] = MergedCell(cell.raw, source, "\n".join(kept), edited.at)
    return ours[cell_id] is not cell


def _own_cell(raw: Json, placed: Placed, match: str, old: Reference) -> MergedCell:
    """Their cell with its outputs, but with no label that would make it pass for one of ours."""
    kind = raw.get("cell_type") if raw.get("cell_type") in ("code", "raw") else "markdown"
    source, metadata = placed.source, raw.get("metadata")
    own: Json = {"cell_type": kind, "metadata": {}}
    if not match and isinstance(metadata, dict):
        own["metadata"] = {k: v for k, v in metadata.items() if k not in ("id", "nbgrader")}
    if kind == "code":
        outputs = raw.get("outputs") if raw["source"] in (source, source.splitlines(True)) else None
        own |= {"execution_count": None, "outputs": outputs or []}
    elif "attachments" in raw:
        own["attachments"] = raw["attachments"]
    if match and old.released[match].kind != "code":  # Keep their notes, without our old text.
        ours = set(filter(str.strip, old.released[match].source.split("\n")))
        source = "\n".join(line for line in source.split("\n") if line not in ours).strip("\n")
    return MergedCell(own, source, source, placed.at)


def _arranged(
    ours: dict[str, MergedCell], own: list[MergedCell], matches: list[str]
) -> list[MergedCell]:
    """An own cell follows the cell that it followed. If that has gone, it precedes the cell that
    it preceded. If both have gone, it follows the nearest cell above it that is left.
    """
    before, after = (
        defaultdict[str, list[MergedCell]](list),
        defaultdict[str, list[MergedCell]](list),
    )
    for cell in (cell for cell in own if cell.source.strip()):
        above = [match for match in matches[cell.at :: -1] if match]
        below = [match for match in matches[cell.at + 1 :] if match]
        if not above:
            before[next(iter(ours))].append(cell)
        elif above[0] not in ours and below and below[0] in ours:
            before[below[0]].append(cell)
        else:
            after[next((match for match in above if match in ours), SETUP_CELL)].append(cell)
    return [each for name, cell in ours.items() for each in (*before[name], cell, *after[name])]


def _old_statements(document: Document, matches: list[str], old: Reference) -> list[OldStatement]:
    """All that could run in their notebook, less unanswered tasks."""
    tasks, found = {task.id for task in old.notebook.tasks}, []
    for at, (cell, match) in enumerate(zip(document.cells, matches, strict=True)):
        given = old.released[match].source if match else ""
        if cell.kind == "code" and not (match in tasks and cell.source.strip() == given.strip()):
            found += [
                OldStatement(s.text, s.node, at, match, s.text not in given)
                for s in statements(cell.source)
            ]
    if SETUP_CELL not in matches:  # Grading would have put it back.
        setup = statements(old.released[SETUP_CELL].source)
        found[:0] = [OldStatement(s.text, s.node, -1, SETUP_CELL, False) for s in setup]
    return found


def _with_what_they_need(cells: list[MergedCell], olds: list[OldStatement]) -> list[MergedCell]:
    """Add the old statements that kept code depends on.

    Those of the old setup cell join the new setup cell. Any other goes in a cell just above the
    code that needs it.
    """
    result: list[MergedCell] = []
    for cell in cells:
        if cell.is_code and cell.kept:
            bound = {
                name: each
                for above in [*result, cell]
                if above.is_code
                for each in statements(above.source)
                for name in each.names.binds
            }
            needed = dict(statements_for(names(cell.kept).uses, cell.at, olds, bound, set()))
            setup = next((each for each in result if each.id == SETUP_CELL), None)
            lines = []
            for text, place in sorted(needed.items(), key=lambda pair: pair[1]):
                if setup and olds[place].cell_id == SETUP_CELL:
                    setup.source += f"\n{text}" if KEPT in setup.source else f"\n\n{KEPT}\n{text}"
                else:
                    lines.append(text)
            if lines:
                result.append(MergedCell(new_cell("code", "", ""), "\n".join([KEPT, *lines])))
        result.append(cell)
    return result
