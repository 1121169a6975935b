"""Bring a consumer's requests to the sweep.

It is given a loopback server's URL, or its SDK finds that URL in the environment, or it is given
an openai client that needs no socket. A request to any other address meets the fence.
"""

import asyncio
import os
import re
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from harness.endpoint.practice.endpoint import NOT_SERVED, route
from harness.endpoint.practice.messages import Incoming, Response, Silence, http_library
from harness.endpoint.practice.script import refusal
from harness.endpoint.practice.writer import Form
from harness.testing.fence import process
from harness.testing.fence.hooks.sitecustomize import NO_PAUSE, seen
from harness.testing.fence.programs import fenced_environment, proxies_in
from harness.testing.fence.rule import REFUSED, Fence, hosts_in, shown
from harness.testing.model import Session
from harness.wire.fields import Json

NO_SWEEP = "redirect_sdks() sent this request to the practice endpoint, and no sweep is running."
NOT_ALLOWED = (
    "The sweep lets no request leave the private network. Its report says how to allow one."
)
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

STEP = 0.001  # Seconds between looks at whether a silence is over.
SKIPPED_PAUSES = 50  # in one run. After these, a loop that never gives up runs at its own pace.


class Endpoint:
    """Hands each request to the session of the run that is going on."""

    def __init__(self) -> None:
        self.url = ""
        self.dialect = "openai-chat"  # for a path that names none
        self.session: Session | None = None
        self.in_use = threading.Lock()
        self.fence = Fence(self.serve)
        self.not_served: set[str] = set()  # what was asked for, that the endpoint cannot write
        self._serving = ExitStack()
        self._errors: tuple[Session | None, int] = None, 0  # how many that run has been sent

    def serve(self) -> str:
        """The URL. The server is started when it is first needed."""
        from harness.testing.fence.proxy import FenceServer  # A browser has no sockets.

        with _lock:
            if not self.url:
                server = FenceServer(self.respond, self.fence)
                self.url = self._serving.enter_context(server).url
                process.serving.add(self.url)
        return self.url

    def close(self) -> None:
        self._serving.close()
        process.serving.discard(self.url)
        self.url = ""

    def respond(self, request: Incoming) -> Response:
        if request.path == REFUSED:
            return refusal(self.dialect, 403, NOT_ALLOWED)  # No SDK retries that status.
        response = route(request, self._answer, default=self.dialect)
        if what := response.headers.get(NOT_SERVED):
            self.not_served.add(shown(what))
        if response.status in (429, 500, 503):
            session, errors = self._errors
            self._errors = self.session, (errors if session is self.session else 0) + 1
            if self._errors[1] <= SKIPPED_PAUSES:
                return replace(response, headers=response.headers | {NO_PAUSE: "1"})
        return response

    def take_notes(self, option: str) -> list[str]:
        """Sentences on what the fence has turned away. `option` is how a user names a host."""
        return self.fence.take_notes(option)

    def _answer(self, form: Form, body: Json) -> Response:
        session = self.session
        return session.answer(form, body) if session else refusal(form.dialect, 400, NO_SWEEP)


_lasting = Endpoint()  # that of redirect_sdks
_lock = threading.RLock()  # for starting a server, and for these:
_sweeps = 0  # that have changed the environment
_saved: Changes = {}  # the variables as they were before those began


def redirect_sdks() -> None:
    """Point the SDKs' environment variables at one lasting local endpoint, with dummy keys.

    Call it in conftest.py, before your app is imported. A client that the app builds from the
    environment then talks to the sweeps, which take turns. Outside a sweep it gets an HTTP 400,
    and so does a model call to any outside address.
    """
    with _lock:
        _apply(for_sdks(_lasting.serve(), os.environ))
    process.hold_between_sweeps(_lasting.fence)


@contextmanager
def own_endpoint() -> Iterator[Endpoint]:
    with closing(Endpoint()) as endpoint:
        endpoint.serve()
        yield endpoint


@contextmanager
def loopback() -> Iterator[Endpoint]:
    with _variables(past_proxies):
        if _lasting.url:
            yield _lasting
        else:
            with own_endpoint() as endpoint:
                yield endpoint


@contextmanager
def fenced(endpoint: Endpoint, reach: Sequence[str]) -> Iterator[None]:
    """Hold this process, and those that it starts, to the fence. Take `endpoint.in_use` first."""
    endpoint.fence.reach, endpoint.fence.proxies = hosts_in(reach), proxies_in(os.environ)
    with ExitStack() as stack:
        if not endpoint.url:
            stack.callback(endpoint.close)
        if sys.platform != "emscripten":  # A browser has no sockets to hook.
            stack.enter_context(_variables(_missing_keys))
            stack.enter_context(process.held_to(endpoint.fence, endpoint.url))
        yield


