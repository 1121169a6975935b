"""Small bodies for tests, and the ones on disk."""

import json
from pathlib import Path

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
