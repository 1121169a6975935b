"""Run this once both files are in place. It shows that the reader and the writer agree."""

from harness.endpoint import stream_bytes
from harness.testing import assert_safe_to_stop
from harness.wire import read_reply


def consumer(base_url: str) -> str | None:
    reply = read_reply(stream_bytes(base_url, "any", "Hello.", dialect="toy"))
    return reply.text if reply.ending == "complete" else None


assert_safe_to_stop(consumer, '{"amount": 125}', dialect="toy")  # type: ignore[arg-type]
