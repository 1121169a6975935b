"""Find the limit on output tokens in a request, under any dialect's name for it."""

from collections.abc import Mapping

from harness.wire.dialects import DIALECTS

FIELDS = [path.rpartition(".") for api in DIALECTS.values() for path in api.cap_field.values()]


def cap_in(request: object, depth: int = 3) -> int | None:
    if not isinstance(request, Mapping) or not depth:
        return None
    here = (request.get(name) for _, _, name in FIELDS)
    nested = ("body", *(parent for parent, _, _ in FIELDS if parent))
    below = (cap_in(request.get(name), depth - 1) for name in nested)
    return next((cap for cap in (*here, *below) if type(cap) is int and cap > 0), None)
