"""Make one real call: save its bytes before anything parses them, or pass them on.

httpx2 is imported only when a call is made, so a notebook pays nothing to import this.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness.endpoint.client.masking import public_url
from harness.endpoint.client.request import HttpRequest, build_request
from harness.wire.recording import Chunk, Recording, RecordingWriter

KEY_ENV = "HALF_SENTENCE_API_KEY"  # where the commands and the live cell look for a key
MAX_CAPTURE = 64 * 1024 * 1024
ERROR_EXCERPT = 300


class StatusError(OSError):
    """The server answered with a status outside 2xx. `retry_after` is in seconds, or None."""

    def __init__(self, status: int, retry_after: float | None = None, detail: str = "") -> None:
        super().__init__(f"HTTP {status}: {detail}" if detail else f"HTTP {status}")
        self.status = status
        self.retry_after = retry_after
        self.detail = detail

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.status, self.retry_after, self.detail)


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

    def body() -> Iterator[bytes]:
        with exchange(request, timeout) as response:
            if not response.is_success:
                start = next(response.iter_bytes(64 * 1024), b"").decode("utf-8", "replace")
                detail = " ".join(request.mask.text(start).split())[:ERROR_EXCERPT]
                raise StatusError(response.status_code, retry_after(response.headers), detail)
            yield from response.iter_bytes()

    return body()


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


def retry_after(headers: Mapping[str, Any]) -> float | None:
    """The seconds that a server asks for, as a number or as an HTTP date. Nonsense is None."""
    from email.utils import parsedate_to_datetime

    named = {name.lower(): str(value) for name, value in headers.items()}
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(named[name]) / per_second
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    try:
        when = parsedate_to_datetime(named["retry-after"])
    except (KeyError, ValueError, OverflowError):
        return None
    return max((when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0.0)
