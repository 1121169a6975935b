"""What one capture shows: how it ended, its sizes, and the shape of its content."""

from dataclasses import dataclass, replace

from harness.document import OPENING_FENCE, Refusal, parse
from harness.verdict import Ending
from harness.wire.advice import NO_REPLY, advice
from harness.wire.caps import cap_in
from harness.wire.errors import Trouble, trouble, trouble_in_reply
from harness.wire.events import Reply
from harness.wire.reader import NotAReply
from harness.wire.recording import Chunk, Recording

GLIMPSE = 80  # characters of the head, and of the tail
SHAPES = {
    "empty": "No content arrived.",
    "prose": "The content is not a JSON document, so its shape proves nothing.",
    "whole": "The content closes tidily, and parses as JSON.",
    "bare_number": "The content is a bare number, which parses wherever it is cut.",
    "closed_but_invalid": "The content ends in a closing bracket, but does not parse.",
    "dangling_comma": "The JSON ends in a dangling comma: it stopped between two values.",
    "open_string": "The JSON stops inside a string.",
    "unclosed": "The JSON stops with no closing bracket or fence at its end.",
}
BROKEN = ("closed_but_invalid", "dangling_comma", "open_string", "unclosed")


@dataclass(frozen=True, slots=True)
class Findings:
    """The facts of one capture. Its content is its text, or else a tool call's arguments."""

    dialect: str | None
    status: int
    ending: Ending
    reason: str | None
    why: str
    is_reply: bool  # False for an HTML page and the like
    body_bytes: int
    content_bytes: int
    chunks: int
    seconds: float | None  # when the last chunk came; None for a raw body
    output_tokens: int | None
    max_tokens: int | None  # the cap in the recorded request
    tool_calls: int
    head: str  # of the content; of the body if there is none
    tail: str
    shape: str  # a key of SHAPES
    round_size: str | None  # which size is suspiciously round, in words
    advice: str
    outcome: str | None = None  # a key of DECISIONS; None for what is no reply


def examine(capture: Recording | bytes, *, dialect: str | None = None) -> Findings:
    """Explain a recording or a raw body. No content makes this raise."""
    recording = capture if isinstance(capture, Recording) else Recording((Chunk(0.0, capture),))
    if dialect is not None:
        recording = replace(recording, dialect=dialect)
    body, is_reply = recording.body, True
    try:
        reply = recording.reply()
    except NotAReply as error:
        reply, is_reply = Reply("", Ending.error, [], why=str(error)), False
    content = _content(reply, body) if 200 <= recording.status < 300 else reply.text
    shown = content or body.decode("utf-8", "replace")
    size, shape = len(content.encode("utf-8")), shape_of(content)
    sizes = {
        "the body is {:,} bytes": len(body),
        "the content is {:,} bytes": size,
        "the content is {:,} characters": len(content),
    }
    found = _trouble(recording, reply, shape)
    return Findings(
        dialect=reply.dialect,
        status=recording.status,
        ending=reply.ending,
        reason=reply.reason and reply.reason[:GLIMPSE],
        why=reply.why,
        is_reply=is_reply,
        body_bytes=len(body),
        content_bytes=size,
        chunks=len(recording.chunks),
        seconds=(recording.chunks[-1].at or None) if recording.chunks else None,
        output_tokens=reply.output_tokens,
        max_tokens=cap_in(recording.request),
        tool_calls=len(reply.tool_calls),
        head=shown[:GLIMPSE],
        tail=shown[-GLIMPSE:],
        shape=shape,
        round_size=_round_size(sizes, reply.output_tokens),
        advice=_advice(found, recording.status, reply, shape) if is_reply else NO_REPLY,
        outcome=found.outcome if is_reply else None,
    )


def shape_of(content: str) -> str:
    text = content.strip()
    if not text:
        return "empty"
    try:
        return "bare_number" if type(parse(text)) in (int, float) else "whole"
    except Refusal:
        pass
    if fence := OPENING_FENCE.match(text):
        text = text[fence.end() :].strip()
    if not text.startswith(("{", "[")):
        return "prose"
    between_quotes = text.replace("\\\\", "").replace('\\"', "").split('"')
    if len(between_quotes) % 2 == 0:
        return "open_string"
    if text.endswith(","):
        return "dangling_comma"
    return "closed_but_invalid" if text.endswith(("}", "]")) else "unclosed"


def _content(reply: Reply, body: bytes) -> str:
    if reply.tool_calls:  # The first call that does not parse says the most.
        arguments = [call.arguments for call in reply.tool_calls]
        return next((text for text in arguments if shape_of(text) != "whole"), arguments[-1])
    if reply.dialect is None and body.lstrip()[:1] in (b"{", b"["):
        return body.decode("utf-8", "replace")  # Perhaps the document itself was saved.
    return reply.text


def _round_size(sizes: dict[str, int], tokens: int | None) -> str | None:
    for words, size in sizes.items():
        # One short of a power of two is the largest size that a length field can hold.
        below_a_power = size > 250 and size & (size + 1) == 0
        if size and (size % 1024 == 0 or size % 1000 == 0 or size in (256, 512) or below_a_power):
            return words.format(size)
    if tokens and (tokens % 256 == 0 or tokens % 100 == 0 or tokens in (64, 128)):
        return f"the reply is {tokens:,} tokens"
    return None


def _trouble(recording: Recording, reply: Reply, shape: str) -> Trouble:
    """The outcome that the retry runner would reach, so far as it can be told without a gate."""
    if not 200 <= recording.status < 300:
        return trouble(recording.status, recording.headers, recording.body)
    if reply.ending is Ending.complete:
        return Trouble("invalid" if shape in BROKEN else "ok")
    return trouble_in_reply(reply)


def _advice(found: Trouble, status: int, reply: Reply, shape: str) -> str:
    if reply.ending is not Ending.complete and reply.dialect and shape in ("whole", "bare_number"):
        return f"It parses, but that does not prove it finished. {advice(found, status)}"
    return advice(found, status)
