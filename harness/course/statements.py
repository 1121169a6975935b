"""Move a student's code into a new notebook a statement at a time: their edits, and what they use.

Whole cells would not do. An old setup cell would undo the new one, and a copy of the live cell
would make a second call.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from harness.grading.scoring.rebuild import LIVE_CALL
from harness.notebook.names import MAGIC, Names, names, parsed
from harness.notebook.recognise import SETUP_CELL


@dataclass(frozen=True)
class Statement:
    text: str  # With the comments and blank lines above it.
    node: ast.stmt

    @cached_property
    def names(self) -> Names:
        return names(self.text)

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)


@dataclass(frozen=True)
class OldStatement(Statement):
    """A statement of their old notebook."""

    at: int  # Its cell's place.
    cell_id: str
    theirs: bool


def statements(source: str) -> list[Statement]:
    """It is empty if the code is not Python, or if two statements share a line."""
    if (tree := parsed(source)) is None:
        return []
    lines, start = source.split("\n"), 0
    found = []
    for node in tree.body:
        end = node.end_lineno or node.lineno
        if end <= start:
            return []
        found.append(Statement("\n".join(lines[start:end]), node))
        start = end
    if rest := "\n".join(lines[start:]).rstrip():
        found.append(Statement(rest, ast.Pass()))
    return found


def with_edits(base: str, edited: str, new: str) -> str | None:
    """`new`, with the statements that the student changed in `base`, or added to it.

    A changed statement takes the place of the one that sets the same names. Of a changed import,
    only the added names are taken. What they deleted comes back, since new cells may need it.
    None, if their code cannot be split.
    """
    before, theirs, result = statements(base), statements(edited), statements(new)
    if not (theirs and result):
        return None
    texts = {each.text.strip() for each in (*before, *result)}
    imported = {_import_of(name, s) for s in before if s.is_import for name in s.names.imports}
    end_of_imports = max((at + 1 for at, s in enumerate(result) if s.is_import), default=0)
    waiting: list[Statement] = []
    for mine in theirs:
        if mine.text.strip() in texts:
            continue
        if mine.is_import or MAGIC.fullmatch(mine.text.strip()):
            lines = {_import_of(name, mine) for name in mine.names.imports if mine.is_import}
            added = "\n".join(sorted(lines - imported)) if lines & imported else mine.text
            if added:
                result.insert(end_of_imports, Statement(added.strip("\n"), mine.node))
                end_of_imports += 1
            continue
        sets = mine.names.defines
        same = [at for at, s in enumerate(result) if sets and s.names.defines == sets]
        ours = [at for at in same if result[at].text.strip() in texts]
        if ours:  # Their new statements above it come too, since it may use them.
            result[ours[0] : ours[0] + 1] = [*waiting, mine]
            waiting = []
        else:
            waiting.append(mine)
    return "\n".join(each.text for each in (*result, *waiting)).strip("\n")


def statements_for(
    wanted: frozenset[str],
    at: int,
    olds: list[OldStatement],
    bound: dict[str, Statement],
    seen: set[str],
) -> Iterator[tuple[str, int]]:
    """The statements that gave these names their values in cell `at`, with their places in `olds`.

    `bound` has the statement that gives each name its value in the new notebook.
    """
    set_by = {name: each for each in olds if each.at <= at for name in each.names.binds}
    for name in sorted((wanted & set_by.keys()) - seen):
        seen.add(name)
        last = set_by[name]
        is_variable = not (last.is_definition or last.cell_id == SETUP_CELL)
        # The same line gives another value, if a variable that it reads has another.
        inputs = last.names.uses if is_variable and not last.theirs else frozenset()
        if all(_will_do(bound.get(n), n, set_by[n]) for n in (inputs | {name}) & set_by.keys()):
            continue
        if last.is_import:
            yield _import_of(name, last), olds.index(last)
            continue
        for place, each in enumerate(olds):
            if LIVE_CALL.search(each.text):  # A copy would make a second call.
                continue
            # A statement that only uses a variable may still change it, as `gate.feed(...)` does.
            touched = each.names.binds | (each.names.uses if is_variable else set())
            if each.at == last.at and name in touched:
                yield each.text.strip("\n"), place
                yield from statements_for(each.names.uses, each.at, olds, bound, seen)


def _will_do(new: Statement | None, name: str, old: OldStatement) -> bool:
    """Whether the name means in the new notebook what it meant in the old one.

    Our own functions and constants do, even if they were reworded. An import does if it is from
    the same module, and a demonstration's variable only if it is set in the same way. What `mine`
    gives does in place of our copy of that answer.
    """
    if new is None:
        return False
    if old.is_import:
        was = _import_of(name, old)
        if new.is_import:
            return _import_of(name, new) == was
        return "mine" in new.names.uses and was.startswith("from harness.classroom ")
    if not old.theirs and (old.is_definition or name.isupper()):
        return not new.is_import
    return new.text.strip() == old.text.strip()


def _import_of(name: str, statement: Statement) -> str:
    """The line that imports just this name, out of a statement that may import several."""
    node = statement.node
    assert isinstance(node, ast.Import | ast.ImportFrom)
    alias = [each for each in node.names if name in (each.asname, each.name.partition(".")[0])]
    if isinstance(node, ast.Import):
        return ast.unparse(ast.Import(alias))
    return ast.unparse(ast.ImportFrom(node.module, alias, node.level))
