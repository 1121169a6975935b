"""What two runs show together.

A cap is a limit that the request sets, so the reply grows when you raise it. A hard ceiling is
set by a server or a proxy, so the reply stops at the same place whatever you ask for.
"""

import math
from dataclasses import dataclass

from harness.verdict import Ending
from harness.wire.findings import BROKEN, Findings

CLOSE = 0.02  # Sizes or times within 2% count as the same.
LIMITS = {
    "cap": "a token cap",
    "ceiling": "a hard ceiling",
    "timeout": "a time limit",
    "neither": "neither a cap nor a hard ceiling",
    "unclear": "cannot tell yet",
}
ADVICE = {
    "cap": "Raise the cap, or ask for less.",
    "ceiling": "Neither a retry nor a higher cap will help. Split the task into smaller units.",
    "timeout": "Raise the timeout of the client or the proxy, or split the task.",
    "neither": "Treat each run by its own ending.",
    "unclear": "Record the long request again with a higher --max-tokens, and inspect both.",
}


@dataclass(frozen=True, slots=True)
class Comparison:
    limit: str  # a key of ADVICE
    why: str
    advice: str


def compare(first: Findings, second: Findings) -> Comparison:
    """Say whether a short and a long run, in either order, show a cap or a hard ceiling."""
    short, long = sorted((first, second), key=lambda run: (run.content_bytes, run.body_bytes))
    limit, why = _limit(short, long)
    return Comparison(limit, why, ADVICE[limit])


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
