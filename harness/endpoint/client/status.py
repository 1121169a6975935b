"""The exception for an HTTP error, with what its headers and its body say about a retry."""

from collections.abc import Mapping
from typing import Any

from harness.wire.errors import Trouble, trouble

ERROR_BYTES = 64 * 1024  # No more of an error's body is read.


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
    outcome, wait = trouble(status, headers, body)
    error = StatusError(status, wait, detail)
    error._outcome = outcome
    return error


def trouble_in(error: StatusError) -> Trouble:
    """One that a user made has only a status, and perhaps the body as its `detail`."""
    outcome, wait = trouble(error.status, {}, str(error.detail))
    return Trouble(error._outcome or outcome, error.retry_after or wait)
