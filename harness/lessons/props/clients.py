"""The real `openai` client, fed in process. Recorded and live differ only in the transport."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.endpoint.practice.writer import data
from harness.endpoint.practice.writers import openai_chat
from harness.verdict import Ending
from harness.wire import Recording, Text, read_events

if TYPE_CHECKING:
    from openai import OpenAI

RECORDINGS = Path(__file__).with_name("recordings")
FINISH_REASONS = {Ending.complete: "stop", Ending.cut: None, Ending.filtered: "content_filter"}


def load_recording(name: str | Path) -> Recording:
    """One of the workshop's recordings by its name, or any capture by its path."""
    bundled = {path.stem: path for path in sorted(RECORDINGS.glob("*.jsonl"))}
    path = bundled.get(str(name), Path(name))
    if not path.is_file():
        raise ValueError(f"{str(name)!r} is neither a file nor one of {', '.join(bundled)}")
    return Recording.load(path)


def recorded_client(recording: Recording | str | Path) -> "OpenAI":
    """A client that answers every request with this recording, in its recorded chunks.

    A recording in another dialect keeps its pieces of text and its ending.
    """
    played = recording if isinstance(recording, Recording) else load_recording(recording)
    reply = played.reply()
    if reply.dialect == "openai-chat" and played.body.lstrip().startswith((b"data:", b":")):
        return _client(lambda prompt: [chunk.data for chunk in played.chunks])
    return scripted_client(pieces_of(played), FINISH_REASONS.get(reply.ending, reply.ending))


def scripted_client(
    pieces: Sequence[str] | None, finish_reason: str | None, *, quirk: str | None = None
) -> "OpenAI":
    """A client whose reply is made up: these pieces, or the prompt itself for None.

    Each quirk is something that real servers do: "no choices", "text with reason",
    "chunk after reason" or "error".
    """
    if quirk not in (None, "no choices", "text with reason", "chunk after reason", "error"):
        raise ValueError(f"{quirk!r} is not a quirk: see help(scripted_client)")
    return _client(
        lambda prompt: _events([prompt] if pieces is None else pieces, finish_reason, quirk)
    )


def pieces_of(recording: Recording) -> list[str]:
    """A recording's text, in the pieces in which it arrived."""
    events = read_events(recording.body, recording.dialect)
    return [event.text for event in events if isinstance(event, Text)]


def _events(pieces: Sequence[str], reason: str | None, quirk: str | None) -> Iterator[bytes]:
    held = 1 if quirk == "text with reason" else 0
    no_choices = data(openai_chat.CHUNK | {"choices": []})
    if quirk == "no choices":
        yield no_choices
    for piece in pieces[: len(pieces) - held]:
        yield openai_chat.chunk({"role": "assistant", "content": piece})
    if reason is not None:
        yield openai_chat.chunk({"content": pieces[-1]} if held else {}, reason)
    if quirk in ("no choices", "chunk after reason"):
        yield no_choices if quirk == "no choices" else openai_chat.chunk({})
    if quirk == "error":
        yield data(openai_chat.error(500, "the server failed"))
    if reason is not None:
        yield openai_chat.DONE


def _client(body_for: Callable[[str], Iterable[bytes]]) -> "OpenAI":
    import httpx2
    from openai import OpenAI  # Slow to import, and only notebook 5 needs it.

    def answer(request: httpx2.Request) -> httpx2.Response:
        asked: dict[str, Any] = json.loads(request.content)
        if not (asked.get("stream") and request.url.path.endswith("/chat/completions")):
            message = "this client answers only chat.completions with stream=True"
            return httpx2.Response(400, json={"error": {"message": message}})
        prompt = asked["messages"][-1]["content"]
        if isinstance(prompt, list):
            prompt = "".join(part.get("text", "") for part in prompt)
        body = iter(body_for(prompt))
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=body)

    http = httpx2.Client(transport=httpx2.MockTransport(answer), trust_env=False)
    return OpenAI(
        base_url="http://recorded.invalid", api_key="none", max_retries=0, http_client=http
    )
