"""A real openai client whose requests reach the endpoint with no socket and no thread."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Iterator
from email.message import Message
from typing import Any

from harness.endpoint.practice.response import Response, Silence
from harness.endpoint.practice.routes import Incoming
from harness.testing.endpoints import Endpoint
from harness.testing.environment import DUMMY_KEY

STEP = 0.001  # Seconds between looks at whether a silence is over.


def client_for(endpoint: Endpoint, *, is_async: bool) -> Any:
    try:
        import openai
    except ModuleNotFoundError:
        raise ModuleNotFoundError("in_process=True needs openai: pip install openai") from None

    # The SDK is built on httpx or on httpx2, depending on its version.
    http: Any = sys.modules[openai.DefaultHttpxClient.__mro__[1].__module__.partition(".")[0]]

    def answer(request: Any) -> Any:
        incoming = Incoming("", request.method, request.url.path, Message(), request.content)
        response = endpoint.respond(incoming)
        return response, _steps(response, request, http)

    def handle(request: Any) -> Any:
        response, steps = answer(request)
        for step in iter(steps.__next__, None):
            time.sleep(step)
        return http.Response(response.status, headers=response.headers, content=_body(steps))

    async def handle_async(request: Any) -> Any:
        response, steps = answer(request)
        for step in iter(steps.__next__, None):
            await asyncio.sleep(step)
        return http.Response(response.status, headers=response.headers, content=_async_body(steps))

    transport = http.MockTransport(handle_async if is_async else handle)
    client = (openai.AsyncOpenAI if is_async else openai.OpenAI)(
        base_url="http://practice.invalid/v1",
        api_key=DUMMY_KEY,
        max_retries=0,
        http_client=(http.AsyncClient if is_async else http.Client)(
            transport=transport, trust_env=False
        ),
    )
    client._platform = "Unknown"  # The async client would start a thread to find this out.
    return client


def _steps(response: Response, request: Any, http: Any) -> Iterator[bytes | float | None]:
    """Bytes to deliver and seconds to wait, with None where the response's head arrives."""
    silence, events = response.silence, response.events
    if silence and silence.after is None:
        yield from _waits(silence, request, http)
    yield None
    if silence and silence.after is not None:
        yield from events[: silence.after]
        yield from _waits(silence, request, http)
        events = events[silence.after :]
    yield from events
    if response.then == "reset":
        raise http.ReadError("Connection reset by peer", request=request)


def _waits(silence: Silence, request: Any, http: Any) -> Iterator[float]:
    began, patience = time.monotonic(), request.extensions["timeout"]["read"]
    silence.begin()
    while not silence.over.is_set():
        if (waited := time.monotonic() - began) >= silence.seconds:
            silence.lasted = True
            return
        if patience is not None and waited >= patience:
            raise http.ReadTimeout("timed out", request=request)
        yield STEP


def _body(steps: Iterator[bytes | float]) -> Iterator[bytes]:
    for step in steps:
        if isinstance(step, bytes):
            yield step
        else:
            time.sleep(step)


async def _async_body(steps: Iterator[bytes | float]) -> AsyncIterator[bytes]:
    for step in steps:
        if isinstance(step, bytes):
            yield step
        else:
            await asyncio.sleep(step)
