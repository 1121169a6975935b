"""Make one real call: save its bytes before anything parses them, or pass them on.

httpx2 is imported only when a call is made, so a notebook pays nothing to import this.
"""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.endpoint.client.masking import public_url
from harness.endpoint.client.request import HttpRequest, build_request
from harness.endpoint.client.status import ERROR_BYTES, status_error
from harness.wire.caps import cap_in
from harness.wire.recording import Chunk, Recording, RecordingWriter

KEY_ENV = "HALF_SENTENCE_API_KEY"  # where the commands and the live cell look for a key
MAX_CAPTURE = 64 * 1024 * 1024
ERROR_EXCERPT = 300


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
    return capture_request(request, model, dialect, timeout, out)


def capture_request(
    request: HttpRequest,
    model: str,
    dialect: str,
    timeout: float,
    out: Path | None,
    on_chunk: Callable[[Chunk], object] = lambda chunk: None,
) -> Recording:
    """What `capture` does with its request. `on_chunk` sees each chunk once it is saved."""
    from harness.endpoint.client.connection import exchange

    asked = request.mask.json(
        {"url": public_url(request.url), "model": model, "body": request.body}
    )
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
            status, headers = response.status_code, request.mask.json(response.headers)
            head = Recording((), status=status, headers=headers, dialect=dialect, request=asked)
            writer = RecordingWriter(out, head) if out else None
            for data in response.iter_bytes():
                if (size := size + len(data)) > MAX_CAPTURE:
                    stopped = f"The body passed the limit of {MAX_CAPTURE // 2**20} MiB."
                    break
                keep(request.mask.feed(Chunk(round(time.perf_counter() - started, 6), data)))
    except (ConnectionError, TimeoutError) as error:
        if head is None:
            raise ConnectionError(str(error)) from None
        stopped = str(error)
    except KeyboardInterrupt:
        stopped = "The capture was interrupted."
        raise
    finally:
        keep(request.mask.flush())
        if writer:
            writer.close(stopped)
        elif out:
            with suppress(OSError):  # On Windows, a virus scanner may have it open.
                out.unlink()
    return replace(head, chunks=tuple(chunks), stopped=stopped)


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
