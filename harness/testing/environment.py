"""The environment variables that decide where an SDK sends its requests, and with which key."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec

Changes = dict[str, str | None]  # None removes a variable

DUMMY_KEY = "not-a-real-key"
ADDRESSES = {  # each with what its SDK expects at the end
    "OPENAI_BASE_URL": "/v1",
    "OPENAI_API_BASE": "/v1",  # LangChain reads this one first.
    "AZURE_OPENAI_ENDPOINT": "",
    "AWS_BEDROCK_BASE_URL": "/v1",
    "ANTHROPIC_BASE_URL": "",
    "ANTHROPIC_API_URL": "",
    "ANTHROPIC_AWS_BASE_URL": "",
    "ANTHROPIC_BEDROCK_BASE_URL": "",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": "",
    "ANTHROPIC_FOUNDRY_BASE_URL": "",
    "ANTHROPIC_GOOGLE_CLOUD_BASE_URL": "",
    "ANTHROPIC_VERTEX_BASE_URL": "",
    "GOOGLE_GEMINI_BASE_URL": "",
    "GOOGLE_VERTEX_BASE_URL": "",
    "OLLAMA_HOST": "",
}
# These are set even if they were not, so that a later load_dotenv() leaves them alone.
KEYS = (
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GOOGLE_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "OLLAMA_API_KEY",
)
_SDK = r"(OPENAI|AZURE_OPENAI|ANTHROPIC|GOOGLE_GENAI|GEMINI|OLLAMA)_"
_OTHER_KEY = re.compile(_SDK + r".*(KEY|TOKEN)|AWS_BEARER_TOKEN_BEDROCK")
# Headers can hold a key, and the others choose an address or a cloud's own sign-in.
_REMOVED = re.compile(_SDK + r"(.*_HEADERS|FOUNDRY_RESOURCE|USE_VERTEXAI|USE_ENTERPRISE)")
_PROXY = re.compile(r"(https?|all)_proxy", re.IGNORECASE)

_lock = threading.Lock()
_sweeps = 0
_saved: Changes = {}


def for_sdks(url: str, environ: Mapping[str, str]) -> Changes:
    """Point the SDKs at `url`, and take their real keys away."""
    keys = [*KEYS, *filter(_OTHER_KEY.fullmatch, environ)]
    return {
        **past_proxies(environ),
        **dict.fromkeys(filter(_REMOVED.fullmatch, environ)),
        **dict.fromkeys(keys, DUMMY_KEY),
        **{name: url + end for name, end in ADDRESSES.items()},
        # With both OpenAI's and Azure's variables set, `openai.chat` must be told which to use.
        "OPENAI_API_TYPE": environ.get("OPENAI_API_TYPE") or "openai",
    }


def past_proxies(environ: Mapping[str, str]) -> Changes:
    """SDKs send even a loopback request to a proxy, which cannot reach it. Other hosts keep it."""
    changes: Changes = {"OPENAI_PROXY": None}  # LangChain uses it whatever NO_PROXY says.
    hosts = environ.get("no_proxy") or environ.get("NO_PROXY") or ""
    if hosts != "*":
        listed = dict.fromkeys(filter(None, [*hosts.split(","), "127.0.0.1"]))
        changes |= dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(listed))
    for name, address in environ.items():
        if _PROXY.fullmatch(name) and _breaks_httpx(address):
            changes[name] = None
    return changes


def _breaks_httpx(proxy: str) -> bool:
    """httpx cannot even make a client while a variable names a proxy that it cannot speak to."""
    scheme = proxy.lower().partition("://")[0] if "://" in proxy else "http"
    return not (scheme in ("http", "https") or (scheme == "socks5" and find_spec("socksio")))


def apply(changes: Changes, environ: "dict[str, str] | os._Environ[str]" = os.environ) -> None:
    for name, value in changes.items():
        if value is None:
            environ.pop(name, None)
        else:
            environ[name] = value


@contextmanager
def without_proxies() -> Iterator[None]:
    """Sweeps can overlap, so the last one to end puts the environment back."""
    global _sweeps
    with _lock:
        _sweeps += 1
        changes = past_proxies(os.environ)
        _saved.update({name: os.environ.get(name) for name in changes if name not in _saved})
        apply(changes)
    try:
        yield
    finally:
        with _lock:
            _sweeps -= 1
            if not _sweeps:
                apply(_saved)
                _saved.clear()
