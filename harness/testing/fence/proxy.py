"""The endpoint's server as other processes meet it: as their proxy, and as the one to ask."""

import socket
import ssl
import threading
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

from harness.endpoint.practice.messages import Incoming, Response
from harness.endpoint.practice.server import MAX_REQUEST, FaultyServer, Handler
from harness.testing.fence.hooks.sitecustomize import ASK
from harness.testing.fence.rule import Fence, host_of, is_under

PORTS = {"http": 80, "https": 443}
CONNECT_PATIENCE = 30.0


class FenceServer(FaultyServer):
    def __init__(self, respond: Callable[[Incoming], Response], fence: Fence) -> None:
        super().__init__(respond)
        self.RequestHandlerClass, self.fence = _ProxyHandler, fence


class _ProxyHandler(Handler):
    server: FenceServer

    def do_POST(self) -> None:
        fence = self.server.fence
        if self.path == ASK:
            line, _, body = self.read_body().partition(b"\n")
            method, _, url = line.decode().partition(" ")
            self.send(Response(((fence.divert(method, url, body) or "").encode(),)))
        elif self.path.startswith(("/", self.server.url + "/")):
            self.path = self.path.removeprefix(self.server.url)
            super().do_POST()
        else:
            try:
                self._as_proxy()
            except (ValueError, OverflowError):  # The message could hold a key.
                self.send_error(400, "The sweep cannot pass on this request")

    do_GET = do_HEAD = do_OPTIONS = do_PUT = do_PATCH = do_DELETE = do_CONNECT = do_POST

    def do_DIVERTED(self) -> None:
        """Node's hook cannot change a head that is written. It sends this line before it."""
        path, self.raw_requestline = self.path, self.rfile.readline(65536)
        if self.parse_request():
            self.path = path
            super().do_POST()

    def _as_proxy(self) -> None:
        url = f"//{self.path}" if self.command == "CONNECT" else self.path
        # An upload is no model call, and is passed on as it comes.
        is_json = self.headers.get_content_subtype() == "json"
        size = int(self.headers["Content-Length"] or (0 if is_json else -1))
        is_read = self.command == "POST" and 0 <= size <= MAX_REQUEST
        body = self.read_body() if is_read else b""
        if path := self.server.fence.divert(self.command, url, body):
            self.send(self.server.respond(Incoming("", self.command, unquote(path), {}, body)))
            return
        if is_read:
            del self.headers["Transfer-Encoding"], self.headers["Content-Length"]
            self.headers["Content-Length"] = str(len(body))
        with self._open(urlsplit(url), body) as far:
            sending = threading.Thread(target=self._send_on, args=(far,), daemon=True)
            sending.start()
            with suppress(OSError):
                while data := far.recv(65536):
                    self.wfile.write(data)
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)
            sending.join()

    def _open(self, url: SplitResult, body: bytes) -> socket.socket:
        """Connect to the host, or to the user's own proxy, and pass on what has been read."""
        proxy = _users_proxy(url, self.server.fence.proxies)
        first = proxy or url
        address = first.hostname, first.port or PORTS.get(first.scheme, 443)
        far = socket.create_connection(address, CONNECT_PATIENCE)
        far.settimeout(None)
        if first.scheme == "https":
            far = ssl.create_default_context().wrap_socket(far, server_hostname=first.hostname)
        if self.command == "CONNECT" and not proxy:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return far
        if self.command != "CONNECT" and "Upgrade" not in self.headers:
            del self.headers["Connection"]  # The client's next request must be judged too.
            self.headers["Connection"] = "close"
        del self.headers["Proxy-Connection"], self.headers["Expect"]
        if proxy and proxy.username:
            login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
            self.headers["Proxy-Authorization"] = f"Basic {b64encode(login).decode()}"
        target = self.path if proxy else url._replace(scheme="", netloc="").geturl() or "/"
        lines = [f"{self.command} {target} {self.request_version}"]
        lines += [f"{name}: {value}" for name, value in self.headers.items()]
        far.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
        return far

    def _send_on(self, far: socket.socket) -> None:
        with suppress(OSError):
            while data := self.rfile.read1(65536):
                far.sendall(data)
        with suppress(OSError):
            far.shutdown(socket.SHUT_RDWR)


def _users_proxy(url: SplitResult, proxies: dict[str, str]) -> SplitResult | None:
    proxy = proxies.get(url.scheme or "https") or proxies.get("all")
    direct = [name.strip().lstrip("*.") for name in proxies.get("no", "").lower().split(",")]
    direct += ["localhost", "127.0.0.1", "::1"]
    if not proxy or proxies.get("no") == "*" or is_under(host_of(url.geturl()), direct):
        return None
    found = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    return found if found.scheme in PORTS else None
