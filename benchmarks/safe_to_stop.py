"""What assert_safe_to_stop costs: its own overhead for each case, and a sweep with the openai SDK.

The overhead is the whole sweep's time with a consumer that only drains a socket, so it includes
planning, starting and stopping the server, and the loopback connection itself.
"""

import json
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

from openai import OpenAI

from harness.testing import assert_safe_to_stop

BUDGET_MS = 5.0
PATHS = {
    "openai-chat": b"/v1/chat/completions",
    "openai-responses": b"/v1/responses",
    "anthropic": b"/v1/messages",
    "gemini": b"/v1/models/any:streamGenerateContent",
    "ollama": b"/api/chat",
}


def payload_of(size: int) -> str:
    doc = {"title": "café", "steps": [1, 2, 3], "done": True, "notes": ""}
    room = size - len(json.dumps(doc, ensure_ascii=False).encode("utf-8"))
    return json.dumps(doc | {"notes": ("half a sentence " * size)[:room]}, ensure_ascii=False)


def sweep(consumer: Callable[[str], object], payload: str, dialect: str) -> tuple[int, float]:
    """The number of runs, and the seconds that they took."""
    runs = 0

    def counted(base_url: str) -> object:
        nonlocal runs
        runs += 1
        return consumer(base_url)

    started = time.perf_counter()
    assert_safe_to_stop(counted, payload, dialect=dialect)
    return runs, time.perf_counter() - started


def drain(path: bytes) -> Callable[[str], object]:
    commits = iter(["the first run is the uncut one"])

    def consumer(base_url: str) -> object:
        with socket.create_connection(("127.0.0.1", urlsplit(base_url).port)) as connection:
            connection.sendall(b"POST %b HTTP/1.1\r\n\r\n" % path)
            with suppress(ConnectionResetError):
                while connection.recv(1 << 16):
                    pass
        return next(commits, None)

    return consumer


def new_client(base_url: str) -> OpenAI:
    return OpenAI(base_url=base_url, api_key="unused")


def read(client: OpenAI) -> object:
    text, reason = "", None
    for chunk in client.chat.completions.create(model="any", messages=[], stream=True):
        text += chunk.choices[0].delta.content or ""
        reason = chunk.choices[0].finish_reason or reason
    return json.loads(text) if reason == "stop" else None


def read_with_new_client(base_url: str) -> object:
    with new_client(base_url) as client:
        return read(client)


def main() -> None:
    print(f"Overhead, against a budget of {BUDGET_MS:g} ms a case")
    for size in (200, 20_000):
        for dialect, path in PATHS.items():
            runs, seconds = sweep(drain(path), payload_of(size), dialect)
            each = 1000 * seconds / runs
            print(
                f"  {size:>6} bytes  {dialect:<17}{runs:>4} cases  {each:.2f} ms a case  "
                f"{each / BUDGET_MS:.2f} of the budget"
            )
    print("A whole sweep of a 200-byte payload with the openai SDK")
    ours = sweep(drain(PATHS["openai-chat"]), payload_of(200), "openai-chat")[1]
    kept_client = cache(new_client)
    consumers: dict[str, Callable[[str], object]] = {
        "a new client in each run": read_with_new_client,
        "one client for all runs": lambda base_url: read(kept_client(base_url)),
    }
    for name, consumer in consumers.items():
        runs, seconds = sweep(consumer, payload_of(200), "openai-chat")
        print(f"  {name:<26}{runs} cases  {seconds:.1f} s, of which {ours / seconds:.0%} is ours")


if __name__ == "__main__":
    main()
