"""Make one call to a server whose dialect may not be known. The live cell and `doctor` do this.

Another dialect is tried only after a status that says "no such route", and only on the same host.
So at most one request reaches a model.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from harness.endpoint.client.calls import ERROR_EXCERPT, capture_request
from harness.endpoint.client.request import NO_USAGE, HttpRequest, asking_for, build_request
from harness.system.text import parsed
from harness.wire import Chunk, Recording, Reply, ReplyReader, Text
from harness.wire.dialects import DIALECTS
from harness.wire.fields import Json, error_object, excerpt
from harness.wire.reader import NotAReply

NO_ROUTE = (404, 405)
REMEDIES: dict[tuple[int, ...] | range, str] = {
    NO_ROUTE: "Check the model's name, the address and the dialect. Any of them can cause this.",
    (400, 422): "The call asks for a JSON schema, which some servers and models do not accept. "
    "If that is the server's complaint, choose another model or dialect.",
    (401, 403): "Put a valid key in the environment variable {key_env}.",
    (429,): "Wait a minute, and check the account's quota.",
    range(300, 400): "A redirect is not followed, since a key would go with it. Check the address.",
    range(500, 600): "The server is failing. Try again.",
}


class NoReply(OSError):
    """It has a line for each request that was made. `status` is the last one's, if it got one."""

    def __init__(self, tried: list[str], status: int | None) -> None:
        super().__init__("\n  ".join(["The endpoint gave no reply. This was tried:", *tried]))
        self.status = status

    def remedy(self, key_env: str) -> str:
        if self.status is None:
            return "Start the server, or check the address and the port."
        found = (words for statuses, words in REMEDIES.items() if self.status in statuses)
        return next(found, "Check the address and the model's name.").format(key_env=key_env)


def requests_to_try(
    base_url: str,
    model: str,
    prompt: str,
    *,
    dialect: str | None,
    max_tokens: int,
    schema: Json,
    key: str | None,
) -> dict[str, HttpRequest]:
    """By dialect: the one that is named, or else the one whose route ends the URL, or else all."""
    requests = {
        name: build_request(
            base_url, model, prompt, name, max_tokens, asking_for(schema, name) | NO_USAGE, key
        )
        for name in ([dialect] if dialect else DIALECTS)
    }
    path = urlsplit(base_url.strip()).path.rstrip("/")
    named = {n: each for n, each in requests.items() if path.endswith(DIALECTS[n].route.served)}
    return named or requests


def first_reply(
    requests: Mapping[str, HttpRequest],
    model: str,
    timeout: float,
    out: Path | None = None,
    show: Callable[[str], object] = lambda text: None,
) -> Recording:
    """Record a reply, however it ends, or raise NoReply and leave no file.

    `timeout` is for all the requests together. `show` is given the reply's text as it arrives.
    """
    deadline, status = time.monotonic() + timeout, None
    tried: list[str] = []
    for dialect, request in requests.items():
        left = max(round(deadline - time.monotonic(), 1), 0.1)
        try:
            recording = capture_request(request, model, dialect, left, out, _showing(dialect, show))
        except ConnectionError as error:
            raise NoReply([*tried, f"{dialect}: {error}"], None) from None
        status = recording.status
        try:
            if status == 200:
                recording.reply()  # Raises, naming the cause, if this is no model's reply.
                return recording
            said = excerpt(request.mask.text(_own_words(recording.body)), ERROR_EXCERPT)
        except NotAReply as error:
            said = str(error)
        if out:
            with suppress(OSError):  # On Windows, a virus scanner may have it open.
                out.unlink()
        tried.append(
            f"{dialect} at {urlsplit(recording.request['url']).path}: HTTP {status} {said}"
        )
        if status not in NO_ROUTE:
            break
    raise NoReply(tried, status)


def _showing(dialect: str, show: Callable[[str], object]) -> Callable[[Chunk], None]:
    reader = ReplyReader(dialect)

    def on_chunk(chunk: Chunk) -> None:
        events = []
        with suppress(NotAReply, RuntimeError):  # An error page closes the reader. It has no text.
            events = reader.feed(chunk.data)
        for event in events:
            if not isinstance(event, Reply):
                show(event.text if isinstance(event, Text) else event.arguments)

    return on_chunk


def _own_words(body: bytes) -> str:
    message = error_object(parsed(body)).get("message")
    return " ".join(str(message or body.decode("utf-8", "replace")).split())
