"""A writer for the made-up API. Copy it to harness/endpoint/practice/writers/toy.py.

A reply's `end` is complete, length, error, failed or cut. After a cut, write only the pieces.
"""

from collections.abc import Iterator

from harness.endpoint.practice.writer import OVERLOADED, Outgoing, Writer, data
from harness.wire.fields import Json

REASONS = {"complete": "done", "length": "cap"}


def stream(reply: Outgoing) -> Iterator[bytes]:
    yield from (data({"toy": piece}) for piece in reply.pieces)
    if reply.end in REASONS:
        yield data(plain(reply) | {"toy": ""})
    elif reply.end != "cut":
        yield data(error(500, OVERLOADED))


def plain(reply: Outgoing) -> Json:
    calls = [{"name": name, "args": args} for name, args in reply.whole_calls]
    return {"toy": "".join(reply.pieces), "calls": calls, "why": REASONS[reply.end]}


def error(status: int, message: str) -> Json:
    return {"error": {"message": message}}


WRITER = Writer(stream, plain, error)
