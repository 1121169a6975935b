"""What assert_safe_to_stop costs: its own share of each case, and the README's example.

Our share is the whole sweep's time with a consumer that only drains a socket, so it includes
planning, judging, starting and stopping the server, and the loopback connection itself.
"""

import json
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from harness.testing import stop_report
from harness.testing.api import DialectName

BUDGET_MS = 1.5
ROUNDS = 5
ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
RELEASE = "ce51206"
# It runs in a checkout, so it gets that checkout's harness, and its own copy of this file.
EACH_STOP = """
import sys; sys.path.insert(0, "benchmarks")
from safe_to_stop import payload_of, readme_consumer, sweep
stops, seconds = sweep(readme_consumer(keeps_its_client=True), payload_of(200), "openai-chat")
print(seconds / stops)
"""
PATHS: dict[DialectName, bytes] = {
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


def sweep(
    consumer: Callable[[str], object], payload: str, dialect: DialectName
) -> tuple[int, float]:
    """The number of cases, and the median of the seconds that they take."""
    seconds = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        report = stop_report(consumer, payload, dialect=dialect)
        seconds.append(time.perf_counter() - started)
        assert report, report
    return len(report.outcomes), statistics.median(seconds)


def drain(path: bytes) -> Callable[[str], object]:
    """A consumer that commits if it got the same bytes as in its first run."""
    whole: list[bytes] = []

    def consumer(base_url: str) -> object:
        with socket.create_connection(("127.0.0.1", urlsplit(base_url).port)) as connection:
            connection.sendall(b"POST %b HTTP/1.0\r\n\r\n" % path)
            with suppress(ConnectionResetError):
                response = b"".join(iter(lambda: connection.recv(1 << 16), b""))
                whole[:] = whole or [response]
                return response == whole[0] or None
        return None

    return consumer


def readme_consumer(*, keeps_its_client: bool) -> Any:
    example = re.findall(r"```python\n(.*?)\nassert_safe", README.read_text("utf-8"), re.S)[0]
    names: dict[str, Any] = {}
    exec(example if keeps_its_client else example.replace("@cache", ""), names)
    return names["consumer"]


def against_the_release() -> tuple[float, float]:
    """The seconds for each stop of the README's sweep: now, and at the release, taken by turns."""
    with TemporaryDirectory() as old:
        subprocess.run(["git", "clone", "--quiet", ROOT, old], check=True)
        subprocess.run(["git", "-C", old, "checkout", "--quiet", RELEASE], check=True)
        command = [sys.executable, "-c", EACH_STOP]
        runs = [
            float(subprocess.check_output(command, cwd=at)) for at in (ROOT, Path(old)) * ROUNDS
        ]
    return statistics.median(runs[::2]), statistics.median(runs[1::2])


def main() -> None:
    print(f"Our share, against a budget of {BUDGET_MS:g} ms a case")
    for size in (200, 20_000):
        for dialect, path in PATHS.items():
            cases, seconds = sweep(drain(path), payload_of(size), dialect)
            each = 1000 * seconds / cases
            print(
                f"  {size:>6} bytes  {dialect:<17}{cases:>5} cases  {each:.2f} ms a case  "
                f"{each / BUDGET_MS:.2f} of the budget"
            )
    print("The README's example, on a 200-byte payload")
    ours = sweep(drain(PATHS["openai-chat"]), payload_of(200), "openai-chat")[1]
    for name, keeps in (("as it is", True), ("with a new client in each run", False)):
        consumer = readme_consumer(keeps_its_client=keeps)
        cases, seconds = sweep(consumer, payload_of(200), "openai-chat")
        print(f"  {name:<31}{cases} cases  {seconds:.1f} s, of which {ours / seconds:.0%} is ours")
    now, then = against_the_release()
    print(
        f"  Each stop takes {1000 * now:.2f} ms, which is {now / then:.2f}× its time at {RELEASE}"
    )


if __name__ == "__main__":
    main()
