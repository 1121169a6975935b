"""Every small mechanical change to a piece of Python. `diagnoses.py` checks them."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

OPERATORS: dict[type, tuple[type, ...]] = {
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.In: (ast.NotIn, ast.Eq),
    ast.NotIn: (ast.In, ast.NotEq),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
}
METHODS = {"rstrip": "strip", "rpartition": "partition", "append": "extend", "loads": "dumps"}


def mutants(source: str) -> list[str]:
    """The distinct programs that differ from `source` in one place, and still compile."""
    tree = ast.parse(source)
    found = {ast.unparse(tree): False}
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        names = {arg.arg for arg in ast.walk(function) if isinstance(arg, ast.arg)}
        names |= {n.id for n in ast.walk(function) if isinstance(n, ast.Name) and _is_stored(n)}
        for parent in list(ast.walk(function)):
            for field, value in list(ast.iter_fields(parent)):
                for changed in _changes(value, sorted(names - {"self", "_"})):
                    setattr(parent, field, changed)
                    text = ast.unparse(ast.fix_missing_locations(tree))
                    found.setdefault(text, _compiles(text))
                setattr(parent, field, value)
    return [text for text, usable in found.items() if usable]


def _is_stored(name: ast.Name) -> bool:
    return isinstance(name.ctx, ast.Store)


def _compiles(text: str) -> bool:
    try:
        compile(text, "<mutant>", "exec")
    except SyntaxError:
        return False
    return True


def _changes(value: Any, names: list[str]) -> Iterator[Any]:
    if not isinstance(value, list):
        yield from _nodes(value, names)
        return
    for at, item in enumerate(value):
        yield from ([*value[:at], new, *value[at + 1 :]] for new in _nodes(item, names))
        if isinstance(item, ast.stmt):
            yield from _moves(value, at)


def _moves(body: list[Any], at: int) -> Iterator[list[Any]]:
    """Delete a statement, swap it with the next, or change the indentation at a block's end."""
    before, item, after = body[:at], body[at], body[at + 1 :]
    yield [*before, *after] or [ast.Pass()]
    if after:
        yield [*before, after[0], item, *after[1:]]
    if isinstance(item, ast.For | ast.While | ast.If) and not item.orelse:
        if after:
            yield [*before, _with(item, body=[*item.body, after[0]]), *after[1:]]
        yield [*before, _with(item, body=item.body[:-1] or [ast.Pass()]), item.body[-1], *after]


def _with(node: ast.AST, **fields: Any) -> ast.AST:
    copy = deepcopy(node)
    vars(copy).update(fields)
    return copy


def _nodes(node: Any, names: list[str]) -> Iterator[Any]:
    yield from (other() for other in OPERATORS.get(type(node), ()))
    match node:
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(value=str(value)):
            yield ast.Constant("" if value else " ")
        case ast.Name(id=name) if name in names and not _is_stored(node):
            at = names.index(name)  # Only its two neighbours, or these would swamp the rest.
            yield from (ast.Name(names[(at + by) % len(names)], ast.Load()) for by in (1, -1))
        case ast.Attribute(attr=name) if name in METHODS:
            yield _with(node, attr=METHODS[name])
        case ast.UnaryOp():
            yield node.operand
        case ast.BoolOp():
            yield from node.values
        case ast.BinOp():
            yield from (node.left, node.right)
        case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper)):
            yield node.value
            yield from (_with(node, slice=end) for end in (lower, upper) if end)
            yield _with(node, slice=ast.Slice(upper, lower))
        case ast.Call(args=[first, *rest]):
            yield from (first, ast.Call(ast.Name("str", ast.Load()), [first], []))
            yield from (_with(node, args=args) for args in (node.args[:-1], [*rest, first]))
        case ast.Call(func=ast.Attribute(value=owner)):
            yield from (owner, node.func)
        case ast.If() | ast.While():
            yield _with(node, test=ast.UnaryOp(ast.Not(), node.test))
        case ast.AugAssign():
            yield ast.Assign([node.target], node.value)
        case ast.Expr(value=ast.Yield(value=value)) | ast.Raise(exc=value):
            yield ast.Return(value)
        case ast.Return(value=value) if value:
            yield ast.Expr(value)
        case ast.Break():
            yield ast.Continue()
        case ast.Continue():
            yield ast.Break()
