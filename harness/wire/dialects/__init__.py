"""Each module here defines one DIALECT, and names it: openai_chat.py is "openai-chat"."""

from importlib import import_module
from pkgutil import iter_modules

from harness.wire.dialect import Dialect
from harness.wire.fields import Json

_FOUND = {
    module.name.replace("_", "-"): import_module(f"{__name__}.{module.name}").DIALECT
    for module in iter_modules(__path__)
}
DIALECTS: dict[str, Dialect] = dict(sorted(_FOUND.items(), key=lambda pair: pair[1].order))


def dialect_named(name: str) -> Dialect:
    if not (isinstance(name, str) and name in DIALECTS):
        raise ValueError(f"{name!r} is not a dialect: use one of {', '.join(DIALECTS)}.")
    return DIALECTS[name]


def detect(event: Json) -> str | None:
    return next((name for name, dialect in DIALECTS.items() if dialect.recognises(event)), None)
