"""A small HTTP server that can end a body badly. It knows nothing of dialects."""

import select
import socket
import socketserver
import struct
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, Self
from urllib.parse import unquote

from harness.endpoint.practice.messages import Incoming, Response

MAX_REQUEST = 16 * 1024 * 1024
PATIENCE = 600.0  # Seconds that a stall lasts, and that a silent client may hold its thread.
SPARE_THREADS = 3
UNSENT_BYTES = 0x894B  # Linux's SIOCOUTQNSD


class FaultyServer(socketserver.TCPServer):
    """Answers each connection on its own thread, for as long as the `with` block lasts."""

    allow_reuse_address = sys.platform != "win32"  # There it would let two servers share a port.
    request_queue_size = 512
    timeout = 0.02  # seconds between looks at `closing`

    def __init__(
        self,
        respond: Callable[[Incoming], Response],
        *,
        host: str = "127.0.0.1",
        port: int = 0,
        delay: float = 0.0,
    ) -> None:
        self.respond, self.delay = respond, delay
        self.closing = threading.Event()
        self._connections: set[Any] = set()
        self._threads: set[threading.Thread] = set()
        self._lock = threading.Lock()
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), Handler)
        except OSError as error:
            raise OSError(
                f"Cannot listen on {host}, port {port} ({error.strerror}). "
                "Choose another, or port 0 for any free one."
            ) from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}"

    def __enter__(self) -> Self:
        self.socket.settimeout(self.timeout)
        self._add_a_thread()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.closing.set()
            threads, sockets = list(self._threads), [self.socket, *self._connections]
        for each in sockets:  # This wakes their threads.
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        for thread in threads:  # On Windows, a read that waits cannot be woken.
            thread.join(2 * self.timeout if sys.platform == "win32" else None)
        self.server_close()

    def _add_a_thread(self) -> None:
        self._threads.add(thread := threading.Thread(target=self._serve, daemon=True))
        thread.start()

    def _serve(self) -> None:
        """One thread is always left to accept. Starting one for each connection slows a sweep."""
        while not self.closing.is_set():
            try:
                connection, client = self.get_request()
            except OSError:
                continue
            with self._lock:
                if self.closing.is_set():
                    return self.shutdown_request(connection)
                self._connections.add(connection)
                if len(self._connections) == len(self._threads):
                    self._add_a_thread()
            try:
                self.finish_request(connection, client)
            except Exception:
                self.handle_error(connection, client)
            self.shutdown_request(connection)
            with self._lock:
                self._connections.remove(connection)
                if len(self._threads) > len(self._connections) + SPARE_THREADS:
                    return self._threads.remove(threading.current_thread())


class Handler(BaseHTTPRequestHandler):
    server: FaultyServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = PATIENCE

    def handle(self) -> None:
        with suppress(OSError):  # A client may hang up whenever it likes.
            self.handle_one_request()

    def log_message(self, format: str, *args: Any) -> None:
        """The default prints the request's line, whose query may hold a key."""

    def do_POST(self) -> None:
        try:
            body = self.read_body()
        except OverflowError:
            self.send_error(413, f"A request may have {MAX_REQUEST // 2**20} MiB at most")
        except ValueError:
            self.send_error(400, "The request's length cannot be read")
        else:
            path, client = unquote(self.path.partition("?")[0]), self.client_address[0]
            headers = {name.lower(): value for name, value in self.headers.items()}
            self.send(self.server.respond(Incoming(client, self.command, path, headers, body)))

    do_GET = do_HEAD = do_OPTIONS = do_POST

    def read_body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self._read(int(self.headers.get("Content-Length", 0)), MAX_REQUEST)
        body = bytearray()
        while size := int(self.rfile.readline(100).partition(b";")[0], 16):
            body += self._read(size, MAX_REQUEST - len(body))
            self.rfile.readline(100)
        self.rfile.readline(100)
        return bytes(body)

    def _read(self, size: int, room: int) -> bytes:
        if size < 0:
            raise ValueError(size)
        if size > room:
            raise OverflowError(size)
        return self.rfile.read(size)

    def send(self, response: Response) -> None:
        """In as few writes as can be: each one wakes the client, and that adds up in a sweep."""
        chunked = self.request_version != "HTTP/1.0"
        silence, events = response.silence, response.events
        if silence and silence.after is None:
            silence.keep()
        headers = response.headers | ({"Transfer-Encoding": "chunked"} if chunked else {})
        if response.then != "reset":  # After this header, Node takes a reset for a clean end.
            headers["Connection"] = "close"
        phrase = self.responses.get(response.status, [""])[0]
        lines = [f"HTTP/1.1 {response.status} {phrase}", *map(": ".join, headers.items()), "", ""]
        head = "\r\n".join(lines).encode("latin-1")
        if self.command == "HEAD":
            return self._write(head, (), chunked)
        if silence and silence.after is not None:
            self._write(head, events[: silence.after], chunked)
            silence.keep()
            head, events = b"", events[silence.after :]
        self._write(head, events, chunked, b"0\r\n\r\n" * (chunked and response.then == "cut"))
        if response.then == "stall":
            self.connection.recv(1)  # This returns when the client gives up.
        elif response.then == "reset":
            self._reset()

    def _write(self, head: bytes, events: Sequence[bytes], chunked: bool, end: bytes = b"") -> None:
        chunks = [b"%x\r\n%b\r\n" % (len(e), e) if chunked else e for e in events if e] or [b""]
        chunks[0] = head + chunks[0]
        chunks[-1] += end
        for number, chunk in enumerate(chunks if self.server.delay else [b"".join(chunks)]):
            if number and self.server.closing.wait(self.server.delay):
                raise ConnectionAbortedError("The server is closing.")
            self.wfile.write(chunk)

    def _reset(self) -> None:
        """Break the connection, but only so that the client still reads all that was sent.

        Linux hands over what it has received before it reports a TCP reset. Other systems throw
        that away, so they get a close in mid-body, which HTTP clients also report as an error.
        """
        if sys.platform == "linux" and self.client_address[0] in ("127.0.0.1", "::1"):
            import fcntl

            give_up = time.monotonic() + PATIENCE
            while any(fcntl.ioctl(self.connection, UNSENT_BYTES, bytes(4))):
                gone = select.poll()
                gone.register(self.connection, select.POLLHUP)
                if gone.poll(1) or time.monotonic() > give_up:
                    return
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
