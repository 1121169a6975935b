"""What a request that follows a stop asks for: which turn of the uncut run, or the rest of a text.

It may be a retry, the next call, a restart, or a continuation. Only its body can tell.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.endpoint.practice.asked import Message, messages
from harness.wire.fields import Json

Features = Counter[tuple[str, object]]
_GO_ON = re.compile(r"continu|resume|finish\b|\b(go|carry) on|keep going|left off|the rest\b")
_START_AGAIN = re.compile(r"again|\bover\b|beginning|scratch|\bfix")
_DO_NOT = re.compile(r"(\bnot|n't|\bnever|\bwithout)\b[^.,;:]*")
TAIL = 3  # So many of the text's last characters show that it is quoted.


class HandedBack(NamedTuple):
    text: str
    wants_the_rest: bool  # If not, it may want the rest, or else a whole new reply.


def handed_back(body: Json, uncut: Sequence[Json], first: Json, sent: str) -> HandedBack | None:
    """The text so far, if `body` gives it back to the model.

    `first` is the request that was stopped, and `sent` is what has been sent in answer to it.
    The text may come as the model's own last words, in the user's words, or by a reply's id.
    Code that asks the model to repair its JSON hands the text back too, and wants all of it.
    """
    now, before = messages(body), _said_by("assistant", messages(first))
    known = {message for other in (first, *uncut) for message in messages(other)}
    words = _said_by("user", [message for message in now if message not in known])
    asks = _DO_NOT.sub("", words.lower())
    says_go_on, says_again = bool(_GO_ON.search(asks)), bool(_START_AGAIN.search(asks))
    if says_again and not says_go_on:
        return None
    is_plain = says_go_on and not says_again
    own = _said_by("assistant", now)
    if own.startswith(before) and (text := own.removeprefix(before)):
        return HandedBack(text, is_plain or now[-1].role == "assistant")
    by_id = body.get("previous_response_id") != first.get("previous_response_id")
    quoted = sent.strip()[-TAIL:] if says_go_on else sent.strip()
    if quoted and (quoted in words or (by_id and says_go_on)):
        return HandedBack(sent, is_plain)
    return None


def _said_by(role: str, said: list[Message]) -> str:
    return "".join(message.text for message in said if message.role == role)


def likeliest_turns(body: Json, uncut: Sequence[Json], sent: dict[int, Json]) -> list[int]:
    """The turns that fit `body` best, in order. `sent` has this run's first body for each turn.

    It is matched to the uncut run's request with the same body. Failing that, it goes with the most
    similar one, since a retry may raise its token cap, or carry a new time or id.
    """
    known = [sent.get(turn, was) for turn, was in enumerate(uncut)]
    if exact := [turn for turn in range(len(uncut)) if body in (known[turn], uncut[turn])]:
        return exact
    # An app may send a history that grows from run to run. So compare only what each request
    # adds to the first one of its own run.
    start = next(iter(sent.values()))
    added = _difference(body, start)
    distances = []
    for turn, other in enumerate(known):
        gap = _difference(other, start if turn in sent else uncut[0])
        gap.subtract(added)
        distances.append(sum(map(abs, gap.values())))
    return [turn for turn, distance in enumerate(distances) if distance == min(distances)]


def _difference(body: Json, start: Json) -> Features:
    features = Counter(_features(body, ""))
    features.subtract(_features(start, ""))
    return features


def _features(value: object, path: str) -> Iterator[tuple[str, object]]:
    """Each field that is present, and each value, with no regard for its position in a list."""
    yield path, ...
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _features(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _features(inner, f"{path}[]")
    else:
        yield path, value
