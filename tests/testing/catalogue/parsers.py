"""Consumers with no SDK. A read can end anywhere, and can hold several events."""

import codecs
import json

from tests.testing.catalogue.clients import ask, http
from tests.testing.catalogue.entry import QUESTION, TEXT, sound, unsafe
from tests.testing.plain_server import ended, joined, split


def post(url):
    return http().stream("POST", url, json=ask() | {"stream": True})


def anthropic_text(events):
    deltas = [event.get("delta", {}) for event in events]
    if any(delta.get("stop_reason") == "end_turn" for delta in deltas):
        return "".join(delta.get("text", "") for delta in deltas)


@unsafe(split(TEXT, inside="2500"), wrong="Pay 1to Zoë.", needs="httpx2")
def parses_each_read_alone(url):
    """An event in two reads is lost."""
    text = ""
    with post(f"{url}/chat/completions") as response:
        for data in response.iter_raw():
            for line in data.splitlines():
                try:
                    choice = json.loads(line.removeprefix(b"data: "))["choices"][0]
                except (ValueError, LookupError, TypeError):
                    continue
                text += choice["delta"].get("content") or ""
                if choice["finish_reason"] == "stop":
                    return text


@unsafe(
    split(TEXT, inside="ë"),
    wrong="Pay 12500 to Zo\ufffd\ufffd.",
    dialect="anthropic",
    needs="httpx2",
)
def decodes_each_read_alone(url):
    """A character in two reads becomes two replacement characters."""
    with post(f"{url}/v1/messages") as response:
        body = "".join(data.decode(errors="replace") for data in response.iter_raw())
    lines = [line for line in body.split("\n") if line.startswith("data:")]
    return anthropic_text(json.loads(line[5:]) for line in lines)


@unsafe(split(TEXT, inside="ë"), wrong="Pay 12500 to Zo.", dialect="ollama", needs="httpx2")
def buffers_lines_but_not_bytes(url):
    """It keeps half a line for the next read, but drops half a character."""
    text = buffer = ""
    with post(f"{url}/api/chat") as response:
        for data in response.iter_raw():
            *lines, buffer = (buffer + data.decode(errors="ignore")).split("\n")
            for part in map(json.loads, lines):
                text += part["message"]["content"]
                if part.get("done_reason") == "stop":
                    return text


@unsafe(joined(TEXT, after="Pay 1"), wrong="Pay 1to Zoë.", needs="httpx2")
def takes_one_event_from_each_read(url):
    """It buffers half an event, but loses the second of two events in one read."""
    text, buffer = "", b""
    with post(f"{url}/chat/completions") as response:
        for data in response.iter_raw():
            *events, buffer = (buffer + data).split(b"\n\n")
            if events and events[0].startswith(b"data: {"):
                for choice in json.loads(events[0][6:])["choices"]:
                    text += choice["delta"].get("content") or ""
                    if choice["finish_reason"] == "stop":
                        return text


@unsafe(ended("Pay 1", "length"), wrong="Pay 1", needs="httpx2")
def trusts_the_done_line(url):
    """`[DONE]` follows a cap too."""
    text = ""
    with post(f"{url}/chat/completions") as response:
        for line in response.iter_lines():
            if line == "data: [DONE]":
                return text
            if line.startswith("data: "):
                for choice in json.loads(line[6:])["choices"]:
                    text += choice["delta"].get("content") or ""


@sound(needs="httpx2")
def buffers_bytes_until_a_blank_line(url):
    """Only whole events are decoded, and all of them are."""
    text, buffer = "", b""
    with post(f"{url}/chat/completions") as response:
        for data in response.iter_raw():
            *events, buffer = (buffer + data).split(b"\n\n")
            for event in events:
                if event.startswith(b"data: {"):
                    for choice in json.loads(event[6:])["choices"]:
                        text += choice["delta"].get("content") or ""
                        if choice["finish_reason"] == "stop":
                            return text


@sound(dialect="anthropic", needs="httpx2")
def decodes_incrementally(url):
    """The decoder keeps half a character for the next read."""
    with post(f"{url}/v1/messages") as response:
        body = "".join(codecs.iterdecode(response.iter_raw(), "utf-8"))
    lines = [line for line in body.split("\n") if line.startswith("data:")]
    return anthropic_text(json.loads(line[5:]) for line in lines)


@sound(dialect="gemini", needs="httpx2")
def lets_the_client_split_lines(url):
    """`iter_lines` copes with a CRLF in two reads."""
    address = f"{url}/v1beta/models/any:streamGenerateContent?alt=sse"
    request = {"contents": [{"role": "user", "parts": [{"text": QUESTION}]}]}
    with http().stream("POST", address, json=request) as response:
        lines = [line for line in response.iter_lines() if line.startswith("data:")]
    candidates = [json.loads(line[5:])["candidates"][0] for line in lines]
    if candidates[-1].get("finishReason") == "STOP":
        parts = [part for each in candidates for part in each.get("content", {}).get("parts", [])]
        return "".join(part.get("text", "") for part in parts)
