"""The HTTP request that asks for a streamed reply, and the mask that hides the keys in it."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from io import BytesIO
from itertools import accumulate
from typing import Any, TypeVar
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

from harness.wire.dialects import cap_in, dialect_named
from harness.wire.recording import Chunk
from harness.wire.redact import USER_IN_URL, texts_left_out

T = TypeVar("T")
NO_USAGE = {"stream_options": None}  # As `extra`, for a call that any server must accept.
PUBLIC_QUERY = ("alt", "api-version")
# Masking changes the reply, so of the fields that are not saved, only these are looked for in it.
SECRET_NAME = re.compile(
    r"(key|token|auth|jwt|dsn)s?$|authoriz|secret|passw|credential|cookie|signature|connection",
    re.I,
)
TELLING_START = 8  # This much of a key is masked even if the rest never came.


@dataclass(frozen=True)
class HttpRequest:
    """A request, ready to send. Its URL and headers may hold a key, so they are not shown."""

    dialect: str
    model: str
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    body: dict[str, Any]
    mask: "Mask" = field(repr=False)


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
    headers |= api.headers(key, host)
    return HttpRequest(dialect, model, url, headers, body, Mask(url, key, extra))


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


def public_url(url: str) -> str:
    """The URL without its user, its password or any query value that could be a key."""
    parts = urlsplit(url)
    query = [pair for pair in parse_qsl(parts.query) if pair[0] in PUBLIC_QUERY]
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host, query=urlencode(query), fragment="").geturl()


class Mask:
    """Overwrites one call's secrets with as many asterisks, so that sizes stay true.

    A Recording keeps or drops headers and fields by their names. This finds the keys by their
    values, so that they stay out of whatever is saved or shown, even if the server echoes them.
    """

    def __init__(self, url: str, key: str | None, extra: Mapping[str, Any] | None) -> None:
        parts = urlsplit(url)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        secrets = [(key or "").strip(), password or user, *_secrets_in(extra or {})]
        for pair in parts.query.split("&"):
            name, _, value = pair.partition("=")
            if name not in PUBLIC_QUERY:
                secrets += [value, unquote(value)]
        if user or password:
            secrets.append(b64encode(f"{user}:{password}".encode()).decode("ascii"))
        spellings = {
            spelling.encode("utf-8", "replace")
            for secret in secrets
            if not _is_placeholder(secret)
            for spelling in (
                secret,
                quote(secret, safe=""),
                secret.replace("/", r"\/"),
                json.dumps(secret)[1:-1],
            )
        }
        self._secrets = sorted(spellings, key=len, reverse=True)
        self._held: list[Chunk] = []

    def text(self, text: str) -> str:
        return self._bytes(text.encode("utf-8", "replace")).decode("utf-8")

    def json(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: self.json(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def feed(self, chunk: Chunk) -> list[Chunk]:
        """Give the chunks that can be saved now. One that may end in the start of a key waits."""
        chunks = [*self._held, chunk]
        data = self._bytes(b"".join(each.data for each in chunks))
        safe = len(data) - self._unfinished(data)
        ready = sum(end <= safe for end in accumulate(len(each.data) for each in chunks))
        masked = _refilled(chunks, data)
        self._held = masked[ready:]
        return masked[:ready]

    def flush(self) -> list[Chunk]:
        """Give the chunks that were waiting. If the stream stopped inside a key, mask that part."""
        chunks, self._held = self._held, []
        data = b"".join(each.data for each in chunks)
        if (size := self._unfinished(data)) >= TELLING_START:
            data = data[:-size] + b"*" * size
        return _refilled(chunks, data)

    def _bytes(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"*" * len(secret))
        return data

    def _unfinished(self, data: bytes) -> int:
        """How many bytes at the end of `data` are the start of a secret."""
        sizes = (
            size
            for secret in self._secrets
            for size in range(1, len(secret))
            if data.endswith(secret[:size])
        )
        return max(sizes, default=0)


def _refilled(chunks: list[Chunk], data: bytes) -> list[Chunk]:
    """Chunks of the same times and sizes, which hold `data`."""
    source = BytesIO(data)
    return [Chunk(each.at, source.read(len(each.data))) for each in chunks]


def _is_placeholder(secret: str) -> bool:
    """Local servers take keys such as "x" and "ollama". Masking those would damage the reply."""
    return len(secret) < (8 if secret.isalpha() else 6)


def _secrets_in(extra: Mapping[str, Any]) -> Iterator[str]:
    for path, text in texts_left_out(extra):
        if any(map(SECRET_NAME.search, path)):
            yield from (text, text.removeprefix("Bearer "))
        for user in USER_IN_URL.findall(text):
            password = user[:-1].partition(":")[2] or user[:-1]
            yield from (password, unquote(password))
