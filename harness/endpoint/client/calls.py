"""Make one real call: save its bytes before anything parses them, or pass them on.

httpx2 is imported only when a call is made, so a notebook pays nothing to import this.
"""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.endpoint.client.request import (
    NO_USAGE,
    HttpRequest,
    asking_for,
    build_request,
    public_url,
)
from harness.system.text import parsed
from harness.wire import Chunk, Recording, Reply, ReplyReader, Text
from harness.wire.decisions import Trouble, trouble
from harness.wire.dialects import DIALECTS, cap_in
from harness.wire.fields import Json, error_object, excerpt
from harness.wire.reader import NotAReply
from harness.wire.recording import RecordingWriter

KEY_ENV = "HALF_SENTENCE_API_KEY"  # where the commands and the live cell look for a key
MAX_CAPTURE = 64 * 1024 * 1024
ERROR_EXCERPT = 300
ERROR_BYTES = 64 * 1024  # No more of an error's body is read.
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


class StatusError(OSError):
    """The server answered with a status outside 2xx. `retry_after` is in seconds, or None."""

    def __init__(self, status: int, retry_after: float | None = None, detail: str = "") -> None:
        super().__init__(f"HTTP {status}: {detail}" if detail else f"HTTP {status}")
        self.status = status
        self.retry_after = retry_after
        self.detail = detail
        self._outcome: str | None = None  # known if the whole response was seen

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.status, self.retry_after, self.detail), vars(self)


def status_error(
    status: int, headers: Mapping[str, Any], body: bytes, detail: str = ""
) -> StatusError:
    """The body is not kept, since it may echo a key."""
    found = trouble(status, headers, body)
    error = StatusError(status, found.retry_after, detail)
    error._outcome = found.outcome
    return error


def trouble_in(error: StatusError) -> Trouble:
    """One that a user made has only a status, and perhaps the body as its `detail`."""
    found = trouble(error.status, {}, str(error.detail))
    return Trouble(error._outcome or found.outcome, error.retry_after or found.retry_after)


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


def capture(
    base_url: str,
    model: str,
    prompt: str,
    *,
    dialect: str = "openai-chat",
    max_tokens: int | None = None,
    extra: Mapping[str, Any] | None = None,
    key: str | None = None,
    timeout: float = 120.0,
    out: Path | None = None,
) -> Recording:
    """Make one call, and return all that came back, whatever its HTTP status.

    `extra` is laid over the request's body. `timeout` is for the whole call. If it passes, or the
    connection breaks, the recording holds what arrived and `stopped` says why. If no response came
    at all, this raises ConnectionError. No key or cookie reaches the recording.

    `out` is written as the bytes arrive, so Ctrl-C (which is re-raised) loses nothing. An earlier
    file is never replaced: that is a FileExistsError, raised before any call is made.
    """
    request = build_request(base_url, model, prompt, dialect, max_tokens, extra, key)
    return _capture(request, timeout, out)


def stream_bytes(
    base_url: str,
    model: str,
    prompt: str,
    *,
    dialect: str = "openai-chat",
    max_tokens: int | None = None,
    extra: Mapping[str, Any] | None = None,
    key: str | None = None,
    timeout: float = 120.0,
) -> Iterator[bytes]:
    """Make one call, and yield its body as it arrives, for `read_reply` or `read_events`.

    Iterating raises StatusError for a status outside 2xx, ConnectionError if the connection fails
    or breaks, and TimeoutError once the whole call has taken `timeout`. It never retries.
    """
    from harness.endpoint.client.connection import exchange

    request = build_request(base_url, model, prompt, dialect, max_tokens, extra, key)

    def body() -> Generator[bytes, None, None]:
        with exchange(request, timeout) as response:
            if not response.is_success:
                start = next(response.iter_bytes(ERROR_BYTES), b"")
                words = request.mask.text(start.decode("utf-8", "replace")).split()
                detail = " ".join(words)[:ERROR_EXCERPT]
                raise status_error(response.status_code, response.headers, start, detail)
            yield from response.iter_bytes()

    return _Body(body(), cap_in(request.body))


