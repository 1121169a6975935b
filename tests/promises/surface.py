"""Describe what programs can call, as JSON, and say what a later version has broken of it."""

import dataclasses
import importlib
import inspect
import re
import tempfile
from enum import Enum
from pathlib import Path

import typer

EXPORTING = (
    "harness",
    *(f"harness.{room}" for room in ("wire", "endpoint", "jobs", "guards", "testing", "views")),
    "harness.classroom",
)
# These have no export list, but the manual tells people to use them.
DOCUMENTED = ("harness.course.hub", "harness.lessons.cases")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def describe():
    from harness.cli import app
    from harness.notebook.outline import TASKS

    names = {name: _public_names(name) for name in (*EXPORTING, *DOCUMENTED)}
    things = {
        f"{module}.{name}": getattr(importlib.import_module(module), name)
        for module in names
        for name in names[module]
    }
    calls = {}
    for name, thing in things.items():
        calls |= _calls(name, thing)
    attributes = {name: _attributes(thing) for name, thing in things.items() if _is_class(thing)}
    for name, result in _results().items():
        calls |= _methods(name, type(result))
        attributes[name] = sorted({*_attributes(type(result)), *_own_attributes(result)})
    commands = typer.main.get_command(app).commands
    return {
        "names": names,
        "attributes": attributes,
        "calls": calls,
        "commands": {name: list(map(_flag, command.params)) for name, command in commands.items()},
        "tasks": {task.id: task.defines for task in TASKS.values()},
    }


def documented(surface, shown):
    """Only the names, arguments and flags that occur in `shown`, the code in a release's manual."""
    words = {*re.findall(r"\w+", shown), *re.findall(r"--[\w-]+", shown)}
    called = set(re.findall(r"(\w+)\(", shown))

    def is_shown(path):
        """As in "harness.jobs.Ledger.rows" or "a Ledger.rows": its owner, and its last name."""
        names = re.sub(r"^harness[a-z_.]*\.(?=\w+)|^a [^.]*\.?", "", path)
        return words.issuperset(filter(None, names.split(".")))

    def is_called(path):
        """A class that users only receive may change its constructor."""
        name = path.rpartition(".")[2]
        return is_shown(path) and (name in called or not name[0].isupper())

    def used(parameters):
        """An argument that comes before a shown one holds that one's place."""
        kept = [p["name"] in words or "default" not in p for p in parameters]
        placed = [n for n, p in enumerate(parameters) if kept[n] and p["kind"] in POSITIONAL]
        last = max(placed, default=-1)
        return [
            p for n, p in enumerate(parameters) if kept[n] or (n < last and p["kind"] in POSITIONAL)
        ]

    def names(part):
        owners = (each for each in surface[part].items() if part == "names" or is_shown(each[0]))
        return {owner: [name for name in found if name in words] for owner, found in owners}

    return surface | {
        "names": names("names"),
        "attributes": names("attributes"),
        "calls": {name: used(each) for name, each in surface["calls"].items() if is_called(name)},
        "commands": {name: used(each) for name, each in surface["commands"].items()},
    }


def breaks(old, new):
    """Each thing that a program written against `old` could do, and cannot do with `new`."""
    for part in ("names", "attributes"):
        for owner, names in old[part].items():
            kept = new[part].get(owner, ())
            yield from (f"{owner}.{name} is gone" for name in names if name not in kept)
    for part in ("calls", "commands"):
        for name, parameters in old[part].items():
            if name in new[part]:
                yield from (f"{name}: {each}" for each in _changes(parameters, new[part][name]))
            else:
                yield f"{name} cannot be called"
    for task, defines in old["tasks"].items():
        if new["tasks"].get(task) != defines:
            yield f"the task {task} no longer defines {defines}"


