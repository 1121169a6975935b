"""The HTTP request that asks for a streamed reply, built as its dialect says."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, urlsplit

from harness.endpoint.client.masking import Mask
from harness.wire.dialects import dialect_named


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
    url = base._replace(path=api.route.below(base.path, model), query=query, fragment="").geturl()
    # Uncompressed, so that the chunks are the server's own.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    *_, cap_field = (path for end, path in api.cap_field.items() if host.endswith(end))
    cap: Any = max_tokens
    for name in reversed(cap_field.split(".")):
        cap = {name: cap}
    body = _merge(_merge(api.body(model, prompt), cap if max_tokens else {}), extra or {})
    return HttpRequest(url, headers | api.headers(key, host), body, Mask(url, key, extra))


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
