"""Where a consumer's requests go: a server for one sweep, or the one that redirect_sdks keeps."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from harness.endpoint.practice.response import Response
from harness.endpoint.practice.routes import Incoming, route
from harness.endpoint.practice.script import refusal
from harness.endpoint.practice.writer import Form
from harness.testing import environment
from harness.testing.session import Session
from harness.wire.fields import Json

NO_SWEEP = "redirect_sdks() sent this request to the practice endpoint, and no sweep is running."


class Endpoint:
    """Hands each request to the session of the run that is going on."""

    def __init__(self) -> None:
        self.url = ""
        self.dialect = "openai-chat"  # for a path that names none
        self.session: Session | None = None
        self.in_use = threading.Lock()

    def respond(self, request: Incoming) -> Response:
        return route(request, self._answer, default=self.dialect)

    def _answer(self, form: Form, body: Json) -> Response:
        session = self.session
        return session.answer(form, body) if session else refusal(form.dialect, 400, NO_SWEEP)


_lasting = Endpoint()
_starting = threading.Lock()


def redirect_sdks() -> None:
    """Point the SDKs' environment variables at one lasting local endpoint, with dummy keys.

    Call it in conftest.py, before your app is imported. A client that the app builds from the
    environment then talks to the sweeps, which take turns. Outside a sweep it gets an HTTP 400.
    """
    from harness.endpoint.practice.server import Server  # Not at the top: a browser has no sockets.

    with _starting:
        if not _lasting.url:
            server = Server(_lasting.respond)
            server.daemon_threads = True  # It is never closed, and must not keep Python running.
            _lasting.url = server.__enter__().url
        environment.apply(environment.for_sdks(_lasting.url, os.environ))


@contextmanager
def own_endpoint() -> Iterator[Endpoint]:
    from harness.endpoint.practice.server import Server

    endpoint = Endpoint()
    with Server(endpoint.respond) as server:
        endpoint.url = server.url
        yield endpoint


@contextmanager
def loopback() -> Iterator[Endpoint]:
    with environment.without_proxies():
        if _lasting.url:
            yield _lasting
        else:
            with own_endpoint() as endpoint:
                yield endpoint