def _changes(old, new):
    now = {each["name"]: each for each in new}
    for was in old:
        if was["name"] not in now:
            yield f"{was['name']} is gone"
        elif not was.items() <= now[was["name"]].items():
            yield f"{was} has become {now[was['name']]}"
    before, after = ([p["name"] for p in each if p["kind"] in POSITIONAL] for each in (old, new))
    if after[: len(before)] != before:
        yield f"the order {before} has become {after}"
    known = {each["name"] for each in old}
    for name, each in now.items():
        if name not in known and "default" not in each and not each["kind"].startswith("VAR"):
            yield f"{name} is new, and has no default"


def _public_names(module_name):
    module = importlib.import_module(module_name)
    if module_name in EXPORTING:
        return sorted(module.__all__)
    return sorted(
        name
        for name, thing in vars(module).items()
        if not name.startswith("_")
        and (getattr(thing, "__module__", "") == module_name or name == "Check")
    )


def _results():
    """One of each object that a public call gives, whose class or attributes no list shows."""
    from harness import StreamGate, classroom, endpoint, jobs, views

    with tempfile.TemporaryDirectory() as folder, endpoint.PracticeEndpoint() as server:
        endpoint.capture(server.url, "model", "prompt")
        ledger, store = jobs.Ledger(Path(folder, "ledger")), jobs.CommitStore(Path(folder, "store"))
        return {
            "a verdict": StreamGate([]).finish(),
            "a StatusError": endpoint.StatusError(429),
            "a PracticeEndpoint": server,
            "a PracticeEndpoint's request": server.requests[0],
            "a Ledger": ledger,
            "a ledger's summary": ledger.summary(),
            "a CommitStore": store,
            "a decision": jobs.DECISIONS["ok"],
            "a picture": views.cut_map("{}"),
            "a prediction": classroom.predict("dropped"),
        }


def _is_class(thing):
    return inspect.isclass(thing) and thing.__module__.startswith("harness")


def _ours(kind):
    return {
        name: value
        for base in reversed(kind.__mro__)
        if _is_class(base)
        for name, value in vars(base).items()
    }


def _attributes(kind):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    names = {*_ours(kind), *(field.name for field in fields)}
    bases = {f"is a {base.__name__}" for base in kind.__mro__[1:-1] if not _is_class(base)}
    if issubclass(kind, Enum):
        return sorted(kind.__members__)
    protocols = ("bool", "call", "contains", "enter", "exit", "getitem", "iter", "len")
    special = names & {f"__{name}__" for name in protocols}
    return sorted({name for name in names if not name.startswith("_")} | special | bases)


def _own_attributes(instance):
    return [name for name in getattr(instance, "__dict__", ()) if not name.startswith("_")]


def _calls(name, thing):
    if inspect.isfunction(thing):
        return {name: _parameters(thing)}
    if not _is_class(thing) or issubclass(thing, Enum):
        return {}
    built = {"__init__", "__new__"} & _ours(thing).keys()
    return ({name: _parameters(thing)} if built else {}) | _methods(name, thing)


def _methods(name, kind):
    return {
        f"{name}.{method}": _parameters(getattr(kind, method))
        for method, value in _ours(kind).items()
        if (method == "__call__" or not method.startswith("_"))
        and (inspect.isfunction(value) or isinstance(value, classmethod))
    }


def _parameters(function):
    return [
        {"name": each.name, "kind": each.kind.name}
        | ({} if each.default is each.empty else {"default": _spelled(each.default)})
        for each in inspect.signature(function).parameters.values()
    ]


def _flag(parameter):
    """A command's option, named as it is typed, or an argument, named by its place."""
    positional = parameter.param_type_name == "argument"
    many = parameter.multiple or parameter.nargs == -1
    return {
        "name": parameter.name if positional else parameter.opts[0],
        "kind": POSITIONAL[0] if positional else "KEYWORD_ONLY",
        "takes": "nothing" if getattr(parameter, "is_flag", False) else "many" if many else "one",
    } | ({} if parameter.required else {"default": _spelled(parameter.default)})


def _spelled(value):
    """The same in every process and on every system, which a function's or a path's repr is not."""
    if isinstance(value, Path):
        return value.as_posix()
    return getattr(value, "__name__", None) or repr(value)
