"""Which names a cell defines and uses, read from its text without running it."""

import ast
import re
import warnings
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass
from functools import lru_cache

MAGIC = re.compile(r"^([ \t]*)(%%?[a-z]|!(?!=)).*$", re.MULTILINE)
DEFINITION = re.compile(r"^(?:(?:async +)?def +|class +|(?=\w+ *=[^=]))(\w+)", re.MULTILINE)
# What can set names that its text does not show.
OPAQUE = re.compile(
    r"^[ \t]*(%run\b|from +\S+ +import +\*|exec\("
    r"|get_ipython\(\)\.run_(cell_magic|line_magic\('run'))",  # as IPython's history has magics
    re.MULTILINE,
)
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True)
class Names:
    defines: frozenset[str]  # By def, class or assignment, outside any function.
    imports: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()  # Those that some other cell must supply.
    is_opaque: bool = False

    @property
    def binds(self) -> frozenset[str]:
        return self.defines | self.imports

    def may_bind(self, wanted: Set[str]) -> bool:
        return self.is_opaque or not self.binds.isdisjoint(wanted)


def parsed(source: str) -> ast.Module | None:
    """A cell's code, less IPython's magics. None if it is not Python."""
    try:
        return ast.parse(MAGIC.sub(r"\1pass", source), "<cell>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=256)
def names(source: str) -> Names:
    if (tree := parsed(source)) is None:
        return Names(frozenset(DEFINITION.findall(source)))
    defines, imports = set(), set()
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, SCOPES):
            defines.add(node.name)
        elif isinstance(node, ast.alias):
            imports.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defines.add(node.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            defines.add(getattr(node.value, "id", ""))  # StreamGate.finish = finish
        elif not isinstance(node, COMPREHENSIONS):
            pending += ast.iter_child_nodes(node)
    read, local = set[str](), set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else local).add(node.id)
        elif isinstance(node, ast.arg):
            local.add(node.arg)
    uses, is_opaque = read - local - defines - imports, bool(OPAQUE.search(source))
    return Names(frozenset(defines), frozenset(imports), frozenset(uses), is_opaque)


def needed_by(name: str, sources: Iterable[str], given: Collection[str] = ()) -> set[str]:
    """`name`, the names that its definitions use, those that theirs use, and so on.

    What is `given` comes from elsewhere, so it is left out, with all that only it uses.
    """
    pieces = []
    for source in sources:
        lines, tree = source.split("\n"), parsed(source)
        for node in tree.body if tree else ():
            pieces.append(names("\n".join(lines[first_line(node) - 1 : node.end_lineno])))
    needed, found = set[str](), {name}
    while found:
        needed |= found
        found = {use for each in pieces if each.binds & found for use in each.uses} - needed
        found.difference_update(given)
    return needed


def first_line(node: ast.stmt) -> int:
    """A definition starts at its first decorator."""
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def as_typed(node: ast.stmt) -> str:
    """A statement that IPython has parsed, with a magic turned back from a call."""
    match node:
        case ast.Expr(
            ast.Call(ast.Attribute(attr="run_line_magic"), [ast.Constant(name), ast.Constant(rest)])
        ):
            return f"%{name!s} {rest!s}"
    return ast.unparse(node)


def same_code(one: str, other: str) -> bool:
    """Whether two cells differ only in comments and layout."""
    try:
        return ast.dump(ast.parse(one, "<cell>")) == ast.dump(ast.parse(other, "<cell>"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


# Keep warnings about a student's code, such as a bad escape, off the grader's terminal.
warnings.filterwarnings("ignore", module="<cell>")