class _Body(Generator[bytes, None, None]):
    """A generator of bytes that also tells the reader the request's cap."""

    def __init__(self, chunks: Generator[bytes, None, None], max_tokens: int | None) -> None:
        self._chunks, self.max_tokens = chunks, max_tokens

    def send(self, value: None) -> bytes:
        return self._chunks.send(value)

    def throw(self, *error: Any) -> bytes:
        return self._chunks.throw(*error)


def requests_to_try(
    base_url: str,
    model: str,
    prompt: str,
    *,
    dialect: str | None,
    max_tokens: int,
    schema: Json,
    key: str | None,
) -> list[HttpRequest]:
    """For the dialect that is named, or else the one whose route ends the URL, or else for all."""
    requests = [
        build_request(
            base_url, model, prompt, name, max_tokens, asking_for(schema, name) | NO_USAGE, key
        )
        for name in ([dialect] if dialect else DIALECTS)
    ]
    path = urlsplit(base_url.strip()).path.rstrip("/")
    named = [each for each in requests if path.endswith(DIALECTS[each.dialect].route.served)]
    return named or requests


def first_reply(
    requests: list[HttpRequest],
    timeout: float,
    out: Path | None = None,
    show: Callable[[str], object] = lambda text: None,
) -> Recording:
    """Record a reply, however it ends, or raise NoReply and leave no file.

    The live cell and `doctor` use this for a server whose dialect may not be known. Another dialect
    is tried only after a status that says "no such route". So at most one request reaches a model.

    `timeout` is for all the requests together. `show` is given the reply's text as it arrives.
    """
    deadline, status = time.monotonic() + timeout, None
    tried: list[str] = []
    for request in requests:
        dialect, left = request.dialect, max(round(deadline - time.monotonic(), 1), 0.1)
        try:
            recording = _capture(request, left, out, _showing(dialect, show))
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
        _discard(out)
        tried.append(
            f"{dialect} at {urlsplit(recording.request['url']).path}: HTTP {status} {said}"
        )
        if status not in NO_ROUTE:
            break
    raise NoReply(tried, status)


def _capture(
    request: HttpRequest,
    timeout: float,
    out: Path | None,
    on_chunk: Callable[[Chunk], object] = lambda chunk: None,
) -> Recording:
    """What `capture` does with its request. `on_chunk` sees each chunk once it is saved."""
    from harness.endpoint.client.connection import exchange

    dialect, model, mask = request.dialect, request.model, request.mask
    asked = mask.json({"url": public_url(request.url), "model": model, "body": request.body})
    chunks: list[Chunk] = []
    head = writer = stopped = None

    def keep(ready: list[Chunk]) -> None:
        for chunk in ready:
            chunks.append(chunk)
            if writer:
                writer.add(chunk)
        for chunk in ready:
            on_chunk(chunk)

    if out is not None:
        out = _claim(Path(out))
    started, size = time.perf_counter(), 0
    try:
        with exchange(request, timeout) as response:
            status, headers = response.status_code, mask.json(response.headers)
            head = Recording((), status=status, headers=headers, dialect=dialect, request=asked)
            writer = RecordingWriter(out, head) if out else None
            for data in response.iter_bytes():
                if (size := size + len(data)) > MAX_CAPTURE:
                    stopped = f"The body passed the limit of {MAX_CAPTURE // 2**20} MiB."
                    break
                keep(mask.feed(Chunk(round(time.perf_counter() - started, 6), data)))
    except (ConnectionError, TimeoutError) as error:
        if head is None:
            raise ConnectionError(str(error)) from None
        stopped = str(error)
    except KeyboardInterrupt:
        stopped = "The capture was interrupted."
        raise
    finally:
        keep(mask.flush())
        if writer:
            writer.close(stopped)
        else:
            _discard(out)
    return replace(head, chunks=tuple(chunks), stopped=stopped)


def _claim(out: Path) -> Path:
    """Create the file now, so that a path that cannot be written costs no call."""
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        out.touch(exist_ok=False)
    except FileExistsError:
        raise FileExistsError(
            f"{out} already exists, and a capture never replaces one. Choose another name."
        ) from None
    return out


def _discard(out: Path | None) -> None:
    if out:
        with suppress(OSError):  # On Windows, a virus scanner may have it open.
            out.unlink()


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
