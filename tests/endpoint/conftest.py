import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from types import SimpleNamespace

import pytest


@pytest.fixture
def provider():
    """`provider(*pieces)` starts a server that sends these bytes; a float is a pause."""
    over = threading.Event()

    def start(*pieces, tls=None):
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
                with suppress(OSError):
                    for piece in pieces:
                        over.wait(piece) if isinstance(piece, float) else self.wfile.write(piece)

        server = stack.enter_context(TCPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = stack.enter_context(tls.wrap_socket(server.socket, server_side=True))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}"
        return SimpleNamespace(url=url, requests=requests)

    with ExitStack() as stack:
        yield start
        over.set()
