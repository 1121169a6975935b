"""The HTTP request that asks for a streamed reply, built as its dialect says."""

import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import SplitResult, urlsplit

from harness.endpoint.client.masking import Mask
from harness.wire.dialects import cap_in, dialect_named

T = TypeVar("T")
NO_USAGE = {"stream_options": None}  # As `extra`, for a call that any server must accept.


@dataclass(frozen=True)
class HttpRequest:
    """A request, ready to send. Its URL and headers may hold a key, so they are not shown."""

    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: dict[str, Any]
    mask: Mask = field(repr=False)


def build_request(
    base_url: str,
    model: str,
    prompt: str,
    dialect: str,
    max_tokens: int | None,
    extra: Mapping[str, Any] | None,
    key: str | None,
) -> HttpRequest:
    api, key = dialect_named(dialect), (key or "").strip()
    if not model.strip():
        raise ValueError("The model's name is empty.")
    if max_tokens is not None and max_tokens < 1:
        raise ValueError(f"max_tokens must be at least 1, not {max_tokens}.")
    if not isinstance(extra, Mapping | None):
        raise ValueError('extra must be a JSON object, such as {"temperature": 0}.')
    base = _split(base_url)
    if not re.fullmatch(r"[!-~]*", key):
        raise ValueError("The key holds a space or a character that no key has: copy it again.")
    host, query = base.hostname or "", base.query
    if api.route.query not in query:
        query = f"{query}&{api.route.query}".lstrip("&")
    path = api.route.below(base, model)
    url = base._replace(path=path, query=query, fragment="").geturl()
    # Uncompressed, so that the chunks are the server's own.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    cap = _nested(_for_host(api.cap_field, host), max_tokens)
    start = next((body for end, body in api.other_bodies.items() if path.endswith(end)), api.body)
    body = _merge(_merge(start(model, prompt), cap if max_tokens else {}), extra or {})
    body = _with_usage(body, _for_host(api.asks_for_usage, host))
    return HttpRequest(url, headers | api.headers(key, host), body, Mask(url, key, extra))


def asking_for(schema: dict[str, Any], dialect: str) -> dict[str, Any]:
    """The `extra` that asks for a reply that fits this JSON schema, if the dialect has a way."""
    api = dialect_named(dialect)
    places = api.schema_fields
    return _merge(api.beside_schema, _nested(places[0], schema)) if places else {}


def _nested(place: str, value: Any) -> dict[str, Any]:
    name, _, rest = place.partition(".")
    return {name: _nested(rest, value) if rest else value}


def _for_host(by_host: Mapping[str, T], host: str) -> T:
    return [value for end, value in by_host.items() if host.endswith(end)][-1]


def _with_usage(body: dict[str, Any], asking: dict[str, Any]) -> dict[str, Any]:
    """Ask for the count of tokens if there is a cap: it may be the only sign that the cap was met.

    A user whose server refuses such a field sets it to None, and then it is not sent at all.
    """
    if cap_in(body) and body.get("stream"):
        body = body | _merge(deepcopy(asking), body)
    return {name: value for name, value in body.items() if (name, value) not in NO_USAGE.items()}


def _split(base_url: str) -> SplitResult:
    try:
        base = urlsplit(base_url.strip())
        if base.scheme in ("http", "https") and base.hostname and base.port != 0:
            return base
    except ValueError:
        pass
    # The URL is not repeated: it may hold a key.
    raise ValueError(
        "The base URL must be http:// or https://, then a host and perhaps a port, "
        "such as http://localhost:11434/v1."
    )


def _merge(body: dict[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `extra` over `body`, object by object, so that `options` keeps the cap."""
    merged = dict(body)
    for name, value in extra.items():
        nested = isinstance(value, Mapping) and isinstance(body.get(name), dict)
        merged[name] = _merge(body[name], value) if nested else value
    return merged
