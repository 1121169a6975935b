"""The names, arguments and flags that a checkout's manual and notebooks show."""

import inspect
import json
import re
from importlib import import_module

import typer

EXPORTING = (
    "harness",
    *(f"harness.{name}" for name in ("wire", "endpoint", "jobs", "guards", "testing", "views")),
    "harness.classroom",
)


def user_pages(checkout):
    paths = [checkout / "README.md", *sorted(checkout.glob("docs/**/*.md"))]
    return {
        path.relative_to(checkout).as_posix(): path.read_text("utf-8")
        for path in paths
        if path.name != "contributing.md"
    }


def code_shown(checkout):
    """All that the manual and the notebooks set as code."""
    code, prose = [], list(user_pages(checkout).values())
    for path in sorted(checkout.glob("notebooks/**/*.ipynb")):
        for cell in json.loads(path.read_bytes())["cells"]:
            (code if cell["cell_type"] == "code" else prose).append("".join(cell["source"]))
    for text in prose:
        code += [block or span for block, span in re.findall(r"(?s)```(.*?)```|`(.*?)`", text)]
    return "\n".join(code)


def offered():
    """Each export's arguments and attributes, and each command's flags."""
    from harness.cli import app

    names = {
        f"{module.__name__}.{name}": _parts(getattr(module, name))
        for module in map(import_module, EXPORTING)
        for name in module.__all__
    }
    for name, command in typer.main.get_command(app).commands.items():
        names[name] = [each.opts[0] for each in command.params if each.opts[0].startswith("--")]
    return names


def shown(checkout):
    code = code_shown(checkout)
    words = {*re.findall(r"\w+", code), *re.findall(r"[\w-]+", code)}
    return {
        name: [part for part in parts if part in words]
        for name, parts in offered().items()
        if name.rpartition(".")[2] in words
    }


def _parts(thing):
    if inspect.isfunction(thing):
        return list(inspect.signature(thing).parameters)
    ours = [each for each in getattr(thing, "__mro__", ()) if each.__module__.startswith("harness")]
    parts = {name for each in ours for name in (*vars(each), *inspect.get_annotations(each))}
    parts |= {name for each in ours for name in _parts(vars(each).get("__init__"))}
    return sorted(part for part in parts - {"self"} if not part.startswith("_"))
