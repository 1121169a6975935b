"""The practice endpoint: a model server that speaks every dialect, and fails on request."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from harness.endpoint.practice.asked import at
from harness.endpoint.practice.messages import Incoming, Response
from harness.endpoint.practice.script import (
    OK,
    Fault,
    Payload,
    Script,
    has_fault,
    parse_fault,
    refusal,
)
from harness.endpoint.practice.side_calls import model_named, side_call
from harness.endpoint.practice.writer import Form, encode
from harness.endpoint.practice.writers import WRITERS
from harness.endpoint.practice.written import payload_for
from harness.replay import PAYLOAD
from harness.system.text import parsed
from harness.wire.dialects import DIALECTS, cap_in
from harness.wire.fields import Json

if TYPE_CHECKING:
    from harness.endpoint.practice.server import FaultyServer


MAX_DELAY = 600.0
_FAULT_IN_PATH = re.compile(r"/fault/([^/]*)")
Responder = Callable[[Form, Json], Response]

ROUTES = {end: name for name, dialect in DIALECTS.items() for end in dialect.route.served}
CLOUD_ROUTES = (":rawPredict", ":streamRawPredict", "/invoke")  # of any model on Vertex or Bedrock
# Other APIs, whose path or body would pass for that of a chat request.
_LOOKS_LIKE_CHAT = re.compile(
    r"/(interactions|audio/speech|threads(/[^/]+/messages)?|converse(-stream)?"
    r"|invoke-with-response-stream)$"
)
_IN_AN_API = re.compile(r"/v[0-9]\w*/")
NOT_SERVED = "X-Not-Served"  # This header names the request that was for such an API.
# What a client, or a person with a browser, gets for any other GET.
MODELS = {
    "about": f"The practice endpoint. POST to a path that ends in one of: {', '.join(ROUTES)}",
    "object": "list",
    "data": [model_named("practice")],
    "models": [{"name": "practice", "model": "practice"}],
}
LOCAL_PAGE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?")


@dataclass(frozen=True)
class Request:
    """One request for a reply, and the fault that it met. Its headers are never kept."""

    client: str
    dialect: str
    fault: str
    body: dict[str, Any]


class PracticeEndpoint:
    """A loopback model server, for as long as the `with` block lasts.

        with PracticeEndpoint('{"n": 12}', faults=["429", "cut", "ok"]) as endpoint:
            reply = read_reply(stream_bytes(endpoint.url, "any-model", "any prompt"))

    `.url` is the base URL for any client, with or without /v1. The request's path picks the
    dialect, and a request that does not ask for a stream gets one JSON body. The model, the key
    and the request's own token cap are ignored. `.requests` lists each request so far, with
    `.client`, `.dialect`, `.fault` and `.body` (its JSON); `on_request` takes them instead.
    Calls for embeddings, moderation and token counts are answered, and never listed or stopped.

    `payload` is the reply: its text, a value to send as JSON, a Recording, the Path of a capture,
    or a function from the request's JSON body to one of those. With `tool`, it is sent as that
    tool's arguments. With None and no tool, a request that asks for a JSON schema gets a short
    document that fits it, and any other gets PAYLOAD. `delay` is the seconds between events.

    `faults` are served in turn, and then from the first again. Each client address has its own
    turn. A request can pick its own fault, without using a turn, by the base URL
    `{url}/fault/cut@12` or the header `X-Fault: cut@12`. `half-sentence serve` lists the faults.
    """

    def __init__(
        self,
        payload: Payload | Callable[[dict[str, Any]], Payload] | None = PAYLOAD,
        *,
        faults: Iterable[str | int] = (),
        tool: str | None = None,
        delay: float = 0.0,
        host: str = "127.0.0.1",
        port: int = 0,
        on_request: Callable[[Request], object] | None = None,
    ) -> None:
        if isinstance(faults, str):
            raise TypeError(f"faults must be a list, such as [{faults!r}]")
        if not 0 <= delay <= MAX_DELAY:
            raise ValueError(f"delay must be from 0 to {MAX_DELAY:g} seconds, not {delay}.")
        if not host.strip():  # To a socket, that means every address.
            raise ValueError("The host is empty: give 127.0.0.1, or 0.0.0.0 to serve a room.")
        self.requests: list[Request] = []
        self._fits_schemas = payload is None and tool is None
        payload = PAYLOAD if payload is None else payload
        self._source = payload if callable(payload) else Script(payload, tool)
        self._faults = [parse_fault(fault) for fault in faults] or [OK]
        self._tool, self._delay, self._host, self._port = tool, delay, host, port
        self._on_request = on_request or self.requests.append
        self._turns: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._server: FaultyServer | None = None

    @property
    def url(self) -> str:
        if self._server is None:
            raise RuntimeError("The endpoint is not running: use `with PracticeEndpoint() as ...`.")
        return self._server.url

    def __enter__(self) -> Self:
        from harness.endpoint.practice.server import FaultyServer  # A browser has no sockets.

        if self._server is not None:
            raise RuntimeError("The endpoint is already running.")
        server = FaultyServer(self._respond, host=self._host, port=self._port, delay=self._delay)
        self._server = server.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        if self._server is not None:
            self._server.__exit__()
            self._server = None

    def _respond(self, request: Incoming) -> Response:
        return route(request, lambda form, body: self._answer(request, form, body))

    def _answer(self, request: Incoming, form: Form, body: Json) -> Response:
        try:
            fault = self._fault_for(request)
        except ValueError as error:
            return refusal(form.dialect, 400, str(error))
        self._on_request(Request(request.client, form.dialect, str(fault), body))
        script = self._source
        if self._fits_schemas:
            try:
                script = Script(payload_for(form.dialect, body))
            except Exception as error:  # A schema can hold anything.
                why = f"The practice endpoint cannot write a reply for this schema: {error!r}"
                return refusal(form.dialect, 400, why)
        if not isinstance(script, Script):
            try:
                script = Script(script(body), self._tool)
            except Exception as error:  # Not a 500, which the client would retry.
                return refusal(form.dialect, 400, f"The payload function failed: {error!r}")
        response = script.respond(form, fault)
        return replace(response, headers=response.headers | {"X-Fault": str(fault)})

    def _fault_for(self, request: Incoming) -> Fault:
        in_path = _FAULT_IN_PATH.search(request.path)
        if (asked := request.headers.get("x-fault", in_path[1] if in_path else None)) is not None:
            return parse_fault(asked)
        with self._lock:
            turn = self._turns[request.client]
            self._turns[request.client] += 1
        return self._faults[turn % len(self._faults)]


def route(request: Incoming, answer: Responder, *, default: str | None = None) -> Response:
    """Call `answer` if the request asks for a reply. Only the end of the path matters.

    `default` is the dialect of a chat request to a path that names none. A side call, such as one
    for an embedding, is answered here. Any other request gets a 404 with the header NOT_SERVED.
    """
    response = _route(request, answer, default)
    if LOCAL_PAGE.fullmatch(origin := request.headers.get("origin", "")):
        allowed = {
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Allow-Headers": "*, Authorization",
            "Access-Control-Expose-Headers": "*",
        }
        return replace(response, headers=response.headers | allowed)
    return response


def _route(request: Incoming, answer: Responder, default: str | None) -> Response:
    method, path = request.method, _FAULT_IN_PATH.sub("", request.path).rstrip("/")
    body = parsed(request.body or b'{"stream": true}')
    if method not in ("GET", "POST"):
        return (
            Response((encode(MODELS),)) if method in ("HEAD", "OPTIONS") else _not_served(request)
        )
    dialect = next((name for end, name in ROUTES.items() if path.endswith(end)), None)
    if not dialect and (call := side_call(method, path)):
        try:
            return Response((encode(call(path, body if isinstance(body, dict) else {})),))
        except ValueError as error:
            return refusal("openai-chat", 400, str(error))
    if method == "GET" and not dialect:
        is_other = _IN_AN_API.search(path) and not path.endswith("/models")  # a file, or a batch
        return _not_served(request) if is_other else Response((encode(MODELS),))
    if path.endswith(CLOUD_ROUTES) and at(body, "anthropic_version"):
        dialect = "anthropic"
    elif _LOOKS_LIKE_CHAT.search(path):
        dialect = None
    elif not dialect and default and _is_chat(body, default):
        dialect = default
    if not dialect:
        return _not_served(request)
    if not isinstance(body, dict):
        return refusal(dialect, 400, "The request's body must be a JSON object.")
    writer = WRITERS[dialect]
    variant = next((key for end, key in writer.variants.items() if path.endswith(end)), "")
    options = body.get("stream_options")
    usage = isinstance(options, dict) and bool(options.get("include_usage"))
    cap = cap_in(body) if has_fault(dialect, "cap-hidden") else None
    return answer(Form(dialect, bool(writer.streams(path, body)), variant, usage, cap), body)


def _is_chat(body: object, dialect: str) -> bool:
    field = {"gemini": "contents", "openai-responses": "input"}.get(dialect, "messages")
    return isinstance(body, dict) and (field in body or body.keys() <= {"stream"})


def _not_served(request: Incoming) -> Response:
    what = f"{request.method} {quote(request.path, safe='/:@', errors='replace')}"[:120]
    why = f"{what} is not served here. {MODELS['about']}"
    return refusal("openai-chat", 404, why, **{NOT_SERVED: what})
