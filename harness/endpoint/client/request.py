"""The HTTP request that asks for a streamed reply, in each dialect."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, quote, urlsplit

# dialect: (the API version that a base URL may leave out, the route below it)
ROUTES = {
    "openai-chat": ("/v1", "/chat/completions"),
    "openai-responses": ("/v1", "/responses"),
    "anthropic": ("/v1", "/messages"),
    "gemini": ("/v1beta", "/models/{model}:streamGenerateContent"),
    "ollama": ("/api", "/chat"),
}
ANTHROPIC_CAP = 4096  # That dialect refuses a request with no cap.
# These refuse `max_tokens` for newer models; many compatible servers know no other name.
NEW_CAP_NAME_HOSTS = ("api.openai.com", ".azure.com")


@dataclass(frozen=True)
class Call:
    """A request, ready to send. Its URL and headers may hold a key, so they are not shown."""

    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: dict[str, Any]


def check_dialect(dialect: str) -> None:
    if dialect not in ROUTES:
        raise ValueError(f"{dialect!r} is not a dialect: use one of {', '.join(ROUTES)}.")


def build_call(
    base_url: str,
    model: str,
    prompt: str,
    *,
    dialect: str,
    max_tokens: int | None,
    extra: Mapping[str, Any] | None,
    key: str | None,
) -> Call:
    check_dialect(dialect)
    if not model.strip():
        raise ValueError("The model's name is empty.")
    if max_tokens is not None and max_tokens < 1:
        raise ValueError(f"max_tokens must be at least 1, not {max_tokens}.")
    if not isinstance(extra, Mapping | None):
        raise ValueError('extra must be a JSON object, such as {"temperature": 0}.')
    base = _split(base_url)
    host = base.hostname or ""
    body = _merge(_body(dialect, host, model, prompt, max_tokens), extra or {})
    return Call(_url(base, dialect, model), _headers(dialect, host, (key or "").strip()), body)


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


def _url(base: SplitResult, dialect: str, model: str) -> str:
    version, route = ROUTES[dialect]
    route = route.format(model=quote(model.removeprefix("models/")))
    path = base.path.rstrip("/")
    if dialect == "ollama":
        path = path.removesuffix("/v1")
    if not path.endswith(route):
        # OpenAI's SDK takes any path as the API's root; the other SDKs add the version.
        rooted = path if dialect.startswith("openai") else re.search(r"/(api|v\d\w*)$", path)
        if dialect == "anthropic" and path.endswith("/api"):
            rooted = None
        path += route if rooted else version + route
    query = base.query
    if dialect == "gemini" and "alt=sse" not in query:
        query = f"{query}&alt=sse".lstrip("&")
    return base._replace(path=path, query=query, fragment="").geturl()


def _headers(dialect: str, host: str, key: str) -> dict[str, str]:
    if not re.fullmatch(r"[!-~]*", key):
        raise ValueError("The key holds a space or a character that no key has: copy it again.")
    # Uncompressed, so that the chunks are the server's own.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    if dialect == "anthropic":
        headers["anthropic-version"] = "2023-06-01"
    if not key:
        return headers
    if dialect == "gemini":
        return headers | {"x-goog-api-key": key}
    if dialect == "anthropic":  # Its SDK has used both, and compatible servers know only one.
        return headers | {"x-api-key": key, "Authorization": f"Bearer {key}"}
    if host.endswith(".azure.com"):
        return headers | {"api-key": key}
    return headers | {"Authorization": f"Bearer {key}"}


def _body(dialect: str, host: str, model: str, prompt: str, cap: int | None) -> dict[str, Any]:
    chat = {"model": model, "messages": [{"role": "user", "content": prompt}], "stream": True}
    cap_name = "max_completion_tokens" if host.endswith(NEW_CAP_NAME_HOSTS) else "max_tokens"
    bodies: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "openai-chat": (chat, {cap_name: cap}),
        "openai-responses": (
            {"model": model, "input": prompt, "stream": True},
            {"max_output_tokens": cap},
        ),
        "anthropic": (chat | {"max_tokens": ANTHROPIC_CAP}, {"max_tokens": cap}),
        "gemini": (
            {"contents": [{"role": "user", "parts": [{"text": prompt}]}]},
            {"generationConfig": {"maxOutputTokens": cap}},
        ),
        "ollama": (chat, {"options": {"num_predict": cap}}),
    }
    body, capped = bodies[dialect]
    return body | capped if cap else body


def _merge(body: dict[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `extra` over `body`, object by object, so that `options` keeps the cap."""
    merged = dict(body)
    for name, value in extra.items():
        nested = isinstance(value, Mapping) and isinstance(body.get(name), dict)
        merged[name] = _merge(body[name], value) if nested else value
    return merged
