"""Cut the safe call out of its file, and sweep that very text. The results keep a copy of it."""

import ast
from collections.abc import Callable
from pathlib import Path
from typing import Any

CALLS = Path(__file__).resolve().parent / "calls"


def shared() -> str:
    """The definitions that every listing uses."""
    return (CALLS / "transfer.py").read_text("utf-8").split("\n\n", 1)[1]


def safe_listing(module: str) -> str:
    """The function `safe` of a file in calls/, below the library's names that it uses."""
    source = (CALLS / f"{module}.py").read_text("utf-8")
    body = ast.parse(source).body
    function = next(node for node in body if getattr(node, "name", "") == "safe")
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    imports = []
    for node in body:
        is_ours = getattr(node, "module", "").startswith("libraries")
        if isinstance(node, ast.Import | ast.ImportFrom) and not is_ours:
            node.names = [each for each in node.names if each.name in used]
            imports += [ast.unparse(node)] if node.names else []
    return "\n".join([*imports, "", "", f"{ast.get_source_segment(source, function)}\n"])


def consumer_from(listing: str) -> Callable[[str], object]:
    names: dict[str, Any] = {"__name__": __name__}
    exec(shared() + listing, names)
    consumer: Callable[[str], object] = names["safe"]
    return consumer
