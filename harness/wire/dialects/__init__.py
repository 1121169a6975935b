"""Each module here defines one DIALECT, and names it: openai_chat.py is "openai-chat"."""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules

from harness.wire.dialect import Dialect
from harness.wire.fields import Json

_FOUND = {
    module.name.replace("_", "-"): import_module(f"{__name__}.{module.name}").DIALECT
    for module in iter_modules(__path__)
}
DIALECTS: dict[str, Dialect] = dict(sorted(_FOUND.items(), key=lambda pair: pair[1].order))
_CAP_FIELDS = [path.rpartition(".") for api in DIALECTS.values() for path in api.cap_field.values()]


def dialect_named(name: str) -> Dialect:
    if not (isinstance(name, str) and name in DIALECTS):
        raise ValueError(f"{name!r} is not a dialect: use one of {', '.join(DIALECTS)}.")
    return DIALECTS[name]


def detect(event: Json) -> str | None:
    return next((name for name, dialect in DIALECTS.items() if dialect.recognises(event)), None)


def cap_in(request: object, depth: int = 3) -> int | None:
    """The limit on output tokens in a request, under any dialect's name for it."""
    if not isinstance(request, Mapping) or not depth:
        return None
    here = (request.get(name) for _, _, name in _CAP_FIELDS)
    nested = ("body", *(parent for parent, _, _ in _CAP_FIELDS if parent))
    below = (cap_in(request.get(name), depth - 1) for name in nested)
    return next((cap for cap in (*here, *below) if type(cap) is int and cap > 0), None)
