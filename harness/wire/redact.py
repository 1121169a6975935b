"""Keep keys and cookies out of recordings, which people commit and share."""

import re
from collections.abc import Mapping
from typing import Any

# Not "tokens": the rate-limit headers count them, and help to explain a 429.
SECRET_HEADER = re.compile(
    r"cookie|auth|key|secret|token(?!s)|session|signature|credential|passw|jwt|bearer", re.I
)
SECRET_FIELD = re.compile(
    r"(?:.*[-_])?(?:(?:api|access|secret)?(?:key|token)|authorization|cookie|secret|password)", re.I
)
URL = re.compile(r"(https?://)(?:[^/?#\s]*@)?([^?#\s]*+)(?:[?#]\S*+)?", re.I)


def safe_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name.lower(): _safe_url(value)
        for name, value in headers.items()
        if not SECRET_HEADER.search(name)
    }


def safe_request(request: Mapping[str, Any]) -> dict[str, Any]:
    """Drop, at any depth, text under a name such as `api_key`."""
    return {
        name: _safe_value(name, value)
        for name, value in request.items()
        if not (isinstance(value, str) and SECRET_FIELD.fullmatch(str(name)))
    }


def _safe_value(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return safe_request(value)
    if isinstance(value, list):
        return [_safe_value(name, item) for item in value]
    return _safe_url(value) if isinstance(value, str) and str(name).endswith("url") else value


def _safe_url(text: str) -> str:
    """A URL can carry a key before its host, or in its query."""
    return URL.sub(r"\1\2", text)
