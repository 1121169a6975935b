"""Small consumers with no SDK, so that a sweep of one takes a fraction of a second."""

import json
import re

import pytest

from harness.testing import assert_safe_to_stop
from harness.wire import read_reply
from tests.endpoint.raw import content, post


def reply_from(base_url, dialect="openai-chat", **options):
    return read_reply(post(base_url, dialect, **options).body, dialect)


def safe(base_url, dialect="openai-chat", **options):
    reply = reply_from(base_url, dialect, **options)
    for call in reply.tool_calls:
        json.loads(call.arguments)
    return content(reply) if reply.ending == "complete" else None


def trusts_json(base_url, dialect="openai-chat", **options):
    return json.loads(content(reply_from(base_url, dialect, **options)))


def misses(ending, base_url, dialect="openai-chat"):
    """Careful about every ending but one."""
    reply = reply_from(base_url, dialect)
    return (content(reply) or None) if reply.ending in ("complete", ending) else None


def report(*args, **options):
    with pytest.raises(AssertionError) as failure:
        assert_safe_to_stop(*args, **options)
    return str(failure.value)


def stop_in(text):
    return re.search(r'only="(.*)"\)$', text)[1]


def ask(base_url, *messages, **fields):
    body = json.dumps({"stream": True, "messages": messages, **fields}).encode()
    return reply_from(base_url, body=body)


def chat(client, **options):
    """The text and the finish reason, through a real openai client."""
    text, reason = "", None
    for chunk in client.chat.completions.create(model="m", messages=[], stream=True, **options):
        text += chunk.choices[0].delta.content or ""
        reason = chunk.choices[0].finish_reason or reason
    return text, reason
