"""A code cell as a list of statements, so that `update` can move code a statement at a time."""

import ast
from dataclasses import dataclass
from functools import cached_property

from harness.notebook.names import MAGIC, Names, names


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


def statements(source: str) -> list[Statement]:
    """Raises a SyntaxError if the code cannot be split."""
    try:
        body = ast.parse(MAGIC.sub(r"\1pass", source), "<cell>").body
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from error
    lines, start = source.split("\n"), 0
    found = []
    for node in body:
        end = node.end_lineno or node.lineno
        if end <= start:
            raise SyntaxError("two statements share a line, so they cannot be moved apart")
        found.append(Statement("\n".join(lines[start:end]), node))
        start = end
    if rest := "\n".join(lines[start:]).rstrip():
        found.append(Statement(rest, ast.Pass()))
    return found


def import_of(name: str, statement: Statement) -> str:
    """The line that imports just this name, out of a statement that may import several."""
    node = statement.node
    assert isinstance(node, ast.Import | ast.ImportFrom)
    alias = [each for each in node.names if name in (each.asname, each.name.partition(".")[0])]
    if isinstance(node, ast.Import):
        return ast.unparse(ast.Import(alias))
    return ast.unparse(ast.ImportFrom(node.module, alias, node.level))


def with_edits(base: str, edited: str, new: str) -> str:
    """`new`, with the statements that the student changed in `base`, or added to it.

    A changed statement takes the place of the one that sets the same names. Of a changed import,
    only the added names are taken. What they deleted comes back, since new cells may need it.
    """
    before, result = statements(base), statements(new)
    texts = {each.text.strip() for each in (*before, *result)}
    imported = {import_of(name, s) for s in before if s.is_import for name in s.names.imports}
    end_of_imports = max((at + 1 for at, s in enumerate(result) if s.is_import), default=0)
    waiting: list[Statement] = []
    for mine in statements(edited):
        if mine.text.strip() in texts:
            continue
        if mine.is_import or MAGIC.fullmatch(mine.text.strip()):
            lines = {import_of(name, mine) for name in mine.names.imports if mine.is_import}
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
