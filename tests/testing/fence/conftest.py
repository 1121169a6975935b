"""A stand-in for the internet. Every name under .example leads to a server of ours on loopback."""

import os
import socket
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.testing.fence import rule
from harness.testing.model import Session
from harness.testing.redirect import own_endpoint
from harness.testing.replies import Replies


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The fence is told that only intranet.example is private. No real name server is asked."""
    real = socket.getaddrinfo

    def getaddrinfo(host, *rest, **named):
        host = host.decode() if isinstance(host, bytes) else host
        assert host.endswith(".example") or host in ("127.0.0.1", "localhost"), host
        return real("127.0.0.1", *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(rule, "addresses_of", lambda n: ["10.0.0.7"] * (n == "intranet.example"))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


class Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.seen.append((self.command, self.path, dict(self.headers), body))
        self.send_response(200)
        self.send_header("Content-Length", "4")
        self.end_headers()
        self.wfile.write(b"real")

    do_GET = do_PUT = do_CONNECT = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def recording(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.seen, server.port = [], server.server_address[1]
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server():
    with recording() as server:
        yield server


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A file with a key and a certificate, for api.shop.example."""
    x509 = pytest.importorskip("cryptography.x509")
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=api.shop.example"), timedelta(1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("api.shop.example")]), False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "shop.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + signed.public_bytes(pem))
    return path


@pytest.fixture
def tls_server(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    with recording(context) as server:
        yield server


@pytest.fixture
def endpoint():
    with own_endpoint() as endpoint:
        endpoint.session = Session(Replies("swept", None))
        yield endpoint
