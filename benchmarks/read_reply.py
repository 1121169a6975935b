"""read_reply beside the SDKs' stream helpers on the same bytes, and its cost as bodies grow.

Times are CPU time, the best of several interleaved rounds. The SDKs read through an in-process
transport, so nobody waits for a network. Exits with 1 if a target is missed.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial

import anthropic
import httpx2
import openai

from harness.wire import read_reply

EVENTS = 10_000
ROUNDS = 5
WORD = " word"


def sse(event: dict[str, object], *, named: bool = False) -> bytes:
    name = f"event: {event['type']}\n" if named else ""
    return f"{name}data: {json.dumps(event, separators=(',', ':'))}\n\n".encode()


def chat_stream(events: int, word: str = WORD) -> list[bytes]:
    def chunk(delta: dict[str, str], reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
        envelope = {"id": "chatcmpl-" + "x" * 29, "object": "chat.completion.chunk", "created": 1}
        return sse({**envelope, "model": "m", "system_fingerprint": "fp_0", "choices": [choice]})

    words = [chunk({"content": word})] * events
    return [chunk({"role": "assistant"}), *words, chunk({}, "stop"), b"data: [DONE]\n\n"]


def messages_stream(events: int) -> list[bytes]:
    usage = {"input_tokens": 1, "output_tokens": events}
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": usage}
    delta = {"type": "text_delta", "text": WORD}
    word: dict[str, object] = {"type": "content_block_delta", "index": 0, "delta": delta}
    stream: list[dict[str, object]] = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *[word] * events,
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return [sse(event, named=True) for event in stream]


def serving(chunks: list[bytes]) -> httpx2.Client:
    def respond(request: httpx2.Request) -> httpx2.Response:
        headers = {"content-type": "text/event-stream"}
        return httpx2.Response(200, headers=headers, content=iter(chunks))

    return httpx2.Client(transport=httpx2.MockTransport(respond))


def openai_helper(chunks: list[bytes]) -> str:
    client = openai.OpenAI(api_key="none", base_url="http://test/v1", http_client=serving(chunks))
    with client.chat.completions.stream(model="m", messages=[]) as stream:
        return stream.get_final_completion().choices[0].message.content or ""


def anthropic_helper(chunks: list[bytes]) -> str:
    client = anthropic.Anthropic(
        api_key="none", base_url="http://test", http_client=serving(chunks)
    )
    with client.messages.stream(model="m", max_tokens=1, messages=[]) as stream:
        return stream.get_final_text()


def ours(chunks: list[bytes]) -> str:
    reply = read_reply(chunks)
    assert reply.ending == "complete", reply.why
    return reply.text


def best(*readers: Callable[[], str], rounds: int = ROUNDS) -> list[float]:
    times = [float("inf")] * len(readers)
    for _ in range(rounds):
        for index, reader in enumerate(readers):
            started = time.process_time()
            reader()
            times[index] = min(times[index], time.process_time() - started)
    return times


def bytewise(chunks: list[bytes]) -> list[bytes]:
    body = b"".join(chunks)
    return [body[index : index + 1] for index in range(len(body))]


def in_kilobytes(chunks: list[bytes]) -> list[bytes]:
    body = b"".join(chunks)
    return [body[start : start + 1024] for start in range(0, len(body), 1024)]


def indented_plain(lines: int) -> list[bytes]:
    choice = {"message": {"content": "x"}, "finish_reason": "stop"}
    return [json.dumps({"choices": [choice], "extra": [0] * lines}, indent=1).encode()]


GROWTH: dict[str, Callable[[int], list[bytes]]] = {
    "many events": lambda scale: chat_stream(20_000 * scale),
    "one event, in 1 KiB chunks": lambda scale: in_kilobytes(
        chat_stream(1, "x" * scale * 1_600_000)
    ),
    "one event, byte by byte": lambda scale: bytewise(chat_stream(1, "x" * scale * 40_000)),
    "indented plain JSON": lambda scale: indented_plain(40_000 * scale),
}


def main() -> int:
    missed = False
    print(f"Events per second of CPU: {EVENTS:,} events, one to a chunk")
    for name, chunks, helper, target in [
        ("openai", chat_stream(EVENTS), openai_helper, 5),
        ("anthropic", messages_stream(EVENTS), anthropic_helper, 3),
    ]:
        assert ours(chunks) == helper(chunks) == WORD * EVENTS
        mine, theirs = best(partial(ours, chunks), partial(helper, chunks))
        missed |= theirs / mine < target
        print(
            f"  {name:10} read_reply {EVENTS / mine:9,.0f}   SDK helper {EVENTS / theirs:7,.0f}"
            f"   {theirs / mine:4.1f}x (target {target}x)"
        )
    print("Cost of a byte in a body ten times the size (1 is linear, 10 is quadratic)")
    for name, make in GROWTH.items():
        small, large = make(1), make(10)
        short, long = best(partial(ours, small), partial(ours, large), rounds=2)
        size = sum(map(len, large))
        growth = (long / size) / (short / sum(map(len, small)))
        print(f"  {name:28} {growth:4.2f}   {size / 2**20:6.1f} MiB in {long:.2f} s")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
