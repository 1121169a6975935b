"""Hooks in Python's HTTP clients, where the URL and the body can be seen and nothing has connected.

A sweep of a function installs them in its own process. A swept program loads this file as it
starts, in whichever Python it has. So it uses only the standard library of Python 3.9, and imports
little until a request is made.
"""

from __future__ import annotations

import os
import sys
import time
from contextvars import ContextVar

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # From a method, a URL and a body to the URL that gets the request instead, if there is one.
    Divert = Callable[[str, str, bytes], str | None]

VARIABLE = "HALF_SENTENCE_SWEEP"  # the endpoint's URL, in a swept program
OWN_PROXIES = "HALF_SENTENCE_PROXIES"  # the user's, as JSON, which the usual variables replace
ASK = "/.fence/ask"
NO_PAUSE = "X-No-Pause"  # on an HTTP error: the caller need not wait before it tries again
LONGEST_BODY = 15 * 1024 * 1024
WEB_PORTS = (80, 443, "80", "443", "http", "https")
PLAIN = {"Content-Type": "application/json"}  # All other headers are dropped: any may hold a key.
# The thread or task whose last response was such an error, and when.
_failed: ContextVar[tuple[object, float]] = ContextVar("failed", default=(None, 0.0))


class Hooks:
    """Wraps each library that is loaded, and each that is imported later, until `remove`."""

    def __init__(self, divert: Divert) -> None:
        self.divert = divert
        self._undo: list[tuple[object, str, object, object]] = []
        self.libraries: dict[str, Callable[[Any], None]] = {
            "httpx": self._httpx,
            "httpx2": self._httpx,
            "urllib3": self._urllib3,
            "http.client": self._http_client,
            "aiohttp": self._aiohttp,
            "socket": self._socket,
            "time": self._time,
            "asyncio": self._asyncio,
            "anyio._backends._asyncio": self._asyncio,
        }

    def install(self) -> None:
        sys.meta_path = [self, *sys.meta_path]  # A new list: another thread may be reading it.
        for name, hook in self.libraries.items():
            if sys.modules.get(name):
                __import__(name)  # This waits, if another thread is still importing it.
                hook(sys.modules[name])

    def remove(self) -> None:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        while self._undo:
            owner, name, real, wrapper = self._undo.pop()
            if getattr(owner, name) is wrapper:
                setattr(owner, name, real)

    def wrap(self, owner: Any, name: str, wrapper: Any) -> None:
        wrapper.__wrapped__ = real = getattr(owner, name)
        self._undo.append((owner, name, real, wrapper))
        setattr(owner, name, wrapper)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Python calls this for each new import."""
        if name not in self.libraries or self not in (finders := sys.meta_path):
            return None
        others = (each for each in finders[finders.index(self) + 1 :] if hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_hook(module: Any) -> None:
                load(module)
                if module.__name__ == name and self in sys.meta_path:
                    self.libraries[name](module)

            self.wrap(spec.loader, "exec_module", load_and_hook)
        return spec

    def _httpx(self, httpx: Any) -> None:
        plain, plain_async = httpx.HTTPTransport, httpx.AsyncHTTPTransport
        real, real_async = plain.handle_request, plain_async.handle_async_request

        def diverted(request: Any) -> Any:
            body = getattr(request, "_content", b"")
            url = self.divert(request.method, str(request.url), body)
            timeout = {"timeout": request.extensions.get("timeout", {})}
            return url and httpx.Request(
                request.method, url, headers=PLAIN, content=body, extensions=timeout
            )

        def send(transport: Any, request: Any) -> Any:
            if "json" in request.headers.get("content-type", ""):
                request.read()
            if other := diverted(request):  # A new transport has no proxy.
                transport, request = plain(verify=False, trust_env=False), other
            return seen(real(transport, request))

        async def send_async(transport: Any, request: Any) -> Any:
            if "json" in request.headers.get("content-type", ""):
                await request.aread()
            if other := diverted(request):
                transport, request = plain_async(verify=False, trust_env=False), other
            return seen(await real_async(transport, request))

        self.wrap(plain, "handle_request", send)
        self.wrap(plain_async, "handle_async_request", send_async)

    def _urllib3(self, urllib3: Any) -> None:
        real = urllib3.HTTPConnectionPool.urlopen

        def urlopen(
            pool: Any,
            method: str,
            url: str,
            body: Any = None,
            headers: Any = None,
            *a: Any,
            **k: Any,
        ) -> Any:
            if other := self.divert(method, _whole(pool.host, pool.port, url), _bytes(body)):
                host, port, url = _parts(other)
                pool = urllib3.HTTPConnectionPool(host, port, timeout=pool.timeout)
                body, headers = _bytes(body), PLAIN
                k.update(chunked=False, body_pos=None)
            return seen(real(pool, method, url, body, headers, *a, **k))

        self.wrap(urllib3.HTTPConnectionPool, "urlopen", urlopen)

    def _http_client(self, client: Any) -> None:
        real, real_response = client.HTTPConnection.request, client.HTTPConnection.getresponse

        def request(
            it: Any, method: str, url: str, body: Any = None, headers: Any = None, **k: Any
        ) -> None:
            whole = _whole(it._tunnel_host or it.host, it._tunnel_port or it.port, url)
            if other := self.divert(method, whole, _bytes(body)):
                host, port, url = _parts(other)
                it.close()
                it.sock = client.socket.create_connection((host, port), it.timeout)
                body, headers, k = _bytes(body), PLAIN, {}
            real(it, method, url, body, headers or {}, **k)

        self.wrap(client.HTTPConnection, "request", request)
        self.wrap(client.HTTPConnection, "getresponse", lambda it: seen(real_response(it)))

    def _aiohttp(self, aiohttp: Any) -> None:
        real, real_start = aiohttp.ClientRequest.__init__, aiohttp.ClientResponse.start

        def init(request: Any, method: str, url: Any, **k: Any) -> None:
            body = _bytes(getattr(k.get("data"), "_value", k.get("data")))
            if other := self.divert(method, str(url), body):
                url = type(url)(other, encoded=True)
                dropped = {"params", "auth", "cookies", "proxy", "compress", "server_hostname"}
                k.update(dict.fromkeys(dropped & k.keys()), chunked=None, data=body)
                k["headers"] = type(k["headers"])(PLAIN)
            real(request, method, url, **k)

        async def start(response: Any, connection: Any) -> Any:
            return seen(await real_start(response, connection))

        self.wrap(aiohttp.ClientRequest, "__init__", init)
        self.wrap(aiohttp.ClientResponse, "start", start)

    def _socket(self, socket: Any) -> None:
        """A client that we do not know is stopped as it looks up an outside web server."""
        real, real_connect = socket.getaddrinfo, socket.socket.connect

        def check(host: Any, port: Any) -> None:
            name = _bytes(host).decode()
            if port in WEB_PORTS and name and self.divert("CONNECT", _whole(name, 443, ""), b""):
                raise PermissionError(f"The sweep does not let a request reach {name}.")

        def getaddrinfo(host: Any, port: Any, *a: Any, **k: Any) -> Any:
            check(host, port)
            return real(host, port, *a, **k)

        def connect(it: Any, address: Any) -> None:
            # A number may be that of a name which was let through.
            if it.family == socket.AF_INET and str(address[0]).strip("0123456789."):
                check(*address)
            real_connect(it, address)

        self.wrap(socket, "getaddrinfo", getaddrinfo)
        self.wrap(socket.socket, "connect", connect)

    def _time(self, module: Any) -> None:
        self.wrap(module, "sleep", _Sleep(module.sleep))

    def _asyncio(self, module: Any) -> None:
        real = module.sleep

        async def sleep(delay: float, *a: Any, **k: Any) -> Any:
            return await real(_pause(delay), *a, **k)

        self.wrap(module, "sleep", sleep)


class _Sleep:
    """Like the built-in function, and unlike one in Python, it does not turn into a method."""

    __module__, __name__ = "time", "sleep"

    def __init__(self, real: Callable[[float], None]) -> None:
        self._real = real

    def __call__(self, seconds: float) -> None:
        self._real(_pause(seconds))

    def __reduce__(self) -> str:
        return "sleep"


def seen(response: Any) -> Any:
    _failed.set((_caller(), time.monotonic()) if NO_PAUSE in response.headers else (None, 0))
    return response


def _pause(seconds: float) -> float:
    """Skip a sleep that comes straight after an HTTP error, in the thread or task that got it.

    That sleep is a back-off. A deadline has to run in some other thread, task or timer.
    """
    caller, when = _failed.get()
    if caller is None or seconds <= 0 or caller != _caller():
        return seconds
    _failed.set((None, 0))
    return 0 if time.monotonic() - when < 1 else seconds


def _caller() -> object:
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, AttributeError, RuntimeError):
        return sys.modules["_thread"].get_ident()


def _bytes(body: object) -> bytes:
    """A file or a generator can be read only once, so it is left for the real request."""
    if isinstance(body, str):
        return body.encode(errors="replace")
    return bytes(body) if isinstance(body, (bytes, bytearray, memoryview)) else b""


def _whole(host: str, port: int | None, target: str) -> str:
    """A request to a proxy has the whole URL as its target already."""
    if target.startswith(("http://", "https://")):
        return target
    host = f"[{host.strip('[]')}]" if ":" in host else host
    return f"http://{host}:{port or 80}{target}"


def _parts(url: str) -> tuple[str, int, str]:
    address, _, path = url.partition("//")[2].partition("/")
    host, _, port = address.partition(":")
    return host, int(port), f"/{path}"


def _ask(sweep: str, method: str, url: str, body: bytes) -> str | None:
    """The rule is in the sweep's process. If that has gone, this raises, and nothing is sent."""
    if url.startswith(sweep + "/"):
        return None
    import socket

    question = f"{method} {url.partition('?')[0]}\n".encode() + body * (len(body) < LONGEST_BODY)
    head = f"POST {ASK} HTTP/1.0\r\nContent-Length: {len(question)}\r\n\r\n"
    with socket.create_connection(_parts(sweep)[:2], None) as line, line.makefile("rb") as answer:
        line.sendall(head.encode() + question)
        _, path = answer.read().decode().split("\r\n\r\n")
    return sweep + path if path else None


def _keep_own_proxies(request: Any) -> None:
    """The hooked clients all read their proxies here. They need no detour through the sweep."""
    import json

    own = json.loads(os.environ.get(OWN_PROXIES, "{}"))
    if request.getproxies is request.getproxies_environment:
        request.getproxies = own.copy
    request.getproxies_environment = own.copy


def _start_in_a_program() -> None:
    if sweep := os.environ.get(VARIABLE):
        hooks = Hooks(lambda method, url, body: _ask(sweep, method, url, body))
        hooks.libraries["urllib.request"] = _keep_own_proxies
        hooks.install()
    # Python loads only one module of this name, so load the one that this file hides.
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    _start_in_a_program()
