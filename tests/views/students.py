"""Gates and schedules as students write them."""

import json
from types import SimpleNamespace

import jiter

from harness import Verdict
from harness.wire import Chunk, Recording
from tests.jobs.streams import end, event

KEYS = ["to", "amount"]
MIXED = [
    ("A", '{"to": "alice", '),
    ("B", '"amount": 99}'),
    ("A", None),
]
RETRIED = [(name, piece) for name in "AB" for piece in ('{"to": "al", ', '"amount": 1}', None)]
QUESTION = SimpleNamespace(
    text="What does `json.loads` do with a cut object?",
    choices=[
        SimpleNamespace(text="Returns half a `dict`", right=False, why="Lenient parsers do."),
        SimpleNamespace(text="Raises", right=True, why="No proper prefix is JSON."),
        SimpleNamespace(text="Returns `None`", right=False, why="Many wrappers do."),
    ],
)


class Plain:
    """Returns plain pairs, and has no guard."""

    def __init__(self, required):
        self.required, self.buffer = required, ""

    def feed(self, piece):
        self.buffer += piece

    def parse(self):
        return json.loads(self.buffer)

    def finish(self):
        try:
            doc = self.parse()
        except ValueError:
            return ("partial", len(self.buffer))
        whole = all(key in doc for key in self.required)
        return ("ok", doc) if whole else ("partial", len(self.buffer))

    def abort(self):
        self.buffer = ""
        return ("aborted", 0)


class Lenient(Plain):
    def parse(self):
        return jiter.from_json(self.buffer.encode(), partial_mode=True)


def gate_with(**methods):
    return type("Mine", (Plain,), methods)


def echo(self):
    return Verdict("ok", self.buffer, why=self.buffer)


def recording(*reads, finish="stop"):
    """Each read is a list of the pieces that it carries."""
    data = [b"".join(event({"content": piece}) for piece in read) for read in reads]
    if finish:
        data.append(end(finish))
    return Recording(tuple(Chunk(0.0, read) for read in data), dialect="openai-chat")