def for_program(
    endpoint: Endpoint, reach: Sequence[str], environ: Mapping[str, str]
) -> dict[str, str]:
    """The whole environment of a swept command."""
    endpoint.fence.reach, endpoint.fence.proxies = hosts_in(reach), proxies_in(environ)
    changed = {**environ, **for_sdks(endpoint.url, environ)}
    kept = {name: value for name, value in changed.items() if value is not None}
    return fenced_environment(endpoint.url, kept)


def _missing_keys(environ: Mapping[str, str]) -> Changes:
    """An SDK makes no client without a key. With both of these, `openai.chat` makes none either."""
    unused = "OPENAI_API_KEY" if "AZURE_OPENAI_ENDPOINT" in environ else "AZURE_OPENAI_API_KEY"
    return {name: DUMMY_KEY for name in KEYS if name != unused and not environ.get(name)}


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


def _apply(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def _variables(change: Callable[[Mapping[str, str]], Changes]) -> Iterator[None]:
    """Sweeps can overlap, so the last one to end puts the environment back."""
    global _sweeps
    with _lock:
        _sweeps += 1
        changes = change(os.environ)
        _saved.update({name: os.environ.get(name) for name in changes if name not in _saved})
        _apply(changes)
    try:
        yield
    finally:
        with _lock:
            _sweeps -= 1
            if not _sweeps:
                _apply(_saved)
                _saved.clear()


def client_for(endpoint: Endpoint, *, is_async: bool) -> Any:
    """A real openai client whose requests reach the endpoint with no socket and no thread."""
    try:
        import openai
    except ModuleNotFoundError:
        raise ModuleNotFoundError("in_process=True needs openai: pip install openai") from None

    http = http_library(openai)

    def answer(request: Any) -> Any:
        incoming = Incoming("", request.method, request.url.path, {}, request.content)
        response = seen(endpoint.respond(incoming))
        return response, _steps(response, request, http)

    def handle(request: Any) -> Any:
        response, steps = answer(request)
        for step in iter(steps.__next__, None):
            time.sleep(step)
        return http.Response(response.status, headers=response.headers, content=_body(steps))

    async def handle_async(request: Any) -> Any:
        response, steps = answer(request)
        for step in iter(steps.__next__, None):
            await asyncio.sleep(step)
        return http.Response(response.status, headers=response.headers, content=_async_body(steps))

    transport = http.MockTransport(handle_async if is_async else handle)
    client = (openai.AsyncOpenAI if is_async else openai.OpenAI)(
        base_url="http://practice.invalid/v1",
        api_key=DUMMY_KEY,
        max_retries=0,
        http_client=(http.AsyncClient if is_async else http.Client)(
            transport=transport, trust_env=False
        ),
    )
    client._platform = "Unknown"  # The async client would start a thread to find this out.
    return client


def _steps(response: Response, request: Any, http: Any) -> Iterator[bytes | float | None]:
    """Bytes to deliver and seconds to wait, with None where the response's head arrives."""
    silence, events = response.silence, response.events
    if silence and silence.after is None:
        yield from _waits(silence, request, http)
    yield None
    if silence and silence.after is not None:
        yield from events[: silence.after]
        yield from _waits(silence, request, http)
        events = events[silence.after :]
    yield from events
    if response.then == "reset":
        raise http.ReadError("Connection reset by peer", request=request)


def _waits(silence: Silence, request: Any, http: Any) -> Iterator[float]:
    began, patience = time.monotonic(), request.extensions["timeout"]["read"]
    silence.begin()
    while not silence.over.is_set():
        if (waited := time.monotonic() - began) >= silence.seconds:
            silence.lasted = True
            return
        if patience is not None and waited >= patience:
            raise http.ReadTimeout("timed out", request=request)
        yield STEP


def _body(steps: Iterator[bytes | float]) -> Iterator[bytes]:
    for step in steps:
        if isinstance(step, bytes):
            yield step
        else:
            time.sleep(step)


async def _async_body(steps: Iterator[bytes | float]) -> AsyncIterator[bytes]:
    for step in steps:
        if isinstance(step, bytes):
            yield step
        else:
            await asyncio.sleep(step)
