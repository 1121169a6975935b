"""What one capture shows: how it ended, its sizes, and the shape of its content."""

from dataclasses import dataclass, replace

from harness.document import OPENING_FENCE, Refusal, parse
from harness.verdict import Ending
from harness.wire.dialects import DIALECTS
from harness.wire.events import Reply
from harness.wire.fields import count
from harness.wire.reader import NotAReply
from harness.wire.recording import Chunk, Recording

GLIMPSE = 80  # characters of the head, and of the tail
CAP_FIELDS = [path.rpartition(".") for api in DIALECTS.values() for path in api.cap_field.values()]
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
ADVICE = {
    Ending.complete: "Pass it through your gate and your rules, then commit it once.",
    Ending.length: "Do not commit it. A retry meets the same cap: ask for less, or raise the cap.",
    Ending.filtered: "Do not commit it. A retry meets the same filter: change the request.",
    Ending.refused: "Do not commit it or retry it. Show the refusal, or change the request.",
    Ending.paused: "Do not commit it yet. Ask the provider to continue the reply.",
    Ending.error: "Do not commit it. If the cause is temporary, retry from scratch; else mend it.",
    Ending.cut: "Do not commit it. Retry from scratch with a new gate; if it stops again, "
    "inspect both captures together.",
    Ending.unknown: "Do not take it as finished. Ask for a terminator line, and gate on that.",
}
NO_REPLY_ADVICE = "Check the URL and any proxy, and capture it again with `half-sentence record`."
STATUS_ADVICE = {
    401: "Check the key: a retry will not help.",
    403: "Check the key and what it may use: a retry will not help.",
    404: "Check the base URL, the model's name and the dialect.",
    429: "Wait as long as Retry-After says, then retry from scratch.",
}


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
        max_tokens=_cap_in(recording.request),
        tool_calls=len(reply.tool_calls),
        head=shown[:GLIMPSE],
        tail=shown[-GLIMPSE:],
        shape=shape,
        round_size=_round_size(sizes, reply.output_tokens),
        advice=_advice(reply, recording.status, shape) if is_reply else NO_REPLY_ADVICE,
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


def _cap_in(request: object, depth: int = 3) -> int | None:
    if not isinstance(request, dict) or not depth:
        return None
    here = (count(request, name) for _, _, name in CAP_FIELDS)
    nested = ("body", *(parent for parent, _, _ in CAP_FIELDS if parent))
    below = (_cap_in(request.get(name), depth - 1) for name in nested)
    return next((cap for cap in (*here, *below) if cap and cap > 0), None)


def _advice(reply: Reply, status: int, shape: str) -> str:
    if status in STATUS_ADVICE:
        return STATUS_ADVICE[status]
    if reply.ending is Ending.complete and shape in BROKEN:
        return (
            "Do not commit it or run its tools: the provider says finished, but the JSON is "
            "broken. Retry from scratch, or ask for less."
        )
    if reply.ending is not Ending.complete and reply.dialect and shape in ("whole", "bare_number"):
        return f"It parses, but that does not prove it finished. {ADVICE[reply.ending]}"
    return ADVICE[reply.ending]
