"""The real `openai` client, fed in process. Recorded and live differ only in the transport."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.endpoint.practice.messages import http_library
from harness.endpoint.practice.writer import data
from harness.endpoint.practice.writers import openai_chat
from harness.verdict import Ending
from harness.wire import Recording, Text, ToolCall, read_events, read_reply
from harness.wire.draft import Thought
from harness.wire.reader import VerbatimReader

if TYPE_CHECKING:
    from openai import OpenAI

RECORDINGS = Path(__file__).with_name("recordings")
LIBRARIES = ("ipywidgets", "openai")  # The notebooks use these, and the light install lacks them.
FINISH_REASONS = {  # Any other ending is sent under its own name, such as "length".
    Ending.complete: "stop",
    Ending.filtered: "content_filter",
    Ending.cut: None,
    Ending.error: None,
}


def load_recording(name: str | Path) -> Recording:
    """One of the workshop's recordings by its name, or any capture by its path."""
    bundled = {path.stem: path for path in sorted(RECORDINGS.glob("*.jsonl"))}
    path = bundled.get(str(name), Path(name))
    if not path.is_file():
        raise ValueError(f"{str(name)!r} is neither a file nor one of {', '.join(bundled)}")
    return Recording.load(path)


def recorded_client(recording: Recording | str | Path) -> "OpenAI":
    """A client that answers every request with this recording, in its recorded chunks.

    A recording in another dialect keeps its pieces of text, its tool calls and its ending. An HTTP
    error, an error event and a broken connection raise, as they would in a live call. A thought
    that the server sent as text is left out, as it is from the recording's reply.
    """
    played = recording if isinstance(recording, Recording) else load_recording(recording)
    reply, chunks = played.reply(), [chunk.data for chunk in played.chunks]
    is_chat = reply.dialect == "openai-chat" and played.body.lstrip().startswith((b"data:", b":"))
    if 200 <= played.status < 300 and (not is_chat or _has_a_thought(played)):
        pieces = pieces_of(played)
        if "".join(pieces) != reply.text:  # The provider withdrew some of them.
            pieces = [reply.text]
        reason = FINISH_REASONS.get(reply.ending, reply.ending)
        reason = "tool_calls" if reason == "stop" and reply.tool_calls else reason
        chunks = list(_events(pieces, reason, None, reply.tool_calls))
        if reply.ending == Ending.error:
            chunks.append(data(openai_chat.error(500, reply.why)))
    broken = played.stopped if reply.ending == Ending.cut else None
    return _client(lambda prompt: chunks, played.status, broken)


def scripted_client(
    pieces: Iterable[str] | None, finish_reason: str | None, *, quirk: str | None = None
) -> "OpenAI":
    """A client whose reply is made up: these pieces, or the prompt itself for None.

    It takes the next piece only when the caller reads on.
    Each quirk is something that real servers do: "no choices", "text with reason",
    "chunk after reason" or "error".
    """
    if quirk not in (None, "no choices", "text with reason", "chunk after reason", "error"):
        raise ValueError(f"{quirk!r} is not a quirk: see help(scripted_client)")
    return _client(
        lambda prompt: _events([prompt] if pieces is None else pieces, finish_reason, quirk)
    )


def scripting(pieces: list[str], reason: str | None, quirk: str = "") -> str:
    """The call of `scripted_client`, as a case writes it."""
    return f"scripted_client({pieces}, {reason!r}{f', quirk={quirk!r}' if quirk else ''})"


def pieces_of(recording: Recording) -> list[str]:
    """A recording's text, in the pieces in which it arrived."""
    events = read_events(recording.body, recording.dialect)
    return [event.text for event in events if isinstance(event, Text)]


def _has_a_thought(recording: Recording) -> bool:
    events = VerbatimReader(recording.dialect).feed(recording.body)
    sent = "".join(event.text for event in events if isinstance(event, Text))
    return Thought().read(sent)[0].began


