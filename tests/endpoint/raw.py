"""A client with no SDK and no forgiveness, so that tests see exactly what was served."""

import json
from contextlib import closing, contextmanager
from http.client import HTTPConnection, IncompleteRead
from typing import NamedTuple
from urllib.parse import urlsplit

from harness.endpoint.practice.endpoint import route
from harness.endpoint.practice.messages import Response
from harness.endpoint.practice.script import OK, Script
from harness.endpoint.practice.server import FaultyServer
from harness.endpoint.practice.written import payload_for

PATHS = {
    "openai-chat": "/chat/completions",
    "openai-responses": "/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/any:streamGenerateContent?alt=sse",
    "ollama": "/api/chat",
}
DIALECTS = list(PATHS)


class Got(NamedTuple):
    body: bytes
    broken: bool
    status: int
    headers: dict


def post(base_url, dialect="openai-chat", *, stream=True, headers=None, path=None, body=None):
    url = urlsplit(base_url)
    path = PATHS[dialect] if path is None else path
    if not stream:
        path = path.replace("streamGenerateContent?alt=sse", "generateContent")
    body = json.dumps({"stream": stream}).encode() if body is None else body
    with closing(HTTPConnection(url.netloc, timeout=60)) as connection:
        connection.request("POST", url.path + path, body, headers or {})
        with connection.getresponse() as response:
            received, broken = [], False
            try:
                while piece := response.read1():
                    received.append(piece)
            except (ConnectionResetError, IncompleteRead):
                broken = True
            return Got(b"".join(received), broken, response.status, dict(response.headers))


def content(reply):
    return reply.text + "".join(call.arguments for call in reply.tool_calls)


def response(*chunks, status=200, headers="", end=True):
    """The bytes of a chunked HTTP response."""
    head = f"HTTP/1.1 {status} X\r\nTransfer-Encoding: chunked\r\n{headers}\r\n".encode()
    body = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
    return head + body + b"0\r\n\r\n" * end


@contextmanager
def gateway(dialect):
    """A server with only this dialect's route: its URL, and the dialect of each request to it."""
    asked = []

    def answer(form, body):
        asked.append(form.dialect)
        if form.dialect != dialect:
            return Response((b"no such route\n",), {}, 405 if form.dialect == "gemini" else 404)
        return Script(payload_for(dialect, body)).respond(form, OK)

    with FaultyServer(lambda request: route(request, answer)) as server:
        yield server.url, asked
