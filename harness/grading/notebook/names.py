"""Which names a cell defines and uses, read from its text without running it."""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

MAGIC = re.compile(r"^([ \t]*)(%%?[a-z]|!(?!=)).*$", re.MULTILINE)
DEFINITION = re.compile(r"^(?:(?:async +)?def +|class +|(?=\w+ *=[^=]))(\w+)", re.MULTILINE)
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True)
class Names:
    defines: frozenset[str]  # By def, class or assignment, outside any function.
    imports: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()  # Those that some other cell must supply.

    @property
    def binds(self) -> frozenset[str]:
        return self.defines | self.imports


@lru_cache(maxsize=256)
def names(source: str) -> Names:
    try:
        tree = ast.parse(MAGIC.sub(r"\1pass", source), "<cell>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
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
    uses = read - local - defines - imports
    return Names(frozenset(defines), frozenset(imports), frozenset(uses))


def same_code(one: str, other: str) -> bool:
    """Whether two cells differ only in comments and layout."""
    try:
        return ast.dump(ast.parse(one, "<cell>")) == ast.dump(ast.parse(other, "<cell>"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


# Keep warnings about a student's code, such as a bad escape, off the grader's terminal.
warnings.filterwarnings("ignore", module="<cell>")
