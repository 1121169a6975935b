"""Send one call, within one time limit, and turn every failure into a built-in exception."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from harness.endpoint.client.request import HttpRequest, public_url

try:
    import httpx2 as httpx
except ModuleNotFoundError:  # The light install has httpx, which is the same in all that we use.
    httpx = import_module("httpx")

CONNECT_SECONDS = 10.0
READ_SECONDS = 0.1


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def exchange(request: HttpRequest, timeout: float) -> Iterator[httpx.Response]:
    """Give the response, its body unread. Raises ConnectionError or TimeoutError.

    A redirect is given as it came: following it would hand the key to another address.
    """
    if not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout}.")
    timeout = min(timeout, threading.TIMEOUT_MAX)
    url, mask = urlsplit(request.url), request.mask
    where = mask.text(public_url(request.url))
    late = TimeoutError(f"{where} did not finish within {timeout:g} s.")
    deadline, response = time.monotonic() + timeout, None

    def watch(event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            stream = info["return_value"]
            stream.read = partial(_read_before, deadline, late, stream.read)

    with ExitStack() as stack:
        try:
            # A proxy cannot reach this machine, and plain HTTP need not wait for certificates.
            local = url.scheme == "http" and is_loopback(url.hostname or "")
            client = stack.enter_context(httpx.Client(trust_env=not local, verify=not local))
            response = stack.enter_context(
                client.stream(
                    "POST",
                    request.url,
                    headers=request.headers,
                    content=json.dumps(request.body).encode("ascii"),
                    timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
                    extensions={"trace": watch},
                )
            )
            yield response
        except (httpx.InvalidURL, UnicodeError) as error:
            raise ValueError(mask.text(f"The base URL cannot be used: {error}")) from None
        except httpx.RequestError as error:
            if isinstance(error, httpx.WriteTimeout):
                raise late from None
            cause = mask.text(str(error) or type(error).__name__).rstrip(".")
            if response is None:
                raise ConnectionError(
                    f"No response from {where} ({cause}). "
                    "Check the address, and that the server is running."
                ) from None
            raise ConnectionError(f"The connection broke ({cause}).") from None


def _read_before(
    deadline: float, late: Exception, read: Callable[..., bytes], size: int, timeout: object = None
) -> bytes:
    """Read in short waits, since Ctrl-C cannot end a wait for a socket on Windows.

    httpx's own timeout is for each read, so it never stops a server that keeps sending slowly.
    """
    while time.monotonic() < deadline:
        try:
            return read(size, READ_SECONDS)
        except Exception as error:
            if not isinstance(error.__cause__, TimeoutError):
                raise
    raise late
