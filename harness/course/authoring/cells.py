"""A task's cells in a worked notebook: find them, take them out, and put them back."""

import re
from collections.abc import Collection, Sequence

from harness.notebook.answers import as_solved
from harness.notebook.ipynb import Cell, Json, new_cell, read_cell
from harness.notebook.names import names

TASK_HEADING = re.compile(r"(?m)^(#+) Task: `(\w+)`.*")
HEADING = re.compile(r"(?m)^#+ ")
FENCED = re.compile(r"(?ms)^```.*?^```")
GIVEN = "{}-given"
STAYS = "stays"
NOTE = "# This is written for you, because a cell below uses it. Run it as it is."


def is_answer(cell: Cell) -> bool:
    return bool(cell.metadata.get("nbgrader", {}).get("solution"))


def is_optional(cell: Cell) -> bool:
    return "optional" in cell.tags


def grading(cell_id: str, **fields: object) -> Json:
    """nbgrader's metadata for a cell."""
    flags = dict.fromkeys(("grade", "locked", "solution", "task"), False)
    return {"grade_id": cell_id, "schema_version": 3, **flags, **fields}


def sections(cells: Sequence[Cell]) -> dict[str, range]:
    """Each task's cells: from the one with its heading, past its check, to the next heading."""
    ids, found = [cell.id for cell in cells], {}
    headed = [at for at, cell in enumerate(cells) if HEADING.search(FENCED.sub("", cell.prose))]
    for start, cell in enumerate(cells):
        if heading := TASK_HEADING.search(cell.prose):
            check = f"{heading[2]}_check"
            last = ids.index(check) if check in ids else start
            found[heading[2]] = range(start, next((at for at in headed if at > last), len(cells)))
    return found


def drop(cells: list[Cell], task: str) -> list[Cell]:
    """Its cells go, except for those that are tagged to stay.

    Its code stays, already solved, if a later cell needs it: just above the first such cell.
    """
    section = sections(cells)[task]
    first, *taken = cells[section.start : section.stop]
    staying = [cell for cell in taken if STAYS in cell.tags]
    taken = [cell for cell in taken if cell not in staying]
    before, after = cells[: section.start], staying + cells[section.stop :]
    if lead := TASK_HEADING.split(first.source)[0].strip():  # It is about the cell above.
        before.append(first.saying(lead))
    bound = {name for cell in before for name in names(cell.code).binds}
    for cell in reversed([each for each in taken if each.id != f"{task}_check"]):
        source = as_solved(cell.code)
        at = _first_use(after, names(source).binds - bound)
        if at is not None:
            tags = {"tags": ["optional"]} if is_optional(after[at]) else {}
            given = new_cell("code", GIVEN.format(cell.id), f"{NOTE}\n{source}", **tags)
            after.insert(at, read_cell(given))
    return before + after


def _first_use(cells: list[Cell], wanted: frozenset[str]) -> int | None:
    """The place of the words that introduce that cell, or of the cell if there are none."""
    for at, cell in enumerate(cells):
        found = names(cell.code)
        if found.uses & wanted:
            top = [*map(is_optional, cells)].index(True) + 1 if is_optional(cell) else 0
            while at > top and not cells[at - 1].code:  # But stay in the optional part.
                at -= 1
            return at
        wanted -= found.binds
    return None


def restore(cells: list[Cell], task: str, kept: Sequence[Cell], order: list[str]) -> list[Cell]:
    """Undo `drop`, from the cells of a version that had the task."""
    given = set(map(GIVEN.format, order))  # for tasks which that version lacked, and this has
    section = [kept[at] for at in sections(kept)[task] if kept[at].id not in given]
    ids = [cell.id for cell in section]
    rest = [cell for cell in cells if cell.id not in (*ids, *map(GIVEN.format, ids))]
    was_at = [cell.id for cell in put_back(rest, kept, ids[:1])].index(ids[0])
    return inserted(rest, section, task, order, was_at)


def inserted(
    cells: Sequence[Cell], section: list[Cell], task: str, order: list[str], near: int
) -> list[Cell]:
    """Add a task's cells at `near`, or as close to it as the order of the tasks allows."""
    others, place = sections(cells), order.index(task)
    first = max((others[each].stop for each in order[:place] if each in others), default=1)
    last = min((others[each].start for each in order[place:] if each in others), default=len(cells))
    at = max(first, min(near, last))
    return [*cells[:at], *section, *cells[at:]]


def put_back(cells: list[Cell], kept: Sequence[Cell], ids: Collection[str]) -> list[Cell]:
    """Add these cells of `kept`, each after the nearest cell that was above it there."""
    result, at = list(cells), 0
    for cell in kept:
        present = [each.id for each in result]
        if cell.id in present:
            at = present.index(cell.id) + 1
        elif cell.id in ids:
            result.insert(at, cell)
            at += 1
    return result
