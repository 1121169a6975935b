"""What a reply must satisfy to be complete, besides a reason that says so.

Servers and gateways say "finished" of replies that are not. Each rule here looks for one way in
which the body contradicts its reason, and holds in every dialect. A dialect's module notes the
facts in the draft. It calls `draft.doubt` for a contradiction that only its own fields can show.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from harness.verdict import Ending
from harness.wire.draft import OPENING, SECOND_REPLY, Draft, Mark
from harness.wire.fields import excerpt

CAPPED = "The reply used all {:,} tokens of its cap."
REFUSED = "The model refused: {}."
REASONS_FOR_A_CALL = ("tool_calls", "function_call", "tool_use")
# A prompt may ask for these tags, so a closed one stays in the text.
OTHER_THOUGHT = re.compile(r"\s*(?:<(thinking|thought|seed:think)>|\[(THINK)\])")
START = 8  # A text starts over if this many characters come again, or all if there were fewer.
CLOCK = re.compile(r"(?<!\d)\d{10,19}$")  # Some servers end each chunk's id with the time.


def doubts(draft: Draft) -> Iterator[tuple[Ending, str]]:
    """Each way in which the body contradicts its reason. The first one decides the ending."""
    if draft.refusal.parts:
        yield Ending.refused, REFUSED.format(excerpt(str(draft.refusal), 400))
    if draft.doubted:
        yield draft.doubted
    # A count above the cap proves nothing: such a server ignored the cap, or does not count
    # reasoning against it.
    if draft.cap and draft.output_tokens == draft.cap:
        yield Ending.length, CAPPED.format(draft.cap)
    for part in draft.open_parts.values():
        yield Ending.cut, f"The body stops inside {part}."
    for reason in (draft.reason, draft.native_reason):
        if reason in REASONS_FOR_A_CALL and not draft.calls:
            yield Ending.error, f"The reason is {reason!r}, but no tool call came."
    if not all(call.name for call in draft.calls):
        yield Ending.error, "A tool call has no name, so its start was lost."
    if _never_answered(draft):
        yield Ending.cut, "The reply stops in the model's reasoning, before any answer."
    if _sent_its_text_again(draft.text.parts):
        yield Ending.error, "The last piece repeats the text before it."
    # Some servers give all calls one index, but then it cannot show that a repeat is meant.
    calls = [(c.place, c.name, str(c.arguments)) for c in draft.calls if c.place is not None]
    if len(set(calls)) < len(calls):
        yield Ending.error, "The same tool call came twice, under the same index."
    if why := unread_choice(draft):
        # A terminator can vouch for `unknown`, but not for text with a hole in it.
        has_hole = len(draft.text.parts) > draft.parts_before_others
        yield (Ending.error if has_hole else Ending.unknown) if draft.closed else Ending.cut, why


def _never_answered(draft: Draft) -> bool:
    text = str(draft.text)
    answered = draft.calls or text.strip() or draft.thought.held.strip()
    tag = OTHER_THOUGHT.match(text)
    is_open = draft.thought.is_open or (tag and f"/{tag[1] or tag[2]}" not in text)
    return bool(is_open or ((draft.thought.began or draft.is_reasoning) and not answered))


def _sent_its_text_again(pieces: list[str]) -> bool:
    """The last piece holds all the others, or each holds the one before. Two pieces, or two
    characters, prove nothing: they may be the digits of 11 or of 2020."""
    if len(pieces) < 3 or len(before := "".join(pieces[:-1])) < 3:
        return False
    grows = pieces[0] != pieces[1] and all(b.startswith(a) for a, b in pairwise(pieces))
    return grows or pieces[-1].startswith(before)


def unread_choice(draft: Draft) -> str:
    """Other choices are alternatives only if each is a whole reply. If not, they may be parts of
    this one: some servers use the index to count their chunks."""
    stands_alone = draft.ending and (draft.text.parts or draft.calls)
    for index, finished in draft.other_choices.items():
        if not (finished and stands_alone):
            return f"Content came under index {index}, and only the choice with index 0 is read."
    return ""


class Seam(NamedTuple):
    """Where a gateway may have joined a second attempt on to the first, if no event opens a reply.

    Neither sign of a new reply is enough alone: sound servers give each chunk its own id, or repeat
    the role. So a seam is a chunk whose id is new although the server mostly keeps its id, or which
    opens again: its role is back after a chunk with none, or its id is new after a finish reason.
    A seam begins a second reply if it has both a new id and the role, or the content starts over.
    """

    at: Mark
    new_id: bool
    has_role: bool
    opens_again: bool
    had_ended: bool


@dataclass(slots=True)
class Seams:
    found: list[Seam] = field(default_factory=list)
    last_id: str = ""
    ids_kept: int = 0  # less those that changed
    sends_roles: bool = False
    last_had_role: bool = False


def note_chunk(reply_id: object, has_role: bool, draft: Draft) -> None:
    """Call this for each chunk, before its content is read."""
    seams: Seams = draft.notes.get("seams") or draft.notes.setdefault("seams", Seams())
    new_id = False
    if reply_id and isinstance(reply_id, str):
        if last := seams.last_id:
            new_id = reply_id != last and CLOCK.sub("", reply_id) != CLOCK.sub("", last)
            seams.ids_kept += -1 if new_id else 1
        seams.last_id = reply_id
    role_is_back = has_role and seams.sends_roles and not seams.last_had_role
    seams.sends_roles, seams.last_had_role = seams.sends_roles or has_role, has_role
    if new_id or role_is_back:
        ended = draft.ending is not None
        seams.found.append(Seam(draft.mark(), new_id, has_role, role_is_back or ended, ended))


def look_for_a_second_reply(draft: Draft) -> None:
    seams: Seams = draft.notes.get("seams", Seams())
    for seam in seams.found:
        stands_out = seam.opens_again or seams.ids_kept >= 0
        if seam.at == Mark():  # The first attempt had no content, so nothing is mixed.
            continue
        if seam.at == draft.mark():  # The second has none, but the finish reason may be its own.
            second = seams.ids_kept >= 0 and seam.new_id and seam.has_role and not seam.had_ended
        elif stands_out and seam.new_id and (seam.has_role or not seams.sends_roles):
            second = True
        else:  # Two chunks do not show whether the server keeps its id.
            second = (stands_out or seams.ids_kept == -1) and _starts_over(seam.at, draft)
        if second:
            draft.doubt(Ending.error, SECOND_REPLY)


def _starts_over(at: Mark, draft: Draft) -> bool:
    parts, calls = draft.text.parts, draft.calls
    start = "".join(parts[: min(at.text_parts, START)])[:START]
    again = "".join(parts[at.text_parts : at.text_parts + START])
    if start and again.startswith((start, OPENING)):
        return True
    if not 0 < at.calls < len(calls):
        return False
    return (calls[0].name, calls[0].place) == (calls[at.calls].name, calls[at.calls].place)
