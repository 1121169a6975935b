"""From a response body to its events, and to its ending.

The first of these that holds is the ending:

    error     an error event, an unreadable event, a limit, or an HTTP status that is not 2xx
    cut       the body stops inside an event, or before the provider said that it was over
    ...       the reason says finished or nothing, but a rule in completeness.py finds otherwise
    unknown   the terminal event came with no reason
    ...       what the dialect's table makes of the reason

A bad stream gets an ending. Only a body that is no reply at all raises.
"""

import re
from collections.abc import Iterable, Iterator

from harness.verdict import Ending
from harness.wire.completeness import REFUSED, doubts, unread_choice
from harness.wire.dialect import Dialect
from harness.wire.dialects import DIALECTS, detect, dialect_named
from harness.wire.draft import Draft, whole_characters
from harness.wire.events import Event, Reply
from harness.wire.fields import BadStream, Json, excerpt, json_text, provider_error
from harness.wire.framing import DONE, HARMLESS_FIELD, KEEP_ALIVES, Framer

MAX_BODY_BYTES = 128 * 1024 * 1024
STEP = 64 * 1024  # A large chunk is read in steps, so that its lines are never all in memory.
BYTES = (bytes, bytearray, memoryview)
WHY = {
    Ending.complete: "The provider says that the reply is finished: {}.",
    Ending.length: "A limit on its length stopped the reply: {}.",
    Ending.filtered: "A content filter stopped the reply: {}.",
    Ending.refused: REFUSED,
    Ending.paused: "The reply is not over, and must be continued: {}.",
    Ending.unknown: "The reason {} is not known to mean finished.",
}


class NotAReply(ValueError):
    """The body is neither an event stream nor JSON."""


def read_reply(
    body: bytes | Iterable[bytes], dialect: str | None = None, *, max_tokens: int | None = None
) -> Reply:
    """Read a whole body, streamed or plain. With no dialect, the first event tells.

    `max_tokens` is the request's cap. With it, a cap is seen even if the server does not say so.
    """
    chunks = _chunks(body)
    for event in _pull(chunks, ProvisionalReader(dialect, max_tokens=max_tokens or cap_of(body))):
        last = event
    assert isinstance(last, Reply)
    return last


def read_events(
    body: bytes | Iterable[bytes], dialect: str | None = None, *, max_tokens: int | None = None
) -> Iterator[Event]:
    """Yield Text and CallPiece as the bytes arrive, and the Reply last.

    If iterating over `body` raises, so does this, and no Reply comes.
    """
    return _pull(_chunks(body), ReplyReader(dialect, max_tokens=max_tokens or cap_of(body)))


def cap_of(body: object) -> int | None:
    """The cap of the request, if the body knows it, as one from `stream_bytes` does."""
    return cap if type(cap := getattr(body, "max_tokens", None)) is int else None


def _chunks(body: bytes | Iterable[bytes]) -> Iterable[bytes]:
    if isinstance(body, str) or not isinstance(body, Iterable):
        raise TypeError(f"body must be bytes or an iterable of bytes, not {type(body).__name__}")
    return [bytes(body)] if isinstance(body, BYTES) else body


def _pull(chunks: Iterable[bytes], reader: "ReplyReader") -> Iterator[Event]:
    for chunk in chunks:
        yield from reader.feed(chunk)
        if reader.failed:  # The ending is already `error`, and the server might never stop.
            break
    yield from reader.close()


