"""Small bodies for tests, and the ones on disk."""

import copy
import io
import json
import pickle
from pathlib import Path

from harness.wire import ReplyReader
from harness.wire.dialect import Dialect
from harness.wire.dialects import dialect_named
from harness.wire.fields import BadStream

STREAMS = Path(__file__).parent / "streams"
DONE = b"data: [DONE]\n\n"


def sse(*events):
    return b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in events)


def chat(content=None, reason=None, **delta):
    return {
        "choices": [{"index": 0, "delta": {"content": content, **delta}, "finish_reason": reason}]
    }


def gemini(text, reason=None):
    return {"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": reason}]}


def ended_by(dialect, reason):
    """A stream that says "hi", and ends for this reason."""
    if dialect == "ollama":
        last = json.dumps({"done": True, "done_reason": reason}).encode()
        return b'{"message": {"content": "hi"}, "done": false}\n%b\n' % last
    incomplete = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    events = {
        "openai-chat": [chat("hi"), chat(None, reason)],
        "gemini": [gemini("hi", reason)],
        "anthropic": [
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "hi"}},
            {"type": "message_delta", "delta": {"stop_reason": reason}},
            {"type": "message_stop"},
        ],
        "openai-responses": [
            {"type": "response.output_text.delta", "delta": "hi"},
            {"type": "response.completed", "response": {"status": reason}}
            if reason == "completed"
            else {"type": "response.incomplete", "response": incomplete},
        ],
    }
    return sse(*events[dialect]) + (DONE if dialect == "openai-chat" else b"")


def bytewise(body):
    return (body[index : index + 1] for index in range(len(body)))


def every_prefix(body, dialect=None):
    """To read each prefix afresh is quadratic, so this closes a copy of one reader at each byte.

    Within a line, only the reader's framer changes. Cuts at which that ends in the same way give
    the same reply, so the whole reader is copied only for the first of them.
    """
    reader, last = ReplyReader(dialect), None
    for cut, byte in enumerate(bytewise(body)):
        if (now := how_it_ends(reader._framer)) != last:
            copied = io.BytesIO()
            pickler = pickle.Pickler(copied)
            pickler.dispatch_table = {Dialect: lambda _: (dialect_named, (reader._name,))}
            pickler.dump(reader)
            yield cut, pickle.loads(copied.getvalue()).close()[-1]
        last = None if cut == 0 or byte in b"\r\n" else now
        reader.feed(byte)


def how_it_ends(framer):
    framer = copy.copy(framer)
    framer._parts = list(framer._parts)
    try:
        return list(framer.close()), framer.torn, framer.began, framer.status
    except BadStream as error:
        return str(error)
