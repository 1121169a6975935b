"""Write the arguments of the user's call as they would, for a line that they can paste."""

import ast
import inspect
import linecache
from pathlib import Path
from types import FrameType

LONGEST_LITERAL = 300


def as_source(caller: FrameType | None, **arguments: object) -> dict[str, str]:
    """Give `consumer` and `payload` first, in that order: they may have been positional."""
    names = {**caller.f_globals, **caller.f_locals} if caller else {}
    written = _as_written(caller, list(arguments)) if caller else {}
    sources = {}
    for parameter, value in arguments.items():
        literal = repr(value) if isinstance(value, str | dict | list | int | float) else ""
        own = getattr(value, "__name__", "")
        choices = (
            literal if len(literal) <= LONGEST_LITERAL else "",
            own if own in names and names[own] is value else "",
            written.get(parameter),
            *(name for name in names if names[name] is value and name.isidentifier()),
            f"Path({str(value)!r})" if isinstance(value, Path) else literal,
            own if own.isidentifier() else parameter,
        )
        sources[parameter] = next(filter(None, choices))
    return sources


def _as_written(caller: FrameType, parameters: list[str]) -> dict[str, str]:
    """The arguments' own text, which is the only name that a lambda has. A REPL may keep none."""
    place = inspect.getframeinfo(caller, context=0).positions
    try:
        tree = ast.parse("".join(linecache.getlines(caller.f_code.co_filename)))
    except SyntaxError:
        return {}
    for node in ast.walk(tree):
        if (
            place
            and isinstance(node, ast.Call)
            and (node.end_lineno, node.end_col_offset) == (place.end_lineno, place.end_col_offset)
            and ast.unparse(node.func).endswith("assert_safe_to_stop")
            and not any(isinstance(argument, ast.Starred) for argument in node.args)
        ):
            given = dict(zip(parameters, node.args, strict=False))
            given |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
            return {name: ast.unparse(value) for name, value in given.items()}
    return {}
