"""JSON Schema validation that never fetches anything. jsonschema loads only when needed."""

import re
from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from typing import Any

INSTALL_THE_EXTRA = """\
ToolGate needs jsonschema 4.18 or later to check a tool's schema. Install the extra [jsonschema]:
    pip install "/path/to/clone/packaging/harness[jsonschema]"
or only the library that it adds:
    pip install "jsonschema>=4.18"\
"""
# Providers' schemas use nine formats. jsonschema checks these three well by itself. It passes four
# in silence unless further libraries are installed, and is lax about uuid and email.
BUILT_IN_FORMATS = ("date", "ipv4", "ipv6")
TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
LABEL = r"[A-Z\d]([A-Z\d-]{0,61}[A-Z\d])?"
HOST = rf"(?=.{{1,253}}\Z){LABEL}(\.{LABEL})*"
ATOM = r"[\w!#$%&'*+/=?^`{|}~-]+"
FORMATS = {
    "time": TIME,
    "date-time": rf"(?P<date>\d{{4}}-\d\d-\d\d)T{TIME}",
    "duration": r"P(\d+W|(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?)",
    "uuid": r"[A-F\d]{8}(-[A-F\d]{4}){3}-[A-F\d]{12}",
    "hostname": rf"{HOST}\.?",
    "email": rf"(?=[^@]{{1,64}}@){ATOM}(\.{ATOM})*@{HOST}",
}


def schema_checker(name: str, schema: Mapping[str, Any]) -> Callable[[Any], str | None]:
    """Check the schema now, and return a function that says what is wrong with a value, if any."""
    try:
        from jsonschema import Draft202012Validator, FormatChecker, SchemaError
        from jsonschema.exceptions import best_match
        from jsonschema.validators import validator_for
        from referencing import Registry, Resource
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012
    except ImportError as error:  # Missing, or too old to have these names.
        raise ModuleNotFoundError(INSTALL_THE_EXTRA, name=error.name) from error

    if not isinstance(schema, Mapping):
        raise TypeError(f"the schema of {name!r} must be a dict, not {type(schema).__name__}")
    contents = dict(schema)
    kind = validator_for(contents, default=Draft202012Validator)
    offline: Registry[Any] = Registry()  # By default, jsonschema downloads an unknown $ref.
    try:
        kind.check_schema(contents)
        resource = Resource.from_contents(contents, default_specification=DRAFT202012)
        _follow_refs(resource, offline.resolver_with_root(resource))
    except SchemaError as error:
        raise ValueError(f"The schema of {name!r} is not JSON Schema: {error.message}") from None
    except Unresolvable as error:
        raise ValueError(
            f"The schema of {name!r} refers to {error.ref!r}, which it does not contain. "
            "Nothing is fetched: copy that schema under $defs."
        ) from None
    formats = FormatChecker(BUILT_IN_FORMATS)
    for format_name, pattern in FORMATS.items():
        formats.checks(format_name, raises=ValueError)(partial(_fits, pattern))
    validator = kind(contents, registry=offline, format_checker=formats)

    def first_error(value: Any) -> str | None:
        try:
            error = best_match(validator.iter_errors(value))
        except (RecursionError, OverflowError, Unresolvable) as failure:
            return f"The arguments could not be validated ({type(failure).__name__})."
        return None if error is None else f"At {error.json_path}: {error.message}."

    return first_error


def _fits(pattern: str, value: object) -> bool:
    if not isinstance(value, str):
        return True  # A format says nothing of other types.
    match = re.fullmatch(pattern, value, re.ASCII | re.IGNORECASE)
    if match and "date" in match.groupdict():
        date.fromisoformat(match["date"])  # It raises for 30 February.
    return bool(match)


def _follow_refs(resource: Any, resolver: Any) -> None:
    if isinstance(resource.contents, Mapping):
        for keyword in ("$ref", "$dynamicRef"):
            if keyword in resource.contents:
                resolver.lookup(resource.contents[keyword])
    for inner in resource.subresources():
        _follow_refs(inner, resolver.in_subresource(inner))
