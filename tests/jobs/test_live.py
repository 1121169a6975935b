"""The runners and the client on a real model server."""

import asyncio

import openai
import pytest

from harness import StreamGate
from harness.endpoint import capture
from harness.jobs import run_with_retries_async

pytestmark = pytest.mark.live
STORY = "Write a long story about tea."


@pytest.mark.parametrize(("path", "dialect"), [("/v1", "openai-chat"), ("/api/generate", "ollama")])
def test_a_capped_call_brings_its_count_of_tokens(live_server, path, dialect):
    url, model = live_server
    greedy = {"options": {"temperature": 0}} if dialect == "ollama" else {"temperature": 0}
    reply = capture(url + path, model, STORY, dialect=dialect, max_tokens=6, extra=greedy).reply()
    assert (reply.ending, reply.output_tokens, bool(reply.text)) == ("length", 6, True)


def test_the_async_runner_sees_the_cap_that_the_server_calls_completed(live_server):
    url, model = live_server
    ask = {"model": model, "input": STORY, "max_output_tokens": 6, "temperature": 0}

    async def main():
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none") as client:
            return await run_with_retries_async(
                lambda request: client.responses.stream(**request), ask, lambda: StreamGate([])
            )

    assert [row.outcome for row in asyncio.run(main()).attempts] == ["length"]
