"""Take a task out of a worked notebook so that the rest still runs, and put it back."""

from collections.abc import Collection

from harness.course.authoring.cells import (
    TASK_HEADING,
    Json,
    code,
    is_optional,
    new_cell,
    sections,
    text,
    with_text,
)
from harness.notebook.answers import as_solved
from harness.notebook.names import names

GIVEN = "{}-given"
STAYS = "stays"
NOTE = "# This is written for you, because a cell below uses it. Run it as it is."


def drop(cells: list[Json], task: str) -> list[Json]:
    """Its cells go, except for those that are tagged to stay.

    Its code stays, already solved, if a later cell needs it: just above the first such cell.
    """
    section = sections(cells)[task]
    first, *taken = cells[section.start : section.stop]
    staying = [cell for cell in taken if STAYS in cell["metadata"].get("tags", ())]
    taken = [cell for cell in taken if cell not in staying]
    before, after = cells[: section.start], staying + cells[section.stop :]
    if lead := TASK_HEADING.split(text(first))[0].strip():  # It is about the cell above.
        before.append(with_text(first, lead))
    bound = {name for cell in before for name in names(code(cell)).binds}
    for cell in reversed([each for each in taken if each["id"] != f"{task}_check"]):
        source = as_solved(code(cell))
        at = _first_use(after, names(source).binds - bound)
        if at is not None:
            tags = {"tags": ["optional"]} if is_optional(after[at]) else {}
            after.insert(
                at, new_cell("code", GIVEN.format(cell["id"]), f"{NOTE}\n{source}", **tags)
            )
    return before + after


def _first_use(cells: list[Json], wanted: frozenset[str]) -> int | None:
    """The place of the words that introduce that cell, or of the cell if there are none."""
    for at, cell in enumerate(cells):
        found = names(code(cell))
        if found.uses & wanted:
            top = [*map(is_optional, cells)].index(True) + 1 if is_optional(cell) else 0
            while at > top and not code(cells[at - 1]):  # But stay in the optional part.
                at -= 1
            return at
        wanted -= found.binds
    return None


def restore(cells: list[Json], task: str, kept: list[Json], order: list[str]) -> list[Json]:
    """Undo `drop`, from the cells of a version that had the task."""
    given = set(map(GIVEN.format, order))  # for tasks which that version lacked, and this has
    section = [kept[at] for at in sections(kept)[task] if kept[at]["id"] not in given]
    ids = [cell["id"] for cell in section]
    rest = [cell for cell in cells if cell["id"] not in (*ids, *map(GIVEN.format, ids))]
    was_at = [cell["id"] for cell in put_back(rest, kept, ids[:1])].index(ids[0])
    return inserted(rest, section, task, order, was_at)


def inserted(
    cells: list[Json], section: list[Json], task: str, order: list[str], near: int
) -> list[Json]:
    """Add a task's cells at `near`, or as close to it as the order of the tasks allows."""
    others, place = sections(cells), order.index(task)
    first = max((others[each].stop for each in order[:place] if each in others), default=1)
    last = min((others[each].start for each in order[place:] if each in others), default=len(cells))
    at = max(first, min(near, last))
    return [*cells[:at], *section, *cells[at:]]


def put_back(cells: list[Json], kept: list[Json], ids: Collection[str]) -> list[Json]:
    """Add these cells of `kept`, each after the nearest cell that was above it there."""
    result, at = list(cells), 0
    for cell in kept:
        present = [each["id"] for each in result]
        if cell["id"] in present:
            at = present.index(cell["id"]) + 1
        elif cell["id"] in ids:
            result.insert(at, cell)
            at += 1
    return result