def _events(
    pieces: Iterable[str], reason: str | None, quirk: str | None, calls: Iterable[ToolCall] = ()
) -> Iterator[bytes]:
    last: dict[str, str] = {}
    if quirk == "text with reason" and reason is not None:
        *pieces, last["content"] = list(pieces) or [""]
    no_choices = data(openai_chat.CHUNK | {"choices": []})
    if quirk == "no choices":
        yield no_choices
    for piece in pieces:
        yield openai_chat.chunk({"role": "assistant", "content": piece})
    for index, call in enumerate(calls):
        yield openai_chat.chunk({"tool_calls": [{"index": index} | _as_sent(call)]})
    if reason is not None:
        yield openai_chat.chunk(last, reason)
    if quirk in ("no choices", "chunk after reason"):
        yield no_choices if quirk == "no choices" else openai_chat.chunk({})
    if quirk == "error":
        yield data(openai_chat.error(500, "the server failed"))
    if reason is not None:
        yield openai_chat.DONE


def _as_sent(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def _prompt(messages: Any) -> str:
    """The text of the user's last message. It is empty if the request has none."""
    for message in reversed(messages if isinstance(messages, list) else []):
        if isinstance(message, dict) and message.get("role", "user") == "user":
            content = message.get("content") or ""
            if isinstance(content, list):
                return "".join(str(p.get("text", "")) for p in content if isinstance(p, dict))
            return str(content)
    return ""


def _client(
    body_for: Callable[[str], Iterable[bytes]], status: int = 200, broken: str | None = None
) -> "OpenAI":
    """`broken` says why the connection breaks after the body, if it does."""
    try:
        import openai  # Slow to import, and only notebook 5 needs it.
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(how_to_get("openai"), name="openai") from error

    http = http_library(openai)

    def read(prompt: str) -> Iterator[bytes]:
        yield from body_for(prompt)
        if broken:
            raise http.ReadError(broken)

    def answer(request: Any) -> Any:
        if request.method != "POST" or not request.url.path.endswith("/chat/completions"):
            message = "this practice client answers only client.chat.completions"
            return http.Response(404, json=openai_chat.error(404, message))
        asked: dict[str, Any] = json.loads(request.content)
        body = read(_prompt(asked.get("messages")))
        if not 200 <= status < 300:
            return http.Response(status, content=body)
        if asked.get("stream"):
            return http.Response(200, headers={"content-type": "text/event-stream"}, content=body)
        reply = read_reply(b"".join(body), "openai-chat")
        if reply.ending == Ending.error:
            return http.Response(500, json=openai_chat.error(500, "the server failed"))
        if reply.ending == Ending.cut:  # Without a stream, half a reply never reaches the caller.
            raise http.RemoteProtocolError("the connection closed before the reply ended")
        said: dict[str, Any] = {"role": "assistant", "content": reply.text}
        if reply.tool_calls:
            said["tool_calls"] = list(map(_as_sent, reply.tool_calls))
        choices = [{"index": 0, "message": said, "finish_reason": reply.reason}]
        whole = openai_chat.HEAD | {"object": "chat.completion", "choices": choices}
        return http.Response(200, json=whole)

    in_process = http.Client(transport=http.MockTransport(answer), trust_env=False)
    return openai.OpenAI(
        base_url="http://recorded.invalid", api_key="none", max_retries=0, http_client=in_process
    )


def live_pieces(client: Any, prompt: str) -> Iterator[str]:
    """A right answer, for the tasks that use an adapter."""
    messages, reason = [{"role": "user", "content": prompt}], None
    for chunk in client.chat.completions.create(model="recorded", messages=messages, stream=True):
        for choice in chunk.choices:
            if choice.delta.content:
                yield choice.delta.content
            reason = choice.finish_reason or reason
    if reason != "stop":
        raise RuntimeError(reason)


def how_to_get(library: str) -> str:
    """By the library's own name, since ours is not on PyPI."""
    return (
        f"This cell needs the library {library}. Run `%pip install {library}` in a new cell. "
        "Then run this cell again."
    )