class ReplyReader:
    """The push form, for async code: `feed` each chunk, then `close`. Both return events."""

    _binding = True  # The events add up to the Reply, whenever that is complete.
    _verbatim = False

    def __init__(
        self, dialect: str | None = None, *, status: int = 200, max_tokens: int | None = None
    ) -> None:
        if dialect is not None:
            dialect_named(dialect)
        if not isinstance(max_tokens, int | None):
            raise TypeError(f"max_tokens must be a whole number, not {type(max_tokens).__name__}")
        self._name = dialect
        self._dialect: Dialect | None = None  # set by the first event
        self._status = status
        self._framer = Framer()
        self._draft = Draft(max_tokens, binding=self._binding, verbatim=self._verbatim)
        self._size = 0
        self._error = ""
        self._sent_error: Json | None = None
        self._foreign: bytes | None = None  # a line that came before any line of a stream
        self._closed = False

    @property
    def failed(self) -> bool:
        """True once the ending is sure to be `error`. Later bytes are dropped."""
        return bool(self._error)

    def feed(self, data: bytes) -> list[Event]:
        if not isinstance(data, BYTES):
            raise TypeError(f"a chunk must be bytes, not {type(data).__name__}")
        if self._closed:
            raise RuntimeError("feed after close: take a new reader for each body")
        size, room = len(data), MAX_BODY_BYTES - self._size
        self._size += size
        if 0 < size <= STEP <= room:  # the usual chunk
            self._read(self._framer.feed(bytes(data)))
        else:
            for start in range(0, min(size, room), STEP):
                self._read(self._framer.feed(bytes(data[start : min(start + STEP, room)])))
        if self._size > MAX_BODY_BYTES and not self._error:
            self._error = f"The body is larger than the limit of {MAX_BODY_BYTES:,} bytes."
        return self._draft.take_events()

    def close(self, *, stopped: str | None = None) -> list[Event]:
        """Return the last events, ending with the Reply. `stopped` says why the transport broke."""
        if self._closed:
            raise RuntimeError("close after close: take a new reader for each body")
        self._closed = True
        self._read(self._framer.close())
        if self._foreign and not self._framer.began and not self._error:
            self._error = self._not_a_reply(self._foreign)
        draft = self._draft
        if self._dialect:
            self._dialect.finish(draft)
        ending, why = self._judge(stopped)
        if ending is Ending.complete:
            draft.finish_content()
        text, reason = str(draft.text), draft.reason and whole_characters(draft.reason)
        calls, tokens = draft.tool_calls(), draft.output_tokens
        reply = Reply(text, ending, calls, reason, why, self._name, tokens, self._sent_error)
        return [*draft.events, reply]

    def _read(self, frames: Iterator[object]) -> None:
        if self._error:
            return
        try:
            for frame in frames:
                if type(frame) is dict:
                    self._read_event(frame)
                else:
                    self._read_other(frame)
        except BadStream as fault:
            self._error, self._sent_error = str(fault), fault.error
        except RecursionError:
            self._error = "An event is unreadable: it is nested too deeply."

    def _read_event(self, event: Json) -> None:
        kind = event.get("type")
        # A healthy Responses body has `"error": null`.
        if event.get("error") not in (None, False) or "error" in (kind, event.get("object")):
            self._name = self._name or detect(event)
            raise provider_error(event)
        if event and kind not in KEEP_ALIVES:
            (self._dialect or self._choose(event)).read(event, self._draft)

    def _choose(self, event: Json) -> Dialect:
        seen = detect(event)
        self._name = self._name or seen
        if self._name is None:
            raise BadStream(f"The first event is in no known dialect: {excerpt(json_text(event))}.")
        if seen and not DIALECTS[self._name].recognises(event):
            raise BadStream(f"The body is in the {seen} dialect, not {self._name}.")
        self._dialect = DIALECTS[self._name]
        return self._dialect

    def _read_other(self, frame: object) -> None:
        if frame is DONE:
            if self._dialect is None or self._dialect.terminal is None:
                self._draft.closed = True
        elif isinstance(frame, bytes):
            self._read_stray(frame)
        elif isinstance(frame, list) and frame and all(type(item) is dict for item in frame):
            for event in frame:  # Without `alt=sse`, Gemini sends its events as one array.
                self._read_event(event)
        else:
            raise BadStream(f"An event is unreadable: {excerpt(repr(frame))} is not an object.")

    def _read_stray(self, line: bytes) -> None:
        if self._draft.closed:
            return  # The reply is over. A shell's prompt or `curl -w` often follows it.
        if self._framer.began:
            raise BadStream(f"The stream was interrupted by {_describe(line)}")
        self._foreign = self._foreign or line
        if not HARMLESS_FIELD.match(line):  # A stream may open with a field that we don't know.
            raise BadStream(self._not_a_reply(self._foreign))

    def _not_a_reply(self, line: bytes) -> str:
        message = f"The body is not a model's reply. It is {_describe(line)}"
        if self._bad_status() is None:
            self._closed = True
            raise NotAReply(message)
        return message

    def _bad_status(self) -> int | None:
        status = self._framer.status or self._status
        return None if 200 <= status < 300 else status

    def _judge(self, stopped: str | None) -> tuple[Ending, str]:
        draft, status = self._draft, self._bad_status()
        if status is not None and (status >= 300 or self._error or self._dialect):
            return Ending.error, f"The server answered HTTP {status}. {self._error}".strip()
        if self._error:
            return Ending.error, self._error
        if cause := self._cut(stopped):
            early = f" The capture ended early: {stopped[:400].rstrip('.')}." if stopped else ""
            return Ending.cut, f"{cause}{early} {unread_choice(draft)}".rstrip()
        may_be_finished = draft.ending in (None, Ending.complete, Ending.unknown)
        if may_be_finished and (doubt := next(doubts(draft), None)):
            return doubt
        if draft.ending is None:
            return Ending.unknown, "The terminal event came, but no reason did."
        return draft.ending, draft.why or WHY[draft.ending].format(excerpt(draft.reason or ""))

    def _cut(self, stopped: str | None) -> str | None:
        draft = self._draft
        said = f", after the reason {excerpt(draft.reason)}" if draft.reason else ""
        if self._framer.torn:
            return f"The body stops inside an event{said}."
        if draft.closed:
            return None
        if self._dialect is None:
            return "The body stops before its first event." if self._size else "The body is empty."
        if self._dialect.terminal:
            return f"The body stops with no terminal event{said}."
        if draft.ending is None:
            return "The body stops with no finish reason."
        if stopped and draft.ending is Ending.complete:
            return f"The body did not end cleanly{said}, and more may have been due."
        return None


class ProvisionalReader(ReplyReader):
    """For callers that commit only the Reply. No event waits, and a later one may undo it."""

    _binding = False


class VerbatimReader(ProvisionalReader):
    """For counting what a body sends. A thought at the start of the text is a part of that."""

    _verbatim = True


def _describe(line: bytes) -> str:
    text = line[:1024].decode("utf-8", "replace")
    if "\0" in text or "\ufffd" in text[:-1] or text == "\ufffd":
        return (
            "data that is not UTF-8 text. It may be compressed, or saved as UTF-16, as Windows "
            "PowerShell's > does: save it again with `curl --compressed -o FILE`."
        )
    if re.match(r"\s*<[!?a-zA-Z]", text):
        return f"an HTML page, as a proxy or a wrong URL sends: {excerpt(line)}."
    return f"text that is neither an event nor JSON: {excerpt(line)}."
