"""Tell from a request which reply it wants. Only the end of its path matters."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.endpoint.practice.parts import CREATED, Form, Json, encode
from harness.endpoint.practice.script import Response, refusal

if TYPE_CHECKING:
    from harness.endpoint.practice.server import Incoming

DIALECTS = {
    "/chat/completions": "openai-chat",
    "/responses": "openai-responses",
    "/messages": "anthropic",
    ":streamGenerateContent": "gemini",
    ":generateContent": "gemini",
    "/api/chat": "ollama",
    "/api/generate": "ollama",
}
# What a client, or a person with a browser, gets for any GET.
MODELS = {
    "about": f"The practice endpoint. POST to a path that ends in one of: {', '.join(DIALECTS)}",
    "object": "list",
    "data": [{"id": "practice", "object": "model", "created": CREATED, "owned_by": "you"}],
    "models": [{"name": "practice", "model": "practice"}],
}
LOCAL_PAGE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?")


def route(
    request: "Incoming", answer: Callable[[Form, Json], Response], *, default: str | None = None
) -> Response:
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


def _route(
    request: "Incoming", answer: Callable[[Form, Json], Response], default: str | None
) -> Response:
    path = request.path.rstrip("/")
    dialect = next((name for end, name in DIALECTS.items() if path.endswith(end)), None)
    if request.method != "POST" and not (request.method == "GET" and dialect):
        return Response((encode(MODELS),))
    if not (dialect := dialect or default):
        return refusal("openai-chat", 404, f"No such path. {MODELS['about']}")
    try:
        body = json.loads(request.body or b'{"stream": true}')
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        return refusal(dialect, 400, "The request's body must be a JSON object.")
    streamed = bool(body.get("stream", dialect == "ollama"))
    if dialect == "gemini":
        streamed = not path.endswith(":generateContent")
    options = body.get("stream_options")
    usage = isinstance(options, dict) and bool(options.get("include_usage"))
    return answer(Form(dialect, streamed, usage, path.endswith("/api/generate")), body)
