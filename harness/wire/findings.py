"""What one capture shows, or two together: how each ended, its sizes, and what to do next."""

import math
from dataclasses import dataclass, replace

from harness.document import OPENING_FENCE, Refusal, parse
from harness.verdict import Ending
from harness.wire.decisions import DECISIONS, Trouble, trouble, trouble_in_reply
from harness.wire.dialects import cap_in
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
ACTIONS = {
    "commit": "Pass it through your gate and your rules, then commit it once.",
    "retry": "Do not commit it. Retry from scratch, with a new gate.",
    "shrink": "Do not commit it. The same request would end the same way, so ask for less.",
    "stop": "Do not commit it, and do not send the same request again.",
}
HINTS = {
    "cut": "If it stops again, inspect both captures together.",
    "length": "Or raise the cap.",
    "prompt_too_long": "It is the prompt that must be shorter.",
    "no_quota": "The quota or the credit is used up: check the account.",
    "filtered": "It would meet the same filter: change it.",
    "refused": "Show the refusal, or change the request.",
    "paused": "Ask the provider to continue the reply, or answer what it waits for.",
    "unknown": "If it lacks a known finish reason, ask for a terminator line to gate on.",
    "invalid": "The provider says finished, but the JSON is broken, so run no tool. "
    "Mend the prompt or the schema, or look for a cap that the server does not report.",
    "rejected": "Mend what the error names.",
    "http_other": "Mend what the error names.",
}
STATUS_HINTS = {
    401: "Check the key.",
    403: "Check the key, and what it may use.",
    404: "Check the base URL, the model's name and the dialect.",
}
NO_REPLY = "Check the URL and any proxy, and capture it again with the `record` command."
CLOSE = 0.02  # Sizes or times within 2% count as the same.
LIMITS = {
    "cap": "a token cap",
    "ceiling": "a hard ceiling",
    "timeout": "a time limit",
    "neither": "neither a cap nor a hard ceiling",
    "unclear": "cannot tell yet",
}
LIMIT_ADVICE = {
    "cap": "Raise the cap, or ask for less.",
    "ceiling": "Neither a retry nor a higher cap will help. Split the task into smaller units.",
    "timeout": "Raise the timeout of the client or the proxy, or split the task.",
    "neither": "Treat each run by its own ending.",
    "unclear": "Record the long request again with a higher --max-tokens, and inspect both.",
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
    size, shape = len(content.encode("utf-8")), _shape_of(content)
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


def _shape_of(content: str) -> str:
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
        return next((text for text in arguments if _shape_of(text) != "whole"), arguments[-1])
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
    """The action comes from DECISIONS, so it is the one that the retry runner would take."""
    action = DECISIONS[found.outcome].action
    hint = HINTS.get(found.outcome, "")
    if found.outcome == "http_other":
        hint = STATUS_HINTS.get(status, hint)
    elif action == "retry" and found.retry_after:
        hint = f"First wait {found.retry_after:,g} s, as the server asks."
    elif found.outcome == "http_429":
        hint = "First wait, for as long as any Retry-After header says."
    advice = f"{ACTIONS[action]} {hint}".strip()
    if reply.ending is not Ending.complete and reply.dialect and shape in ("whole", "bare_number"):
        return f"It parses, but that does not prove it finished. {advice}"
    return advice


@dataclass(frozen=True, slots=True)
class Comparison:
    limit: str  # a key of LIMIT_ADVICE
    why: str
    advice: str


def compare(first: Findings, second: Findings) -> Comparison:
    """Say whether a short and a long run, in either order, show a cap or a hard ceiling.

    A cap is a limit that the request sets, so the reply grows when you raise it. A hard ceiling is
    set by a server or a proxy, so the reply stops at the same place whatever you ask for.
    """
    short, long = sorted((first, second), key=lambda run: (run.content_bytes, run.body_bytes))
    limit, why = _limit(short, long)
    return Comparison(limit, why, LIMIT_ADVICE[limit])


def _limit(short: Findings, long: Findings) -> tuple[str, str]:
    if not all(run.is_reply and 200 <= run.status < 300 for run in (short, long)):
        return "neither", "A request that failed outright shows no limit on a reply's size."
    stopped = [run for run in (short, long) if _stopped(run)]
    capped = [run for run in stopped if run.ending is Ending.length]
    if not stopped:
        return "neither", "Neither run was stopped by a limit or a cut."
    if len(stopped) == 2 and len(capped) != 1 and (size := _same_size(short, long)):
        return _both_capped(short, long, size) if capped else ("ceiling", f"Both stop at {size}.")
    for run in capped:
        if run is long and _short_of_its_cap(run):
            used, cap = run.output_tokens, run.max_tokens
            return "ceiling", f"A run stopped for length at {used:,} of the {cap:,} tokens allowed."
    if long not in stopped or long in capped:
        if capped:
            return "cap", "The provider reports a token cap, and the runs reached different sizes."
        return "neither", "The longer run got past the place where the shorter one stopped."
    if long.round_size:
        return "ceiling", f"Probably: the longer run broke off where {long.round_size}."
    if len(stopped) == 1:
        return "unclear", "The short run finished and the long one broke off, but only once."
    if not capped and _close(short.seconds, long.seconds) and (long.seconds or 0) >= 1:
        return "timeout", f"The sizes differ, but both stop after about {long.seconds:.1f} seconds."
    if capped:
        return "cap", "The shorter run met a token cap. The longer one broke off for another cause."
    return "neither", "The runs broke off at different sizes, as dropped connections do."


def _both_capped(short: Findings, long: Findings, size: str) -> tuple[str, str]:
    both = f"Both stop for length at {size}"
    for run in (short, long):
        if _short_of_its_cap(run):
            return "ceiling", f"{both}, although a request allowed {run.max_tokens:,} tokens."
    if not (short.max_tokens and long.max_tokens):
        return "unclear", f"{both}: a ceiling if they asked for different caps, else a cap."
    if not _close(short.max_tokens, long.max_tokens):
        return "ceiling", f"{both}, with caps of {short.max_tokens:,} and {long.max_tokens:,}."
    return "cap", f"{both}, and both asked for a cap of {long.max_tokens:,} tokens."


def _short_of_its_cap(run: Findings) -> bool:
    used, cap = run.output_tokens, run.max_tokens
    return bool(used and cap and used < cap and not _close(used, cap))


def _stopped(run: Findings) -> bool:
    if run.ending in (Ending.complete, Ending.unknown):
        return run.shape in BROKEN  # Some servers say finished of a reply that they cut.
    return run.ending in (Ending.length, Ending.cut, Ending.error)


def _same_size(short: Findings, long: Findings) -> str | None:
    if short.output_tokens and long.output_tokens and short.ending is long.ending is Ending.length:
        same = _close(short.output_tokens, long.output_tokens)
        return f"about {long.output_tokens:,} tokens" if same else None
    if not (short.content_bytes and long.content_bytes):
        return None
    # Bodies are mostly wrapping, so two different cuts can be close. Only equal ones count.
    if short.body_bytes == long.body_bytes:
        return f"{long.body_bytes:,} bytes of body"
    if _close(short.content_bytes, long.content_bytes):
        return f"about {long.content_bytes:,} bytes of content"
    return None


def _close(one: float | None, other: float | None) -> bool:
    return bool(one and other and math.isclose(one, other, rel_tol=CLOSE))
