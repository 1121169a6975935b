"""Keep a call's keys out of whatever is saved or shown, even if the server echoes them.

A Recording keeps or drops headers and fields by their names. This finds the keys by their values.
"""

import json
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from io import BytesIO
from itertools import accumulate
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from harness.wire.recording import Chunk
from harness.wire.redact import USER_IN_URL, left_out

PUBLIC_QUERY = ("alt", "api-version")
# Masking changes the reply, so of the fields that are not saved, only these are looked for in it.
SECRET_NAME = re.compile(
    r"(key|token|auth|jwt|dsn)s?$|authoriz|secret|passw|credential|cookie|signature|connection",
    re.I,
)
TELLING_START = 8  # This much of a key is masked even if the rest never came.


def public_url(url: str) -> str:
    """The URL without its user, its password or any query value that could be a key."""
    parts = urlsplit(url)
    query = [pair for pair in parse_qsl(parts.query) if pair[0] in PUBLIC_QUERY]
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host, query=urlencode(query), fragment="").geturl()


class Mask:
    """Overwrites one call's secrets with as many asterisks, so that sizes stay true."""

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
    for name, value in left_out(extra):
        for is_secret, text in _texts(value, bool(SECRET_NAME.search(str(name)))):
            if is_secret:
                yield from (text, text.removeprefix("Bearer "))
            for user in USER_IN_URL.findall(text):
                password = user[:-1].partition(":")[2] or user[:-1]
                yield from (password, unquote(password))


def _texts(value: Any, is_secret: bool) -> Iterator[tuple[bool, str]]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _texts(item, is_secret or bool(SECRET_NAME.search(str(name))))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, is_secret)
    elif isinstance(value, str):
        yield is_secret, value
