"""JSON Schema validation that never fetches anything. jsonschema loads only when needed."""

from collections.abc import Callable, Mapping
from typing import Any

INSTALL_THE_EXTRA = """\
ToolGate needs jsonschema 4.18 or later to check a tool's schema. Install the extra [jsonschema]:
    pip install "/path/to/clone/packaging/harness[jsonschema]"
or only the library that it adds:
    pip install "jsonschema>=4.18"\
"""


def schema_checker(name: str, schema: Mapping[str, Any]) -> Callable[[Any], str | None]:
    """Check the schema now, and return a function that says what is wrong with a value, if any."""
    try:
        from jsonschema import Draft202012Validator, SchemaError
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
    validator = kind(contents, registry=offline)

    def first_error(value: Any) -> str | None:
        try:
            error = best_match(validator.iter_errors(value))
        except (RecursionError, OverflowError, Unresolvable) as failure:
            return f"The arguments could not be validated ({type(failure).__name__})."
        return None if error is None else f"At {error.json_path}: {error.message}."

    return first_error


def _follow_refs(resource: Any, resolver: Any) -> None:
    if isinstance(resource.contents, Mapping):
        for keyword in ("$ref", "$dynamicRef"):
            if keyword in resource.contents:
                resolver.lookup(resource.contents[keyword])
    for inner in resource.subresources():
        _follow_refs(inner, resolver.in_subresource(inner))
