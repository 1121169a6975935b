"""Tell from a request which reply it wants. Only the end of its path matters."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from email.message import Message

from harness.endpoint.practice.response import Response
from harness.endpoint.practice.script import has_fault, refusal
from harness.endpoint.practice.writer import Form, encode
from harness.endpoint.practice.writers import WRITERS
from harness.endpoint.practice.writers.openai_chat import CREATED
from harness.system.text import parsed
from harness.wire.caps import cap_in
from harness.wire.dialects import DIALECTS
from harness.wire.fields import Json

Responder = Callable[[Form, Json], Response]

ROUTES = {end: name for name, dialect in DIALECTS.items() for end in dialect.route.served}
# What a client, or a person with a browser, gets for any GET.
MODELS = {
    "about": f"The practice endpoint. POST to a path that ends in one of: {', '.join(ROUTES)}",
    "object": "list",
    "data": [{"id": "practice", "object": "model", "created": CREATED, "owned_by": "you"}],
    "models": [{"name": "practice", "model": "practice"}],
}
LOCAL_PAGE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?")


@dataclass(frozen=True)
class Incoming:
    client: str
    method: str
    path: str  # without the query, which may hold a key
    headers: Message = field(repr=False)
    body: bytes = field(repr=False)


def route(request: Incoming, answer: Responder, *, default: str | None = None) -> Response:
    """Call `answer` if the request asks for a reply. `default` is the dialect of any other path."""
    response = _route(request, answer, default)
    if LOCAL_PAGE.fullmatch(origin := request.headers.get("Origin", "")):
        allowed = {
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Allow-Headers": "*, Authorization",
            "Access-Control-Expose-Headers": "*",
        }
        return replace(response, headers=response.headers | allowed)
    return response


def _route(request: Incoming, answer: Responder, default: str | None) -> Response:
    path = request.path.rstrip("/")
    dialect = next((name for end, name in ROUTES.items() if path.endswith(end)), None)
    if request.method != "POST" and not (request.method == "GET" and dialect):
        return Response((encode(MODELS),))
    if not (dialect := dialect or default):
        return refusal("openai-chat", 404, f"No such path. {MODELS['about']}")
    body = parsed(request.body or b'{"stream": true}')
    if not isinstance(body, dict):
        return refusal(dialect, 400, "The request's body must be a JSON object.")
    writer = WRITERS[dialect]
    variant = next((key for end, key in writer.variants.items() if path.endswith(end)), "")
    options = body.get("stream_options")
    usage = isinstance(options, dict) and bool(options.get("include_usage"))
    cap = cap_in(body) if has_fault(dialect, "cap-hidden") else None
    return answer(Form(dialect, bool(writer.streams(path, body)), variant, usage, cap), body)
